#include "model/driver_jobs/lengths.h"

#include "base/clock.h"

static int doubling_of(uint64_t ns)
{
    uint64_t us = ns / NS_PER_US;
    int doubling = us ? 64 - __builtin_clzll(us) : 0;
    return MIN(doubling, DOUBLING_COUNT - 1);
}

void lengths_settle(struct lengths *lengths)
{
    if (lengths->settled == lengths->latest.count)
        return;
    series_record_all(&lengths->bins, lengths->latest.items + lengths->settled,
                      lengths->latest.count - lengths->settled);
    while (lengths->settled < lengths->latest.count)
        lengths->doublings[doubling_of(lengths->latest.items[lengths->settled++])]++;
}

void lengths_set(struct lengths *lengths, const struct series *histogram)
{
    lengths_free(lengths);
    series_copy_histogram(&lengths->bins, histogram);
    for (size_t i = 0; i < lengths->bins.histogram.counts.count; i++)
        lengths->doublings[doubling_of(series_bin_limit(histogram, i).whole)] +=
            histogram->histogram.counts.items[i];
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Between the two nearest, as spreadsheets have it. */
static double exact_quantile(const uint64_t *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    return (double)sorted[below] +
           (place - (double)below) * (double)(sorted[MIN(below + 1, count - 1)] - sorted[below]);
}

struct length_figures lengths_figures(const struct lengths *lengths)
{
    static const double shares[] = {0.5, 0.95, 0.99};
    const struct histogram *histogram = &lengths->bins.histogram;
    double quantiles[COUNT_OF(shares)] = {0};
    size_t count = lengths->latest.count == histogram->count ? lengths->latest.count : 0;
    /* Their order is no part of the value. */
    array_sort(lengths->latest.items, count, sizeof *lengths->latest.items, compare_lengths);
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        union amount binned;
        if (count > 0)
            quantiles[i] = exact_quantile(lengths->latest.items, count, shares[i]);
        else if (series_quantile(&lengths->bins, shares[i], &binned))
            quantiles[i] = (double)binned.whole;
    }
    return (struct length_figures){histogram->count,
                                   (double)lengths->bins.value.whole,
                                   (double)histogram->min.whole,
                                   quantiles[0],
                                   quantiles[1],
                                   quantiles[2],
                                   (double)histogram->max.whole};
}

void lengths_free(struct lengths *lengths)
{
    ARRAY_FREE(&lengths->bins.histogram.counts);
    ARRAY_FREE(&lengths->latest);
    memset(lengths, 0, sizeof *lengths);
}
