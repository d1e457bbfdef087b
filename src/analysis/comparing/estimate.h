/* Figures with their noise, and the change from one side's runs to the other's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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

/*
 * The ratio of the sums, by the method of batch means. `edge_variance` is that of the amount at a
 * batch's edge, which cancels between neighbours.
 */
struct estimate estimate_of_ratio(const struct batch *batches, size_t count, double edge_variance);

/* In percent, with its 95% confidence interval. */
struct change {
    double percent, low, high;
    bool has_interval;
    bool is_between_runs; /* that noise was the larger */
};

/* Every value is above zero. */
struct change change_between(const struct estimate *before, size_t before_count,
                             const struct estimate *after, size_t after_count);

/* The geometric one, as the change is of those. */
double estimates_mean(const struct estimate *estimates, size_t count);
