/* Arithmetic that keeps the account continuous. */
#pragma once

#include "base/array.h"

/* Where a figure is doubtful between two bounds, it counts in part, so that no cliff lies there. */
struct ramp {
    double none, all; /* either may be the higher */
};

static inline double ramp_at(struct ramp ramp, double number)
{
    return CLAMP((number - ramp.none) / (ramp.all - ramp.none), 0, 1);
}

/* 0 of nothing. */
static inline double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}
