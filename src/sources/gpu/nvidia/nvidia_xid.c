/* Xid errors. Each is an event and adds to a counter, so none sticks and none is missed. */
#include <stdio.h>

#include "base/text.h"
#include "sources/gpu/nvidia/nvidia_card.h"

enum {
    XIDS_PER_READ = 256
};

static const char *meaning_of(unsigned code)
{
    static const char *const meanings[] = {
        [8] = "the GPU stopped processing",
        [13] = "an exception in a kernel or a shader",
        [31] = "a page fault on the GPU",
        [32] = "a corrupt command stream",
        [43] = "the GPU stopped a program after a fault",
        [45] = "a program was cleaned up after an earlier error",
        [48] = "a double-bit ECC error",
        [62] = "a microcontroller halted",
        [63] = "a memory row is to be remapped",
        [64] = "a memory row could not be remapped",
        [74] = "an NVLink error",
        [79] = "the GPU has fallen off the bus",
        [92] = "many single-bit ECC errors",
        [94] = "a memory error, contained to one program",
        [95] = "a memory error that was not contained",
        [109] = "a context switch timed out",
        [119] = "the GSP firmware did not answer",
        [120] = "an error in the GSP firmware",
    };
    return code < COUNT_OF(meanings) ? meanings[code] : NULL;
}

static void note_xid(struct nvidia *nvidia, const struct nvml_event *xid,
                     struct gpu_reading *reading)
{
    unsigned code = (unsigned)MIN(xid->data, NVML_UNKNOWN_XID);
    struct tick_event *event = gpu_reading_event(reading, EVENT_GPU_XID);
    event_set_number(event, "xid", code);
    if (meaning_of(code))
        event_set_text(event, "detail", meaning_of(code));
    if (reading->device.mig_enabled && xid->gpu_instance != UINT32_MAX)
        event_set_number(event, "mig_instance", xid->gpu_instance);

    nvidia->xid_total++;
    for (size_t i = 0; i < XID_CODE_LIMIT; i++) {
        if (nvidia->xids[i].count > 0 && nvidia->xids[i].code != code)
            continue;
        nvidia->xids[i].code = code;
        nvidia->xids[i].count++;
        return;
    }
}

/* One card can have several handles. */
static bool is_of_another_card(const struct nvidia *nvidia, const struct nvml_event *event,
                               const struct device *device)
{
    char uuid[128] = "";
    return event->device && event->device != nvidia->handle && device->uuid[0] &&
           NVML_CALL(nvidia->nvml, uuid, event->device, uuid, sizeof device->uuid) == NVML_OK &&
           text_starts_with(uuid, "GPU-") && strcmp(uuid, device->uuid) != 0;
}

static enum nvml_result subscribe(struct nvidia *nvidia)
{
    enum nvml_result result = NVML_CALL(nvidia->nvml, create_events, &nvidia->events);
    if (result != NVML_OK) {
        nvidia->events = NULL;
        return result;
    }
    return NVML_CALL(nvidia->nvml, subscribe, nvidia->handle, NVML_XID_EVENTS, nvidia->events);
}

enum presence nvidia_read_xids(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    if (nvidia->xid_status == ABSENT_STALE)
        nvidia->xid_status = nvidia_outcome(subscribe(nvidia), reading);
    if (nvidia->xid_status != PRESENT)
        return nvidia->xid_status;
    nvidia->counts_xids = true;
    struct nvml_event event;
    for (int i = 0; i < XIDS_PER_READ &&
                    NVML_CALL(nvidia->nvml, next_event, nvidia->events, &event, 0) == NVML_OK;
         i++)
        if (event.type == NVML_XID_EVENTS && !is_of_another_card(nvidia, &event, &reading->device))
            note_xid(nvidia, &event, reading);
    return PRESENT;
}

void nvidia_xid_add_counts(const struct nvidia *nvidia, struct gpu_reading *reading)
{
    struct origin origin = INSTANT_FROM("nvmlEventSetWait_v2");
    if (nvidia->counts_xids)
        gpu_reading_sense(reading, SENSOR_XID_ERRORS, "", measured(nvidia->xid_total), NO_LIMIT,
                          origin);
    for (size_t i = 0; i < XID_CODE_LIMIT && nvidia->xids[i].count > 0; i++) {
        char label[16];
        snprintf(label, sizeof label, "%u", nvidia->xids[i].code);
        gpu_reading_sense(reading, SENSOR_XID, label, measured(nvidia->xids[i].count), NO_LIMIT,
                          origin);
    }
}

void nvidia_xid_release(struct nvidia *nvidia)
{
    if (nvidia->events)
        (void)NVML_CALL(nvidia->nvml, free_events, nvidia->events);
    nvidia->events = NULL;
    nvidia->xid_status = ABSENT_STALE;
}
