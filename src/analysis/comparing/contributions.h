/* Divides a change in the time of a step among kernels, functions, scopes and causes. */
#pragma once

#include "analysis/comparing/function_times.h"

/* Of measured runs. Those that go the way of the change come first, the largest leading. */
contribution_list contributions_of(trial_list sides[SIDE_COUNT], double percent);
