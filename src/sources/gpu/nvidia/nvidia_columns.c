/* What every NVIDIA card has, and X.csv has a column for. */

#include <stdio.h>

#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "sources/gpu/nvidia/nvidia_card.h"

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

enum presence nvidia_read_load(void *state, struct gpu_reading *reading)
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

enum presence nvidia_read_temperature(void *state, struct gpu_reading *reading)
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

enum presence nvidia_read_power(void *state, struct gpu_reading *reading)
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

enum presence nvidia_read_clocks(void *state, struct gpu_reading *reading)
{
    if (read_clock(state, NVML_SM_CLOCK, GPU_SM_CLOCK, reading) == ABSENT_LOST)
        return ABSENT_LOST;
    return read_clock(state, NVML_MEMORY_CLOCK, GPU_MEM_CLOCK, reading);
}

enum presence nvidia_read_throttling(void *state, struct gpu_reading *reading)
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

enum presence nvidia_read_memory(void *state, struct gpu_reading *reading)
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

enum presence nvidia_read_mig_memory(void *state, struct gpu_reading *reading)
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
