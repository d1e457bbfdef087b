/* NVIDIA cards, through NVML. */
#include <stdio.h>

#include "base/text.h"
#include "sources/gpu/nvidia_card.h"

/* The windows are those that nvml.h gives. */
static const struct origin utilization = {"nvmlDeviceGetUtilizationRates", KIND_AVERAGE, 167, 1000};
static const struct origin averaged_power = {"nvmlDeviceGetPowerUsage", KIND_AVERAGE, 1000, 1000};
static const struct origin instant_power = {"nvmlDeviceGetPowerUsage", KIND_INSTANT, 0, 0};
static const struct origin temperature = {"nvmlDeviceGetTemperature", KIND_INSTANT, 0, 0};
static const struct origin clock_info = {"nvmlDeviceGetClockInfo", KIND_INSTANT, 0, 0};
static const struct origin clock_events = {"nvmlDeviceGetCurrentClocksEventReasons", KIND_INSTANT,
                                           0, 0};

static void *nvidia_open(const struct card *card, const struct roots *roots)
{
    struct nvidia *nvidia = calloc(1, sizeof *nvidia);
    if (!nvidia)
        return NULL;
    nvidia->card = card;
    nvidia->roots = *roots;
    nvml_join();
    return nvidia;
}

static void nvidia_close(void *state)
{
    struct nvidia *nvidia = state;
    buffer_free(&nvidia->lists.rows);
    free(nvidia);
    nvml_leave();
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

/* Gives true if the call worked, and marks the whole card when it has gone. */
static bool succeeded(enum nvml_result result, struct gpu_reading *reading)
{
    if (nvml_presence(result) == ABSENT_LOST) {
        reading->status = ABSENT_LOST;
        reading->detail = nvml_describe(result);
    }
    return result == NVML_OK;
}

static bool attach(struct nvidia *nvidia, struct gpu_reading *reading)
{
    const struct card *card = nvidia->card;
    bool by_address = card->ordinal == NO_ORDINAL;
    struct error ignored;
    nvidia->nvml = nvml_start(by_address, &ignored);
    nvml_device handle = NULL;
    enum nvml_result result = NVML_DRIVER_NOT_LOADED;
    if (nvidia->nvml)
        result = by_address ? NVML_CALL(nvidia->nvml, by_address, card->pci_address, &handle)
                            : NVML_CALL(nvidia->nvml, by_index, (unsigned)card->ordinal, &handle);
    if (!succeeded(result, reading)) {
        reading->status = nvml_presence(result) == ABSENT_DENIED ? ABSENT_DENIED : ABSENT_LOST;
        return false;
    }
    nvidia->handle = handle;
    nvidia->attached = true;
    describe(nvidia, &reading->device);
    return true;
}

/* Instances are made and destroyed while the card runs, so they are listed for every read. */
static void list_instances(struct nvidia *nvidia, struct gpu_reading *reading)
{
    const struct nvml *nvml = nvidia->nvml;
    struct device *device = &reading->device;
    unsigned mode = 0, pending, slots = 0;
    enum nvml_result result = NVML_CALL(nvml, mig_mode, nvidia->handle, &mode, &pending);
    nvidia->has_mig = result != NVML_NOT_SUPPORTED && result != NVML_FUNCTION_NOT_FOUND;
    if (!succeeded(result, reading))
        return;
    device->mig_enabled = mode == NVML_MIG_ON;
    device->mig_instances = 0;
    if (!device->mig_enabled || NVML_CALL(nvml, mig_slots, nvidia->handle, &slots) != NVML_OK)
        return;

    for (unsigned slot = 0; slot < MIN(slots, MIG_LIMIT); slot++) {
        struct mig_instance instance = {0};
        unsigned id;
        if (NVML_CALL(nvml, mig_device, nvidia->handle, slot, &instance.handle) != NVML_OK)
            continue;
        if (NVML_CALL(nvml, gpu_instance, instance.handle, &id) == NVML_OK)
            instance.gpu_instance = measured(id);
        nvidia->instances[device->mig_instances++] = instance;
    }
}

/* The upper limits keep out the all-ones marker, which WSL gives with a result of success. */
static void set_within(struct gpu_reading *reading, enum gpu_metric metric, double number,
                       double highest, const struct origin *origin)
{
    if (number <= highest)
        gpu_reading_set(reading, metric, number, origin);
}

static void read_utilization(struct nvidia *nvidia, struct gpu_reading *reading)
{
    /* MIG has no such figure. A 0 from the driver would read as an idle card. */
    struct nvml_utilization rates;
    if (reading->device.mig_enabled ||
        !succeeded(NVML_CALL(nvidia->nvml, utilization, nvidia->handle, &rates), reading))
        return;
    set_within(reading, GPU_UTIL, rates.gpu, 100, &utilization);
    set_within(reading, GPU_MEM_UTIL, rates.memory, 100, &utilization);
}

static void read_memory(struct nvidia *nvidia, struct gpu_reading *reading)
{
    succeeded(nvidia_memory_read(nvidia, reading), reading);
}

static void read_temperature(struct nvidia *nvidia, struct gpu_reading *reading)
{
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
    if (succeeded(result, reading))
        set_within(reading, GPU_TEMP, celsius, 250, &temperature);
}

static void read_power(struct nvidia *nvidia, struct gpu_reading *reading)
{
    unsigned milliwatts;
    if (succeeded(NVML_CALL(nvidia->nvml, power, nvidia->handle, &milliwatts), reading))
        set_within(reading, GPU_POWER, milliwatts / 1e3, 20000,
                   nvidia->power_is_averaged ? &averaged_power : &instant_power);
}

static void read_clocks(struct nvidia *nvidia, struct gpu_reading *reading)
{
    unsigned mhz;
    if (succeeded(NVML_CALL(nvidia->nvml, clock, nvidia->handle, NVML_SM_CLOCK, &mhz), reading))
        set_within(reading, GPU_SM_CLOCK, mhz, 60000, &clock_info);
    if (succeeded(NVML_CALL(nvidia->nvml, clock, nvidia->handle, NVML_MEMORY_CLOCK, &mhz), reading))
        set_within(reading, GPU_MEM_CLOCK, mhz, 60000, &clock_info);
}

static void read_throttling(struct nvidia *nvidia, struct gpu_reading *reading)
{
    unsigned long long bits = 0;
    /* Older drivers have the same call under its first name. */
    enum nvml_result result = nvidia->nvml->clock_events
                                  ? nvidia->nvml->clock_events(nvidia->handle, &bits)
                                  : NVML_CALL(nvidia->nvml, throttling, nvidia->handle, &bits);
    if (!succeeded(result, reading) || bits >= UINT32_MAX)
        return;
    int reasons = (bits & (NVML_POWER_CAP | NVML_POWER_BRAKE) ? THROTTLE_POWER : 0) |
                  (bits & (NVML_SOFTWARE_HEAT | NVML_HARDWARE_HEAT) ? THROTTLE_HEAT : 0) |
                  (bits & NVML_HARDWARE_SLOWDOWN ? THROTTLE_HARDWARE : 0);
    gpu_reading_set(reading, GPU_THROTTLE, reasons, &clock_events);
}

static void read_processes(struct nvidia *nvidia, struct gpu_reading *reading)
{
    enum nvml_result result = nvidia_processes_read(&nvidia->lists, nvidia->nvml, nvidia->handle,
                                                    absent(ABSENT_UNSUPPORTED), reading);
    reading->process_status = nvml_presence(result);
    if (succeeded(result, reading) || reading->status != PRESENT)
        return;
    /* Under MIG only root may ask about the whole card. */
    for (int i = 0; i < reading->device.mig_instances; i++)
        if (nvidia_processes_read(&nvidia->lists, nvidia->nvml, nvidia->instances[i].handle,
                                  nvidia->instances[i].gpu_instance, reading) == NVML_OK)
            reading->process_status = PRESENT;
}

static void nvidia_read(void *state, struct gpu_request request, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    if (!nvidia->attached && !attach(nvidia, reading))
        return;
    const struct {
        void (*read)(struct nvidia *nvidia, struct gpu_reading *reading);
        bool wanted;
    } steps[] = {
        {list_instances, nvidia->has_mig},  {read_utilization, request.metrics},
        {read_memory, request.metrics},     {read_temperature, request.metrics},
        {read_power, request.metrics},      {read_clocks, request.metrics},
        {read_throttling, request.metrics}, {read_processes, request.processes},
    };
    for (size_t i = 0; i < COUNT_OF(steps) && reading->status == PRESENT; i++)
        if (steps[i].wanted)
            steps[i].read(nvidia, reading);
    /* A card that comes back after a reset has a new handle. */
    nvidia->attached = reading->status != ABSENT_LOST;
}

static bool uuid_starts_with(const struct nvml *nvml, nvml_device device, const char *prefix)
{
    char uuid[128] = "";
    return NVML_CALL(nvml, uuid, device, uuid, 96) == NVML_OK &&
           strncasecmp(uuid, prefix, strcspn(prefix, "/")) == 0;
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
    return NVML_CALL(nvidia->nvml, process_name, (unsigned)pid, command, (unsigned)size - 1) ==
           NVML_OK;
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
    .read = nvidia_read,
    .command_line = nvidia_command_line,
};
