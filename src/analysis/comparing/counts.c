#include "analysis/comparing/counts.h"

#include "analysis/comparing/history.h"
#include "analysis/ramp.h"

/*
 * The first steps are warming up while they take this many times the usual, for this much of a run.
 */
static const double warming_up = 1.25, longest_warm_up = 0.6;

/*
 * Of the gaps between two pauses, whose spread cannot be known: its square, against their mean's.
 */
static const double spread_of_few = 0.125;

static int compare_paces(const void *left, const void *right)
{
    const struct batch *a = left, *b = right;
    return COMPARE(a->amount * b->per, b->amount * a->per);
}

/* The median of the units' times. Stretches are joined until reading late makes little of them. */
static double usual_pace(const struct count_at *counts, size_t length, double tick_s)
{
    struct batch stretches[CHECKPOINT_LIMIT];
    size_t count = 0;
    double all = counts[length - 1].count - counts->count, below = 0;
    for (size_t from = 0, to = 1; to < length; to++) {
        double made = counts[to].count - counts[from].count;
        if (made <= 0 || (tick_s > 0 && made < MIN(4, all / 4) && to + 1 < length))
            continue;
        stretches[count++] = (struct batch){counts[to].at_s - counts[from].at_s, made};
        from = to;
    }
    array_sort(stretches, count, sizeof *stretches, compare_paces);
    for (size_t i = 0; i < count; i++)
        if (2 * (below += stretches[i].per) >= all || i + 1 == count)
            return stretches[i].amount / stretches[i].per;
    return 0;
}

/* Of the stretch that ends there. */
static double excess_s(const struct count_at *count, double pace)
{
    return count->at_s - count[-1].at_s - pace * (count->count - count[-1].count);
}

size_t counts_warmed_up(const struct count_at *counts, size_t length, double tick_s)
{
    double pace = usual_pace(counts, length, tick_s),
           all_s = counts[length - 1].at_s - counts->at_s;
    size_t first = 0;
    while (first + 3 < length && counts[first + 1].at_s - counts->at_s <= longest_warm_up * all_s &&
           excess_s(&counts[first + 1], warming_up * pace) > 0)
        first++;
    return first;
}

struct pauses {
    size_t count;
    double seconds[CHECKPOINT_LIMIT], at[CHECKPOINT_LIMIT]; /* the second in units */
    double all_s;
};

/* Takes them out of the times. A pause begins and ends within the stretches next to it. */
static void take_pauses(struct count_at *counts, size_t length, double pace, double delay_s,
                        struct pauses *pauses)
{
    double excesses_s[CHECKPOINT_LIMIT + 1] = {0};
    bool is_long[CHECKPOINT_LIMIT + 1] = {0}, was_paused = false;
    for (size_t i = 1; i < length; i++) {
        excesses_s[i] = excess_s(&counts[i], pace);
        is_long[i] = excesses_s[i] > MAX((counts[i].at_s - counts[i - 1].at_s) / 2, 1.5 * delay_s);
    }
    for (size_t i = 1; i < length; i++) {
        bool is_paused = is_long[i] || is_long[i - 1] || is_long[i + 1];
        if (is_paused && !was_paused)
            pauses->at[pauses->count++] = counts[i].count;
        if (is_paused) {
            pauses->seconds[pauses->count - 1] += excesses_s[i];
            pauses->all_s += excesses_s[i];
        }
        counts[i].at_s -= pauses->all_s;
        was_paused = is_paused;
    }
}

/*
 * An evaluation or a checkpoint comes in rhythm, and all that is chance is whether one more fell
 * into the run. Pauses that come at random are as uncertain as their number.
 */
static double variance_of(const struct pauses *pauses)
{
    double n = (double)pauses->count, mean_s = ratio(pauses->all_s, n), variance = 0, spread = 0;
    if (pauses->count < 2)
        return mean_s * mean_s / 2;
    double gap = (pauses->at[pauses->count - 1] - pauses->at[0]) / (n - 1);
    for (size_t i = 0; i < pauses->count; i++) {
        variance += pow(pauses->seconds[i] - mean_s, 2);
        spread += i > 0 && pauses->count > 2
                      ? pow(ratio(pauses->at[i] - pauses->at[i - 1], gap) - 1, 2) / (n - 2)
                      : 0;
    }
    return variance +
           mean_s * mean_s * (1.0 / 6 + n * (pauses->count > 2 ? spread : spread_of_few));
}

static struct count_at mean_of(const struct count_at *counts, size_t length)
{
    struct count_at mean = {0};
    for (size_t i = 0; i < length; i++) {
        mean.at_s += counts[i].at_s / (double)length;
        mean.count += counts[i].count / (double)length;
    }
    return mean;
}

/*
 * A count is read at a tick, at some time after it grew. So each edge of a batch is the mean of the
 * readings around it, which smooths real noise too: by a known factor, as for Allan's variance.
 */
static struct estimate estimate_by_batches(const struct count_at *counts, size_t length,
                                           double delay_s)
{
    struct batch batches[BATCH_LIMIT] = {0};
    struct count_at from = {0};
    size_t edges = MIN(length, BATCH_LIMIT + 1);
    for (size_t i = 0; i < edges; i++) {
        size_t start = batch_edge(i, edges, length);
        struct count_at to = mean_of(counts + start, batch_edge(i + 1, edges, length) - start);
        if (i > 0)
            batches[i - 1] = (struct batch){to.at_s - from.at_s, to.count - from.count};
        from = to;
    }
    double each = (double)length / (double)edges;
    struct estimate estimate = estimate_of_ratio(batches, edges - 1, delay_s * delay_s / 12 / each);
    estimate.variance *= 3 * each * each / (2 * each * each + 1);
    return estimate;
}

struct pace_estimates counts_estimate(struct count_at *counts, size_t length, double tick_s)
{
    struct pauses pauses = {0};
    double pace = usual_pace(counts, length, tick_s), delay_s = MIN(tick_s, pace);
    double all_s = counts[length - 1].at_s - counts->at_s;
    if (pace <= 0)
        return (struct pace_estimates){0};
    take_pauses(counts, length, pace, delay_s, &pauses);
    struct estimate steady = estimate_by_batches(counts, length, delay_s), estimate = steady;
    double steady_s = all_s - pauses.all_s;
    estimate.value *= ratio(all_s, steady_s);
    estimate.variance =
        (estimate.variance * steady_s * steady_s + variance_of(&pauses)) / (all_s * all_s);
    return (struct pace_estimates){estimate, steady};
}
