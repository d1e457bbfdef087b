#include "analysis/job/lags.h"

#include <math.h>

#include "analysis/ramp.h"
#include "base/clock.h"
#include "base/median.h"

/* A steady lag is this share of the time, and so many of its standard errors. */
static const double least_lag = 0.08, least_deviations = 3;

/*
 * A bout gains from the buckets that lag by more than the first, and needs at least the second.
 */
static const double bout_level = 0.2, least_bout_s = 0.25;

/* The others stand still in a bout that lags by this much. */
static const double stalled_level = 0.55;

static const double shortest_span_s = 1.2;

enum {
    SPAN_LIMIT = 4096 /* in buckets */
};

static double delay_in(struct rank_bucket bucket, enum sign sign)
{
    double idle_s = bucket.seconds - bucket.busy_s;
    double delay_s = sign == SIGN_NAMED  ? -bucket.named_s
                     : sign == SIGN_LOAD ? idle_s - MIN(idle_s, bucket.named_s) + bucket.slowed_s
                                         : -bucket.named_s - bucket.blocked_s;
    return bucket.seconds > 0 ? delay_s / bucket.seconds : NAN;
}

static int64_t shift_of(const struct rank *rank)
{
    return rank->offset_ns / rank->buckets.length_ns;
}

static bool allocate(struct lags *lags, const struct job *job, int64_t *first)
{
    int64_t end = INT64_MIN;
    *first = INT64_MAX;
    ARRAY_EACH (rank, &job->ranks) {
        if (rank->buckets.list.count == 0)
            continue;
        *first = MIN(*first, rank->buckets.first + shift_of(rank));
        end = MAX(end, rank->buckets.first + shift_of(rank) + (int64_t)rank->buckets.list.count);
    }
    if (end <= *first)
        return false;
    *first = MAX(*first, end - SPAN_LIMIT);
    *lags = (struct lags){job->ranks.count, (size_t)(end - *first),
                          .bucket_s = (double)job->ranks.items->buckets.length_ns / NS_PER_S};
    lags->behind = calloc(lags->rank_count * lags->bucket_count, sizeof *lags->behind);
    lags->in_bout = calloc(lags->rank_count * lags->bucket_count, sizeof *lags->in_bout);
    lags->of_rank = calloc(lags->rank_count, sizeof *lags->of_rank);
    return lags->behind && lags->in_bout && lags->of_rank;
}

static float *row_of(const struct lags *lags, size_t rank)
{
    return lags->behind + rank * lags->bucket_count;
}

/* A bucket counts if most ranks were seen at work in it. */
static void fill(struct lags *lags, const struct job *job, enum sign sign, int64_t first,
                 double *scratch)
{
    for (size_t at = 0; at < lags->bucket_count; at++) {
        size_t seen = 0;
        for (size_t i = 0; i < lags->rank_count; i++) {
            const struct rank *rank = &job->ranks.items[i];
            float delay = (float)delay_in(
                rank_buckets_at(&rank->buckets, first + (int64_t)at - shift_of(rank)), sign);
            scratch[seen] = row_of(lags, i)[at] = delay;
            seen += !isnan(delay);
        }
        /* The lower, so that a single rank with little to do makes no stragglers of the rest. */
        float usual = 2 * seen > lags->rank_count ? (float)lower_median(scratch, seen) : NAN;
        for (size_t i = 0; i < lags->rank_count; i++)
            row_of(lags, i)[at] -= usual;
        lags->span_s += isnan(usual) ? 0 : lags->bucket_s;
    }
}

struct spread {
    double count, mean, error;
};

/* Of one row, less another unless that is NULL. */
static struct spread spread_of(const float *row, const float *less, size_t length)
{
    double count = 0, sum = 0, squares = 0;
    for (size_t at = 0; at < length; at++) {
        double lag = row[at] - (less ? less[at] : 0);
        if (isnan(lag))
            continue;
        count++;
        sum += lag;
        squares += lag * lag;
    }
    double mean = ratio(sum, count);
    return (struct spread){count, mean,
                           count > 2 ? sqrt(MAX(squares / count - mean * mean, 0) / (count - 1))
                                     : INFINITY};
}

/* Against one rank, since the median of each bucket would make a lag of mere noise. */
static void find_steady_lags(struct lags *lags, double *scratch)
{
    for (size_t i = 0; i < lags->rank_count; i++)
        scratch[i] = (float)spread_of(row_of(lags, i), NULL, lags->bucket_count).mean;
    float usual = (float)lower_median(scratch, lags->rank_count);
    size_t middle = 0;
    while (middle + 1 < lags->rank_count &&
           (float)spread_of(row_of(lags, middle), NULL, lags->bucket_count).mean != usual)
        middle++;
    /* Among more ranks, chance gives a larger lag. */
    double deviations = MAX(least_deviations, sqrt(2 * log((double)lags->rank_count)) + 1.5);
    for (size_t i = 0; i < lags->rank_count; i++) {
        struct spread spread = spread_of(row_of(lags, i), row_of(lags, middle), lags->bucket_count);
        if (spread.mean >= MAX(least_lag, deviations * spread.error))
            lags->of_rank[i].steady_s = spread.mean * spread.count * lags->bucket_s;
    }
}

static void take_bout(struct lags *lags, size_t rank, size_t first, size_t end)
{
    double lag_s = 0, stalled_s = 0;
    struct lag *lag = &lags->of_rank[rank];
    for (size_t at = first; at < end; at++) {
        double behind = isnan(row_of(lags, rank)[at]) ? 0 : row_of(lags, rank)[at];
        lags->in_bout[rank * lags->bucket_count + at] = true;
        lag_s += behind * lags->bucket_s;
        stalled_s = behind >= stalled_level ? stalled_s + behind * lags->bucket_s : 0;
        lag->longest_s = MAX(lag->longest_s, stalled_s);
    }
    lag->bouts_s += lag_s;
}

/*
 * By a cumulative sum, whose bound leaves sampling about one chance in fifty to pass it in any
 * rank.
 */
static void find_bouts(struct lags *lags, size_t rank, double sample_s)
{
    const float *row = row_of(lags, rank);
    double chances = (double)lags->rank_count * lags->span_s / lags->bucket_s;
    double bound_s = MAX(least_bout_s, sample_s / (4 * bout_level) * (log(chances) + 4));
    double sum_s = 0, peak_s = 0;
    size_t first = 0, peak = 0;
    for (size_t at = 0; at <= lags->bucket_count; at++) {
        if (at < lags->bucket_count && !isnan(row[at]))
            sum_s += (row[at] - bout_level) * lags->bucket_s;
        if (sum_s > peak_s) {
            peak_s = sum_s;
            peak = at;
        }
        if (at < lags->bucket_count && sum_s > MAX(peak_s - bound_s, 0))
            continue;
        if (peak_s >= bound_s)
            take_bout(lags, rank, first, peak + 1);
        sum_s = peak_s = 0;
        first = at + 1;
    }
}

bool lags_measure(struct lags *lags, const struct job *job, enum sign sign)
{
    int64_t first;
    *lags = (struct lags){0};
    double *scratch = calloc(job->ranks.count + 1, sizeof *scratch);
    bool has_room = scratch && allocate(lags, job, &first);
    if (has_room)
        fill(lags, job, sign, first, scratch);
    if (has_room && lags->span_s >= shortest_span_s) {
        find_steady_lags(lags, scratch);
        for (size_t i = 0; i < lags->rank_count; i++)
            find_bouts(lags, i, job->ranks.items[i].sample_s);
    }
    free(scratch);
    return lags->span_s >= shortest_span_s;
}

static double lateness_at(const struct lags *lags, size_t rank, size_t at)
{
    const struct lag *lag = &lags->of_rank[rank];
    double behind = row_of(lags, rank)[at];
    return lag->is_late && behind > 0 &&
                   (lag->steady_s > 0 || lags->in_bout[rank * lags->bucket_count + at])
               ? behind
               : 0;
}

double lags_charge(struct lags *lags)
{
    double all_s = 0;
    for (size_t at = 0; at < lags->bucket_count; at++) {
        double latest = 0, sum = 0;
        bool has_steady = false;
        for (size_t i = 0; i < lags->rank_count; i++) {
            latest = MAX(latest, lateness_at(lags, i, at));
            sum += lateness_at(lags, i, at);
            has_steady |= lags->of_rank[i].is_late && lags->of_rank[i].steady_s > 0;
        }
        /* The noise of a steady lag goes both ways, and must be summed both ways. */
        for (size_t i = 0; i < lags->rank_count && (latest > 0 || has_steady); i++) {
            double behind = row_of(lags, i)[at];
            lags->of_rank[i].caused_s +=
                latest * ratio(lateness_at(lags, i, at), sum) * lags->bucket_s;
            if (!isnan(behind))
                lags->of_rank[i].waited_s +=
                    (latest - (lags->of_rank[i].is_late ? MAX(behind, 0) : behind)) *
                    lags->bucket_s;
        }
    }
    for (size_t i = 0; i < lags->rank_count; i++)
        all_s += lags->of_rank[i].waited_s = MAX(lags->of_rank[i].waited_s, 0);
    return all_s;
}

void lags_free(struct lags *lags)
{
    free(lags->behind);
    free(lags->in_bout);
    free(lags->of_rank);
}
