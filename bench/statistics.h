#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* Durations around a millisecond, with a sigma of 1. The sequence is the same in every run. */
static inline uint64_t lognormal_ns(void)
{
    return (uint64_t)(1e6 * exp(sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48())));
}

static inline int compare_doubles(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static inline double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}
