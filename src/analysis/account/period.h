/* Some time of one GPU that is booked together, and its division into uses. */
#pragma once

#include "analysis/account/ledger.h"
#include "analysis/account/measure.h"

/* Zeroed is empty. */
struct period {
    struct sums sums;
    struct window window; /* it may lack ticks in which the load lagged behind the threads */
    loss_list late;       /* of the late frames in it */
};

/* Into an empty period, this makes a copy. */
void period_merge(struct period *period, const struct period *other);
void period_clear(struct period *period);
void period_free(struct period *period);

/* The parts of a period, which add up to its seconds. */
enum part {
    PART_WORKING,
    PART_THROTTLED,
    PART_SLOW_LINK,
    PART_SHARED,
    PART_COPYING,
    PART_COMMUNICATING,
    PART_LAUNCH_GAPS,
    PART_SYNC_GAPS,
    PART_IDLE,
    PART_COUNT,
};

struct division {
    double seconds[PART_COUNT];
    bool is_traced;
};

/* In a candidate stall, time that a trace has not told of is a gap that has yet to end. */
struct division divide(const struct sums *sums, bool is_candidate_stall);
