#include "recording/read/signal_reader.h"

enum {
    FRAME_LIMIT = 16384
};

static inline uint64_t member_count(const struct json_value *object, const char *key)
{
    return json_as_count(json_member(object, key));
}

static void take_histogram(const struct signals *signals, struct series *series,
                           const struct json_value *stats)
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
                        const struct json_value *stats)
{
    series->stated_samples = member_count(stats, "samples");
    series->updated_ns = series->stated_samples ? signals->now_ns : series->updated_ns;
    MEMBER_EACH (frame, stats, "frames") {
        if (series->frames.count == FRAME_LIMIT)
            break;
        signals_set_frame(signals, series, series_frame(series, member_text(frame, "name")),
                          member_count(frame, "value"), member_count(frame, "samples"));
    }
    signals->dropped_series += series->frames.count == FRAME_LIMIT;
}

struct series *signal_line_take(struct signals *signals, const struct json_value *line,
                                const char *run)
{
    static const char *const value_keys[] = {[SERIES_GAUGE] = "value",
                                             [SERIES_COUNTER] = "total",
                                             [SERIES_HISTOGRAM] = "sum",
                                             [SERIES_PROFILE] = ""};
    struct series_key key = {.name = member_text(line, "name")};
    for (const char *type = member_text(line, "type");
         strcmp(series_type_name(key.type), type) != 0;)
        if (key.type++ == SERIES_PROFILE)
            return NULL;
    series_key_tag(&key, "process.run", run);
    JSON_EACH (tag, json_member(line, "tags"), JSON_OBJECT)
        series_key_tag(&key, json_key(tag), json_as_text(tag));
    struct series *series = *key.name ? signals_series(signals, &key, ORIGIN_PROBE) : NULL;
    if (!series)
        return NULL;

    const struct json_value *stats = member_object(line, "stats");
    struct value value = member_value(stats, value_keys[key.type]);
    if (is_present(value))
        signals_set_real(signals, series, value.number);
    if (key.type == SERIES_HISTOGRAM)
        take_histogram(signals, series, stats);
    else if (key.type == SERIES_PROFILE)
        take_frames(signals, series, stats);
    return series;
}
