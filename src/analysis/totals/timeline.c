#include "analysis/totals/timeline.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/translate.h"

enum {
    TRACKS_PER_CHART = 16,
    LANE_LIMIT = 64,
    LATE_FRAMES_KEPT = 2000,
    SAMPLE_LIMIT = 1600000, /* with their times; a day of eight GPUs has fewer */
};

static void widen(struct range *range, struct range other)
{
    bool is_lower = other.low<range->low, is_higher = other.high> range->high;
    range->falls = isnan(range->low) || (is_lower && is_higher)
                       ? other.falls
                       : is_lower || (range->falls && !is_higher);
    range->low = fminf(range->low, other.low);
    range->high = fmaxf(range->high, other.high);
}

static void move_bucket(struct timeline *timeline, size_t from, size_t to, bool joins)
{
    struct bucket *buckets = timeline->buckets.items;
    if (joins)
        buckets[to].last_ns = buckets[from].last_ns;
    else
        buckets[to] = buckets[from];
    ARRAY_EACH (track, &timeline->tracks) {
        widen(&(*track)->ranges[to], (*track)->ranges[from]);
        (*track)->ranges[from] = (struct range){NAN, NAN, false};
    }
    ARRAY_EACH (lane, &timeline->lanes) {
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
            (*lane)->seconds[to][activity] += (*lane)->seconds[from][activity];
        memset((*lane)->seconds[from], 0, sizeof(*lane)->seconds[from]);
    }
}

/* Joins neighbours, but not across a gap unless there are too many gaps to keep. */
static void halve(struct timeline *timeline)
{
    size_t gaps = 0;
    ARRAY_EACH (bucket, &timeline->buckets)
        gaps += bucket->follows_gap;
    size_t kept = 1;
    bool has_room = true;
    for (size_t from = 1; from < timeline->buckets.count; from++) {
        bool joins =
            has_room && (!timeline->buckets.items[from].follows_gap || gaps > BUCKET_LIMIT / 4);
        kept += !joins;
        if (kept - 1 != from)
            move_bucket(timeline, from, kept - 1, joins);
        has_room = !joins;
    }
    timeline->buckets.count = kept;
    timeline->halvings += timeline->halvings < 40;
}

static bool find_bucket(struct timeline *timeline, const struct sample *sample)
{
    size_t count = timeline->buckets.count;
    /* A chart's time cannot go back, even where a run was appended after the clock was set back. */
    int64_t now_ns =
        count ? MAX(sample->end_ns, timeline->buckets.items[count - 1].last_ns + NS_PER_MS)
              : sample->end_ns;
    bool follows_gap = count > 0 && sample->seconds <= 0;
    if (count == 0 || follows_gap || timeline->ticks_in_last_bucket >> timeline->halvings) {
        if (count == BUCKET_LIMIT)
            halve(timeline);
        struct bucket *bucket = ARRAY_PUSH(&timeline->buckets);
        if (!bucket)
            return false;
        *bucket = (struct bucket){now_ns, now_ns, follows_gap};
        timeline->ticks_in_last_bucket = 0;
    }
    timeline->buckets.items[timeline->buckets.count - 1].last_ns = now_ns;
    timeline->ticks_in_last_bucket++;
    return true;
}

/* On a full chart, the track with the lowest peak makes room for one that goes higher. */
static struct track *open_track(struct timeline *timeline, enum chart chart, uint64_t key,
                                double number)
{
    size_t count = 0;
    struct track *track = NULL;
    ARRAY_EACH (other, &timeline->tracks) {
        count += (*other)->chart == chart;
        if ((*other)->chart == chart && (!track || (*other)->peak < track->peak))
            track = *other;
    }
    if (count < TRACKS_PER_CHART) {
        track = ARRAY_RESERVE(&timeline->tracks, timeline->tracks.count + 1)
                    ? calloc(1, sizeof *track)
                    : NULL;
        if (!track)
            return NULL;
        timeline->tracks.items[timeline->tracks.count++] = track;
    } else if (number <= 1.5 * track->peak || chart == CHART_GPU) {
        return NULL;
    }
    track->chart = chart;
    track->key = key;
    track->gpu = chart == CHART_GPU || chart == CHART_CLOCK || chart == CHART_VRAM
                     ? (int)(key / CHART_COUNT % GPU_LIMIT)
                     : -1;
    track->peak = 0;
    for (size_t i = 0; i < BUCKET_LIMIT; i++)
        track->ranges[i] = (struct range){NAN, NAN, false};
    idmap_clear(&timeline->track_by_key);
    for (size_t i = 0; i < timeline->tracks.count; i++)
        idmap_put(&timeline->track_by_key, timeline->tracks.items[i]->key, i);
    return track;
}

__attribute__((format(printf, 5, 6))) static void plot(struct timeline *timeline, enum chart chart,
                                                       uint64_t id, struct value value,
                                                       const char *label, ...)
{
    if (!is_present(value))
        return;
    uint64_t key = id * CHART_COUNT + chart;
    size_t position = idmap_get(&timeline->track_by_key, key);
    struct track *track = position == IDMAP_NONE ? open_track(timeline, chart, key, value.number)
                                                 : timeline->tracks.items[position];
    if (!track)
        return;
    if (position == IDMAP_NONE) {
        va_list arguments;
        va_start(arguments, label);
        vsnprintf(track->label, sizeof track->label, label, arguments);
        va_end(arguments);
    }
    float number = (float)MAX(MIN(value.number, 1e15), -1e15);
    track->peak = MAX(track->peak, number);
    widen(&track->ranges[timeline->buckets.count - 1], (struct range){number, number, false});
    if (chart == CHART_GPU && timeline->sample_ns.count > 0 &&
        track->samples.count == timeline->sample_ns.count)
        track->samples.items[track->samples.count - 1] = (int8_t)lroundf(CLAMP(number, 0, 100));
}

/* Buckets blur a stall's edges, so the loads are also kept whole. */
static void begin_sample(struct timeline *timeline)
{
    size_t numbers = 0;
    bool is_kept = timeline->sample_ns.count == timeline->ticks &&
                   ARRAY_ADD(&timeline->sample_ns,
                             timeline->buckets.items[timeline->buckets.count - 1].last_ns);
    ARRAY_EACH (track, &timeline->tracks) {
        while (is_kept && (*track)->chart == CHART_GPU &&
               (*track)->samples.count < timeline->sample_ns.count)
            is_kept = ARRAY_ADD(&(*track)->samples, (int8_t)-1);
        numbers += (*track)->samples.count;
    }
    if (!is_kept || numbers + timeline->sample_ns.count > SAMPLE_LIMIT)
        timeline->sample_ns.count = 0;
}

static bool is_wanted(const struct timeline *timeline, int gpu)
{
    return !timeline->gpus || timeline->gpus >> (unsigned)gpu % GPU_LIMIT & 1;
}

static void plot_rows(struct timeline *timeline, const struct tick *tick)
{
    ARRAY_EACH (row, &tick->gpus) {
        if (!is_wanted(timeline, row->index))
            continue;
        uint64_t id = (uint64_t)row->index;
        plot(timeline, CHART_GPU, id, row->values[GPU_UTIL], "GPU %d", row->index);
        plot(timeline, CHART_CLOCK, id, row->values[GPU_SM_CLOCK], "GPU %d", row->index);
        plot(timeline, CHART_VRAM, id, row->values[GPU_VRAM_USED], _("GPU %d, all"), row->index);
    }
    ARRAY_EACH (row, &tick->processes)
        if (is_wanted(timeline, row->gpu_index))
            plot(timeline, CHART_VRAM,
                 ((uint64_t)row->pid + 1) * GPU_LIMIT + (uint64_t)row->gpu_index % GPU_LIMIT,
                 row->vram_mib, "%.60s (pid %d, GPU %d)", row->name, row->pid, row->gpu_index);
    ARRAY_EACH (row, &tick->disks) {
        uint64_t id = text_hash(TEXT_HASH_SEED, row->device) >> 8;
        plot(timeline, CHART_DISK, 2 * id, row->read_mb_s, _("%s read"), row->device);
        plot(timeline, CHART_DISK, 2 * id + 1, row->write_mb_s, _("%s written"), row->device);
    }
    ARRAY_EACH (row, &tick->system) {
        plot(timeline, CHART_CPU, 0, row->proc_cpu_pct, "%s", _("program, where 100 is one core"));
        plot(timeline, CHART_CPU, 1, row->cpu_util_pct, "%s", _("all cores"));
        plot(timeline, CHART_CPU, 2, row->cpu_max_core_pct, "%s", _("busiest core"));
        plot(timeline, CHART_PRESSURE, 0, row->psi_cpu_pct, "%s", _("CPU"));
        plot(timeline, CHART_PRESSURE, 1, row->psi_mem_pct, "%s", _("memory"));
        plot(timeline, CHART_PRESSURE, 2, row->psi_io_pct, "%s", _("I/O"));
    }
}

/* Of several threads in one scope, that which was in it longest. */
static void plot_scopes(struct timeline *timeline, const struct sample *sample)
{
    size_t bucket = timeline->buckets.count - 1;
    ARRAY_EACH (scope, &sample->scopes) {
        double longest_s = 0;
        ARRAY_EACH (other, &sample->scopes)
            if (strcmp(other->name, scope->name) == 0)
                longest_s = MAX(longest_s, other->seconds);
        plot(timeline, CHART_SCOPES, text_hash(TEXT_HASH_SEED, scope->name) >> 8,
             measured(MIN(100 * longest_s / sample->seconds, 100)), "%s", scope->name);
    }
    ARRAY_EACH (track, &timeline->tracks)
        if ((*track)->chart == CHART_SCOPES && isnan((*track)->ranges[bucket].low))
            (*track)->ranges[bucket] = (struct range){0};
}

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(((const struct late_frame *)right)->length_ns,
                   ((const struct late_frame *)left)->length_ns);
}

/* A late frame is told of after it has ended, and is drawn apart, where it was. */
static void plot_frames(struct timeline *timeline, const struct sample *sample)
{
    struct value frame_ms = sample->gauges[GAUGE_FRAME_MS];
    ARRAY_EACH (frame, &sample->late_frames) {
        frame_ms = measured((double)frame->usual_ns / NS_PER_MS);
        if (timeline->late_frames.count == LATE_FRAMES_KEPT) {
            ARRAY_SORT(&timeline->late_frames, compare_longest_first);
            timeline->late_frames.count = LATE_FRAMES_KEPT / 2;
        }
        (void)ARRAY_ADD(&timeline->late_frames, *frame);
    }
    plot(timeline, CHART_FRAMES, 0, frame_ms, "%s", _("frame"));
}

static void plot_traced(struct timeline *timeline, const struct sample *sample)
{
    for (int use = 0; use < TRACED_USE_COUNT; use++) {
        struct value share = sample->stand_in.gauges[GAUGE_TRACED + use];
        if (use != TRACED_COLLECTIVE || share.number > 0)
            plot(timeline, CHART_DEVICE_TIME, (uint64_t)use, share, "%s",
                 traced_use_label((enum traced_use)use));
    }
}

/* The mean job of the followed processes; or of all, where none is followed. */
static void plot_driver_jobs(struct timeline *timeline, const struct tick *tick)
{
    const struct program *program = &timeline->reducer.program;
    double count = 0, stages_ms[STAGE_COUNT] = {0}, below_ms = 0;
    ARRAY_EACH (row, &tick->jobs) {
        if (strcmp(row->state, DRIVER_JOB_ROW_DONE) != 0 ||
            (program->members.count && !program_member(program, row->pid)))
            continue;
        count += row->count.number;
        for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
            stages_ms[stage] += MAX(row->stages_ms[stage].number, 0);
    }
    for (int stage = STAGE_COUNT - 1; stage >= 0 && count > 0; stage--) {
        below_ms += stages_ms[stage] / count;
        plot(timeline, CHART_JOBS, (uint64_t)stage, measured(below_ms), "%s", stage_names[stage]);
    }
}

/* When all lanes are taken, the lightest thread that has gone gives up its own. */
static struct lane *open_lane(struct timeline *timeline, int tid)
{
    struct lane *lane = NULL;
    if (timeline->lanes.count < LANE_LIMIT) {
        lane = ARRAY_RESERVE(&timeline->lanes, timeline->lanes.count + 1) ? calloc(1, sizeof *lane)
                                                                          : NULL;
        if (lane)
            timeline->lanes.items[timeline->lanes.count++] = lane;
    } else {
        ARRAY_EACH (other, &timeline->lanes)
            if ((*other)->last_tick + 1 < timeline->ticks &&
                (!lane || (*other)->weight < lane->weight))
                lane = *other;
        if (lane)
            memset(lane, 0, sizeof *lane);
    }
    if (!lane)
        return NULL;
    lane->who.tid = tid;
    lane->gpu = lane->rank = -1;
    idmap_clear(&timeline->lane_by_tid);
    for (size_t i = 0; i < timeline->lanes.count; i++)
        idmap_put(&timeline->lane_by_tid, (uint64_t)timeline->lanes.items[i]->who.tid, i);
    return lane;
}

/* A worker goes by the process that it works for. */
static void label_lane(struct lane *lane, const struct process_row *row)
{
    if (row->pid != lane->who.pid && (row->pid != lane->who.ppid || lane->gpu >= 0))
        return;
    lane->gpu = row->gpu_index;
    lane->rank = is_present(row->rank) ? (int)CLAMP(row->rank.number, 0, INT32_MAX) : -1;
}

void timeline_add(struct timeline *timeline, const struct run_info *info, const struct tick *tick)
{
    struct sample *sample = &timeline->sample;
    reducer_take(&timeline->reducer, sample, info, tick);
    if (!find_bucket(timeline, sample))
        return;
    begin_sample(timeline);
    timeline->ticks++;
    plot_rows(timeline, tick);
    plot_traced(timeline, sample);
    plot_frames(timeline, sample);
    plot_driver_jobs(timeline, tick);
    if (sample->seconds > 0)
        plot_scopes(timeline, sample);
    plot(timeline, CHART_PROGRESS, 0, sample->stand_in.gauges[GAUGE_PROGRESS], "%s", _("progress"));
    ARRAY_EACH (thread, &sample->threads) {
        size_t position = idmap_get(&timeline->lane_by_tid, (uint64_t)thread->who.tid);
        struct lane *lane = position == IDMAP_NONE ? open_lane(timeline, thread->who.tid)
                                                   : timeline->lanes.items[position];
        if (!lane)
            continue;
        lane->who = thread->who;
        for (size_t i = 0; i < tick->processes.count && timeline->ticks % 8 == 2; i++)
            label_lane(lane, &tick->processes.items[i]);
        lane->last_tick = timeline->ticks;
        lane->weight += thread->usage[USAGE_RUN_S] + 0.01 * thread->usage[USAGE_SECONDS];
        activity_add(lane->seconds[timeline->buckets.count - 1], thread);
    }
}

void timeline_add_division(struct timeline *timeline, int64_t time_ns,
                           const float *const shares[GPU_LIMIT])
{
    double sums[TRACED_USE_COUNT] = {0}, all = 0;
    if (timeline->buckets.count == BUCKET_LIMIT ||
        !ARRAY_ADD(&timeline->buckets, (struct bucket){time_ns, time_ns, false}))
        return;
    for (int index = 0; index < GPU_LIMIT; index++) {
        double busy = 0, covered = 0;
        for (int use = 0; shares[index] && use < TRACED_USE_COUNT; use++) {
            sums[use] += shares[index][use];
            covered += shares[index][use];
            busy += use < BUSY_USE_COUNT ? shares[index][use] : 0;
        }
        if (covered > 0)
            plot(timeline, CHART_GPU, (uint64_t)index, measured(100 * busy / covered), "GPU %d",
                 index);
        all += covered;
    }
    double below = 0;
    for (int use = 0; all > 0 && use < TRACED_USE_COUNT; use++)
        plot(timeline, CHART_DEVICE_TIME, (uint64_t)use, measured(100 * (below += sums[use]) / all),
             "%s", traced_use_label((enum traced_use)use));
}

void timeline_free(struct timeline *timeline)
{
    ARRAY_EACH (track, &timeline->tracks) {
        ARRAY_FREE(&(*track)->samples);
        free(*track);
    }
    ARRAY_FREE(&timeline->sample_ns);
    ARRAY_EACH (lane, &timeline->lanes)
        free(*lane);
    ARRAY_FREE(&timeline->tracks);
    ARRAY_FREE(&timeline->late_frames);
    ARRAY_FREE(&timeline->lanes);
    ARRAY_FREE(&timeline->buckets);
    idmap_free(&timeline->track_by_key);
    idmap_free(&timeline->lane_by_tid);
    sample_free(&timeline->sample);
    reducer_free(&timeline->reducer);
}
