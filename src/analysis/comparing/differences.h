/* Each cause, kernel and probe, on both sides. Runs may differ in length, so all are rates. */
#pragma once

#include <stdbool.h>

#include "analysis/comparing/criterion.h"

/* Less than this, in percent or points, is called the same. */
#define SMALLEST_CHANGE 2.0

enum difference_group {
    GROUP_OVERALL,
    GROUP_CAUSES,
    GROUP_KERNELS,
    GROUP_PROBES,
    GROUP_COUNT,
};

enum outcome {
    OUTCOME_WORSE,
    OUTCOME_BETTER,
    OUTCOME_CHANGED, /* neither way is known to be the good one */
    OUTCOME_NEW,
    OUTCOME_GONE,
    OUTCOME_SAME,
};

struct difference {
    enum difference_group group;
    const char *name;
    const char *measure; /* "lost_pct", "busy_pct", "mean", "p95", "per_s", "value"... */
    double unit_ns;      /* 0 unless it is a time */
    struct value before, after;
    bool is_in_points;
    struct value change; /* in percent, or percentage points */
    enum outcome outcome;
    struct value noise; /* half of the change's interval, where that is known */
    double weight;      /* the nanoseconds that it took of each second; 0 unless it is a time */
    bool is_worse;      /* by however little, but beyond the noise */
    bool is_gated, fails;
};

typedef ARRAY(struct difference) difference_list;

/*
 * By group, and then the worst first. The names are the tallies'. If B `is_faster`, a GPU that is
 * less busy is no worse.
 */
difference_list differences_of(trial_list trials[SIDE_COUNT], tally_list tallies[SIDE_COUNT],
                               bool is_faster);

enum gating {
    GATING_NO_ROW,
    GATING_GONE, /* only A has them */
    GATING_DONE,
};

/* Lets the rows of that name fail. */
enum gating differences_gate(difference_list *differences, const char *name);

/* The same for the times and the rates, but for times that are slight beside the longest. */
void differences_gate_major(difference_list *differences);

bool difference_exceeds(const struct difference *difference, double threshold);
