/* The time of each function in a step, on both sides, matched whatever lines it has moved to. */
#pragma once

#include "analysis/comparing/criterion.h"

/* One part of a step, and what it adds to the change. */
struct contribution {
    enum contribution_kind {
        CONTRIBUTION_KERNEL,
        CONTRIBUTION_GPU_WORK, /* where no kernel is timed. It may have a function or a scope. */
        CONTRIBUTION_FUNCTION,
        CONTRIBUTION_SCOPE,
        CONTRIBUTION_LOSS,
    } kind;
    const char *name;                                 /* of a kernel or a scope, or NULL */
    const struct code_frame *frame, *caller, *callee; /* or NULL */
    const struct finding *finding;                    /* of a loss: its largest part */
    double largest_part_s;
    double seconds[SIDE_COUNT], calls[SIDE_COUNT]; /* in each step */
    double extent; /* the share of B's time over which it is spread */
    double points; /* of the change, whose percent they add up to at most */
    bool is_new, is_gone;
};

typedef ARRAY(struct contribution) contribution_list;

enum function_role {
    FUNCTION_ON_FEEDER,
    FUNCTION_WAITS_FOR_GPU,
    FUNCTION_WAITS_FOR_WORKER, /* on a thread that feeds the GPU, like those two */
    FUNCTION_ON_WORKER,
    FUNCTION_ROLE_COUNT,
};

/* Adds to the list of each role. The points are left to the caller. Gives the number of feeders. */
double function_times_list(trial_list sides[SIDE_COUNT],
                           contribution_list lists[FUNCTION_ROLE_COUNT]);
