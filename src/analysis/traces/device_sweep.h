/* The first pass over a trace: sweeps each device, and ties what it lost to a thread and a time. */
#pragma once

#include "model/traces/trace.h"

enum {
    TRACE_BUCKETS = 400
};

/* How a thread is to be asked about lost time. It is the `kind` of a lost span. */
enum reason {
    REASON_LATE,            /* for these three, by where it was all through the span */
    REASON_LATE_AFTER_SYNC, /* what no place is to blame for goes to the last REASON_SYNC */
    REASON_LATE_GUESS,      /* the launch is not in the trace, so it is the last that launched */
    REASON_LAUNCH, /* for the others, by where it was at its start: in the call that led to it */
    REASON_SYNC,
    REASON_QUEUED,
    REASON_COPY,
    REASON_COLLECTIVE,
};

struct swept_device {
    double ns[TRACED_USE_COUNT];
    uint64_t pieces[TRACED_USE_COUNT];
    int64_t longest_gap_ns;
    uint16_t thread; /* that launched last, or NO_THREAD */
    float buckets[TRACE_BUCKETS][TRACED_USE_COUNT];
};

struct collective {
    int64_t start_ns, end_ns;
    int64_t exposed_ns; /* in which no work hid it */
    uint64_t group;
    uint32_t name;
    int device;
};

/* Zeroed, with the first two set. */
struct swept_trace {
    uint64_t gpus;           /* a bit for each that is wanted */
    size_t collective_limit; /* past it, they are not listed */

    int64_t first_ns, last_ns; /* of those */
    double bucket_ns;
    struct swept_device *devices[GPU_LIMIT];
    ARRAY(struct collective) collectives;
    bool has_more_collectives;

    /* Each has its thread as its row, its device as its group, and the name of an activity. */
    struct span_store lost_spans;
};

/* False without memory. */
bool trace_sweep(struct trace *trace, struct swept_trace *swept);
void swept_trace_free(struct swept_trace *swept);
