#include "analysis/comparing/trial.h"

#include "analysis/comparing/counts.h"
#include "analysis/ramp.h"

/* A GPU that is less busy between two checkpoints has not begun, or is done. */
static const double least_busy = 0.1;

/*
 * A trace's step that is shorter, against the median, is what was left when the profiler stopped.
 */
static const double stub_of_step = 0.1;

static double at_s(const struct trial *trial, size_t checkpoint)
{
    return trial->history->checkpoints.items[checkpoint].at_s;
}

static bool is_in_play(const struct explanation *explanation, int index)
{
    ARRAY_EACH (gpu, &explanation->gpus)
        if (gpu->index == index && gpu->is_in_play)
            return true;
    return false;
}

/* The mean of the GPUs' totals, at each checkpoint. */
static void list_busy_time(const struct trial *trial, double busy_s[CHECKPOINT_LIMIT])
{
    const struct history *history = trial->history;
    memset(busy_s, 0, CHECKPOINT_LIMIT * sizeof *busy_s);
    for (size_t curve = 0; curve < history->curves.count; curve++)
        if (history->curves.items[curve].kind == CURVE_GPU &&
            is_in_play(trial->own, history->curves.items[curve].id))
            for (size_t i = 0; i < history->checkpoints.count; i++)
                busy_s[i] += history_mark(history, i, curve).total /
                             (history->ticks ? (double)trial->own->gpus_in_play : 1);
}

/* The GPU-seconds of the running phase. What is by design is a part of a step, but no lost work. */
static double paid_s(const struct trial *trial)
{
    double seconds = trial->explanation->running_s;
    ARRAY_EACH (loss, &trial->explanation->losses)
        if (loss->finding.phase == PHASE_RUNNING &&
            (trial->is_by_share ? !loss_counts(loss)
                                : loss->finding.root_cause == CAUSE_NO_REQUESTS))
            seconds -= loss->finding.lost_s;
    return seconds;
}

double trial_running_s(const struct trial *trial)
{
    return ratio(trial->explanation->running_s, trial->explanation->gpus_in_play);
}

double trial_tail_s(const struct trial *trial)
{
    return trial->history->now_s - at_s(trial, trial->last);
}

double trial_busy_share(const struct trial *trial)
{
    const struct explanation *whole = trial->explanation;
    double busy_s[CHECKPOINT_LIMIT];
    if (format_is_trace(whole->format))
        return ratio(whole->uses_in_play[USE_WORKING], whole->gpus_in_play * trial->seconds);
    /* A GPU reads busy while it waits for another rank. */
    if (trial->is_by_share || whole->uses_in_play[USE_COMMUNICATING] > 0)
        return ratio(whole->uses_in_play[USE_WORKING] + whole->uses_in_play[USE_SLOWED] +
                         whole->uses_in_play[USE_STUCK],
                     paid_s(trial));
    list_busy_time(trial, busy_s);
    return ratio(busy_s[trial->last] - busy_s[trial->first], trial->seconds);
}

double trial_loss_share(const struct trial *trial, const struct loss *loss)
{
    const struct explanation *whole = trial->explanation;
    if (!format_is_trace(whole->format))
        return ratio(loss->finding.lost_s, paid_s(trial));
    /* The steps' time outside the account is taken to have been lost in the same ways. */
    return ratio(loss->finding.lost_s, whole->gpus_in_play * whole->idle_s) *
           (1 - trial_busy_share(trial));
}

static void set_steady_part(struct trial *trial, size_t first, size_t last)
{
    trial->first = first;
    trial->last = last;
    trial->seconds = at_s(trial, last) - at_s(trial, first);
}

static bool was_busy(const struct trial *trial, const double *busy_s, size_t from)
{
    return busy_s[from + 1] - busy_s[from] >
           least_busy * (at_s(trial, from + 1) - at_s(trial, from));
}

/*
 * The time for each busy second. The stretches at both ends are only partly of the running phase.
 */
static struct estimate measure_load(struct trial *trial)
{
    double busy_s[CHECKPOINT_LIMIT];
    struct count_at counts[CHECKPOINT_LIMIT];
    size_t all = trial->history->checkpoints.count - 1, first = 0, last = all;
    list_busy_time(trial, busy_s);
    while (trial->history->ticks && first < last && !was_busy(trial, busy_s, first))
        first++;
    while (trial->history->ticks && first < last && !was_busy(trial, busy_s, last - 1))
        last--;
    size_t trimmed = trial->history->ticks && last - first > BATCH_LIMIT;
    set_steady_part(trial, first < last ? first + trimmed : 0, first < last ? last - trimmed : all);
    for (size_t i = trial->first; i <= trial->last; i++)
        counts[i] = (struct count_at){i, at_s(trial, i), busy_s[i]};
    struct pace_estimates paces =
        trial->last > trial->first
            ? counts_estimate(counts + trial->first, trial->last - trial->first + 1, 0)
            : (struct pace_estimates){0};
    struct estimate estimate = paces.whole;
    trial->between_pauses =
        trial->is_by_share && trial->history->ticks ? paces.between_pauses : (struct estimate){0};
    /* A trace may have only one step, whose parts differ by design. */
    estimate.freedom =
        !trial->history->ticks && estimate.variance > ASSUMED_VARIANCE ? 0 : estimate.freedom;
    return estimate;
}

void trial_measure_share(struct trial *trial)
{
    const struct explanation *whole = trial->explanation;
    trial->is_by_share = true;
    trial->cost = measure_load(trial);
    /* Each end of the running phase is known only to a tick. */
    trial->cost.variance += pow(ratio(trial->history->tick_s, trial->seconds), 2) / 12;
    trial->cost.value = paid_s(trial) > 0
                            ? MIN(paid_s(trial) / whole->uses_in_play[USE_WORKING], HIGHEST_SPEEDUP)
                            : 0;
}

/* A host may run steps ahead of its GPU, and so they take as long as the later of the two. */
static void measure_traced_steps(struct trial *trial)
{
    const struct trace_summary *summary = &trial->explanation->trace;
    struct batch batches[BATCH_LIMIT] = {0};
    double shortest_s, median_s = 0, longest_s, all_s = 0;
    size_t steps = 0, step = 0;
    trace_summary_step_lengths(summary, &shortest_s, &median_s, &longest_s);
    ARRAY_EACH (one, &summary->steps)
        steps += one->seconds > stub_of_step * median_s;
    size_t count = MIN(steps, BATCH_LIMIT);
    ARRAY_EACH (one, &summary->steps) {
        if (one->seconds <= stub_of_step * median_s)
            continue;
        struct batch *batch = &batches[step++ * count / MAX(steps, 1)];
        batch->amount += one->seconds;
        batch->per++;
        all_s += one->seconds;
    }
    struct estimate by_steps = estimate_of_ratio(batches, count, 0);
    trial->cost = by_steps.freedom ? by_steps : trial->cost;
    trial->seconds = MAX(trial->explanation->duration_s, all_s);
    trial->cost.value =
        ratio(trial->seconds, (double)(steps + summary->step_count - summary->steps.count));
}

/* Where the count had grown. The last of those may have been read after the program stopped. */
static size_t list_points(const struct history *history, size_t curve, struct count_at *points)
{
    size_t count = 0;
    for (size_t i = 0; i < history->checkpoints.count; i++) {
        struct mark mark = history_mark(history, i, curve);
        if (mark.count > (count ? points[count - 1].count : 0) &&
            (!count || mark.changed_s > points[count - 1].at_s))
            points[count++] = (struct count_at){i, mark.changed_s, mark.count};
    }
    return count - (count > 3);
}

void trial_measure_steps(struct trial *trial, size_t position)
{
    const struct curve *curve = &trial->history->curves.items[position];
    const struct explanation *whole = trial->explanation;
    struct count_at points[CHECKPOINT_LIMIT];
    size_t count = list_points(trial->history, position, points);
    bool is_trace = format_is_trace(whole->format);
    trial->is_by_share = false;
    trial->steps = curve->count;
    if (count >= 2) {
        size_t first = counts_warmed_up(points, count, trial->history->tick_s);
        set_steady_part(trial, points[first].checkpoint, points[count - 1].checkpoint);
        struct pace_estimates paces =
            counts_estimate(points + first, count - first, trial->history->tick_s);
        trial->cost = paces.whole;
        trial->between_pauses = paces.between_pauses;
    } else {
        trial->cost = measure_load(trial);
        set_steady_part(trial, 0, trial->history->checkpoints.count - 1);
        trial->seconds = is_trace ? whole->duration_s : trial->seconds;
        trial->cost.value =
            is_trace || curve->count >= LEAST_STEPS ? ratio(trial->seconds, curve->count) : 0;
    }
    /* Ranks take the same steps side by side, whereas their tokens add up. */
    if (curve->progress != PROGRESS_TOKENS && curve->progress != PROGRESS_NAMED)
        trial->cost.value *= MAX(is_trace ? whole->gpus_in_play : curve->sources, 1);
    if (is_trace && curve->progress == PROGRESS_STEPS)
        measure_traced_steps(trial);
    /* A server is no slower for having had fewer requests. */
    trial->cost.value *= whole->running_s > 0 ? MAX(paid_s(trial) / whole->running_s, 0.01) : 1;
}

double trial_regularity(const struct trial *trial, size_t curve)
{
    size_t length = trial->last - trial->first, count = MIN(length, BATCH_LIMIT / 2), grown = 0;
    for (size_t i = 0; i < count; i++)
        grown +=
            history_mark(trial->history, trial->first + batch_edge(i + 1, count, length), curve)
                .count >
            history_mark(trial->history, trial->first + batch_edge(i, count, length), curve).count;
    return trial->history->ticks ? ratio((double)grown, (double)count) : 1;
}

double trial_extent(const struct trial *trial, size_t curve)
{
    size_t first = trial->first, last = trial->last;
    while (first < last && history_mark(trial->history, first + 1, curve).total <=
                               history_mark(trial->history, first, curve).total)
        first++;
    while (first < last && history_mark(trial->history, last, curve).total <=
                               history_mark(trial->history, last - 1, curve).total)
        last--;
    return trial->history->ticks ? ratio(at_s(trial, last) - at_s(trial, first), trial->seconds)
                                 : 1;
}

/* A large profile is not recorded at every tick, and so has times of its own. */
struct rate trial_rate(const struct trial *trial, size_t curve)
{
    const struct history *history = trial->history;
    struct mark from = history_mark(history, trial->first, curve),
                to = history_mark(history, trial->last, curve);
    double seconds =
        to.changed_s - (from.changed_s > 0 ? from.changed_s : at_s(trial, trial->first));
    if (!history->ticks || history->curves.items[curve].tally.type != SERIES_PROFILE ||
        history->curves.items[curve].kind != CURVE_PROBE || from.count <= 0 || seconds <= 0)
        seconds = trial->seconds;
    return (struct rate){ratio(to.count - from.count, seconds),
                         ratio(to.total - from.total, seconds)};
}

struct estimate trial_estimate(const struct trial *trial, size_t curve, bool is_rate)
{
    struct batch batches[BATCH_LIMIT] = {0};
    struct count_at points[CHECKPOINT_LIMIT];
    size_t length = list_points(trial->history, curve, points);
    length -= length > 0;
    size_t count = MIN(length, BATCH_LIMIT);
    for (size_t i = 0; i < count; i++) {
        const struct count_at *from = &points[batch_edge(i, count, length)],
                              *to = &points[batch_edge(i + 1, count, length)];
        batches[i] =
            is_rate
                ? (struct batch){to->count - from->count, to->at_s - from->at_s}
                : (struct batch){history_mark(trial->history, to->checkpoint, curve).total -
                                     history_mark(trial->history, from->checkpoint, curve).total,
                                 to->count - from->count};
    }
    struct estimate estimate = estimate_of_ratio(batches, count, 0);
    const struct curve *all = &trial->history->curves.items[curve];
    estimate.value =
        is_rate ? ratio(all->count, trial->history->now_s) : ratio(all->total, all->count);
    return estimate;
}
