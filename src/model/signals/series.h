/* A named metric with tags, as probes, engines and /signals know them. Values are cumulative. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/idmap.h"
#include "model/value.h"

/* In the order of probe.h. */
enum series_type {
    SERIES_GAUGE,
    SERIES_COUNTER,
    SERIES_HISTOGRAM,
    SERIES_PROFILE,
};

enum series_origin {
    ORIGIN_MACHINE, /* already in the CSV files, and forgotten once it is no longer measured */
    ORIGIN_PROBE,
    ORIGIN_GRAPHSIGNAL, /* a probe of that tool's own header */
    ORIGIN_ENGINE,
};

enum {
    TAG_LIMIT = 48,
    QUANTILE_COUNT = 3,
};

/* The quantiles that documents give. */
extern const struct quantile {
    const char *key;
    double share;
} series_quantiles[QUANTILE_COUNT];

struct tag {
    const char *key, *value;
};

/* What identifies a series. The strings are the caller's. */
struct series_key {
    const char *name;
    enum series_type type;
    size_t tag_count;
    struct tag tags[TAG_LIMIT];
};

/* Keeps tags in order of key. A key that is empty, already there, or past the limit is left out. */
void series_key_tag(struct series_key *key, const char *tag_key, const char *value);

/* Probes count in 64 bits, which a double cannot hold exactly; gauges and engines use doubles. */
union amount {
    uint64_t whole;
    double real;
};

struct histogram {
    uint64_t count;
    bool has_range;
    union amount min, max;

    /* Bins are log-linear, with 2^precision to each power of two; or else have these bounds. */
    ARRAY(uint64_t) counts;
    unsigned precision;
    unsigned first_bin;
    ARRAY(double) bounds;
    uint64_t beyond_bounds;
    struct value stated_quantiles[QUANTILE_COUNT]; /* of a recording, in place of bins */
};

struct profile_frame {
    char *name;
    uint64_t value, samples;
    int64_t updated_ns;
};

struct series {
    uint64_t identity;
    const char *name;
    const struct tag *tags;
    size_t tag_count;
    enum series_type type;
    enum series_origin origin;
    const char *help; /* static, or NULL */
    int holders;      /* sources that keep a pointer to it */
    int64_t updated_ns;
    int64_t taken_ns; /* when a worker last gave it, changed or not */

    void *exposition; /* what /metrics has worked out of its name and tags; freed with it */

    bool has_value;
    bool is_real;
    union amount value; /* a gauge's, a counter's total, or a histogram's sum */
    struct histogram histogram;
    ARRAY(struct profile_frame) frames;
    uint64_t stated_samples; /* by a recording, which may not have had the frames yet */
    struct idmap frame_by_name;
};

const char *series_type_name(enum series_type type);
uint64_t series_identity(const struct series_key *key);
struct series *series_new(const struct series_key *key);
void series_free(struct series *series);

/* By name, type and tags; for qsort over pointers. */
int series_compare(const void *left, const void *right);

/* The tag's value, or NULL. */
const char *series_tag(const struct series *series, const char *key);

/* The process that it is of, or 0. */
int series_pid(const struct series *series);

/* The unit of time that its name ends in, or 0. */
double series_unit_ns(const struct series *series);

/* Its name and its own tags, without those that say which process or rank it is of. */
void series_label(struct buffer *out, const struct series *series);

/* Finds or adds the frame. IDMAP_NONE when memory is short. */
size_t series_frame(struct series *series, const char *name);

bool series_has_frame(const struct series *series, const char *name);

/* A copy of the frames, largest first, for the caller to free. */
struct profile_frame *series_ranked_frames(const struct series *series);

static inline double series_real(const struct series *series, union amount amount)
{
    return series->is_real ? amount.real : (double)amount.whole;
}

/* These add to a histogram that has the probes' bins. */
void series_record_all(struct series *series, const uint64_t *values, size_t count);

static inline void series_record(struct series *series, uint64_t value)
{
    series_record_all(series, &value, 1);
}

/* The same kind of histogram, with its sum. */
void series_copy_histogram(struct series *target, const struct series *source);

/* The highest value that falls in histogram.counts[position]. */
union amount series_bin_limit(const struct series *series, size_t position);

/*
 * For log-linear bins, the middle of the bin that holds this rank, kept within min and max: never
 * further from the truth than half a bin. For an engine's, the bin's upper bound. False without
 * bins.
 */
bool series_quantile(const struct series *series, double share, union amount *quantile);

/* Whether it is of NVTX ranges, which are shown as the scopes of the same name are. */
bool series_is_of_ranges(const struct series *series);

/* Of all the frames of a profile. */
uint64_t series_samples(const struct series *series);
