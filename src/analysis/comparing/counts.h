/* The seconds that a run takes for each unit of something that it counts, with their noise. */
#pragma once

#include "analysis/comparing/estimate.h"

struct count_at {
    size_t checkpoint;
    double at_s, count;
};

/* The position at which the warm-up is over. */
size_t counts_warmed_up(const struct count_at *counts, size_t length, double tick_s);

/*
 * There are at least two, and neither their times nor their counts fall. `tick_s` is how late a
 * count may have been read. They are changed.
 */
struct pace_estimates {
    struct estimate whole, between_pauses;
};
struct pace_estimates counts_estimate(struct count_at *counts, size_t length, double tick_s);
