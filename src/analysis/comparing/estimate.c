#include "analysis/comparing/estimate.h"

#include <math.h>

#include "base/array.h"

enum {
    LEAST_BATCHES = 3,
    LEAST_RANKED_RUNS = 3, /* of each side. Those fall wholly apart by chance one time in twenty. */
};

/* No two runs are more alike than this. */
static const double least_variance = 1e-6;

struct estimate estimate_of_ratio(const struct batch *batches, size_t count, double edge_variance)
{
    double amount = 0, per = 0, squares = 0, n = (double)count;
    for (size_t i = 0; i < count; i++) {
        amount += batches[i].amount;
        per += batches[i].per;
    }
    if (!(amount > 0 && per > 0 && isfinite(amount / per)))
        return (struct estimate){0};
    if (count < LEAST_BATCHES)
        return (struct estimate){.value = amount / per};
    for (size_t i = 0; i < count; i++)
        squares += pow(batches[i].amount - amount / per * batches[i].per, 2);
    double variance = MAX(squares * n / (n - 1) - 2 * n * edge_variance, 0) + 2 * edge_variance;
    return (struct estimate){amount / per, variance / (amount * amount), (int)count - 1};
}

/* Student's, at 97.5%. For one degree it is 12.7, with which a third run would blind the gate. */
static double t_quantile(double freedom)
{
    static const double known[] = {4.3, 4.3, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26};
    return freedom < (int)COUNT_OF(known) ? known[(int)freedom] : 1.96 + 2.6 / freedom;
}

double estimates_mean(const struct estimate *estimates, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += log(estimates[i].value);
    return exp(sum / (double)count);
}

struct noise {
    double within, welch; /* the variance of the difference, and the divisor of its degrees */
    double squares;       /* of the runs about their side's mean */
    double lowest[2], highest[2];
    bool is_unknown;
};

static void add_side(struct noise *noise, int side, const struct estimate *runs, size_t count)
{
    double mean = estimates_mean(runs, count);
    for (const struct estimate *run = runs; run < runs + count; run++) {
        double variance = (run->freedom ? MAX(run->variance, least_variance) : ASSUMED_VARIANCE) /
                          (double)(count * count);
        noise->lowest[side] = MIN(noise->lowest[side], run->value);
        noise->highest[side] = MAX(noise->highest[side], run->value);
        noise->within += variance;
        noise->welch += variance * variance / (run->freedom ? run->freedom : BATCH_LIMIT);
        noise->squares += pow(log(run->value / mean), 2);
        noise->is_unknown |= run->freedom == 0;
    }
}

/* Runs differ by what does not change within one, so the wider of the two intervals is taken. */
struct change change_between(const struct estimate *before, size_t before_count,
                             const struct estimate *after, size_t after_count)
{
    struct noise noise = {.lowest = {INFINITY, INFINITY}};
    add_side(&noise, 0, before, before_count);
    add_side(&noise, 1, after, after_count);
    double factor = estimates_mean(after, after_count) / estimates_mean(before, before_count);
    double freedom = (double)(before_count + after_count - 2);
    double within = noise.welch > 0
                        ? t_quantile(noise.within * noise.within / noise.welch) * sqrt(noise.within)
                        : 0;
    double between = freedom > 0 ? t_quantile(freedom) *
                                       sqrt(noise.squares / freedom *
                                            (1 / (double)before_count + 1 / (double)after_count))
                                 : 0;
    double spread = exp(MIN(MAX(within, between), 10)), low = factor / spread,
           high = factor * spread;
    /* One run that is far out widens that interval, even if it is the slowest of a slower side. */
    if (MIN(before_count, after_count) >= LEAST_RANKED_RUNS) {
        low = MAX(low, noise.lowest[1] / noise.highest[0] / exp(within));
        high = MIN(high, noise.highest[1] / noise.lowest[0] * exp(within));
    }
    return (struct change){100 * (factor - 1), 100 * (low - 1), 100 * (high - 1), !noise.is_unknown,
                           between > within};
}
