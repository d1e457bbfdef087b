/* The calls of the fake NVML that only some cards and drivers have. */
#include "fake_nvml_folder.h"

#define ONE_NUMBER(function, name)                               \
    nvmlReturn_t function(nvmlDevice_t device, unsigned *number) \
    {                                                            \
        return give_number(device, #function, name, number);     \
    }

ONE_NUMBER(nvmlDeviceGetEnforcedPowerLimit, "power_limit")
ONE_NUMBER(nvmlDeviceGetPowerManagementDefaultLimit, "default_power_limit")
ONE_NUMBER(nvmlDeviceGetNumFans, "fan_count")
ONE_NUMBER(nvmlDeviceGetFanSpeed, "fan_0")
ONE_NUMBER(nvmlDeviceGetCurrPcieLinkGeneration, "pcie_generation")
ONE_NUMBER(nvmlDeviceGetCurrPcieLinkWidth, "pcie_width")
ONE_NUMBER(nvmlDeviceGetMaxPcieLinkGeneration, "best_pcie_generation")
ONE_NUMBER(nvmlDeviceGetMaxPcieLinkWidth, "best_pcie_width")
ONE_NUMBER(nvmlDeviceGetPcieReplayCounter, "pcie_replays")

/* From a file such as fan_1. */
static int give_numbered(nvmlDevice_t device, const char *function, const char *stem,
                         unsigned which, unsigned *number)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%u", stem, which);
    return give_number(device, function, name, number);
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t *state)
{
    return give_number(device, __func__, "pstate", state);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    return give_numbered(device, __func__, "highest_clock", type, mhz);
}

nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device,
                                               nvmlTemperatureThresholds_t type, unsigned *celsius)
{
    return give_numbered(device, __func__, "threshold", type, celsius);
}

/* For the monitors that gpuwhy is measured against. */
const char *nvmlErrorString(nvmlReturn_t result);
const char *nvmlErrorString(nvmlReturn_t result)
{
    return result ? "failure" : "success";
}

nvmlReturn_t nvmlDeviceGetFanSpeed_v2(nvmlDevice_t device, unsigned fan, unsigned *percent)
{
    return give_numbered(device, __func__, "fan", fan, percent);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter,
                                         unsigned *kb_s)
{
    return give_numbered(device, __func__, "pcie_traffic", counter, kb_s);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t *is_active)
{
    return give_numbered(device, __func__, "nvlink", link, is_active);
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned *percent,
                                             unsigned *period_us)
{
    *period_us = 167000;
    return give_number(device, __func__, "encoder", percent);
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned *percent,
                                             unsigned *period_us)
{
    *period_us = 167000;
    return give_number(device, __func__, "decoder", percent);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
                                                 unsigned long long *millijoules)
{
    return give_numbers(device, __func__, "energy", millijoules, 1);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t error,
                                         nvmlEccCounterType_t counter, unsigned long long *count)
{
    char name[32];
    snprintf(name, sizeof name, "ecc_%u_%u", (unsigned)error, (unsigned)counter);
    return give_numbers(device, __func__, name, count, 1);
}

/* The file field_ID has the value's type, and the value; field_ID_all is for the sum of links. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
    int result = enter(device, __func__);
    for (int i = 0; i < count && !result; i++) {
        char name[32];
        unsigned ids[2];
        unsigned long long typed[2] = {0};
        memcpy(ids, &fields[i], sizeof ids);
        snprintf(name, sizeof name, "field_%u%s", ids[0], ids[1] == UINT_MAX ? "_all" : "");
        int found = get_numbers(device, name, typed, 2) ? SUCCESS : NOT_SUPPORTED;
        fields[i] = (nvmlFieldValue_t){ids[0], ids[1], 0, 0, (unsigned)typed[0], found, {0}};
        memcpy(&fields[i].value, &typed[1], sizeof typed[1]);
    }
    return result;
}

/* The file has a line for each sample: the process, the time, and the four loads. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long after_us)
{
    int result = enter(device, __func__);
    FILE *file = result ? NULL : open_entry(device, "process_samples", "", "re");
    if (!file)
        return result ? result : NOT_SUPPORTED;
    unsigned room = samples ? *count : 0;
    char line[128];
    for (*count = 0; fgets(line, sizeof line, file);) {
        char *cursor = line;
        unsigned long long n[6];
        for (int i = 0; i < 6; i++)
            n[i] = strtoull(cursor, &cursor, 10);
        if (n[1] > after_us && (*count)++ < room)
            samples[*count - 1] =
                (nvmlProcessUtilizationSample_t){(unsigned)n[0], n[1],           (unsigned)n[2],
                                                 (unsigned)n[3], (unsigned)n[4], (unsigned)n[5]};
    }
    fclose(file);
    return *count > room ? INSUFFICIENT_SIZE : *count ? SUCCESS : NOT_FOUND;
}

/* Each line that is added to the file `xids` is an event. */
struct nvmlEventSet_st {
    nvmlDevice_t device;
    long offset;
};

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    int result = enter(NULL, __func__);
    *set = result ? NULL : calloc(1, sizeof **set);
    return result;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    free(set);
    return enter(NULL, __func__);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    char text[4096];
    int result = give_text(device, __func__, "xids", text, sizeof text);
    if (!result && types == 8)
        *set = (struct nvmlEventSet_st){device, (long)strlen(text)};
    return result;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms)
{
    char text[4096];
    if (timeout_ms > 0 || !set->device || !get_text(set->device, "xids", "", text, sizeof text))
        return INVALID_ARGUMENT;
    char *end;
    unsigned long long code = strtoull(text + set->offset, &end, 10);
    if (end == text + set->offset)
        return TIMEOUT;
    set->offset = end - text;
    unsigned long long card;
    nvmlDevice_t device =
        get_numbers(set->device, "xids_of_card", &card, 1) ? devices[card] : set->device;
    *event = (nvmlEventData_t){device, 8, code, UINT_MAX, UINT_MAX};
    return SUCCESS;
}

/* The files gpm_ID, of the card or of an instance, have each metric in tenths. */
struct nvmlGpmSample_st {
    nvmlDevice_t device;
    unsigned serial;
};

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support)
{
    unsigned is_supported = 0;
    int result =
        support->version == 1 ? give_number(device, __func__, "gpm", &is_supported) : WRONG_VERSION;
    *support = (nvmlGpmSupport_t){1, is_supported};
    return result;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample)
{
    *sample = calloc(1, sizeof **sample);
    return SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample)
{
    free(sample);
    return SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample)
{
    static _Atomic unsigned serial;
    *sample = (struct nvmlGpmSample_st){device, ++serial};
    return enter(device, __func__);
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned instance, nvmlGpmSample_t sample)
{
    unsigned long long id;
    for (int slot = 1; slot <= INSTANCE_LIMIT; slot++)
        if (get_numbers(device + slot, "gpu_instance", &id, 1) && id == instance)
            return nvmlGpmSampleGet(device + slot, sample);
    return INVALID_ARGUMENT;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *request)
{
    struct {
        unsigned version, count;
        nvmlGpmSample_t first, second;
    } head;
    memcpy(&head, request, sizeof head);
    if (head.version != 1 || !head.first->device || head.first->device != head.second->device ||
        head.first->serial >= head.second->serial)
        return INVALID_ARGUMENT;
    for (unsigned i = 0; i < head.count; i++) {
        char name[32];
        unsigned id;
        unsigned long long tenths = 0;
        memcpy(&id, &request->metrics[i], sizeof id);
        snprintf(name, sizeof name, "gpm_%u", id);
        int found = get_numbers(head.first->device, name, &tenths, 1) ? SUCCESS : NOT_SUPPORTED;
        request->metrics[i] = (nvmlGpmMetric_t){id, found, (double)tenths / 10, {0}};
    }
    return SUCCESS;
}
