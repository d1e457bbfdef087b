#include "analysis/stalls/pace.h"

#include <math.h>

enum {
    MHZ_PER_LEVEL = 40,
    RATE_LEVELS_PER_DOUBLING = 8,
    LEVEL_OF_ONE_A_SECOND = 128,
};

/* A moment falls short below these shares of the best pace. */
static const double low_util = 0.68, low_rate = 0.6, low_clock = 0.7, low_clock_when_hot = 0.9;

static double smooth(struct smoother *smoother, double number, double seconds)
{
    enum {
        SIZE = COUNT_OF(smoother->numbers)
    };
    smoother->numbers[smoother->count % SIZE] = (float)number;
    smoother->seconds[smoother->count++ % SIZE] = (float)seconds;
    double sum = 0;
    double span = 0;
    for (unsigned back = 1; back <= MIN(smoother->count, SIZE) && span < 0.95; back++) {
        unsigned position = (smoother->count - back) % SIZE;
        sum += (double)smoother->numbers[position] * smoother->seconds[position];
        span += smoother->seconds[position];
    }
    return span > 0 ? sum / span : number;
}

static int level_within(double level, int count)
{
    return (int)CLAMP(level + 0.5, 0, count - 1);
}

static struct gpu_pace *pace_of(struct pace *pace, int index)
{
    while (index >= 0 && index < GPU_LIMIT && pace->gpus.count <= (size_t)index)
        if (!ARRAY_PUSH(&pace->gpus))
            break;
    return index >= 0 && (size_t)index < pace->gpus.count ? &pace->gpus.items[index] : NULL;
}

static void learn_gpu(struct gpu_pace *gpu, const struct gpu_sample *sample, double seconds)
{
    struct value util = sample->gauges[GAUGE_GPU_UTIL];
    struct value clock = sample->gauges[GAUGE_CLOCK];
    if (!gpu || !is_present(util))
        return;
    gpu->time_at_reading[level_within(sample->reading, LEVEL_COUNT)] += seconds;
    gpu->time_at_util[level_within(smooth(&gpu->smoother, util.number, seconds), LEVEL_COUNT)] +=
        seconds;
    /* A GPU with little to do lowers its clock by itself. */
    if (is_present(clock) && util.number >= WELL_USED_PCT)
        gpu->time_at_clock[level_within(clock.number / MHZ_PER_LEVEL, LEVEL_COUNT)] += seconds;
}

static void learn_rate(struct pace *pace, struct moment *moment, double rate)
{
    moment->gauges[GAUGE_PROGRESS] = measured(rate);
    double usual = smooth(&pace->smoother, rate, moment->seconds);
    if (usual > 0)
        pace->time_at_rate[level_within(
            LEVEL_OF_ONE_A_SECOND + RATE_LEVELS_PER_DOUBLING * log2(usual), RATE_LEVEL_COUNT)] +=
            moment->seconds;
}

static double common_step(double a, double b)
{
    if (a != floor(a) || b != floor(b))
        return MIN(a, b);
    while (b > 0) {
        double rest = fmod(a, b);
        a = b;
        b = rest;
    }
    return a;
}

static bool was_stopped(const struct moment *moment)
{
    bool any_stopped = false;
    double ran_s = 0;
    ARRAY_EACH (thread, &moment->threads) {
        any_stopped |= thread->look_count > 0 && thread->looks[0] == WAIT_STOPPED;
        ran_s += thread->usage[USAGE_RUN_S];
    }
    return any_stopped && ran_s < moment->seconds / 10;
}

static void learn_progress(struct pace *pace, struct moment *moment, moment_lookup *earlier,
                           void *context)
{
    double made = moment->progress_made;
    bool has_begun = pace->smallest_step > 0;
    moment->gauges[GAUGE_PROGRESS] = measured(0);
    if (made <= 0) {
        pace->quiet_ticks += has_begun && pace->quiet_ticks < INT32_MAX;
        pace->quiet_s += moment->seconds;
        return;
    }
    pace->smallest_step = has_begun ? common_step(pace->smallest_step, made) : made;
    pace->quiet_s = 0;
    /* How long the first step took is not known. */
    if (!has_begun) {
        moment->gauges[GAUGE_PROGRESS] = measured(made / moment->seconds);
        return;
    }
    pace->close_steps += pace->quiet_ticks == 0;
    pace->distant_steps += pace->quiet_ticks > 0;

    /* Where a step takes several ticks, it was being worked on in all of them. */
    int spread = pace->close_steps > 4 * pace->distant_steps ? 0 : pace->quiet_ticks;
    if (moment->counts_device_time) {
        spread = (int)MIN(ceil(moment->worked_s / moment->seconds) - 1, pace->quiet_ticks);
        made = MIN(made, 1000 * moment->seconds * (spread + 1));
    }
    double seconds = moment->seconds * (spread + 1);
    for (int distance = spread; distance > 0; distance--) {
        struct moment *before = earlier(context, distance);
        /* A kernel that runs on the CPU stops with its program, and its clock does not. */
        if (before && !(moment->counts_device_time && was_stopped(before)))
            learn_rate(pace, before, made / seconds);
    }
    learn_rate(pace, moment, made / seconds);
    pace->quiet_ticks = 0;
}

void pace_learn(struct pace *pace, struct moment *moment, moment_lookup *earlier, void *context)
{
    if (moment->seconds <= 0 || moment->all_have_ended)
        return;
    ARRAY_EACH (sample, &moment->gpus) {
        learn_gpu(pace_of(pace, sample->index), sample, moment->seconds);
        pace->is_sampled |= sample->is_sampled;
    }
    ARRAY_EACH (outsider, &moment->outsiders)
        if (outsider->role == OUTSIDER_OWN_ON_GPU && pace_of(pace, outsider->gpu))
            pace->gpus.items[outsider->gpu].is_ours = true;
    if (!moment->lacks_progress)
        learn_progress(pace, moment, earlier, context);
}

/* The highest level that was reached for this share of the time from `lowest` up, and a second. */
static int kept_up(const double *time_at, int count, int lowest, double share)
{
    double total = 0;
    for (int level = lowest; level < count; level++)
        total += time_at[level];
    double wanted = MAX(share * total, MIN(0.95, total / 2));
    for (int level = count - 1; level >= lowest; level--)
        if (time_at[level] > 0 && (wanted -= time_at[level]) <= 0)
            return level;
    return 0;
}

static bool takes_two_values(const double time_at[LEVEL_COUNT])
{
    double total = 0, off = 0, on = 0;
    for (int level = 0; level < LEVEL_COUNT; level++) {
        total += time_at[level];
        if (level < LEAST_USED_PCT)
            off += time_at[level];
        else
            on = MAX(on, time_at[level]);
    }
    return off + on >= 0.98 * total;
}

void pace_settle(struct pace *pace, bool is_in_stall)
{
    bool any_ours = false;
    double best = 0;
    ARRAY_EACH (gpu, &pace->gpus) {
        gpu->util = fmax(kept_up(gpu->time_at_util, LEVEL_COUNT, LEAST_USED_PCT, 0.1),
                         is_in_stall * gpu->util);
        gpu->clock = fmax(MHZ_PER_LEVEL * kept_up(gpu->time_at_clock, LEVEL_COUNT, 1, 0.1),
                          is_in_stall * gpu->clock);
        any_ours |= gpu->is_ours;
        best = MAX(best, gpu->util);
    }
    /* Where it is not known whose they are, one that only drives a display is left out. */
    pace->is_on_off = true;
    ARRAY_EACH (gpu, &pace->gpus) {
        bool is_selected = pace->selected >> (gpu - pace->gpus.items) & 1;
        gpu->is_in_play = pace->selected ? is_selected
                          : any_ours     ? gpu->is_ours
                                         : gpu->util >= best / 4;
        pace->is_on_off &= !gpu->is_in_play || takes_two_values(gpu->time_at_reading);
    }
    int level = kept_up(pace->time_at_rate, RATE_LEVEL_COUNT, 1, 0.3);
    double rate = exp2((double)(level - LEVEL_OF_ONE_A_SECOND) / RATE_LEVELS_PER_DOUBLING);
    pace->rate = fmax(level ? rate : 0, is_in_stall * pace->rate);
}

double pace_best_util(const struct pace *pace)
{
    double best = 0;
    ARRAY_EACH (gpu, &pace->gpus)
        best = gpu->is_in_play ? MAX(best, gpu->util) : best;
    return best;
}

bool util_falls_short(double util, double best)
{
    return util < low_util * best && best - util >= 15;
}

struct gpu_verdict {
    enum symptom symptom;
    double work, lost;
};

static struct gpu_verdict judge_gpu(const struct gpu_pace *gpu, const struct value *gauges)
{
    if (gauges[GAUGE_LOST].number > 0)
        return (struct gpu_verdict){SYMPTOM_GPU_IDLE, 0, 1};
    double util = gauges[GAUGE_GPU_UTIL].number;
    struct gpu_verdict verdict = {SYMPTOM_NONE, gpu->util > 0 ? util / gpu->util : 1,
                                  1 - util / 100};
    if (util_falls_short(util, gpu->util)) {
        verdict.symptom = SYMPTOM_GPU_IDLE;
        return verdict;
    }
    double clock = gpu->clock > 0 ? gauges[GAUGE_CLOCK].number / gpu->clock : 1;
    if (is_present(gauges[GAUGE_CLOCK]) && clock > 0 && util >= WELL_USED_PCT &&
        clock < (gauges[GAUGE_HEAT_LIMITED].number > 0 || gauges[GAUGE_BRAKED].number > 0
                     ? low_clock_when_hot
                     : low_clock))
        return (struct gpu_verdict){SYMPTOM_GPU_SLOW, verdict.work, 1 - clock};
    return verdict;
}

/* Our process may have finished with one GPU while it goes on with another. */
static bool was_left(const struct moment *moment, int index)
{
    bool is_elsewhere = false;
    ARRAY_EACH (outsider, &moment->outsiders) {
        if (outsider->role == OUTSIDER_OWN_ON_GPU && outsider->gpu == index)
            return false;
        is_elsewhere |= outsider->role == OUTSIDER_OWN_ON_GPU;
    }
    return is_elsewhere;
}

/* Gives the sample of the GPU that did worst, or NULL. */
static const struct gpu_sample *judge_gpus(struct pace *pace, const struct moment *moment,
                                           struct gpu_verdict *worst)
{
    const struct gpu_sample *focus = NULL;
    bool any_has_worked = false;
    ARRAY_EACH (gpu, &pace->gpus)
        any_has_worked |= gpu->has_worked;
    ARRAY_EACH (sample, &moment->gpus) {
        struct gpu_pace *gpu = pace_of(pace, sample->index);
        if (!gpu || !gpu->is_in_play ||
            (!is_present(sample->gauges[GAUGE_GPU_UTIL]) && sample->gauges[GAUGE_LOST].number <= 0))
            continue;
        struct gpu_verdict verdict = judge_gpu(gpu, sample->gauges);
        gpu->has_worked |= verdict.symptom != SYMPTOM_GPU_IDLE && gpu->util > 0;
        bool is_left = verdict.symptom == SYMPTOM_GPU_IDLE &&
                       sample->gauges[GAUGE_LOST].number <= 0 && !pace->selected &&
                       was_left(moment, sample->index);
        /* One that joins in later has its own start-up. */
        if ((any_has_worked && !gpu->has_worked) || is_left)
            continue;
        if (!focus || verdict.symptom > worst->symptom ||
            (verdict.symptom == worst->symptom && verdict.lost > worst->lost)) {
            focus = sample;
            *worst = verdict;
        }
    }
    return focus;
}

struct shortfall pace_judge(struct pace *pace, struct moment *moment)
{
    struct gpu_verdict verdict = {SYMPTOM_NONE, 1, 0};
    /* A program that makes progress without ever using the GPU is judged by that alone. */
    bool ignores_gpus = pace->rate > 0 && pace_best_util(pace) <= 0;
    const struct gpu_sample *focus = ignores_gpus ? NULL : judge_gpus(pace, moment, &verdict);
    for (int gauge = 0; gauge < GAUGE_GPU_COUNT; gauge++)
        moment->gauges[gauge] = focus ? focus->gauges[gauge] : absent(ABSENT_UNSUPPORTED);
    struct shortfall shortfall = {verdict.symptom, verdict.lost, focus ? focus->index : -1};

    bool has_progress = pace->rate > 0 && !moment->lacks_progress;
    double progress = has_progress ? moment->gauges[GAUGE_PROGRESS].number / pace->rate : 1;
    /* A step that is longer than the delay is judged before it has ended. */
    bool may_be_under_way =
        pace->quiet_ticks > 100 && pace->quiet_s * pace->rate < 2 * pace->smallest_step;
    progress = may_be_under_way && progress <= 0 ? 1 : progress;
    bool is_other_phase =
        moment->counts_only_scopes && moment->gauges[GAUGE_GPU_UTIL].number >= WELL_USED_PCT;
    if (!has_progress)
        moment->gauges[GAUGE_PROGRESS] = absent(ABSENT_UNSUPPORTED);
    else if (progress < low_rate && shortfall.symptom != SYMPTOM_GPU_IDLE && !is_other_phase)
        shortfall = (struct shortfall){SYMPTOM_NO_PROGRESS, 1 - progress, shortfall.gpu};
    /* The same progress from less of the GPU is lighter work, not a stall. */
    else if (progress > 0.85 && moment->progress_made > 0 && !moment->counts_device_time &&
             moment->gauges[GAUGE_LOST].number <= 0)
        shortfall.symptom = SYMPTOM_NONE;
    moment->gauges[GAUGE_WORK] = measured(focus ? verdict.work : progress);
    return shortfall;
}

void pace_free(struct pace *pace)
{
    ARRAY_FREE(&pace->gpus);
    *pace = (struct pace){.selected = pace->selected};
}
