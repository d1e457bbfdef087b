/*
 * The part of NVML's binary interface that is used here, so that building needs no toolkit.
 * tests/vendor holds every layout, constant and signature against NVIDIA's own header.
 */
#pragma once

enum nvml_result {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_TIMEOUT = 10,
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
    NVML_SLOWDOWN_THRESHOLD = 1,
    NVML_PCIE_TX = 0,
    NVML_PCIE_RX = 1,
    NVML_CORRECTED = 0,
    NVML_UNCORRECTED = 1,
    NVML_SINCE_LOAD = 0,
    NVML_EVER = 1,
    NVML_XID_EVENTS = 8,
    NVML_UNKNOWN_XID = 999,
};

/* Reasons for a low clock. */
enum {
    NVML_APPLICATION_CLOCKS_BIT = 1,
    NVML_POWER_CAP_BIT = 2,
    NVML_HARDWARE_SLOWDOWN_BIT = 3,
    NVML_SYNC_BOOST_BIT = 4,
    NVML_SOFTWARE_HEAT_BIT = 5,
    NVML_HARDWARE_HEAT_BIT = 6,
    NVML_POWER_BRAKE_BIT = 7,
    NVML_DISPLAY_CLOCKS_BIT = 8,
};

/* The ids of an nvml_field, and two types of its value. */
enum {
    NVML_NVLINK_CRC_ERRORS = 38,
    NVML_NVLINK_REPLAYS = 52,
    NVML_NVLINK_RECOVERIES = 59,
    NVML_MEMORY_TEMPERATURE = 82,
    NVML_NVLINK_COUNT = 91,
    NVML_NVLINK_TX = 138,
    NVML_NVLINK_RX = 139,
    NVML_NVLINK_RAW_TX = 140,
    NVML_NVLINK_RAW_RX = 141,

    NVML_UNSIGNED = 1,
    NVML_UNSIGNED_WIDE = 3,
};

enum {
    NVML_GPM_BUSY = 1,
    NVML_GPM_SM_ACTIVE = 2,
    NVML_GPM_SM_OCCUPANCY = 3,
    NVML_GPM_TENSOR_ACTIVE = 5,
    NVML_GPM_DRAM_ACTIVE = 10,
    NVML_GPM_PCIE_TX = 20,
    NVML_GPM_PCIE_RX = 21,

    NVML_GPM_VERSION = 1,
    NVML_GPM_ROOM = 512, /* the header's count grows with each release, under one version */
};

#define NVML_VERSIONED(type, version) ((unsigned)sizeof(type) | (unsigned)(version) << 24)

typedef struct nvmlDevice_st *nvml_device;
typedef struct nvmlEventSet_st *nvml_event_set;
typedef struct nvmlGpmSample_st *nvml_gpm_sample;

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

struct nvml_process_sample {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm, memory, encoder, decoder;
};

struct nvml_field {
    unsigned id, scope;
    long long time_us, latency_us;
    unsigned type;
    enum nvml_result result;
    union {
        double real;
        unsigned narrow;
        unsigned long long wide;
    } value;
};

struct nvml_event {
    nvml_device device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
};

struct nvml_gpm_support {
    unsigned version, is_supported;
};

struct nvml_gpm_metric {
    unsigned id;
    enum nvml_result result;
    double value;
    char *words[3];
};

struct nvml_gpm_request {
    unsigned version, count;
    nvml_gpm_sample older, newer;
    struct nvml_gpm_metric metrics[NVML_GPM_ROOM];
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
    X(gpu_instance, nvmlDeviceGetGpuInstanceId, (nvml_device, unsigned *))                        \
    X(default_power_limit, nvmlDeviceGetPowerManagementDefaultLimit, (nvml_device, unsigned *))   \
    X(power_limit, nvmlDeviceGetEnforcedPowerLimit, (nvml_device, unsigned *))                    \
    X(highest_clock, nvmlDeviceGetMaxClockInfo, (nvml_device, unsigned, unsigned *))              \
    X(temperature_threshold, nvmlDeviceGetTemperatureThreshold,                                   \
      (nvml_device, unsigned, unsigned *))                                                        \
    X(performance_state, nvmlDeviceGetPerformanceState, (nvml_device, unsigned *))                \
    X(energy, nvmlDeviceGetTotalEnergyConsumption, (nvml_device, unsigned long long *))           \
    X(fan_count, nvmlDeviceGetNumFans, (nvml_device, unsigned *))                                 \
    X(one_fan, nvmlDeviceGetFanSpeed_v2, (nvml_device, unsigned, unsigned *))                     \
    X(fan, nvmlDeviceGetFanSpeed, (nvml_device, unsigned *))                                      \
    X(encoder, nvmlDeviceGetEncoderUtilization, (nvml_device, unsigned *, unsigned *))            \
    X(decoder, nvmlDeviceGetDecoderUtilization, (nvml_device, unsigned *, unsigned *))            \
    X(ecc, nvmlDeviceGetTotalEccErrors, (nvml_device, unsigned, unsigned, unsigned long long *))  \
    X(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, (nvml_device, unsigned *))            \
    X(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, (nvml_device, unsigned *))                      \
    X(pcie_best_generation, nvmlDeviceGetMaxPcieLinkGeneration, (nvml_device, unsigned *))        \
    X(pcie_best_width, nvmlDeviceGetMaxPcieLinkWidth, (nvml_device, unsigned *))                  \
    X(pcie_replays, nvmlDeviceGetPcieReplayCounter, (nvml_device, unsigned *))                    \
    X(pcie_throughput, nvmlDeviceGetPcieThroughput, (nvml_device, unsigned, unsigned *))          \
    X(nvlink_state, nvmlDeviceGetNvLinkState, (nvml_device, unsigned, unsigned *))                \
    X(fields, nvmlDeviceGetFieldValues, (nvml_device, int, struct nvml_field *))                  \
    X(process_samples, nvmlDeviceGetProcessUtilization,                                           \
      (nvml_device, struct nvml_process_sample *, unsigned *, unsigned long long))                \
    X(create_events, nvmlEventSetCreate, (nvml_event_set *))                                      \
    X(subscribe, nvmlDeviceRegisterEvents, (nvml_device, unsigned long long, nvml_event_set))     \
    X(next_event, nvmlEventSetWait_v2, (nvml_event_set, struct nvml_event *, unsigned))           \
    X(free_events, nvmlEventSetFree, (nvml_event_set))                                            \
    X(gpm_support, nvmlGpmQueryDeviceSupport, (nvml_device, struct nvml_gpm_support *))           \
    X(gpm_allocate, nvmlGpmSampleAlloc, (nvml_gpm_sample *))                                      \
    X(gpm_free, nvmlGpmSampleFree, (nvml_gpm_sample))                                             \
    X(gpm_sample, nvmlGpmSampleGet, (nvml_device, nvml_gpm_sample))                               \
    X(gpm_mig_sample, nvmlGpmMigSampleGet, (nvml_device, unsigned, nvml_gpm_sample))              \
    X(gpm_metrics, nvmlGpmMetricsGet, (struct nvml_gpm_request *))

/* Each of these has three symbols: the bare name, _v2 and _v3. */
#define NVML_PROCESS_LISTS(X)                                    \
    X(NVML_COMPUTE_LIST, nvmlDeviceGetComputeRunningProcesses)   \
    X(NVML_GRAPHICS_LIST, nvmlDeviceGetGraphicsRunningProcesses) \
    X(NVML_MPS_LIST, nvmlDeviceGetMPSComputeRunningProcesses)
