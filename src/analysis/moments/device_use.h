/* What traced programs' devices did in a tick, and at what rate their frames came. */
#pragma once

#include "base/idmap.h"
#include "model/signals/signals.h"

struct moment;

enum {
    DEVICE_USE_COUNT = 5
};

/* Zeroed if there were no frames. */
struct frame_rate {
    uint64_t count;
    double total_ns;
    struct value p99_ns;
};

struct device_totals {
    double ns[DEVICE_USE_COUNT], pieces_of_work;
    struct frame_rate frames;
};

/* Zeroed. */
struct device_use {
    ARRAY(struct device_totals) totals; /* of each series, as last seen */
    struct idmap position_by_series;
    struct frame_rate frames; /* of the process that has presented most */
    bool has_worked;
    bool has_ended; /* in some process, so that less work is no news */
};

/* Fills in the moment's gauges from GAUGE_WORKING on, and `worked_s`. */
void device_use_take(struct device_use *use, struct moment *moment, const struct signals *signals);
void device_use_free(struct device_use *use);

struct frame_rate frame_rate_of(const struct series *series);

/* A second: on average, and the "1% low", which 99% of the frames are faster than. */
struct value frame_rate_mean(struct frame_rate rate);
struct value frame_rate_low(struct frame_rate rate);
