#include "model/signals/series_json.h"

#include "base/json.h"

bool series_is_shown(const struct series *series)
{
    return series->type != SERIES_HISTOGRAM || series->histogram.count > 0;
}

static void append_amount(struct buffer *out, const char *key, const struct series *series,
                          bool is_known, union amount amount)
{
    if (!is_known)
        json_null(out, key);
    else if (series->is_real)
        json_real(out, key, amount.real);
    else
        json_unsigned(out, key, amount.whole);
}

static void append_bins(struct buffer *out, const struct series *series, const char *key,
                        bool as_limits)
{
    const struct histogram *histogram = &series->histogram;
    if (histogram->counts.count == 0) {
        json_null(out, key);
        return;
    }
    json_begin_array(out, key);
    for (size_t i = 0; i < histogram->counts.count; i++) {
        uint64_t count = histogram->counts.items[i];
        if (i + 1 == histogram->counts.count)
            count += histogram->beyond_bounds;
        if (count && as_limits)
            append_amount(out, NULL, series, true, series_bin_limit(series, i));
        else if (count)
            json_unsigned(out, NULL, count);
    }
    json_end_array(out);
}

static void append_histogram(struct buffer *out, const struct series *series)
{
    const struct histogram *histogram = &series->histogram;
    json_unsigned(out, "count", histogram->count);
    append_amount(out, "sum", series, series->has_value, series->value);
    append_amount(out, "min", series, histogram->has_range, histogram->min);
    append_amount(out, "max", series, histogram->has_range, histogram->max);
    if (series->has_value)
        json_real(out, "mean", series_real(series, series->value) / (double)histogram->count);
    else
        json_null(out, "mean");
    for (size_t i = 0; i < QUANTILE_COUNT; i++) {
        union amount quantile = {0};
        bool is_known = series_quantile(series, series_quantiles[i].share, &quantile);
        append_amount(out, series_quantiles[i].key, series, is_known, quantile);
    }
}

static void append_whole_histogram(struct buffer *out, const struct series *series)
{
    append_histogram(out, series);
    append_bins(out, series, "bins", true);
    append_bins(out, series, "counts", false);
    if (series->histogram.beyond_bounds)
        json_unsigned(out, "beyond_last_bin", series->histogram.beyond_bounds);
}

static void append_frames(struct buffer *out, const struct series *series, int64_t since_ns)
{
    struct profile_frame *frames = series_ranked_frames(series);
    out->failed |= !frames;
    json_begin_array(out, "frames");
    for (size_t i = 0; frames && i < series->frames.count; i++) {
        if (frames[i].updated_ns < since_ns)
            continue;
        json_begin_object(out, NULL);
        json_exact_string(out, "name", frames[i].name);
        json_unsigned(out, "value", frames[i].value);
        json_unsigned(out, "samples", frames[i].samples);
        json_end_object(out);
    }
    json_end_array(out);
    free(frames);
}

void series_json_tags(struct buffer *out, const char *key, const struct tag *tags, size_t count)
{
    json_begin_object(out, key);
    for (size_t i = 0; i < count; i++)
        json_string(out, tags[i].key, tags[i].value);
    json_end_object(out);
}

static void begin_stats(struct buffer *out, const struct series *series)
{
    json_exact_string(out, "name", series->name);
    json_string(out, "type", series_type_name(series->type));
    series_json_tags(out, "tags", series->tags, series->tag_count);
    json_begin_object(out, "stats");
}

void series_json_brief_members(struct buffer *out, const struct series *series)
{
    begin_stats(out, series);
    if (series->type == SERIES_HISTOGRAM) {
        append_histogram(out, series);
    } else {
        json_begin_array(out, "frames");
        json_end_array(out);
        json_unsigned(out, "samples", series_samples(series));
    }
    json_end_object(out);
}

void series_json_members(struct buffer *out, const struct series *series, int64_t since_ns)
{
    begin_stats(out, series);
    if (series->type == SERIES_HISTOGRAM)
        append_whole_histogram(out, series);
    else if (series->type == SERIES_PROFILE)
        append_frames(out, series, since_ns);
    else
        append_amount(out, series->type == SERIES_GAUGE ? "value" : "total", series,
                      series->has_value, series->value);
    json_end_object(out);
}
