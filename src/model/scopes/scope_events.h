/*
 * What programs' scopes and kernel launches did since the last tick, in each process's own order.
 */
#pragma once

#include "base/text_pool.h"
#include "scopelog/event.h"

/* The series that the recorder makes of them. */
#define SCOPE_DURATIONS "scope_duration_nanoseconds"
#define LAUNCHED_KERNELS "launched_kernels_nanoseconds"
#define SCOPES_ENDED "scopes_ended" /* by the library that totals NVTX ranges */
#define SCOPES_OPEN "scopes_open"
#define SCOPES_UNFINISHED "scopes_unfinished"

enum {
    SCOPE_EVENT_LIMIT = 1 << 20
};

/* Zeroed is empty. */
struct scope_events {
    ARRAY(struct scopelog_event) list;
    struct text_pool texts;
};

/* Copies all of it. Gives false past a limit, which does not hold for an overflow. */
bool scope_events_add(struct scope_events *events, const struct scopelog_event *event);

/* Of the kernels, and the scopes that both begin and end here, keeps only the `count` longest. */
void scope_events_thin(struct scope_events *events, size_t count);

void scope_events_clear(struct scope_events *events);
void scope_events_free(struct scope_events *events);
