#include "model/signals/series.h"

#include "base/scan.h"
#include "base/text.h"
#include "model/filter.h"

enum {
    BIN_PRECISION = 5 /* a power of two has this many bits' worth of bins */
};

const struct quantile series_quantiles[QUANTILE_COUNT] = {
    {"p50", 0.5}, {"p95", 0.95}, {"p99", 0.99}};

const char *series_type_name(enum series_type type)
{
    static const char *const names[] = {"gauge", "counter", "histogram", "profile"};
    return names[type];
}

void series_key_tag(struct series_key *key, const char *tag_key, const char *value)
{
    size_t place = 0;
    while (place < key->tag_count && strcmp(key->tags[place].key, tag_key) < 0)
        place++;
    if (!*tag_key || key->tag_count == TAG_LIMIT ||
        (place < key->tag_count && strcmp(key->tags[place].key, tag_key) == 0))
        return;
    memmove(&key->tags[place + 1], &key->tags[place],
            (key->tag_count++ - place) * sizeof *key->tags);
    key->tags[place] = (struct tag){tag_key, value};
}

uint64_t series_identity(const struct series_key *key)
{
    uint64_t hash = text_hash_span(key->type, key->name, strlen(key->name));
    for (const struct tag *tag = key->tags; tag < key->tags + key->tag_count; tag++)
        hash = text_hash_span(text_hash_span(hash, tag->key, strlen(tag->key)), tag->value,
                              strlen(tag->value));
    return hash;
}

static const char *keep(char **room, const char *text)
{
    const char *copy = *room;
    *room = stpcpy(*room, text) + 1;
    return copy;
}

struct series *series_new(const struct series_key *key)
{
    /* The tags and all strings share the allocation. */
    size_t size =
        sizeof(struct series) + key->tag_count * sizeof(struct tag) + strlen(key->name) + 1;
    for (size_t i = 0; i < key->tag_count; i++)
        size += strlen(key->tags[i].key) + strlen(key->tags[i].value) + 2;
    struct series *series = calloc(1, size);
    if (!series)
        return NULL;
    struct tag *tags = (struct tag *)(series + 1);
    char *room = (char *)(tags + key->tag_count);
    series->name = keep(&room, key->name);
    for (size_t i = 0; i < key->tag_count; i++) {
        tags[i].key = keep(&room, key->tags[i].key);
        tags[i].value = keep(&room, key->tags[i].value);
    }

    series->tags = tags;
    series->tag_count = key->tag_count;
    series->type = key->type;
    return series;
}

void series_free(struct series *series)
{
    ARRAY_EACH (frame, &series->frames)
        free(frame->name);
    ARRAY_FREE(&series->frames);
    idmap_free(&series->frame_by_name);
    ARRAY_FREE(&series->histogram.counts);
    ARRAY_FREE(&series->histogram.bounds);
    free(series->exposition);
    free(series);
}

int series_compare(const void *left, const void *right)
{
    /* Types go by their names: counter, gauge, histogram, profile. */
    static const int rank[] = {
        [SERIES_COUNTER] = 0, [SERIES_GAUGE] = 1, [SERIES_HISTOGRAM] = 2, [SERIES_PROFILE] = 3};
    const struct series *a = *(const struct series *const *)left;
    const struct series *b = *(const struct series *const *)right;
    int order = strcmp(a->name, b->name);
    if (!order)
        order = rank[a->type] - rank[b->type];
    for (size_t i = 0; !order && i < MIN(a->tag_count, b->tag_count); i++) {
        order = strcmp(a->tags[i].key, b->tags[i].key);
        if (!order)
            order = strcmp(a->tags[i].value, b->tags[i].value);
    }
    return order ? order : COMPARE(a->tag_count, b->tag_count);
}

const char *series_tag(const struct series *series, const char *key)
{
    for (size_t i = 0; i < series->tag_count; i++)
        if (strcmp(series->tags[i].key, key) == 0)
            return series->tags[i].value;
    return NULL;
}

int series_pid(const struct series *series)
{
    const char *text = series_tag(series, "process.pid");
    uint64_t pid;
    return text && parse_unsigned(text, &pid) && pid <= PID_LIMIT ? (int)pid : 0;
}

double series_unit_ns(const struct series *series)
{
    static const struct {
        const char *ending;
        double ns;
    } units[] = {{"_nanoseconds", 1},    {"_ns", 1},   {"_microseconds", 1e3}, {"_us", 1e3},
                 {"_milliseconds", 1e6}, {"_ms", 1e6}, {"_seconds", 1e9}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_ends_with(series->name, units[i].ending))
            return units[i].ns;
    return 0;
}

static bool marks_ranges(const struct tag *tag)
{
    return strcmp(tag->key, "source") == 0 && strcmp(tag->value, "nvtx") == 0;
}

bool series_is_of_ranges(const struct series *series)
{
    for (size_t i = 0; i < series->tag_count; i++)
        if (marks_ranges(&series->tags[i]))
            return true;
    return false;
}

void series_label(struct buffer *out, const struct series *series)
{
    buffer_text(out, series->name);
    for (const struct tag *tag = series->tags; tag < series->tags + series->tag_count; tag++)
        if (!text_starts_with(tag->key, "process.") && !text_starts_with(tag->key, "slurm.") &&
            !text_starts_with(tag->key, "distributed.") && !marks_ranges(tag))
            buffer_format(out, " %s=%s", tag->key, tag->value);
}

bool series_has_frame(const struct series *series, const char *name)
{
    return idmap_has(&series->frame_by_name, text_hash_span(0, name, strlen(name)));
}

size_t series_frame(struct series *series, const char *name)
{
    uint64_t hash = text_hash_span(0, name, strlen(name));
    size_t position = idmap_get(&series->frame_by_name, hash);
    if (position != IDMAP_NONE)
        return position;
    char *copy = strdup(name);
    struct profile_frame *frame = copy ? ARRAY_PUSH(&series->frames) : NULL;
    if (!frame) {
        free(copy);
        return IDMAP_NONE;
    }
    frame->name = copy;
    idmap_put(&series->frame_by_name, hash, series->frames.count - 1);
    return series->frames.count - 1;
}

static int compare_frames(const void *left, const void *right)
{
    const struct profile_frame *a = left;
    const struct profile_frame *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : strcmp(a->name, b->name);
}

struct profile_frame *series_ranked_frames(const struct series *series)
{
    struct profile_frame *frames = calloc(series->frames.count + 1, sizeof *frames);
    for (size_t i = 0; frames && i < series->frames.count; i++)
        frames[i] = series->frames.items[i];
    if (frames)
        array_sort(frames, series->frames.count, sizeof *frames, compare_frames);
    return frames;
}

/* The bin that <gpuwhy/probe.h> gives it. That header is for Linux only. */
static unsigned bin_of(uint64_t value)
{
    unsigned shift = 63U - BIN_PRECISION - (unsigned)__builtin_clzll(value | 1U << BIN_PRECISION);
    return (shift << BIN_PRECISION) + (unsigned)(value >> shift);
}

static bool make_bin(struct histogram *histogram, unsigned bin)
{
    size_t had = histogram->counts.count;
    unsigned first = had ? MIN(histogram->first_bin, bin) : bin;
    size_t shift = had ? histogram->first_bin - first : 0;
    size_t count = MAX(had + shift, bin - first + 1);
    if (count > had) {
        if (!ARRAY_RESERVE(&histogram->counts, count))
            return false;
        uint64_t *counts = histogram->counts.items;
        memset(counts + had, 0, (count - had) * sizeof *counts);
        memmove(counts + shift, counts, had * sizeof *counts);
        memset(counts, 0, shift * sizeof *counts);
    }
    histogram->counts.count = count;
    histogram->first_bin = first;
    histogram->precision = BIN_PRECISION;
    return true;
}

void series_record_all(struct series *series, const uint64_t *values, size_t count)
{
    struct histogram *histogram = &series->histogram;
    uint64_t min = histogram->count ? histogram->min.whole : UINT64_MAX;
    uint64_t max = histogram->max.whole, sum = 0;
    for (size_t i = 0; i < count; i++) {
        min = MIN(min, values[i]);
        max = MAX(max, values[i]);
        sum += values[i];
    }
    if (count == 0 || !make_bin(histogram, bin_of(min)) || !make_bin(histogram, bin_of(max)))
        return;
    for (size_t i = 0; i < count; i++)
        histogram->counts.items[bin_of(values[i]) - histogram->first_bin]++;
    histogram->count += count;
    histogram->min.whole = min;
    histogram->max.whole = max;
    histogram->has_range = series->has_value = true;
    series->value.whole += sum;
}

void series_copy_histogram(struct series *target, const struct series *source)
{
    struct histogram copy = source->histogram;
    size_t count = copy.counts.count;
    if (count == 0 || !ARRAY_RESERVE(&target->histogram.counts, count))
        return;
    memcpy(target->histogram.counts.items, copy.counts.items, count * sizeof *copy.counts.items);
    copy.counts = target->histogram.counts;
    copy.counts.count = count;
    copy.bounds = target->histogram.bounds;
    target->histogram = copy;
    target->value = source->value;
    target->has_value = true;
}

static unsigned bin_shift(const struct histogram *histogram, size_t position)
{
    return MAX((histogram->first_bin + (unsigned)position) >> histogram->precision, 1) - 1;
}

union amount series_bin_limit(const struct series *series, size_t position)
{
    const struct histogram *histogram = &series->histogram;
    if (series->is_real)
        return (union amount){.real = histogram->bounds.items[position]};
    unsigned shift = bin_shift(histogram, position);
    uint64_t leading_bits =
        histogram->first_bin + position - ((uint64_t)shift << histogram->precision);
    return (union amount){.whole = ((leading_bits + 1) << shift) - 1};
}

bool series_quantile(const struct series *series, double share, union amount *quantile)
{
    const struct histogram *histogram = &series->histogram;
    for (size_t i = 0; i < QUANTILE_COUNT; i++) {
        if (share == series_quantiles[i].share && is_present(histogram->stated_quantiles[i])) {
            quantile->real = histogram->stated_quantiles[i].number;
            return true;
        }
    }
    if (histogram->counts.count == 0 || histogram->count == 0)
        return false;
    /* The margin keeps 0.95 x 100 from rounding up to rank 96. */
    double rank = share * (double)histogram->count * (1 - 1e-12);
    size_t position = 0;
    for (double seen = 0; position + 1 < histogram->counts.count; position++) {
        seen += (double)histogram->counts.items[position];
        if (seen >= rank)
            break;
    }
    *quantile = series_bin_limit(series, position);
    if (!series->is_real) {
        uint64_t middle = quantile->whole - (UINT64_C(1) << bin_shift(histogram, position)) / 2;
        quantile->whole = MAX(MIN(middle, histogram->max.whole), histogram->min.whole);
    }
    return true;
}

uint64_t series_samples(const struct series *series)
{
    uint64_t samples = 0;
    ARRAY_EACH (frame, &series->frames)
        samples += frame->samples;
    return MAX(samples, series->stated_samples);
}
