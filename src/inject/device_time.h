/*
 * Divides each device's time into work, collectives, transfers and gaps. Spans may overlap and come
 * in any order; each instant counts once. The caller keeps two threads from using it at a time.
 */
#pragma once

#include <gpuwhy/probe.h>

enum {
    DEVICE_LIMIT = 64
};

enum span_kind {
    SPAN_WORK,
    SPAN_COLLECTIVE, /* a kernel that exchanges data with other ranks, or waits for them */
    SPAN_TRANSFER,   /* between the host and a device, or two devices */
    SPAN_WAIT,       /* the instant at which the program stopped waiting for a device */
};

struct span {
    uint64_t start_ns, end_ns;
    gpuwhy_profile_frame *gaps; /* is given the gap that this span ends, if there is one */
    uint32_t device;
    enum span_kind kind;
};

void device_time_begin(const char *busy_name, const char *division_name);
void device_time_add(struct span span);

/* `began_ns` is 0 for a call that is known to have waited. It takes the place of the span's end. */
static inline void device_time_add_wait(uint64_t began_ns, uint64_t ended_ns)
{
    device_time_add((struct span){ended_ns, began_ns, NULL, 0, SPAN_WAIT});
}

/*
 * Records all time before `complete_ns`, until which no span is missing; and in any case all that
 * is more than 10 s old. Of a span that comes after that, only what is left counts.
 */
void device_time_settle(uint64_t complete_ns);
