/* Divides a change in the time of a step among kernels, functions, scopes and causes. */
#pragma once

#include "analysis/comparing/yardstick.h"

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

/* Once the runs are measured. Those that go the way of the change come first, the largest leading.
 */
contribution_list contributions_of(trial_list sides[SIDE_COUNT], double percent);
