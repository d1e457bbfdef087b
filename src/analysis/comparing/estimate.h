/* Figures with their noise, and the change from one side's runs to the other's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Is assumed of a run that is too short to show its own. */
#define ASSUMED_VARIANCE 0.01

enum {
    BATCH_LIMIT = 8, /* into which a run is cut. Shorter ones would hide a slow drift. */
    RUN_LIMIT = 64,  /* of each side */
};

/* Zeroed is not known. */
struct estimate {
    double value;
    double variance; /* relative to the square of the value */
    int freedom;     /* its degrees, or 0 if the noise is not known */
};

struct batch {
    double amount, per;
};

/* Where one of so many batches begins, in a range of that length. */
static inline size_t batch_edge(size_t batch, size_t batches, size_t length)
{
    return (batch * length + batches / 2) / batches;
}

/*
 * The ratio of the sums, by the method of batch means. `edge_variance` is that of the amount at a
 * batch's edge, which cancels between neighbours.
 */
struct estimate estimate_of_ratio(const struct batch *batches, size_t count, double edge_variance);

/* In percent, with its 95% confidence interval. */
struct change {
    double percent, low, high;
    bool is_measured;     /* else the noise of some run is only assumed */
    bool is_between_runs; /* that noise was the larger */
};

/* Every value is above zero. */
struct change change_between(const struct estimate *before, size_t before_count,
                             const struct estimate *after, size_t after_count);

/* The geometric one, as the change is of those. */
double estimates_mean(const struct estimate *estimates, size_t count);
