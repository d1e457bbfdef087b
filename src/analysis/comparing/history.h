/* A run's running totals at evenly spaced checkpoints, so that any part of it can be measured. */
#pragma once

#include "analysis/samples/sample.h"
#include "analysis/totals/tallies.h"

enum {
    CHECKPOINT_LIMIT = 128 /* then every other is dropped, and they come half as often */
};

/* One running total. */
struct curve {
    enum curve_kind {
        CURVE_PROBE, /* a series or a frame of a profile, pooled over processes */
        CURVE_GPU,   /* its total is the seconds that it was busy */
        CURVE_SITE,  /* its total is the seconds that one thread spent there */
    } kind;
    double count, total;
    double changed_s; /* when it last grew; for a frame, when its profile did */

    struct tally tally; /* a probe's, without the amounts */
    enum progress_kind progress;
    int sources;               /* the series of it that usually grow side by side */
    double grown_s;            /* when one last did */
    double series_s, shared_s; /* between growths: of each series, and of any */

    int id; /* the GPU's index, or the thread's id */
    site_id site;
    enum wait_kind wait;
};

struct mark {
    float count, total, changed_s;
};

struct checkpoint {
    double at_s;
    ARRAY(struct mark) marks; /* of the curves that there were by then */
};

struct curve_source {
    size_t curve;
    double count, total;
    double grown_s; /* 0 until it has */
};

/* Zeroed, with `progress` set to the name that the user gave, or NULL. */
struct history {
    const char *progress;
    ARRAY(struct curve) curves;
    ARRAY(struct checkpoint) checkpoints;
    double now_s, tick_s;

    uint64_t ticks, stride;
    size_t counts[CURVE_SITE + 1];
    ARRAY(struct curve_source) sources;
    struct idmap curve_by_key, source_by_key;
    int64_t profiles_ns; /* since when those have not been looked at */
    bool is_dirty;
};

void history_add(struct history *history, const struct run_info *info, const struct tick *tick,
                 const struct sample *sample);

/* For an imported trace, which has no ticks: adds the next so many seconds. */
void history_add_busy_time(struct history *history, double seconds, int gpu, double busy_s);

/* After the last of either. Accepts NULL. */
void history_finish(struct history *history, const struct signals *signals);

static inline struct mark history_mark(const struct history *history, size_t checkpoint,
                                       size_t curve)
{
    const struct checkpoint *at = &history->checkpoints.items[checkpoint];
    return curve < at->marks.count ? at->marks.items[curve] : (struct mark){0};
}

/* Its position, or IDMAP_NONE. */
size_t history_find(const struct history *history, const struct tally *tally);
void history_free(struct history *history);
