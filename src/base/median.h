/* Order statistics of plain numbers. */
#pragma once

#include "base/array.h"

static inline int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Sorts them. At most half are above it; of none, it is 0. */
static inline double lower_median(double *numbers, size_t count)
{
    array_sort(numbers, count, sizeof *numbers, compare_doubles);
    return count ? numbers[(count - 1) / 2] : 0;
}
