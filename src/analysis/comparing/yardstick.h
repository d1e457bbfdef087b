/* Chooses what two sides are compared by: the best count of progress that all their runs have. */
#pragma once

#include "analysis/comparing/trial.h"

struct yardstick {
    enum yardstick_kind {
        YARDSTICK_NONE,
        YARDSTICK_SHARE,  /* of the running phase that worked */
        YARDSTICK_LENGTH, /* of the running phase */
        YARDSTICK_KERNEL, /* that comes once in each step */
        YARDSTICK_SCOPE,  /* the same */
        YARDSTICK_STEPS,
        YARDSTICK_TOKENS,
        YARDSTICK_FRAMES,
        YARDSTICK_NAMED,
    } kind;
    const char *name; /* of the probe, the scope or the kernel; it is the first history's */
};

/* Measures every run by it. */
struct yardstick yardstick_apply(trial_list sides[SIDE_COUNT]);

/* In place of the share, if the runs did the same work and one side took longer over it. */
bool yardstick_apply_length(trial_list sides[SIDE_COUNT]);

#define EACH_TRIAL(trial, sides)                                          \
    for (int trial##_side = 0; trial##_side < SIDE_COUNT; trial##_side++) \
        ARRAY_EACH (trial, &(sides)[trial##_side])
