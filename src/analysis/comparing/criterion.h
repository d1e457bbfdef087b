/* Chooses what two sides are compared by: the best count of progress that all their runs have. */
#pragma once

#include "analysis/comparing/trial.h"

struct criterion {
    enum criterion_kind {
        CRITERION_NONE,
        CRITERION_SHARE,  /* of the running phase that worked */
        CRITERION_LENGTH, /* of the running phase */
        CRITERION_KERNEL, /* that comes once in each step */
        CRITERION_SCOPE,  /* the same */
        CRITERION_STEPS,
        CRITERION_TOKENS,
        CRITERION_FRAMES,
        CRITERION_NAMED,
    } kind;
    const char *name; /* of the probe, the scope or the kernel; it is the first history's */
};

/* Measures every run by it. */
struct criterion criterion_apply(trial_list sides[SIDE_COUNT]);

/* Of the running phase, as means. Zeroed unless every run ended well, by itself. */
struct lengths {
    double before_s, growth_s, tick_s;
    bool is_same_work;
};

struct lengths criterion_lengths(trial_list sides[SIDE_COUNT]);

/* In place of the share, if the runs did the same work and one side took longer over it. */
bool criterion_apply_length(trial_list sides[SIDE_COUNT], struct lengths lengths);

#define EACH_TRIAL(trial, sides)                                          \
    for (int trial##_side = 0; trial##_side < SIDE_COUNT; trial##_side++) \
        ARRAY_EACH (trial, &(sides)[trial##_side])
