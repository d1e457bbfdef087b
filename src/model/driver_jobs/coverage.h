/* The union of intervals that come in the order of their ends, in bounded memory. */
#pragma once

#include <stdint.h>

#include "base/array.h"

/* Zeroed is empty. */
struct coverage {
    int64_t total_ns;
    ARRAY(struct covered) pieces;
};

/* Exact unless it reaches back over more than 128 gaps; then its first part is an estimate. */
void coverage_add(struct coverage *coverage, int64_t from_ns, int64_t until_ns);
void coverage_free(struct coverage *coverage);
