/* What traced programs' devices did in a tick, and at what rate their frames came. */
#pragma once

#include "analysis/samples/program.h"
#include "base/idmap.h"

/* Zeroed if there were no frames. */
struct frame_rate {
    uint64_t count;
    double total_ns;
    struct value p99_ns;
};

/* One series, as last seen: a device of one process, or a process's frames. */
struct traced_series {
    int pid, ordinal;
    double ns[TRACED_USE_COUNT], kernels;
    struct frame_rate frames;
    double grown_s[TRACED_USE_COUNT], new_kernels; /* in this tick */
    bool has_worked, has_ended;
};

/* Zeroed. */
struct device_use {
    ARRAY(struct traced_series) series;
    struct idmap position_by_series;
    struct frame_rate frames; /* of the process that has presented most */
};

/* Fills in the trace of each GPU, once their holders are known, and the gauges that go with it. */
void device_use_take(struct device_use *use, struct sample *sample, const struct program *program,
                     const struct tick *tick);

/* Keeps the frames. */
void device_use_free(struct device_use *use);

struct frame_rate frame_rate_of(const struct series *series);

/* A second: on average, and the "1% low", which 99% of the frames are faster than. */
struct value frame_rate_mean(struct frame_rate rate);
struct value frame_rate_low(struct frame_rate rate);
