/*
 * Xid errors. Each is an event and adds to a counter, so none sticks and none is missed. NVML tells
 * of them only while it has the card open, so in between a service takes them from the kernel's
 * log.
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/scan.h"
#include "base/text.h"
#include "sources/gpu/nvidia/nvidia_card.h"

enum {
    XIDS_PER_READ = 256,
    RECORDS_PER_READ = 16384,
    LONGEST_RECORD = 8192,
    LOG_LEVELS = 8,        /* a larger priority has a facility, so a program wrote it */
    ONE_ERROR_US = 100000, /* the driver gives some errors several lines */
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

/* "4,812,5140900,-;NVRM: Xid (PCI:0000:3b:00 GPU-I:01): 79, pid=..." */
static void take_record(struct nvidia *nvidia, const char *record, struct gpu_reading *reading)
{
    static const char start[] = "NVRM: Xid (PCI:", instance_key[] = " GPU-I:";
    const char *address = reading->device.pci_address, *at = record + strcspn(record, ";\n");
    size_t length = strcspn(address, ".");
    uint64_t priority, number, time_us, code, instance = UINT32_MAX;
    if (*at++ != ';' || !text_starts_with(at, start) || !length ||
        strncmp(at += strlen(start), address, length) != 0 || !scan_unsigned(&record, &priority) ||
        priority >= LOG_LEVELS || *record++ != ',' || !scan_unsigned(&record, &number) ||
        *record++ != ',' || !scan_unsigned(&record, &time_us))
        return;
    at += length;
    if (text_starts_with(at, instance_key)) {
        at += strlen(instance_key);
        scan_unsigned(&at, &instance);
    }
    at += strcspn(at, ")\n");
    if (!text_starts_with(at, "):") || (at += 2, !scan_unsigned(&at, &code)))
        return;
    if (code != nvidia->log.last_code || time_us - nvidia->log.last_us >= ONE_ERROR_US)
        note_xid(nvidia, &(struct nvml_event){.data = code, .gpu_instance = (unsigned)instance},
                 reading);
    nvidia->log.last_code = code;
    nvidia->log.last_us = time_us;
}

static void read_log_of_gap(struct nvidia *nvidia, struct gpu_reading *reading)
{
    char text[LONGEST_RECORD + 1];
    for (int i = 0; i < RECORDS_PER_READ && nvidia->log.has_gap && nvidia->log.fd >= 0; i++) {
        ssize_t length = read(nvidia->log.fd, text, LONGEST_RECORD);
        /* EPIPE says that some records were overwritten, and the next read goes on after them. */
        if (length <= 0 && (length == 0 || errno != EPIPE))
            return;
        text[MAX(length, 0)] = '\0';
        for (const char *record = text; record && *record; record = scan_next_line(record))
            take_record(nvidia, record, reading);
    }
}

/* NVML has told of all that came before. */
static void skip_log(struct nvidia *nvidia, const struct gpu_reading *reading)
{
    if (reading->request.steps_aside && !nvidia->log.was_tried)
        nvidia->log.fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    nvidia->log.was_tried = true;
    nvidia->log.has_gap = false;
    if (nvidia->log.fd >= 0)
        lseek(nvidia->log.fd, 0, SEEK_END);
}

enum presence nvidia_read_xids(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    if (nvidia->xid_status == ABSENT_STALE)
        nvidia->xid_status = nvidia_outcome(subscribe(nvidia), reading);
    if (nvidia->xid_status != PRESENT)
        return nvidia->xid_status;
    nvidia->counts_xids = true;
    read_log_of_gap(nvidia, reading);
    unsigned total_before = nvidia->xid_total;
    enum nvml_result result = NVML_OK;
    for (int i = 0; i < XIDS_PER_READ && result == NVML_OK; i++) {
        struct nvml_event event;
        result = NVML_CALL(nvidia->nvml, next_event, nvidia->events, &event, 0);
        if (result == NVML_OK && event.type == NVML_XID_EVENTS &&
            !is_of_another_card(nvidia, &event, &reading->device))
            note_xid(nvidia, &event, reading);
    }
    /* If a lost card keeps NVML from saying why, the log still has it. */
    if (result == NVML_TIMEOUT || nvidia->xid_total > total_before)
        skip_log(nvidia, reading);
    return PRESENT;
}

void nvidia_xid_add_counts(struct nvidia *nvidia, struct gpu_reading *reading)
{
    read_log_of_gap(nvidia, reading);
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
    nvidia->log.has_gap = true;
}

void nvidia_xid_close(struct nvidia *nvidia)
{
    if (nvidia->log.fd >= 0)
        close(nvidia->log.fd);
}
