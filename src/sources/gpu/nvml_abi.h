/*
 * The part of NVML's binary interface that is used here, so that building needs no toolkit.
 * tests/vendor holds every layout, constant and signature against NVIDIA's own header.
 */
#pragma once

enum nvml_result {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_FUNCTION_NOT_FOUND = 13,
    NVML_GPU_IS_LOST = 15,
    NVML_RESET_REQUIRED = 16,
    NVML_OPERATING_SYSTEM = 17,
    NVML_VERSION_MISMATCH = 18,
    NVML_GPU_NOT_FOUND = 28,
};

enum {
    NVML_NO_ATTACH = 2,
    NVML_SM_CLOCK = 1,
    NVML_MEMORY_CLOCK = 2,
    NVML_CORE_SENSOR = 0,
    NVML_AMPERE = 7,
    NVML_MIG_ON = 1,
};

/* Reasons for a low clock. */
enum {
    NVML_POWER_CAP = 0x4,
    NVML_HARDWARE_SLOWDOWN = 0x8,
    NVML_SOFTWARE_HEAT = 0x20,
    NVML_HARDWARE_HEAT = 0x40,
    NVML_POWER_BRAKE = 0x80,
};

#define NVML_VERSIONED(type, version) ((unsigned)sizeof(type) | (unsigned)(version) << 24)

typedef struct nvmlDevice_st *nvml_device;

struct nvml_utilization {
    unsigned gpu, memory;
};

struct nvml_memory_v1 {
    unsigned long long total, free, used;
};

struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct nvml_temperature {
    unsigned version;
    unsigned sensor;
    int celsius;
};

struct nvml_pci {
    char legacy_bus_id[16];
    unsigned domain, bus, device;
    unsigned device_and_vendor_id, subsystem_id;
    char bus_id[32];
};

/* The first version of this row ends after `used_bytes`. */
struct nvml_process {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
};

/* X(field, symbol, parameters). All return an nvml_result. */
#define NVML_FUNCTIONS(X)                                                                         \
    X(init, nvmlInit_v2, (void))                                                                  \
    X(init_with_flags, nvmlInitWithFlags, (unsigned))                                             \
    X(shutdown, nvmlShutdown, (void))                                                             \
    X(driver_version, nvmlSystemGetDriverVersion, (char *, unsigned))                             \
    X(process_name, nvmlSystemGetProcessName, (unsigned, char *, unsigned))                       \
    X(count, nvmlDeviceGetCount_v2, (unsigned *))                                                 \
    X(by_index, nvmlDeviceGetHandleByIndex_v2, (unsigned, nvml_device *))                         \
    X(by_address, nvmlDeviceGetHandleByPciBusId_v2, (const char *, nvml_device *))                \
    X(name, nvmlDeviceGetName, (nvml_device, char *, unsigned))                                   \
    X(uuid, nvmlDeviceGetUUID, (nvml_device, char *, unsigned))                                   \
    X(pci, nvmlDeviceGetPciInfo_v3, (nvml_device, struct nvml_pci *))                             \
    X(architecture, nvmlDeviceGetArchitecture, (nvml_device, unsigned *))                         \
    X(utilization, nvmlDeviceGetUtilizationRates, (nvml_device, struct nvml_utilization *))       \
    X(memory_v1, nvmlDeviceGetMemoryInfo, (nvml_device, struct nvml_memory_v1 *))                 \
    X(memory_v2, nvmlDeviceGetMemoryInfo_v2, (nvml_device, struct nvml_memory_v2 *))              \
    X(temperature, nvmlDeviceGetTemperature, (nvml_device, unsigned, unsigned *))                 \
    X(temperature_v, nvmlDeviceGetTemperatureV, (nvml_device, struct nvml_temperature *))         \
    X(power, nvmlDeviceGetPowerUsage, (nvml_device, unsigned *))                                  \
    X(clock, nvmlDeviceGetClockInfo, (nvml_device, unsigned, unsigned *))                         \
    X(clock_events, nvmlDeviceGetCurrentClocksEventReasons, (nvml_device, unsigned long long *))  \
    X(throttling, nvmlDeviceGetCurrentClocksThrottleReasons, (nvml_device, unsigned long long *)) \
    X(mig_mode, nvmlDeviceGetMigMode, (nvml_device, unsigned *, unsigned *))                      \
    X(mig_slots, nvmlDeviceGetMaxMigDeviceCount, (nvml_device, unsigned *))                       \
    X(mig_device, nvmlDeviceGetMigDeviceHandleByIndex, (nvml_device, unsigned, nvml_device *))    \
    X(gpu_instance, nvmlDeviceGetGpuInstanceId, (nvml_device, unsigned *))

/* Each of these has three symbols: the bare name, _v2 and _v3. */
#define NVML_PROCESS_LISTS(X)                                    \
    X(NVML_COMPUTE_LIST, nvmlDeviceGetComputeRunningProcesses)   \
    X(NVML_GRAPHICS_LIST, nvmlDeviceGetGraphicsRunningProcesses) \
    X(NVML_MPS_LIST, nvmlDeviceGetMPSComputeRunningProcesses)
