#include "recording/write/signal_lines.h"

#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "model/scopes/scope_events.h"
#include "model/signals/progress.h"
#include "model/signals/series_json.h"
#include "model/signals/traced.h"

enum {
    /* For whole series. That is 11 MB an hour, after a start that a short run never uses up. */
    BYTES_PER_S = 3000,
    FIRST_BYTES = 1 << 20,
};

void signal_lines_begin(struct signal_lines *lines, const char *progress, uint64_t budget)
{
    lines->progress = progress;
    lines->credit = lines->most_credit = budget ? (double)MIN(FIRST_BYTES, budget / 16) : INFINITY;
}

void signal_lines_begin_pass(struct signal_lines *lines, const struct signals *signals,
                             int64_t now_ns, enum signal_pass fullest)
{
    if (!lines->now_ns)
        lines->now_ns = lines->whole_since_ns = lines->brief_since_ns = now_ns;
    lines->credit = MIN(lines->credit + BYTES_PER_S * (double)(now_ns - lines->now_ns) / NS_PER_S,
                        lines->most_credit);
    lines->now_ns = now_ns;
    lines->pass = MIN(fullest, lines->credit > 0 ? PASS_WHOLE : PASS_BRIEF);
    for (size_t i = 0; i < signals->series.count && !lines->has_device_time; i++)
        lines->has_device_time = traced_kind(signals->series.items[i]) == TRACED_DEVICE_TIME &&
                                 signals->series.items[i]->frames.count > 0;
}

void signal_lines_begin_last_pass(struct signal_lines *lines)
{
    lines->pass = PASS_WHOLE;
}

/* Device time takes the place of an injected library's other counts of progress. */
static bool is_judged(const struct signal_lines *lines, const struct series *series)
{
    if (traced_is_needed(series) ||
        (lines->progress && progress_is_named(lines->progress, series->name)))
        return true;
    bool is_stand_in =
        traced_kind(series) == TRACED_KERNELS || strcmp(series->name, SCOPES_ENDED) == 0;
    return is_stand_in ? !lines->has_device_time
                       : progress_kind_of(NULL, series) || engine_gauge_named(series->name);
}

/* A program's own series may be named as its progress later, so no tick of those is skipped. */
static bool is_injected(const struct series *series)
{
    return traced_is_runtimes(series) || series_is_of_ranges(series) ||
           strcmp(series->name, SCOPES_ENDED) == 0;
}

/* The recorder may forget it before the next whole pass. */
static bool has_just_ended(struct signal_lines *lines, const struct series *series)
{
    if (series->origin != ORIGIN_PROBE || series->holders > 0 ||
        (idmap_has(&lines->ended, series->identity) && series->updated_ns < lines->now_ns))
        return false;
    idmap_put(&lines->ended, series->identity, 0);
    return true;
}

void signal_lines_add(struct signal_lines *lines, struct buffer *out, const struct series *series,
                      int64_t epoch_ns)
{
    if (series->origin == ORIGIN_MACHINE || series->updated_ns < lines->whole_since_ns ||
        !series_is_shown(series))
        return;
    bool is_usual = is_judged(lines, series) || !is_injected(series);
    bool is_small = series->type == SERIES_GAUGE || series->type == SERIES_COUNTER ||
                    traced_kind(series) == TRACED_DEVICE_TIME;
    bool is_due = lines->pass == PASS_JUDGED
                      ? is_judged(lines, series) && series->updated_ns >= lines->now_ns
                      : is_usual && series->updated_ns >= lines->brief_since_ns;
    /* A brief line of a small series is whole already. */
    bool is_whole =
        !(is_small && is_usual) &&
        (lines->pass == PASS_WHOLE || (lines->pass == PASS_BRIEF && has_just_ended(lines, series)));
    if (!is_whole && !is_due)
        return;
    size_t before = out->length;
    json_begin_object(out, NULL);
    json_integer(out, "time_ns", epoch_ns);
    if (is_whole || is_small)
        series_json_members(out, series, is_whole ? lines->whole_since_ns : lines->brief_since_ns);
    else
        series_json_brief_members(out, series);
    buffer_text(out, "}\n");
    lines->credit -= is_whole ? (double)(out->length - before) : 0;
}

void signal_lines_end_pass(struct signal_lines *lines)
{
    if (lines->pass >= PASS_BRIEF)
        lines->brief_since_ns = lines->now_ns + 1;
    if (lines->pass == PASS_WHOLE) {
        lines->whole_since_ns = lines->now_ns + 1;
        idmap_clear(&lines->ended);
    }
}

void signal_lines_free(struct signal_lines *lines)
{
    idmap_free(&lines->ended);
}
