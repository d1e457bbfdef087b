/* The last values of a run's probes, pooled over its processes, so that two runs can be matched. */
#pragma once

#include <stdbool.h>

#include "model/signals.h"

/* One series, or one frame of a profile. */
struct tally {
    char *label;
    enum series_type type;
    bool is_kernel;
    bool is_progress;
    double unit_ns; /* 0 unless it measures time */
    double count;   /* recordings of a histogram or a frame */
    double total;
    struct value quantiles[QUANTILE_COUNT]; /* of several processes, the highest */
};

typedef ARRAY(struct tally) tally_list;

/* By label. Accepts NULL for the signals, and for the name of what counts progress. */
tally_list tallies_of(const struct signals *signals, const char *progress);
void tallies_free(tally_list *tallies);

/* The order of that list. */
int tally_compare(const void *left, const void *right);
