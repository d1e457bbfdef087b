#include "analysis/job/alignment.h"

#include <math.h>

#include "base/idmap.h"

enum {
    SLACK = 4 /* in buckets, around each guess */
};

/* A later guess must fit this much better, since any fits where nothing happens. */
static const double clearly_better = 1.25, least_fit = 0.3;

/* How much changes around each bucket, whether the rank then waits or is waited for. */
typedef ARRAY(float) unrest;

static double change_of(struct rank_bucket a, struct rank_bucket b)
{
    if (a.seconds <= 0 || b.seconds <= 0)
        return 0;
    return fabs((double)(a.named_s + a.blocked_s) / a.seconds -
                (double)(b.named_s + b.blocked_s) / b.seconds) +
           fabs((double)a.busy_s / a.seconds - (double)b.busy_s / b.seconds);
}

static unrest unrest_of(const struct rank_buckets *buckets)
{
    unrest series = {0};
    double mean = 0;
    for (int64_t at = buckets->first; at < buckets->first + (int64_t)buckets->list.count; at++) {
        /* Across two, since two hosts' buckets need not begin together. */
        double change =
            change_of(rank_buckets_at(buckets, at - 1), rank_buckets_at(buckets, at + 1));
        mean += change * change / (double)buckets->list.count;
        (void)ARRAY_ADD(&series, (float)(change * change));
    }
    ARRAY_EACH (away, &series)
        *away -= (float)mean;
    return series;
}

/* The second's first bucket goes to that position of the first's. */
static double fit_at(const unrest *a, const unrest *b, int64_t position)
{
    int64_t from = MAX(position, 0), until = MIN((int64_t)a->count, position + (int64_t)b->count);
    double product = 0, a_squares = 0, b_squares = 0;
    if (2 * (until - from) < (int64_t)MIN(a->count, b->count))
        return -INFINITY;
    for (int64_t i = from; i < until; i++) {
        product += a->items[i] * b->items[i - position];
        a_squares += a->items[i] * a->items[i];
        b_squares += b->items[i - position] * b->items[i - position];
    }
    return product > 0 ? product / sqrt(a_squares * b_squares) : 0;
}

/*
 * The guesses are that the clocks agree, that the two began together, and that they ended together.
 */
static int64_t shift_of(const struct rank_buckets *first, const unrest *a,
                        const struct rank_buckets *other)
{
    unrest b = unrest_of(other);
    int64_t agreed = other->first - first->first, best = 0;
    const int64_t guesses[] = {agreed, 0, (int64_t)a->count - (int64_t)b.count};
    double best_fit = -INFINITY;
    for (size_t step = 0; step <= 2 * (size_t)SLACK; step++) {
        for (size_t i = 0; i < COUNT_OF(guesses); i++) {
            int64_t position = guesses[i] + (step % 2 ? 1 : -1) * (int64_t)((step + 1) / 2);
            double fit = fit_at(a, &b, position);
            if (fit > (isinf(best_fit) ? best_fit
                                       : MAX(clearly_better * best_fit, best_fit + least_fit))) {
                best = position;
                best_fit = fit;
            }
        }
    }
    ARRAY_FREE(&b);
    return best - agreed;
}

void job_align(struct job *job)
{
    int64_t length_ns = 0;
    const struct rank *longest = job->ranks.items;
    ARRAY_EACH (rank, &job->ranks) {
        length_ns = MAX(length_ns, rank->buckets.length_ns);
        longest = rank->watched_s > longest->watched_s ? rank : longest;
    }
    ARRAY_EACH (rank, &job->ranks)
        rank_buckets_widen(&rank->buckets, length_ns);
    length_ns = longest->buckets.length_ns;
    unrest series = unrest_of(&longest->buckets);
    struct idmap first_by_host = {0};
    ARRAY_EACH (rank, &job->ranks) {
        size_t first = idmap_get(&first_by_host, (uint64_t)rank->host);
        if (rank->host == longest->host)
            continue;
        if (first != IDMAP_NONE)
            rank->offset_ns = job->ranks.items[first].offset_ns;
        else if (series.count > 0 && rank->buckets.list.count > 0)
            rank->offset_ns = length_ns * shift_of(&longest->buckets, &series, &rank->buckets);
        else
            rank->offset_ns = (longest->last_ns - rank->last_ns) / length_ns * length_ns;
        if (first == IDMAP_NONE)
            idmap_put(&first_by_host, (uint64_t)rank->host, (size_t)(rank - job->ranks.items));
    }
    idmap_free(&first_by_host);
    ARRAY_FREE(&series);
}
