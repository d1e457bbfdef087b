#include "analysis/comparing/history.h"

#include "base/text.h"

enum {
    CURVE_LIMIT = 8192, /* of each kind */
    SOURCE_LIMIT = 1 << 18,
};

static uint64_t key_of(uint64_t hash, uint64_t more)
{
    return text_hash_span(hash, (const char *)&more, sizeof more);
}

static uint64_t key_of_tally(const struct tally *tally)
{
    return text_hash(key_of(CURVE_PROBE, (uint64_t)tally_sort(tally)), tally->label);
}

size_t history_find(const struct history *history, const struct tally *tally)
{
    return idmap_get(&history->curve_by_key, key_of_tally(tally));
}

/* Finds or adds. NULL past the limit. */
static struct curve *curve_of(struct history *history, uint64_t key, struct curve curve)
{
    size_t position = idmap_get(&history->curve_by_key, key);
    if (position != IDMAP_NONE)
        return &history->curves.items[position];
    /* A program's progress may first show after thousands of kernels. */
    if (history->counts[curve.kind] >=
            CURVE_LIMIT + (curve.progress > PROGRESS_KERNELS ? 256 : 0) ||
        !ARRAY_RESERVE(&history->curves, history->curves.count + 1) ||
        (curve.tally.label && !(curve.tally.label = strdup(curve.tally.label))))
        return NULL;
    history->counts[curve.kind]++;
    idmap_put(&history->curve_by_key, key, history->curves.count);
    history->curves.items[history->curves.count] = curve;
    return &history->curves.items[history->curves.count++];
}

/* What is being read: at what time, and whether it may have been counted before the recording. */
struct reading {
    const struct series *series;
    const char *progress;
    double at_s;
    bool may_be_older;
    double scale;
};

static struct curve_source *source_of(struct history *history, const struct reading *reading,
                                      const struct profile_frame *frame, struct curve_source now)
{
    const struct series *series = reading->series;
    uint64_t key = frame ? key_of(series->identity, (uint64_t)(frame - series->frames.items))
                         : series->identity;
    size_t position = idmap_get(&history->source_by_key, key);
    if (position != IDMAP_NONE || history->sources.count == SOURCE_LIMIT)
        return position != IDMAP_NONE ? &history->sources.items[position] : NULL;
    struct buffer label = {0};
    struct curve like = {CURVE_PROBE,
                         .tally = tally_described(series, frame, reading->progress, &label),
                         .progress = progress_kind_of(reading->progress, series)};
    const struct curve *curve = curve_of(history, key_of_tally(&like.tally), like);
    buffer_free(&label);
    struct curve_source source = {curve ? (size_t)(curve - history->curves.items) : IDMAP_NONE,
                                  reading->may_be_older ? now.count : 0,
                                  reading->may_be_older ? now.total : 0, 0};
    return ARRAY_ADD(&history->sources, source) &&
                   idmap_put(&history->source_by_key, key, history->sources.count - 1)
               ? &history->sources.items[history->sources.count - 1]
               : NULL;
}

/* By time, since one process may hand over to the next within a tick. */
static void count_sources(struct curve *curve, struct curve_source *source, double at_s)
{
    if (source->grown_s > 0) {
        curve->series_s += at_s - source->grown_s;
        curve->shared_s += at_s - curve->grown_s;
    }
    /* Until one has grown twice, those that began together are counted. */
    curve->sources = curve->shared_s > 0      ? (int)lround(curve->series_s / curve->shared_s)
                     : curve->grown_s == at_s ? curve->sources + 1
                                              : 1;
    curve->grown_s = source->grown_s = at_s;
}

static void take_amounts(struct history *history, const struct reading *reading,
                         const struct profile_frame *frame)
{
    const struct series *series = reading->series;
    struct curve_source now = {0, (double)(frame ? frame->samples : series->histogram.count),
                               frame               ? reading->scale * (double)frame->value
                               : series->has_value ? series_real(series, series->value)
                                                   : 0,
                               0};
    struct curve_source *source =
        isfinite(now.total) ? source_of(history, reading, frame, now) : NULL;
    if (!source || source->curve == IDMAP_NONE)
        return;
    struct curve *curve = &history->curves.items[source->curve];
    double count = MAX(now.count - source->count, 0), total = now.total - source->total;
    /* A gauge may as well count down what is left. */
    total = MIN(series->type == SERIES_GAUGE ? fabs(total) : MAX(total, 0), 1e30);
    *source = (struct curve_source){source->curve, now.count, now.total, source->grown_s};
    if (count <= 0 && total <= 0 && !frame)
        return;
    if (count > 0 || total > 0)
        count_sources(curve, source, reading->at_s);
    curve->count += frame || series->type == SERIES_HISTOGRAM ? count : total;
    curve->total += total;
    curve->changed_s = MAX(curve->changed_s, reading->at_s);
}

static void take_series(struct history *history, const struct signals *signals,
                        struct reading *reading)
{
    const struct series *series = reading->series;
    reading->scale = series->frames.count ? tally_scale(series) : 1;
    if (!tallies_want(signals, series) ||
        (series->type == SERIES_GAUGE &&
         progress_kind_of(reading->progress, series) != PROGRESS_NAMED))
        return;
    ARRAY_EACH (frame, &series->frames)
        take_amounts(history, reading, frame);
    if (series->type != SERIES_PROFILE)
        take_amounts(history, reading, NULL);
}

static void drop_every_other(struct history *history)
{
    struct checkpoint *checkpoints = history->checkpoints.items;
    for (size_t i = 0; i < history->checkpoints.count; i++) {
        if (i % 2)
            ARRAY_FREE(&checkpoints[i].marks);
        else
            checkpoints[i / 2] = checkpoints[i];
    }
    history->checkpoints.count = (history->checkpoints.count + 1) / 2;
    history->stride *= 2;
}

static void add_checkpoint(struct history *history)
{
    if (history->checkpoints.count == CHECKPOINT_LIMIT)
        drop_every_other(history);
    struct checkpoint *checkpoint = ARRAY_PUSH(&history->checkpoints);
    if (!checkpoint)
        return;
    checkpoint->at_s = history->now_s;
    ARRAY_EACH (curve, &history->curves)
        (void)ARRAY_ADD(&checkpoint->marks, (struct mark){(float)curve->count, (float)curve->total,
                                                          (float)curve->changed_s});
}

static void add_seconds(struct history *history, struct curve like, double seconds)
{
    uint64_t key = key_of(key_of(key_of(like.kind, (uint64_t)like.id), like.site), like.wait);
    struct curve *curve = seconds > 0 ? curve_of(history, key, like) : NULL;
    if (curve)
        curve->total += seconds;
}

static void add_gpu(struct history *history, const struct gpu_sample *gpu, double seconds)
{
    add_seconds(history, (struct curve){CURVE_GPU, .id = gpu->index},
                gpu->trace.is_on ? gpu->trace.seconds[TRACED_WORK]
                                 : (gpu->load.number - gpu->others_load) * seconds);
}

/* A profile may have thousands of frames, and so is looked at only for a checkpoint. */
void history_add(struct history *history, const struct run_info *info, const struct tick *tick,
                 const struct sample *sample)
{
    history->stride = MAX(history->stride, 1);
    history->tick_s = (double)info->interval_ns / NS_PER_S;
    history->now_s += sample->seconds;
    history->progress = history->progress ? history->progress : info->progress;
    bool may_be_older = !info->command_line && history->now_s <= history->tick_s + 1;
    bool is_due = history->ticks++ % history->stride == 0;
    for (size_t i = 0; tick->signals && i < tick->signals->series.count; i++) {
        const struct series *series = tick->signals->series.items[i];
        int64_t updated_ns = MIN(series->updated_ns, tick->monotonic_ns);
        if (series->type == SERIES_PROFILE
                ? (is_due || may_be_older) && updated_ns >= history->profiles_ns
                : updated_ns == tick->monotonic_ns)
            take_series(
                history, tick->signals,
                &(struct reading){
                    series, history->progress,
                    MAX(history->now_s - (double)(tick->monotonic_ns - updated_ns) / NS_PER_S, 0),
                    .may_be_older = may_be_older});
    }
    ARRAY_EACH (gpu, &sample->gpus)
        add_gpu(history, gpu, sample->seconds);
    add_gpu(history, &sample->stand_in, sample->seconds);
    ARRAY_EACH (time, &sample->sites)
        add_seconds(
            history,
            (struct curve){CURVE_SITE, .id = time->tid, .site = time->site, .wait = time->kind},
            time->seconds);
    history->is_dirty = !is_due;
    if (!is_due)
        return;
    history->profiles_ns = tick->monotonic_ns + 1;
    add_checkpoint(history);
}

void history_add_busy_time(struct history *history, double seconds, int gpu, double busy_s)
{
    if (history->checkpoints.count == 0)
        add_checkpoint(history);
    history->now_s += seconds;
    add_seconds(history, (struct curve){CURVE_GPU, .id = gpu}, busy_s);
    add_checkpoint(history);
}

void history_finish(struct history *history, const struct signals *signals)
{
    size_t known = history->curves.count;
    for (size_t i = 0; signals && i < signals->series.count; i++) {
        const struct series *series = signals->series.items[i];
        if (history->ticks == 0 || series->updated_ns >= history->profiles_ns)
            take_series(history, signals,
                        &(struct reading){series, history->progress, .at_s = history->now_s});
    }
    if (history->is_dirty || history->curves.count > known || history->checkpoints.count == 0)
        add_checkpoint(history);
}

void history_free(struct history *history)
{
    ARRAY_EACH (curve, &history->curves)
        free(curve->tally.label);
    ARRAY_EACH (checkpoint, &history->checkpoints)
        ARRAY_FREE(&checkpoint->marks);
    ARRAY_FREE(&history->curves);
    ARRAY_FREE(&history->checkpoints);
    ARRAY_FREE(&history->sources);
    idmap_free(&history->curve_by_key);
    idmap_free(&history->source_by_key);
}
