/* The time of each function in a step, on both sides, matched whatever lines it has moved to. */
#pragma once

#include "analysis/comparing/contributions.h"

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
