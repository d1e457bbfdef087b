/*
 * Puts each device's spans in order, sweeps them, and records the result in probes. The caller
 * keeps two threads from using it at a time.
 */
#pragma once

#include <gpuwhy/probe.h>

#include "sweep/sweep.h"

enum {
    DEVICE_LIMIT = 64
};

struct span {
    uint64_t start_ns, end_ns;
    gpuwhy_profile_frame *gaps; /* is given the gap that this span ends, if there is one */
    uint32_t device;
    enum traced_use use; /* TRACED_SYNC_GAP for the instant at which a wait ended */
};

void device_time_begin(const char *busy_name, const char *division_name);
void device_time_add(struct span span);

/* `began_ns` is 0 for a call that is known to have waited. It takes the place of the span's end. */
static inline void device_time_add_wait(uint64_t began_ns, uint64_t ended_ns)
{
    device_time_add((struct span){ended_ns, began_ns, NULL, 0, TRACED_SYNC_GAP});
}

/*
 * Records all time before `complete_ns`, until which no span is missing; and in any case all that
 * is more than 10 s old. Of a span that comes after that, only what is left counts.
 */
void device_time_settle(uint64_t complete_ns);
