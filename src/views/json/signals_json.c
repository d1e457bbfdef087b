#include "views/json/signals_json.h"

#include "base/clock.h"
#include "base/json.h"
#include "model/signals/series_json.h"
#include "views/json/explain_json.h"

static void append_metrics(struct buffer *out, const struct signals *signals)
{
    const struct series **sorted = signals_sorted(signals);
    out->failed |= !sorted;
    json_begin_array(out, "metrics");
    for (const struct series **series = sorted; sorted && *series; series++) {
        if (!series_is_shown(*series))
            continue;
        json_begin_object(out, NULL);
        series_json_members(out, *series, 0);
        json_integer(out, "updated_ns", (*series)->updated_ns + signals->anchor_ns);
        json_end_object(out);
    }
    json_end_array(out);
    free(sorted);
}

static void append_errors(struct buffer *out, const struct signals *signals)
{
    json_begin_array(out, "errors");
    for (size_t i = signals_first_warning(signals); i < signals->warning_count; i++) {
        const struct warning *warning = &signals->warnings[i % WARNINGS_KEPT];
        json_begin_object(out, NULL);
        json_string(out, "level", "warning");
        json_string(out, "message", warning->text.english);
        json_null(out, "exception");
        series_json_tags(out, "tags", NULL, 0);
        json_integer(out, "log_ns", warning->at_ns + signals->anchor_ns);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_pairs(struct buffer *out, const char *key, const struct tag *pairs)
{
    size_t count = 0;
    while (pairs[count].key)
        count++;
    series_json_tags(out, key, pairs, count);
}

static void append_resources(struct buffer *out, const struct signals *signals)
{
    json_begin_array(out, "resources");
    ARRAY_EACH (resource, &signals->resources) {
        json_begin_object(out, NULL);
        json_string(out, "kind", resource->kind);
        append_pairs(out, "tags", resource->tags);
        append_pairs(out, "attributes", resource->attributes);
        json_integer(out, "first_seen_ts",
                     (resource->first_seen_ns + signals->anchor_ns) / NS_PER_S);
        json_integer(out, "last_seen_ts", (resource->last_seen_ns + signals->anchor_ns) / NS_PER_S);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_document(struct buffer *out, const struct signals *signals,
                            const struct explained *explained)
{
    json_begin_object(out, NULL);
    json_begin_object(out, "profiler");
    json_string(out, "version", GPUWHY_VERSION);
    json_string(out, "name", "gpuwhy");
    json_end_object(out);
    json_integer(out, "payload_ns", signals->now_ns + signals->anchor_ns);
    json_integer(out, "start_ns", signals->start_epoch_ns);
    series_json_tags(out, "context", signals->context.tags, signals->context.tag_count);
    append_metrics(out, signals);
    append_errors(out, signals);
    append_resources(out, signals);
    if (explained) {
        json_begin_object(out, "explanation");
        explain_json_members(out, explained);
        json_end_object(out);
    }
    json_end_object(out);
    buffer_char(out, '\n');
}

void signals_json(struct buffer *out, const struct signals *signals)
{
    append_document(out, signals, NULL);
}

void signals_json_final(struct buffer *out, const struct explained *explained)
{
    append_document(out, explained->info->signals, explained);
}
