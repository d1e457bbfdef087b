/*
 * A libnvidia-ml.so.1 that answers from the folder FAKE_NVML, which a test may change at any time:
 * a file for each value, a folder for each card, and in that a folder for each MIG instance.
 * A value that has no file is not supported. `FUNCTION.fails` holds a result to give instead,
 * `fails` one for every function, and a call blocks while `FUNCTION.hangs` exists, or for
 * `FUNCTION.takes_ms`. With `FUNCTION.crashes` it faults.
 *
 * Structs are filled by position, so that the same code compiles against either set of names.
 */
#include "fake_nvml_folder.h"

/* Driver 580 finds no card by its address after a start without attaching. */
static bool finds_nothing;

static int initialise(const char *function)
{
    int result = enter(NULL, function);
    finds_nothing = strcmp(function, "nvmlInitWithFlags") == 0 &&
                    !get_numbers(NULL, "attaches_by_address", &(unsigned long long){0}, 1);
    initialisations += !result;
    return result;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return initialise(__func__);
}

nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    return initialise(flags ? "nvmlInitWithFlags" : "nvmlInit_v2");
}

nvmlReturn_t nvmlShutdown(void)
{
    int result = enter(NULL, __func__);
    initialisations -= !result;
    return result;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    return give_text(NULL, __func__, "driver_version", version, size);
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size)
{
    char entry[32];
    snprintf(entry, sizeof entry, "process_%u", pid);
    return give_text(NULL, __func__, entry, name, size) ? NOT_FOUND : SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    return give_number(NULL, __func__, "count", count);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    unsigned long long count = 0;
    if (!get_numbers(NULL, "count", &count, 1) || index >= count)
        return INVALID_ARGUMENT;
    *device = devices[index];
    return enter(*device, __func__);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device)
{
    unsigned long long bus;
    for (int card = 0; !finds_nothing && get_numbers(devices[card], "bus", &bus, 1); card++) {
        char own[32];
        snprintf(own, sizeof own, "0000:%02llx:00.0", bus);
        *device = devices[card];
        if (strcasecmp(own, address) == 0)
            return enter(*device, __func__);
    }
    unsigned long long result = NOT_FOUND;
    get_numbers(NULL, "not_found_is", &result, 1);
    return (nvmlReturn_t)result;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    return give_text(device, __func__, "name", name, size);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
{
    return give_text(device, __func__, "uuid", uuid, size);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    unsigned long long bus = 0, id = 0;
    int result = give_numbers(device, __func__, "bus", &bus, 1);
    get_numbers(device, "device_id", &id, 1);
    *pci = (nvmlPciInfo_t){"", 0, (unsigned)bus, 0, (unsigned)id << 16 | 0x10de, 0, ""};
    snprintf((char *)(pci + 1) - 32, 32, "00000000:%02X:00.0", (unsigned)bus);
    return result;
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t *architecture)
{
    return give_number(device, __func__, "architecture", architecture);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates)
{
    unsigned long long percent[2] = {0};
    int result = give_numbers(device, __func__, "utilization", percent, 2);
    *rates = (nvmlUtilization_t){(unsigned)percent[0], (unsigned)percent[1]};
    return result;
}

/* The file `memory` has these four, in bytes. */
enum {
    TOTAL,
    RESERVED,
    FREE,
    USED
};

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    unsigned long long bytes[4] = {0};
    int result = give_numbers(device, __func__, "memory", bytes, 4);
    *memory = (nvmlMemory_t){bytes[TOTAL], bytes[FREE], bytes[USED] + bytes[RESERVED]};
    return result;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius)
{
    return sensor != 0 ? INVALID_ARGUMENT : give_number(device, __func__, "temperature", celsius);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    return give_number(device, __func__, "power", milliwatts);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    static const char *const names[] = {"graphics_clock", "sm_clock", "memory_clock"};
    return type > 2 ? NOT_SUPPORTED : give_number(device, __func__, names[type], mhz);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *reasons)
{
    return give_numbers(device, __func__, "clock_reasons", reasons, 1);
}

/* The file has a line for each process: its id, its bytes and its GPU instance. */
static int give_processes(nvmlDevice_t device, const char *function, const char *name,
                          unsigned *count, void *rows, unsigned long long row_size)
{
    int result = enter(device, function);
    FILE *file = result ? NULL : open_entry(device, name, "", "re");
    if (!file)
        return result ? result : NOT_SUPPORTED;
    get_numbers(NULL, "row_size", &row_size, 1);

    unsigned room = *count;
    char line[128];
    for (*count = 0; fgets(line, sizeof line, file); ++*count) {
        char *cursor = line;
        unsigned pid = (unsigned)strtoul(cursor, &cursor, 10);
        unsigned long long bytes = strtoull(cursor, &cursor, 10);
        unsigned instance = (unsigned)strtoul(cursor, &cursor, 10);
        struct {
            nvmlProcessInfo_v2_t known;
            unsigned long long later_field;
        } row = {{pid, bytes, instance, instance == UINT_MAX ? UINT_MAX : 0}, 0};
        if (*count < room)
            memcpy((char *)rows + *count * row_size, &row, row_size);
    }
    fclose(file);
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

#define PROCESS_LIST(kind, version, row_type, row_size, name)                                      \
    nvmlReturn_t nvmlDeviceGet##kind##RunningProcesses##version(nvmlDevice_t device,               \
                                                                unsigned *count, row_type rows[])  \
    {                                                                                              \
        if (strcmp(#version, "_v3") != 0 &&                                                        \
            get_numbers(device, "lists_only_in_v3", &(unsigned long long){0}, 1))                  \
            return NOT_SUPPORTED;                                                                  \
        return give_processes(device, "nvmlDeviceGet" #kind "RunningProcesses", name, count, rows, \
                              row_size);                                                           \
    }

PROCESS_LIST(Compute, , nvmlProcessInfo_v1_t, 16, "compute")
PROCESS_LIST(Graphics, , nvmlProcessInfo_v1_t, 16, "graphics")

#ifndef OLD_DRIVER

PROCESS_LIST(Compute, _v2, nvmlProcessInfo_v2_t, 24, "compute")
PROCESS_LIST(Compute, _v3, nvmlProcessInfo_v2_t, 24, "compute")
PROCESS_LIST(Graphics, _v2, nvmlProcessInfo_v2_t, 24, "graphics")
PROCESS_LIST(Graphics, _v3, nvmlProcessInfo_v2_t, 24, "graphics")
PROCESS_LIST(MPSCompute, _v2, nvmlProcessInfo_v2_t, 24, "mps")

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    unsigned long long bytes[4] = {0};
    if (memory->version != 0x02000028)
        return WRONG_VERSION;
    int result = give_numbers(device, __func__, "memory", bytes, 4);
    *memory =
        (nvmlMemory_v2_t){memory->version, bytes[TOTAL], bytes[RESERVED], bytes[FREE], bytes[USED]};
    return result;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *request)
{
    unsigned celsius = 0;
    if (request->version != 0x0100000c)
        return WRONG_VERSION;
    int result = give_number(device, __func__, "temperature", &celsius);
    *request = (nvmlTemperature_t){request->version, 0, (int)celsius};
    return result;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons)
{
    return give_numbers(device, __func__, "clock_reasons", reasons, 1);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    int result = give_number(device, __func__, "mig", current);
    *pending = result ? 0 : *current;
    return result;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    *count = INSTANCE_LIMIT;
    return enter(device, __func__);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *instance)
{
    unsigned long long id;
    if (index >= INSTANCE_LIMIT)
        return INVALID_ARGUMENT;
    *instance = device + 1 + index;
    return get_numbers(*instance, "gpu_instance", &id, 1) ? enter(device, __func__) : NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id)
{
    return give_number(device, __func__, "gpu_instance", id);
}

#endif
