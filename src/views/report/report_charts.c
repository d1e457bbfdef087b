#include "views/report/report_charts.h"

#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/translate.h"
#include "views/account_parts.h"
#include "views/report/report_heat.h"

enum {
    LANES_SHOWN = 16
};

/*
 * `column` names the metric that says where a chart's figures are from, or else `source` says it.
 */
static const struct {
    const char *title, *unit;
    enum table_id table;
    const char *column, *source;
} charts[CHART_COUNT] = {
    [CHART_GPU] = {N_("GPU busy"), "%", TABLE_GPU, "gpu_util_pct", NULL},
    [CHART_DEVICE_TIME] = {N_("the GPU's time"), "%",
                           .source = N_("the times of traced kernels and copies")},
    [CHART_JOBS] = {N_("stages of a job"), "ms",
                    .source = N_("eBPF in the driver; the mean of each tick's jobs")},
    [CHART_FRAMES] = {N_("frame time"), "ms",
                      .source = N_("each tick's mean, and a bar for each late frame")},
    [CHART_PROGRESS] = {N_("progress"), "/s", .source = N_("probes")},
    [CHART_SCOPES] = {N_("time in scopes"), "%",
                      .source = N_("the scope log; only the innermost counts")},
    [CHART_VRAM] = {N_("VRAM by process"), "MiB", TABLE_GPU, "vram_used_mib", NULL},
    [CHART_CLOCK] = {N_("GPU clock"), "MHz", TABLE_GPU, "sm_clock_mhz", NULL},
    [CHART_DISK] = {N_("disk"), "MiB/s", TABLE_DISK, "read_mb_s", NULL},
    [CHART_CPU] = {N_("CPU"), "%", TABLE_SYSTEM, "cpu_util_pct", NULL},
    [CHART_PRESSURE] = {N_("pressure"), "%", TABLE_SYSTEM, "psi_cpu_pct", NULL},
};

static void append_seconds(struct buffer *out, const struct explanation *explanation, int64_t ns)
{
    double steps = format_is_trace(explanation->format) ? 1e7 : 1e3; /* in a second */
    json_real(out, NULL, round((double)(ns - explanation->start_ns) / NS_PER_S * steps) / steps);
}

static void append_source(struct buffer *out, const struct run_info *info, enum chart chart)
{
    chart = format_is_trace(info->format) ? CHART_DEVICE_TIME : chart;
    const struct metric *metric =
        charts[chart].column ? metric_find(&tables[charts[chart].table], charts[chart].column)
                             : NULL;
    struct buffer text = {0};
    if (!metric || metric->source)
        buffer_text(&text, !metric                   ? translate(charts[chart].source)
                           : chart == CHART_PRESSURE ? "/proc/pressure"
                                                     : metric->source);
    for (enum gpu_metric id = 0; metric && id < GPU_METRIC_COUNT; id++) {
        ARRAY_EACH (device, &info->devices) {
            const struct origin *origin = metric_of_gpu(id) == metric ? device->origins[id] : NULL;
            if (!origin || strstr(buffer_string(&text), origin->source))
                continue;
            buffer_format(&text, "%s%s (%s", text.length ? ", " : "", origin->source,
                          value_kind_name(origin->kind));
            if (origin->longest_window_ms)
                buffer_format(&text, ", %d–%d ms", origin->shortest_window_ms,
                              origin->longest_window_ms);
            buffer_char(&text, ')');
        }
    }
    if (metric && text.length == 0)
        buffer_format(&text, _("the column %s; the files do not name its source"), metric->name);
    json_string(out, "source", buffer_string(&text));
    buffer_free(&text);
}

static void append_track(struct buffer *out, const struct timeline *timeline,
                         const struct track *track)
{
    static const enum family families[TRACED_USE_COUNT] = {FAMILY_WORKING, FAMILY_COMMUNICATING,
                                                           FAMILY_COPYING, FAMILY_LAUNCHING,
                                                           FAMILY_WAITING, FAMILY_COMPUTING};
    double scale = track->chart == CHART_JOBS ? 1000
                   : track->peak >= 1000      ? 1
                   : track->peak >= 10        ? 10
                                              : 100;
    json_begin_object(out, NULL);
    json_string(out, "label", track->label);
    json_integer(out, "gpu", track->gpu);
    if (track->chart == CHART_DEVICE_TIME)
        json_string(out, "family", family_name(families[track->key / CHART_COUNT]));
    for (int is_last = 0; is_last <= (timeline->halvings > 0); is_last++) {
        json_begin_array(out, is_last ? "last" : "first");
        for (const struct range *range = track->ranges;
             range < track->ranges + timeline->buckets.count; range++)
            json_real(out, NULL,
                      round(scale * (range->falls == is_last ? range->low : range->high)) / scale);
        json_end_array(out);
    }
    json_begin_array(out, "samples");
    for (size_t i = 0;
         timeline->halvings > 0 && i < MIN(track->samples.count, timeline->sample_ns.count); i++)
        json_integer(out, NULL, track->samples.items[i]);
    json_end_array(out);
    json_end_object(out);
}

static void append_chart(struct buffer *out, const struct explained *explained,
                         const struct timeline *timeline, enum chart chart)
{
    bool has_tracks = false;
    ARRAY_EACH (track, &timeline->tracks)
        has_tracks |= (*track)->chart == chart;
    if (!has_tracks)
        return;
    json_begin_object(out, NULL);
    json_string(out, "title", translate(charts[chart].title));
    json_string(out, "unit", charts[chart].unit);
    append_source(out, explained->info, chart);
    json_boolean(out, "is_stacked",
                 chart == CHART_JOBS || (chart == CHART_DEVICE_TIME &&
                                         format_is_trace(explained->explanation.format)));
    json_begin_array(out, "bars");
    for (size_t i = 0; chart == CHART_FRAMES && i < timeline->late_frames.count; i++) {
        const struct late_frame *frame = &timeline->late_frames.items[i];
        json_begin_array(out, NULL);
        append_seconds(out, &explained->explanation, frame->start_ns);
        append_seconds(out, &explained->explanation, frame->start_ns + frame->length_ns);
        json_fixed(out, NULL, (double)frame->length_ns / NS_PER_MS, 1);
        json_end_array(out);
    }
    json_end_array(out);
    json_begin_array(out, "tracks");
    ARRAY_EACH (track, &timeline->tracks)
        if ((*track)->chart == chart)
            append_track(out, timeline, *track);
    json_end_array(out);
    json_end_object(out);
}

struct ranked_lane {
    const struct lane *lane;
    int place; /* in the chains, or past their end */
};

static int place_in_chains(const struct explanation *explanation, int tid)
{
    int place = CHAIN_LIMIT + 1;
    for (size_t i = 0; i <= explanation->episodes.count; i++) {
        const struct finding *finding =
            i ? &explanation->episodes.items[i - 1] : &explanation->steady;
        for (int link = 0; link < MIN(finding->chain_length, place); link++)
            place = finding->chain[link].who.tid == tid ? link : place;
        place = finding->culprit.tid == tid ? MIN(place, CHAIN_LIMIT) : place;
    }
    return place;
}

static int compare_lanes(const void *left, const void *right)
{
    const struct ranked_lane *a = left;
    const struct ranked_lane *b = right;
    return a->place != b->place ? COMPARE(a->place, b->place)
                                : COMPARE(b->lane->weight, a->lane->weight);
}

/* A digit for each activity of each bucket: its share of the time, in ninths. */
static void append_lane(struct buffer *out, const struct timeline *timeline,
                        const struct lane *lane, bool has_many_gpus)
{
    struct buffer text = {0};
    json_begin_object(out, NULL);
    words_task(&text, &lane->who);
    if (lane->rank >= 0)
        buffer_format(&text, ", rank %d", lane->rank);
    if (lane->gpu >= 0 && has_many_gpus)
        buffer_format(&text, ", GPU %d", lane->gpu);
    json_string(out, "label", buffer_string(&text));
    json_integer(out, "tid", lane->who.tid);
    buffer_clear(&text);
    for (size_t i = 0; i < timeline->buckets.count; i++) {
        float total = 0;
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
            total += lane->seconds[i][activity];
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
            buffer_char(
                &text,
                (char)('0' + (total > 0 ? lroundf(9 * lane->seconds[i][activity] / total) : 0)));
    }
    json_string(out, "shares", buffer_string(&text));
    json_end_object(out);
    buffer_free(&text);
}

static void append_threads(struct buffer *out, const struct explanation *explanation,
                           const struct timeline *timeline)
{
    ARRAY(struct ranked_lane) ranked = {0};
    ARRAY_EACH (lane, &timeline->lanes)
        if ((!timeline->gpus || (*lane)->gpu < 0 ||
             timeline->gpus >> (*lane)->gpu % GPU_LIMIT & 1) &&
            ARRAY_PUSH(&ranked))
            ranked.items[ranked.count - 1] =
                (struct ranked_lane){*lane, place_in_chains(explanation, (*lane)->who.tid)};
    ARRAY_SORT(&ranked, compare_lanes);
    json_begin_object(out, "threads");
    json_string(out, "title", _("thread states"));
    json_string(out, "source", "/proc/PID/task/TID: schedstat, syscall, wchan");
    json_begin_array(out, "activities");
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        json_string(out, NULL, translate(activity_names[activity]));
    json_end_array(out);
    json_begin_array(out, "lanes");
    for (size_t i = 0; i < MIN(ranked.count, LANES_SHOWN); i++)
        append_lane(out, timeline, ranked.items[i].lane,
                    __builtin_popcountll(explanation->recorded_gpus) > 1);
    json_end_array(out);
    json_end_object(out);
    ARRAY_FREE(&ranked);
}

static void append_episode(struct buffer *out, const struct explanation *explanation,
                           const struct finding *episode)
{
    json_begin_array(out, NULL);
    append_seconds(out, explanation, episode->start_ns);
    append_seconds(out, explanation, episode->end_ns);
    json_string(out, NULL, cause_name(episode->root_cause));
    json_integer(out, NULL, episode->gpu);
    json_begin_array(out, NULL);
    for (int link = 0; link < episode->chain_length; link++)
        json_integer(out, NULL, episode->chain[link].who.tid);
    json_integer(out, NULL, episode->culprit.tid);
    json_end_array(out);
    json_end_array(out);
}

/* A trace's times are told from its start, and a recording's by its clock. */
static void append_clock(struct buffer *out, const struct explanation *explanation)
{
    int64_t start_ns = explanation->start_ns,
            seconds = start_ns / NS_PER_S + clock_utc_offset_s(start_ns);
    json_real(out, "start_s",
              format_is_trace(explanation->format)
                  ? NAN
                  : (double)seconds + (double)(start_ns % NS_PER_S) / NS_PER_S);
}

void report_charts_json(struct buffer *out, const struct explanation *whole,
                        const struct explained *explained, const struct timeline *timeline)
{
    const struct explanation *explanation = &explained->explanation;
    json_begin_object(out, NULL);
    append_clock(out, explanation);
    report_heat_json(out, whole,
                     whole == explanation ? 0 : MAX(explanation_culprits_recording(whole), 0),
                     explanation->start_ns);
    json_begin_array(out, "buckets");
    ARRAY_EACH (bucket, &timeline->buckets) {
        json_begin_array(out, NULL);
        append_seconds(out, explanation, bucket->first_ns);
        append_seconds(out, explanation, bucket->last_ns);
        json_integer(out, NULL, bucket->follows_gap);
        json_end_array(out);
    }
    json_end_array(out);
    json_begin_array(out, "sample_steps_ms");
    for (size_t i = 0; timeline->halvings > 0 && i < timeline->sample_ns.count; i++) {
        const int64_t *ns = &timeline->sample_ns.items[i];
        json_integer(out, NULL, *ns / NS_PER_MS - (i ? ns[-1] : explanation->start_ns) / NS_PER_MS);
    }
    json_end_array(out);
    json_begin_array(out, "episodes");
    ARRAY_EACH (episode, &explanation->episodes)
        append_episode(out, explanation, episode);
    json_end_array(out);
    json_begin_array(out, "charts");
    for (enum chart chart = 0; chart < CHART_COUNT; chart++)
        append_chart(out, explained, timeline, chart);
    json_end_array(out);
    append_threads(out, explanation, timeline);
    json_end_object(out);
}
