/*
 * A recording of any length, thinned for charts. Ticks go into a bounded number of buckets, and
 * each keeps its lowest and its highest value, so that no spike or dip is lost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/samples/reducer.h"
#include "analysis/totals/activity.h"

enum {
    BUCKET_LIMIT = 4096
};

enum chart {
    CHART_GPU,
    CHART_DEVICE_TIME, /* of an imported trace, stacked as the next is */
    CHART_JOBS,        /* stacked: each track includes those before it */
    CHART_FRAMES,
    CHART_PROGRESS,
    CHART_SCOPES,
    CHART_VRAM,
    CHART_CLOCK,
    CHART_DISK,
    CHART_CPU,
    CHART_PRESSURE,
    CHART_COUNT,
};

struct bucket {
    int64_t first_ns, last_ns;
    bool follows_gap;
};

struct track {
    enum chart chart;
    uint64_t key;
    char label[96];
    int gpu; /* or -1 */
    float peak;
    struct range {
        float low, high; /* NaN where nothing was measured */
        bool falls;      /* the high came first */
    } ranges[BUCKET_LIMIT];
    ARRAY(int8_t) samples; /* of a GPU's load, at the timeline's `sample_ns`; -1 for none */
};

struct lane {
    struct task who;
    int gpu, rank; /* of its process; -1 where those are not known */
    double weight;
    uint64_t last_tick;
    float seconds[BUCKET_LIMIT][ACTIVITY_COUNT];
};

/* Zeroed, with `reducer.progress.wanted` and `gpus` set as wanted. */
struct timeline {
    uint64_t gpus; /* a bit for each index, or 0 for all */
    struct reducer reducer;
    struct sample sample;
    ARRAY(struct bucket) buckets;
    ARRAY(int64_t) sample_ns; /* of every tick; or of none, if they are too many */
    uint64_t ticks, ticks_in_last_bucket;
    unsigned halvings;
    ARRAY(struct track *) tracks;
    struct idmap track_by_key;
    ARRAY(struct late_frame) late_frames; /* without their threads; past a limit, the longest */
    ARRAY(struct lane *) lanes;
    struct idmap lane_by_tid;
};

void timeline_add(struct timeline *timeline, const struct run_info *info, const struct tick *tick);

/*
 * In place of ticks, a bucket of an imported trace: each device's share of each traced use, or
 * NULL.
 */
void timeline_add_division(struct timeline *timeline, int64_t time_ns,
                           const float *const shares[GPU_LIMIT]);
void timeline_free(struct timeline *timeline);
