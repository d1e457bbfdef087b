/* NVIDIA cards, through NVML. */

#include <stdio.h>

#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "sources/gpu/nvidia/nvidia_card.h"

/* What every NVIDIA card has, and X.csv has a column for. */

/* The windows are those that nvml.h gives. */
static const struct origin utilization = {"nvmlDeviceGetUtilizationRates", KIND_AVERAGE, 167, 1000};
static const struct origin averaged_power = {"nvmlDeviceGetPowerUsage", KIND_AVERAGE, 1000, 1000};
static const struct origin instant_power = {"nvmlDeviceGetPowerUsage", KIND_INSTANT, 0, 0};
static const struct origin temperature = {"nvmlDeviceGetTemperature", KIND_INSTANT, 0, 0};
static const struct origin clock_info = {"nvmlDeviceGetClockInfo", KIND_INSTANT, 0, 0};
static const struct origin clock_events = {"nvmlDeviceGetCurrentClocksEventReasons", KIND_INSTANT,
                                           0, 0};

/* The upper limits keep out the all-ones marker, which WSL gives with a result of success. */
static void set_within(struct gpu_reading *reading, enum gpu_metric metric, double number,
                       double highest, const struct origin *origin)
{
    if (number <= highest)
        gpu_reading_set(reading, metric, number, origin);
}

static enum presence read_load(void *state, struct gpu_reading *reading)
{
    const struct nvidia *nvidia = state;
    /* MIG has no such figure. A 0 from the driver would read as an idle card. */
    if (reading->device.mig_enabled)
        return ABSENT_UNSUPPORTED;
    struct nvml_utilization rates;
    enum nvml_result result = NVML_CALL(nvidia->nvml, utilization, nvidia->handle, &rates);
    if (result == NVML_OK) {
        set_within(reading, GPU_UTIL, rates.gpu, 100, &utilization);
        set_within(reading, GPU_MEM_UTIL, rates.memory, 100, &utilization);
    }
    return nvidia_outcome(result, reading);
}

static enum presence read_temperature(void *state, struct gpu_reading *reading)
{
    const struct nvidia *nvidia = state;
    unsigned celsius;
    enum nvml_result result =
        NVML_CALL(nvidia->nvml, temperature, nvidia->handle, NVML_CORE_SENSOR, &celsius);
    if (nvml_presence(result) == ABSENT_UNSUPPORTED) {
        /* CUDA 13 deprecates the call above in favour of this one. */
        struct nvml_temperature request = {.version = NVML_VERSIONED(struct nvml_temperature, 1),
                                           .sensor = NVML_CORE_SENSOR};
        result = NVML_CALL(nvidia->nvml, temperature_v, nvidia->handle, &request);
        celsius = (unsigned)request.celsius;
    }
    if (result == NVML_OK)
        set_within(reading, GPU_TEMP, celsius, 250, &temperature);
    return nvidia_outcome(result, reading);
}

static enum presence read_power(void *state, struct gpu_reading *reading)
{
    const struct nvidia *nvidia = state;
    unsigned milliwatts;
    enum nvml_result result = NVML_CALL(nvidia->nvml, power, nvidia->handle, &milliwatts);
    if (result == NVML_OK)
        set_within(reading, GPU_POWER, milliwatts / 1e3, 20000,
                   nvidia->power_is_averaged ? &averaged_power : &instant_power);
    return nvidia_outcome(result, reading);
}

static enum presence read_clock(const struct nvidia *nvidia, unsigned clock, enum gpu_metric metric,
                                struct gpu_reading *reading)
{
    unsigned mhz;
    enum nvml_result result = NVML_CALL(nvidia->nvml, clock, nvidia->handle, clock, &mhz);
    if (result == NVML_OK)
        set_within(reading, metric, mhz, 60000, &clock_info);
    return nvidia_outcome(result, reading);
}

static enum presence read_clocks(void *state, struct gpu_reading *reading)
{
    if (read_clock(state, NVML_SM_CLOCK, GPU_SM_CLOCK, reading) == ABSENT_LOST)
        return ABSENT_LOST;
    return read_clock(state, NVML_MEMORY_CLOCK, GPU_MEM_CLOCK, reading);
}

static enum presence read_throttling(void *state, struct gpu_reading *reading)
{
    /* Being idle is left out: it is the usual reason for a low clock, and holds nothing back. */
    static const struct throttle_name names[] = {
        {"applications_clocks", NVML_APPLICATION_CLOCKS_BIT, 0},
        {"sw_power_cap", NVML_POWER_CAP_BIT, THROTTLE_POWER},
        {"hw_slowdown", NVML_HARDWARE_SLOWDOWN_BIT, THROTTLE_HARDWARE},
        {"sync_boost", NVML_SYNC_BOOST_BIT, 0},
        {"sw_thermal_slowdown", NVML_SOFTWARE_HEAT_BIT, THROTTLE_HEAT},
        {"hw_thermal_slowdown", NVML_HARDWARE_HEAT_BIT, THROTTLE_HEAT},
        {"hw_power_brake_slowdown", NVML_POWER_BRAKE_BIT, THROTTLE_POWER},
        {"display_clocks", NVML_DISPLAY_CLOCKS_BIT, 0},
    };
    struct nvidia *nvidia = state;
    unsigned long long bits = 0;
    /* Older drivers have the same call under its first name. */
    enum nvml_result result = nvidia->nvml->clock_events
                                  ? nvidia->nvml->clock_events(nvidia->handle, &bits)
                                  : NVML_CALL(nvidia->nvml, throttling, nvidia->handle, &bits);
    if (result == NVML_OK && bits < UINT32_MAX) {
        gpu_reading_throttle(reading, names, COUNT_OF(names), bits, &nvidia->throttles_seen,
                             &clock_events);
        gpu_reading_sense(reading, SENSOR_THROTTLE_STATUS, "", measured((double)bits), NO_LIMIT,
                          clock_events);
    }
    return nvidia_outcome(result, reading);
}

static const struct origin card_v2 = {"nvmlDeviceGetMemoryInfo_v2", KIND_INSTANT, 0, 0};
static const struct origin card_v1 = {
    "nvmlDeviceGetMemoryInfo, which counts reserved memory as used", KIND_INSTANT, 0, 0};
static const struct origin mig_sum = {"the sum over the MIG instances", KIND_PROXY, 0, 0};
static const struct origin system_memory = {"/proc/meminfo", KIND_PROXY, 0, 0};

#define NOT_GIVEN ULLONG_MAX

static enum nvml_result query(const struct nvml *nvml, nvml_device device,
                              struct nvml_memory_v2 *memory, const struct origin **origin)
{
    *origin = &card_v2;
    *memory = (struct nvml_memory_v2){.version = NVML_VERSIONED(struct nvml_memory_v2, 2)};
    enum nvml_result result = NVML_CALL(nvml, memory_v2, device, memory);
    if (nvml_presence(result) != ABSENT_UNSUPPORTED)
        return result;

    struct nvml_memory_v1 old = {0};
    result = NVML_CALL(nvml, memory_v1, device, &old);
    *origin = &card_v1;
    *memory = (struct nvml_memory_v2){
        .total = old.total, .reserved = NOT_GIVEN, .free = old.free, .used = old.used};
    return result;
}

static bool is_a_size(unsigned long long bytes)
{
    return bytes < 1ULL << 50;
}

static void set_memory(struct gpu_reading *reading, struct nvml_memory_v2 memory,
                       const struct origin *origin)
{
    const struct {
        enum gpu_metric metric;
        unsigned long long bytes;
    } parts[] = {
        {GPU_VRAM_TOTAL, memory.total},
        {GPU_VRAM_USED, memory.used},
        {GPU_VRAM_FREE, memory.free},
        {GPU_VRAM_RESERVED, memory.reserved},
    };
    for (size_t i = 0; i < COUNT_OF(parts) && memory.total > 0; i++)
        if (is_a_size(parts[i].bytes))
            gpu_reading_set(reading, parts[i].metric, (double)parts[i].bytes / BYTES_PER_MIB,
                            origin);
}

/* Under MIG only root may ask about the whole card. */
static void sum_instances(const struct nvidia *nvidia, struct gpu_reading *reading)
{
    struct nvml_memory_v2 sum = {.reserved = NOT_GIVEN};
    for (int i = 0; i < reading->device.mig_instances; i++) {
        /* The compute instances of one GPU instance share its memory. */
        struct nvml_memory_v2 memory;
        const struct origin *unused;
        if (!nvidia_is_first_of_gpu_instance(nvidia, i) ||
            query(nvidia->nvml, nvidia->instances[i].handle, &memory, &unused) != NVML_OK)
            continue;
        if (!is_a_size(memory.total) || !is_a_size(memory.used) || !is_a_size(memory.free))
            return;
        sum.total += memory.total;
        sum.used += memory.used;
        sum.free += memory.free;
    }
    set_memory(reading, sum, &mig_sum);
}

static bool read_system_memory(const char *procfs, struct nvml_memory_v2 *memory)
{
    char meminfo[512];
    uint64_t total_kib, available_kib;
    if (file_read(procfs, "meminfo", meminfo, sizeof meminfo) <= 0 ||
        !scan_keyed_unsigned(meminfo, "MemTotal:", &total_kib) ||
        !scan_keyed_unsigned(meminfo, "MemAvailable:", &available_kib))
        return false;
    *memory = (struct nvml_memory_v2){.total = total_kib * 1024,
                                      .reserved = NOT_GIVEN,
                                      .free = available_kib * 1024,
                                      .used = (total_kib - available_kib) * 1024};
    return true;
}

/*
 * Some drivers answer "not supported" for a chip that shares the system's memory, and others give
 * the system's total. "Not supported" alone proves nothing, so the name has to agree.
 */
static bool is_unified(const struct nvidia *nvidia, const char *name, unsigned long long total)
{
    if (text_ends_with(name, "GB10") || strstr(name, "Orin") || strstr(name, "Thor") ||
        strstr(name, "Tegra") || strstr(name, "Jetson"))
        return true;
    struct nvml_memory_v2 system;
    return read_system_memory(nvidia->roots.procfs, &system) && total >> 20 == system.total >> 20;
}

static enum presence read_memory(void *state, struct gpu_reading *reading)
{
    const struct nvidia *nvidia = state;
    struct device *device = &reading->device;
    struct nvml_memory_v2 memory;
    const struct origin *origin;
    enum nvml_result result = query(nvidia->nvml, nvidia->handle, &memory, &origin);
    if (nvidia_outcome(result, reading) == ABSENT_LOST)
        return ABSENT_LOST;

    if (!device->origins[GPU_VRAM_TOTAL])
        device->unified_memory =
            is_unified(nvidia, device->name, result == NVML_OK ? memory.total : 0);
    if (device->unified_memory) {
        /* The driver's "free" leaves out the page cache, which the GPU can have for the asking. */
        if (read_system_memory(nvidia->roots.procfs, &memory))
            set_memory(reading, memory, &system_memory);
    } else if (result == NVML_OK) {
        set_memory(reading, memory, origin);
    } else {
        sum_instances(nvidia, reading);
    }
    return nvml_presence(result);
}

static enum presence read_mig_memory(void *state, struct gpu_reading *reading)
{
    const struct nvidia *nvidia = state;
    for (int i = 0; i < reading->device.mig_instances; i++) {
        const struct mig_instance *instance = &nvidia->instances[i];
        struct nvml_memory_v2 memory;
        const struct origin *origin;
        char label[16];
        if (!is_present(instance->gpu_instance) || !nvidia_is_first_of_gpu_instance(nvidia, i) ||
            query(nvidia->nvml, instance->handle, &memory, &origin) != NVML_OK ||
            !is_a_size(memory.used) || !is_a_size(memory.total))
            continue;
        snprintf(label, sizeof label, "%u", (unsigned)instance->gpu_instance.number);
        gpu_reading_sense(reading, SENSOR_MIG_MEMORY, label,
                          measured((double)memory.used / BYTES_PER_MIB),
                          measured((double)memory.total / BYTES_PER_MIB), *origin);
    }
    return PRESENT;
}

static void *nvidia_open(const struct card *card, const struct roots *roots)
{
    struct nvidia *nvidia = calloc(1, sizeof *nvidia);
    if (!nvidia)
        return NULL;
    nvidia->card = card;
    nvidia->roots = *roots;
    nvidia->gpm_status = nvidia->xid_status = ABSENT_STALE;
    nvidia->is_user = true;
    nvml_join();
    return nvidia;
}

static void detach(struct nvidia *nvidia)
{
    nvidia_gpm_release(nvidia);
    nvidia_xid_release(nvidia);
    nvidia->attached = false;
}

/* An open library keeps a laptop's card awake, even if nothing is asked of it. */
static void nvidia_let_go(void *state)
{
    struct nvidia *nvidia = state;
    detach(nvidia);
    if (nvidia->is_user)
        nvml_leave();
    nvidia->is_user = false;
    nvidia->has_let_go = true;
}

static void nvidia_step_aside(void *state)
{
    if (((struct nvidia *)state)->is_user)
        nvml_note_spare_card();
    ((struct nvidia *)state)->needs_plain_start = true;
    nvidia_let_go(state);
}

static void nvidia_close(void *state)
{
    struct nvidia *nvidia = state;
    nvidia_let_go(nvidia);
    buffer_free(&nvidia->lists.rows);
    ARRAY_FREE(&nvidia->process_loads);
    free(nvidia);
}

static bool nvidia_enumerate(void *state, card_list *cards, struct error *why_not)
{
    (void)state;
    /* Starting the driver wakes every card, so with one asleep the list from sysfs has to do. */
    ARRAY_EACH (card, cards)
        if (card_is_asleep(card))
            return nvml_load(why_not);

    const struct nvml *nvml = nvml_start(false, why_not);
    unsigned count = 0;
    if (!nvml)
        return false;
    if (NVML_CALL(nvml, count, &count) != NVML_OK || count == 0)
        return error_set(why_not, "the NVIDIA driver offers no card");

    /* A container may have only some of the cards that sysfs shows, and WSL shows none. */
    bool is_same_list = cards->count == count;
    cards->count = 0;
    for (int ordinal = 0; ordinal < (int)MIN(count, GPU_LIMIT); ordinal++) {
        unsigned model = is_same_list ? cards->items[ordinal].device_id : 0;
        struct card *card = ARRAY_PUSH(cards);
        if (!card)
            return error_out_of_memory(why_not);
        card->ordinal = ordinal;
        card->device_id = model;
    }
    return true;
}

/* The driver's string is not trusted to be terminated. */
static void keep_string(char *target, size_t size, enum nvml_result result, const char *answer)
{
    if (result == NVML_OK && answer[0])
        text_copy(target, size, answer);
}

static void describe(struct nvidia *nvidia, struct device *device)
{
    const struct nvml *nvml = nvidia->nvml;
    char answer[128] = "";
    keep_string(device->name, sizeof device->name,
                NVML_CALL(nvml, name, nvidia->handle, answer, sizeof device->name), answer);
    keep_string(device->uuid, sizeof device->uuid,
                NVML_CALL(nvml, uuid, nvidia->handle, answer, sizeof device->uuid), answer);
    keep_string(device->driver_version, sizeof device->driver_version,
                NVML_CALL(nvml, driver_version, answer, sizeof device->driver_version), answer);
    TEXT_COPY(device->driver, "nvidia");

    struct nvml_pci pci = {0};
    if (NVML_CALL(nvml, pci, nvidia->handle, &pci) == NVML_OK)
        snprintf(device->pci_address, sizeof device->pci_address, "%04x:%02x:%02x.0", pci.domain,
                 pci.bus & 0xff, pci.device & 0xff);

    /* Power is averaged from Ampere on, except on GA100, whose device ids are 0x2080 to 0x20ff. */
    unsigned architecture = NVML_AMPERE;
    (void)NVML_CALL(nvml, architecture, nvidia->handle, &architecture);
    bool is_ga100 = (pci.device_and_vendor_id >> 16 & ~0x7fU) == 0x2080;
    nvidia->power_is_averaged = architecture >= NVML_AMPERE && !is_ga100;
    nvidia->has_mig = true;
}

enum presence nvidia_outcome(enum nvml_result result, struct gpu_reading *reading)
{
    if (nvml_presence(result) == ABSENT_LOST && !reading->detail)
        reading->detail = nvml_describe(result);
    return nvml_presence(result);
}

static bool uuid_starts_with(const struct nvml *nvml, nvml_device device, const char *prefix)
{
    char uuid[128] = "";
    return NVML_CALL(nvml, uuid, device, uuid, 96) == NVML_OK &&
           strncasecmp(uuid, prefix, strcspn(prefix, "/")) == 0;
}

static enum nvml_result find_handle(struct nvidia *nvidia, const struct device *device,
                                    bool spares_sleepers, nvml_device *handle)
{
    const struct card *card = nvidia->card;
    const char *address = card->pci_address[0] ? card->pci_address : device->pci_address;
    struct error ignored;
    if (!nvidia->is_user)
        nvml_join();
    nvidia->is_user = true;
    const struct nvml *nvml = nvidia->nvml = nvml_start(spares_sleepers, &ignored);
    if (!nvml)
        return NVML_DRIVER_NOT_LOADED;
    if (!spares_sleepers && card->ordinal != NO_ORDINAL) {
        enum nvml_result result = NVML_CALL(nvml, by_index, (unsigned)card->ordinal, handle);
        /* While the driver was closed, a card may have gone and the others moved up. */
        if (!nvidia->has_let_go || !*address ||
            (result == NVML_OK && uuid_starts_with(nvml, *handle, device->uuid)))
            return result;
    }
    return NVML_CALL(nvml, by_address, address, handle);
}

static enum presence attach(struct nvidia *nvidia, struct gpu_reading *reading)
{
    /* NVML would load the module again, in the middle of an upgrade. */
    bool has_module = file_exists(nvidia->roots.procfs, "driver/nvidia/version");
    if (nvidia->had_module && !has_module)
        return nvidia_outcome(NVML_DRIVER_NOT_LOADED, reading);
    nvidia->had_module = has_module;

    /* Starting the driver for all cards would wake the others. */
    const struct card *card = nvidia->card;
    bool spares_sleepers =
        !nvidia->needs_plain_start &&
        (card->ordinal == NO_ORDINAL || (nvidia->has_let_go && card->pci_address[0]));
    nvml_device handle = NULL;
    enum nvml_result result = find_handle(nvidia, &reading->device, spares_sleepers, &handle);
    /* Driver 580 then finds no card at all, and no document says with which error. */
    if (spares_sleepers && nvidia->nvml && result != NVML_OK) {
        nvidia_step_aside(nvidia);
        result = find_handle(nvidia, &reading->device, false, &handle);
    }
    enum presence status = nvidia_outcome(result, reading);
    if (!nvidia->nvml || status != PRESENT)
        return status == ABSENT_DENIED ? ABSENT_DENIED : ABSENT_LOST;
    nvidia->handle = handle;
    nvidia->attached = true;
    describe(nvidia, &reading->device);
    return PRESENT;
}

static enum presence nvidia_begin(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    return nvidia->attached ? PRESENT : attach(nvidia, reading);
}

/* Instances are made and destroyed while the card runs. */
static enum presence list_instances(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    const struct nvml *nvml = nvidia->nvml;
    struct device *device = &reading->device;
    unsigned mode = 0, pending, slots = 0;
    enum nvml_result result = nvidia->has_mig
                                  ? NVML_CALL(nvml, mig_mode, nvidia->handle, &mode, &pending)
                                  : NVML_NOT_SUPPORTED;
    nvidia->has_mig = result != NVML_NOT_SUPPORTED && result != NVML_FUNCTION_NOT_FOUND;
    if (result != NVML_OK)
        return nvidia_outcome(result, reading);
    device->mig_enabled = mode == NVML_MIG_ON;
    device->mig_instances = 0;
    if (!device->mig_enabled || NVML_CALL(nvml, mig_slots, nvidia->handle, &slots) != NVML_OK)
        return PRESENT;

    for (unsigned slot = 0; slot < MIN(slots, MIG_LIMIT); slot++) {
        struct mig_instance instance = {0};
        unsigned id;
        if (NVML_CALL(nvml, mig_device, nvidia->handle, slot, &instance.handle) != NVML_OK)
            continue;
        if (NVML_CALL(nvml, gpu_instance, instance.handle, &id) == NVML_OK)
            instance.gpu_instance = measured(id);
        nvidia->instances[device->mig_instances++] = instance;
    }
    return PRESENT;
}

bool nvidia_is_first_of_gpu_instance(const struct nvidia *nvidia, int position)
{
    struct value id = nvidia->instances[position].gpu_instance;
    for (int earlier = 0; earlier < position && is_present(id); earlier++)
        if (nvidia->instances[earlier].gpu_instance.number == id.number)
            return false;
    return true;
}

static enum presence read_processes(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    enum nvml_result result = nvidia_processes_read(&nvidia->lists, nvidia->nvml, nvidia->handle,
                                                    absent(ABSENT_UNSUPPORTED), reading);
    reading->process_status = nvidia_outcome(result, reading);
    if (result == NVML_OK || reading->process_status == ABSENT_LOST)
        return reading->process_status;
    /* Under MIG only root may ask about the whole card. */
    for (int i = 0; i < reading->device.mig_instances; i++)
        if (nvidia_processes_read(&nvidia->lists, nvidia->nvml, nvidia->instances[i].handle,
                                  nvidia->instances[i].gpu_instance, reading) == NVML_OK)
            reading->process_status = PRESENT;
    return reading->process_status;
}

static const struct gpu_field fields[] = {
    {"xid_errors", "nvmlEventSetWait_v2", FIELD_DEVICE, nvidia_read_xids, .moves_slowly = true},
    {"mig", "nvmlDeviceGetMigMode", FIELD_DEVICE, list_instances, .period_ms = 1000},
    {"load", "nvmlDeviceGetUtilizationRates", FIELD_LOAD, read_load,
     .columns = COLUMN(UTIL) | COLUMN(MEM_UTIL)},
    {"memory", "nvmlDeviceGetMemoryInfo_v2", FIELD_COLUMNS, read_memory,
     .columns = VRAM_COLUMNS | COLUMN(VRAM_RESERVED)},
    {"temperature", "nvmlDeviceGetTemperature", FIELD_COLUMNS, read_temperature,
     .columns = COLUMN(TEMP), .moves_slowly = true},
    {"power", "nvmlDeviceGetPowerUsage", FIELD_COLUMNS, read_power, .columns = COLUMN(POWER)},
    {"clocks", "nvmlDeviceGetClockInfo", FIELD_COLUMNS, read_clocks,
     .columns = COLUMN(SM_CLOCK) | COLUMN(MEM_CLOCK)},
    {"throttling", "nvmlDeviceGetCurrentClocksEventReasons", FIELD_COLUMNS, read_throttling,
     .columns = COLUMN(THROTTLE)},
    /* The driver renews these counters every 100 ms, and two samples must be further apart. */
    {"sm_activity", "nvmlGpmSampleGet", FIELD_COLUMNS, nvidia_read_gpm,
     COLUMN(SM_ACTIVE) | COLUMN(SM_OCCUPANCY) | COLUMN(TENSOR_ACTIVE), .period_ms = 200,
     .moves_slowly = true},
    {"processes", "nvmlDeviceGet*RunningProcesses", FIELD_PROCESS_LIST, read_processes,
     .moves_slowly = true},
    /* Asked more often than it samples, the driver says that every process is idle. */
    {"process_load", "nvmlDeviceGetProcessUtilization", FIELD_PROCESS_DETAIL,
     nvidia_read_process_load, .period_ms = 1000},
    {"limits", "nvmlDeviceGetEnforcedPowerLimit", FIELD_SENSORS, nvidia_read_limits,
     .period_ms = 10000},
    {"state", "nvmlDeviceGetPerformanceState", FIELD_SENSORS, nvidia_read_state, .period_ms = 1000},
    {"energy", "nvmlDeviceGetTotalEnergyConsumption", FIELD_SENSORS, nvidia_read_energy,
     .period_ms = 1000},
    {"fans", "nvmlDeviceGetFanSpeed_v2", FIELD_SENSORS, nvidia_read_fans, .period_ms = 2000},
    {"video", "nvmlDeviceGetEncoderUtilization", FIELD_SENSORS, nvidia_read_video,
     .period_ms = 1000},
    {"ecc", "nvmlDeviceGetTotalEccErrors", FIELD_SENSORS, nvidia_read_ecc, .period_ms = 10000},
    {"mig_memory", "nvmlDeviceGetMemoryInfo_v2", FIELD_SENSORS, read_mig_memory, .period_ms = 1000},
    {"pcie_link", "nvmlDeviceGetCurrPcieLinkGeneration", FIELD_SENSORS, nvidia_read_pcie_link,
     .period_ms = 2000},
    {"pcie_traffic", "nvmlDeviceGetPcieThroughput", FIELD_SENSORS, nvidia_read_pcie_traffic,
     .period_ms = 2000, .longest_ms = 5000},
    {"nvlink", "nvmlDeviceGetNvLinkState", FIELD_SENSORS, nvidia_read_nvlink_state,
     .period_ms = 30000},
    {"nvlink_traffic", "nvmlDeviceGetFieldValues", FIELD_SENSORS, nvidia_read_nvlink_counters,
     .period_ms = 1000},
    {0},
};

static void nvidia_add_faults(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    if (reading->status == ABSENT_LOST && nvidia->attached) {
        /* The Xid that says why may have come during this read. */
        if (nvidia->xid_status == PRESENT)
            nvidia_read_xids(nvidia, reading);
        /* A card that comes back after a reset has a new handle. */
        detach(nvidia);
    }
    if (nvidia->is_user && nvml_holds_spare_cards()) {
        if (nvidia->xid_status == PRESENT)
            nvidia_read_xids(nvidia, reading);
        nvidia_step_aside(nvidia);
    }
    nvidia_xid_add_counts(nvidia, reading);
}

static bool nvidia_has_uuid(void *state, const struct card *card, const char *prefix)
{
    struct nvidia *nvidia = state;
    struct error ignored;
    struct gpu_reading instances = {0};
    /* Without an ordinal, some card is asleep and the driver has not been started. */
    if (card->ordinal == NO_ORDINAL || !(nvidia->nvml = nvml_start(false, &ignored)) ||
        NVML_CALL(nvidia->nvml, by_index, (unsigned)card->ordinal, &nvidia->handle) != NVML_OK)
        return false;
    /* Older drivers name an instance MIG-GPU-<the card's UUID>/1/0. */
    if (text_starts_with(prefix, "MIG-GPU-"))
        prefix += strlen("MIG-");
    if (text_starts_with(prefix, "GPU-"))
        return uuid_starts_with(nvidia->nvml, nvidia->handle, prefix);
    nvidia->has_mig = true;
    list_instances(nvidia, &instances);
    for (int i = 0; i < instances.device.mig_instances; i++)
        if (uuid_starts_with(nvidia->nvml, nvidia->instances[i].handle, prefix))
            return true;
    return false;
}

static bool nvidia_command_line(void *state, int pid, char *command, size_t size)
{
    const struct nvidia *nvidia = state;
    memset(command, 0, size);
    return nvidia->attached && NVML_CALL(nvidia->nvml, process_name, (unsigned)pid, command,
                                         (unsigned)size - 1) == NVML_OK;
}

const struct gpu_backend nvidia_backend = {
    .name = "nvidia",
    .vendor = "NVIDIA",
    .drivers = {"nvidia"},
    .processes = PROCESSES_FROM_BACKEND,
    .open = nvidia_open,
    .close = nvidia_close,
    .enumerate = nvidia_enumerate,
    .has_uuid = nvidia_has_uuid,
    .begin = nvidia_begin,
    .fields = fields,
    .finish = nvidia_apply_process_load,
    .let_go = nvidia_let_go,
    .step_aside = nvidia_step_aside,
    .add_faults = nvidia_add_faults,
    .command_line = nvidia_command_line,
};
