#include "recording/read/signal_reader.h"

#include <json-c/json.h>

enum {
    FRAME_LIMIT = 16384
};

static uint64_t member_count(const struct json_object *object, const char *key)
{
    struct json_object *found = NULL;
    json_object_object_get_ex(object, key, &found);
    return json_object_get_uint64(found);
}

static void take_histogram(const struct signals *signals, struct series *series,
                           const struct json_object *stats)
{
    struct histogram *histogram = &series->histogram;
    series->is_real = true;
    series->updated_ns = signals->now_ns;
    histogram->count = member_count(stats, "count");
    histogram->has_range = is_present(member_value(stats, "max"));
    histogram->min.real = member_value(stats, "min").number;
    histogram->max.real = member_value(stats, "max").number;
    for (size_t i = 0; i < QUANTILE_COUNT; i++)
        histogram->stated_quantiles[i] = member_value(stats, series_quantiles[i].key);
}

static void take_frames(struct signals *signals, struct series *series,
                        const struct json_object *stats)
{
    series->stated_samples = member_count(stats, "samples");
    series->updated_ns = series->stated_samples ? signals->now_ns : series->updated_ns;
    for (size_t i = 0; i < member_length(stats, "frames") && series->frames.count < FRAME_LIMIT;
         i++) {
        const struct json_object *frame = member_item(stats, "frames", i);
        signals_set_frame(signals, series, series_frame(series, member_text(frame, "name")),
                          member_count(frame, "value"), member_count(frame, "samples"));
    }
    signals->dropped_series += series->frames.count == FRAME_LIMIT;
}

static void take_tags(struct series_key *key, struct json_object *tags)
{
    struct json_object_iterator end = json_object_iter_end(tags);
    for (struct json_object_iterator tag = json_object_iter_begin(tags);
         !json_object_iter_equal(&tag, &end); json_object_iter_next(&tag)) {
        const char *name = json_object_iter_peek_name(&tag);
        series_key_tag(key, name, member_text(tags, name));
    }
}

struct series *signal_line_take(struct signals *signals, const struct json_object *line,
                                const char *run)
{
    static const char *const value_keys[] = {[SERIES_GAUGE] = "value",
                                             [SERIES_COUNTER] = "total",
                                             [SERIES_HISTOGRAM] = "sum",
                                             [SERIES_PROFILE] = ""};
    struct series_key key = {.name = member_text(line, "name")};
    while (strcmp(series_type_name(key.type), member_text(line, "type")) != 0)
        if (key.type++ == SERIES_PROFILE)
            return NULL;
    series_key_tag(&key, "process.run", run);
    if (member_object(line, "tags"))
        take_tags(&key, member_object(line, "tags"));
    struct series *series = *key.name ? signals_series(signals, &key, ORIGIN_PROBE) : NULL;
    if (!series)
        return NULL;

    const struct json_object *stats = member_object(line, "stats");
    struct value value = member_value(stats, value_keys[key.type]);
    if (is_present(value))
        signals_set_real(signals, series, value.number);
    if (key.type == SERIES_HISTOGRAM)
        take_histogram(signals, series, stats);
    else if (key.type == SERIES_PROFILE)
        take_frames(signals, series, stats);
    return series;
}
