#include "analysis/comparing/trial.h"

#include "analysis/ramp.h"
#include "base/median.h"

/* A GPU that is less busy between two checkpoints has not begun, or is done. */
static const double least_busy = 0.1;

/* The first steps are warming up for as long as they take this many times the mean. */
static const double warming_up = 1.25;

/* A trace's step that is shorter, against the median, is what was left when the profiler stopped.
 */
static const double stub_of_step = 0.1;

static double at_s(const struct trial *trial, size_t checkpoint)
{
    return trial->history->checkpoints.items[checkpoint].at_s;
}

/* The edge of one of so many batches, in a range of that length. */
static size_t edge_of(size_t batch, size_t batches, size_t length)
{
    return (batch * length + batches / 2) / batches;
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

double trial_busy_share(const struct trial *trial)
{
    const struct explanation *whole = trial->explanation;
    double busy_s[CHECKPOINT_LIMIT];
    if (format_is_trace(whole->format))
        return ratio(whole->uses_in_play[USE_WORKING], whole->gpus_in_play * trial->seconds);
    list_busy_time(trial, busy_s);
    return ratio(busy_s[trial->last] - busy_s[trial->first], trial->seconds);
}

double trial_loss_share(const struct trial *trial, const struct loss *loss)
{
    const struct explanation *whole = trial->explanation;
    if (!format_is_trace(whole->format))
        return ratio(loss->finding.lost_s, whole->running_s);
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

/* The time for each busy second. The stretches at both ends are only partly of the running phase.
 */
static struct estimate measure_load(struct trial *trial)
{
    double busy_s[CHECKPOINT_LIMIT];
    struct batch batches[BATCH_LIMIT] = {0};
    size_t all = trial->history->checkpoints.count - 1, first = 0, last = all;
    list_busy_time(trial, busy_s);
    while (trial->history->ticks && first < last && !was_busy(trial, busy_s, first))
        first++;
    while (trial->history->ticks && first < last && !was_busy(trial, busy_s, last - 1))
        last--;
    size_t trimmed = trial->history->ticks && last - first > BATCH_LIMIT;
    set_steady_part(trial, first < last ? first + trimmed : 0, first < last ? last - trimmed : all);
    size_t length = trial->last - trial->first, count = MIN(length, BATCH_LIMIT);
    for (size_t i = 0; i < count; i++) {
        size_t from = trial->first + edge_of(i, count, length),
               to = trial->first + edge_of(i + 1, count, length);
        batches[i] = (struct batch){at_s(trial, to) - at_s(trial, from), busy_s[to] - busy_s[from]};
    }
    return estimate_of_ratio(batches, count, 0);
}

void trial_measure_share(struct trial *trial)
{
    const struct explanation *whole = trial->explanation;
    double working_s = whole->uses_in_play[USE_WORKING], lost_s = 0;
    ARRAY_EACH (loss, &whole->losses)
        lost_s += loss_counts(loss) ? loss->finding.lost_s : 0;
    trial->cost = measure_load(trial);
    /* Each end of the running phase is known only to a tick. */
    trial->cost.variance += pow(ratio(trial->history->tick_s, trial->seconds), 2) / 12;
    trial->cost.value =
        working_s + lost_s > 0 ? MIN((working_s + lost_s) / working_s, HIGHEST_SPEEDUP) : 0;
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
        batches[step * count / steps].amount += one->seconds;
        batches[step++ * count / steps].per++;
        all_s += one->seconds;
    }
    struct estimate by_steps = estimate_of_ratio(batches, count, 0);
    trial->cost = by_steps.freedom ? by_steps : trial->cost;
    trial->seconds = MAX(trial->explanation->duration_s, all_s);
    trial->cost.value =
        ratio(trial->seconds, (double)(steps + summary->step_count - summary->steps.count));
}

struct point {
    size_t checkpoint;
    double at_s, count;
};

/* Where the count had grown. The last of those may have been read after the program stopped. */
static size_t list_points(const struct history *history, size_t curve, struct point *points)
{
    size_t count = 0;
    for (size_t i = 0; i < history->checkpoints.count; i++) {
        struct mark mark = history_mark(history, i, curve);
        if (mark.count > (count ? points[count - 1].count : 0) &&
            (!count || mark.changed_s > points[count - 1].at_s))
            points[count++] = (struct point){i, mark.changed_s, mark.count};
    }
    return count - (count > 3);
}

static double pace_between(const struct point *from, const struct point *to)
{
    return (to->at_s - from->at_s) / (to->count - from->count);
}

static struct point mean_point(const struct point *points, size_t count)
{
    struct point mean = {0};
    for (size_t i = 0; i < count; i++) {
        mean.at_s += points[i].at_s / (double)count;
        mean.count += points[i].count / (double)count;
    }
    return mean;
}

/*
 * A count is read at a tick, at some time after it grew. So each edge of a batch is the mean of the
 * points around it, which smooths real noise too: by a known factor, as for Allan's variance.
 */
static struct estimate measure_points(struct trial *trial, const struct point *points, size_t count)
{
    const struct point *first = points, *last = &points[count - 1];
    struct batch batches[BATCH_LIMIT] = {0};
    while (first < points + count / 4 &&
           pace_between(first, first + 1) > warming_up * pace_between(first, last))
        first++;
    size_t length = (size_t)(last - first) + 1, edges = MIN(length, BATCH_LIMIT + 1);
    struct point from = {0};
    for (size_t i = 0; i < edges; i++) {
        size_t start = edge_of(i, edges, length);
        struct point to = mean_point(first + start, edge_of(i + 1, edges, length) - start);
        if (i > 0)
            batches[i - 1] = (struct batch){to.at_s - from.at_s, to.count - from.count};
        from = to;
    }
    set_steady_part(trial, first->checkpoint, last->checkpoint);
    double each = (double)length / (double)edges,
           delay_s = MIN(trial->history->tick_s, pace_between(first, last));
    struct estimate estimate = estimate_of_ratio(batches, edges - 1, delay_s * delay_s / 12 / each);
    estimate.variance *= 3 * each * each / (2 * each * each + 1);
    return estimate;
}

void trial_measure_steps(struct trial *trial, size_t position)
{
    const struct curve *curve = &trial->history->curves.items[position];
    const struct explanation *whole = trial->explanation;
    struct point points[CHECKPOINT_LIMIT];
    size_t count = list_points(trial->history, position, points);
    bool is_trace = format_is_trace(whole->format);
    if (count >= 2) {
        trial->cost = measure_points(trial, points, count);
    } else {
        trial->cost = measure_load(trial);
        set_steady_part(trial, 0, trial->history->checkpoints.count - 1);
        trial->seconds = is_trace ? whole->duration_s : trial->seconds;
        trial->cost.value = ratio(trial->seconds, curve->count);
    }
    /* Ranks take the same steps side by side, whereas their tokens add up. */
    if (curve->progress != PROGRESS_TOKENS && curve->progress != PROGRESS_NAMED)
        trial->cost.value *= MAX(is_trace ? whole->gpus_in_play : curve->sources, 1);
    if (is_trace && curve->progress == PROGRESS_STEPS)
        measure_traced_steps(trial);
    /* A server is no slower for having had fewer requests. */
    trial->cost.value *=
        MAX(1 - ratio(whole->seconds_by_root_cause[CAUSE_NO_REQUESTS] * whole->gpus_in_play,
                      whole->running_s),
            0.01);
}

double trial_regularity(const struct trial *trial, size_t curve)
{
    size_t length = trial->last - trial->first, count = MIN(length, BATCH_LIMIT / 2), grown = 0;
    for (size_t i = 0; i < count; i++)
        grown +=
            history_mark(trial->history, trial->first + edge_of(i + 1, count, length), curve)
                .count >
            history_mark(trial->history, trial->first + edge_of(i, count, length), curve).count;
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
    struct point points[CHECKPOINT_LIMIT];
    size_t length = list_points(trial->history, curve, points);
    length -= length > 0;
    size_t count = MIN(length, BATCH_LIMIT);
    for (size_t i = 0; i < count; i++) {
        const struct point *from = &points[edge_of(i, count, length)],
                           *to = &points[edge_of(i + 1, count, length)];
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
