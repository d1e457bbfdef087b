/* NVIDIA cards, through NVML: finding them, attaching and letting go, and the table of fields. */

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "sources/gpu/nvidia/nvidia_card.h"

static void *nvidia_open(const struct card *card, const struct roots *roots)
{
    struct nvidia *nvidia = calloc(1, sizeof *nvidia);
    if (!nvidia)
        return NULL;
    nvidia->card = card;
    nvidia->roots = *roots;
    nvidia->gpm_status = nvidia->xid_status = ABSENT_STALE;
    nvidia->log.fd = -1;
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
    nvidia_xid_close(nvidia);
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
    {"load", "nvmlDeviceGetUtilizationRates", FIELD_LOAD, nvidia_read_load,
     .columns = COLUMN(UTIL) | COLUMN(MEM_UTIL)},
    {"memory", "nvmlDeviceGetMemoryInfo_v2", FIELD_COLUMNS, nvidia_read_memory,
     .columns = VRAM_COLUMNS | COLUMN(VRAM_RESERVED)},
    {"temperature", "nvmlDeviceGetTemperature", FIELD_COLUMNS, nvidia_read_temperature,
     .columns = COLUMN(TEMP), .moves_slowly = true},
    {"power", "nvmlDeviceGetPowerUsage", FIELD_COLUMNS, nvidia_read_power,
     .columns = COLUMN(POWER)},
    {"clocks", "nvmlDeviceGetClockInfo", FIELD_COLUMNS, nvidia_read_clocks,
     .columns = COLUMN(SM_CLOCK) | COLUMN(MEM_CLOCK)},
    {"throttling", "nvmlDeviceGetCurrentClocksEventReasons", FIELD_COLUMNS, nvidia_read_throttling,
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
    {"mig_memory", "nvmlDeviceGetMemoryInfo_v2", FIELD_SENSORS, nvidia_read_mig_memory,
     .period_ms = 1000},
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
