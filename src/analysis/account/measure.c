#include "analysis/account/measure.h"

#include "analysis/account/card_limits.h"
#include "analysis/ramp.h"

/* monitor's tables have a loop each, which leaves a tick without a reading now and then. */
static const int longest_unread_ticks = 2;

/* Another program's work delays ours only on a card that has no time to spare. */
static const struct ramp saturated = {0.8, 0.95};

/* ROCm reads 100% for as long as a queue is open. An engine's counts are read once a second. */
static const double stale_counts_s = 1.5, resting_load = 0.1;

/* A kernel that never ends reads the first, or on some cards never leaves the second. */
static const double full_load = 0.995, nearly_full_load = 0.985;

/* A record that covers this many times its tick has come late. */
static const double overfull = 1.5;

void sums_add(struct sums *sums, const struct sums *more)
{
    for (int sum = 0; sum < SUM_COUNT; sum++)
        sums->of[sum] += more->of[sum];
}

void sums_scale(struct sums *sums, double factor)
{
    for (int sum = 0; sum < SUM_COUNT; sum++)
        sums->of[sum] *= factor;
}

double sums_level(const struct sums *sums)
{
    return ratio(sums->of[SUM_LEVEL_S], sums->of[SUM_LOADED_S]);
}

double sums_load(const struct sums *sums)
{
    return ratio(sums->of[SUM_BUSY_S], sums->of[SUM_LOADED_S]);
}

double sums_rate(const struct sums *sums)
{
    return ratio(sums->of[SUM_MADE], sums->of[SUM_COUNTED_S]);
}

/* Gives whether the engine has had nothing to do for so long that a load is no work. */
static bool measure_requests(struct meter *meter, struct slice *slice, const struct gpu_sample *gpu)
{
    double *sums = slice->sums.of;
    struct value requests = gpu->gauges[GAUGE_REQUESTS];
    bool has_none = is_present(requests) && requests.number <= 0 && gpu->progress.made <= 0;
    slice->holds_requests = requests.number > 0;
    meter->has_had_requests |= is_present(requests) && !has_none;
    meter->requestless_s = has_none ? meter->requestless_s + sums[SUM_SECONDS] : 0;
    sums[SUM_REQUESTLESS_S] = has_none ? sums[SUM_SECONDS] : 0;
    meter->idles_without_requests |=
        has_none && meter->has_had_requests && gpu->load.number < resting_load;
    return has_none && !meter->idles_without_requests &&
           (meter->requestless_s >= stale_counts_s || !meter->has_had_requests);
}

static void measure_load(struct meter *meter, double *sums, const struct gpu_sample *gpu,
                         double load)
{
    struct card_losses card = card_losses_of(gpu, &meter->best_clock);
    double seconds = sums[SUM_SECONDS], own = MAX(load - gpu->others_load, 0);
    double throttled = own * card.throttled, link = MIN(card.link_busy, own - throttled);
    double level = own - throttled - link;
    sums[SUM_LOADED_S] = seconds;
    sums[SUM_BUSY_S] = own * seconds;
    sums[SUM_THROTTLED_S] = throttled * seconds;
    sums[SUM_LINK_BUSY_S] = link * seconds;
    sums[SUM_LINK_IDLE_S] = card.link_idle * seconds;
    /* A program that gives the card nothing is not held up by the other's work. */
    sums[SUM_SHARED_S] = own > 0 ? (load - own) * ramp_at(saturated, load) * seconds : 0;
    sums[SUM_HELD_DOWN_S] = card.is_held_down ? seconds : 0;
    sums[SUM_SLOW_LINK_S] = card.has_slow_link ? seconds : 0;
    sums[SUM_LEVEL_S] = level * seconds;
    sums[SUM_LEVEL_SQUARES] = level * level * seconds;
    sums[SUM_TICKS] = 1;
    sums[SUM_READINGS] = gpu->readings;
}

static void measure_progress(struct slice *slice, const struct gpu_sample *gpu)
{
    double *sums = slice->sums.of, recorded_s = 0, driver_job_waits_pct = 0;
    for (enum traced_use use = 0; use < TRACED_USE_COUNT; use++)
        recorded_s += sums[SUM_TRACED_S + use] = gpu->trace.seconds[use];
    for (enum gauge gauge = GAUGE_IDLE_PREP; gauge <= GAUGE_IDLE_QUEUE; gauge++)
        driver_job_waits_pct += gpu->gauges[gauge].number;
    sums[SUM_TRACING_S] = gpu->trace.is_on || recorded_s > 0 ? sums[SUM_SECONDS] : 0;
    slice->is_overfull =
        recorded_s > overfull * sums[SUM_SECONDS] || driver_job_waits_pct > overfull * 100;
    slice->has_stirred = gpu->progress.has_stirred;
    slice->progress = gpu->progress.kind;
    sums[SUM_MADE] = gpu->progress.made;
    /* Without a load, the time for which a traced device worked is the best count there is. */
    if (sums[SUM_LOADED_S] <= 0 && gpu->trace.was_on && slice->progress <= PROGRESS_KERNELS) {
        slice->progress = sums[SUM_TRACING_S] > 0 ? PROGRESS_KERNELS : PROGRESS_NONE;
        sums[SUM_MADE] = gpu->trace.seconds[TRACED_WORK] + gpu->trace.seconds[TRACED_COLLECTIVE];
    }
    sums[SUM_COUNTED_S] = slice->progress ? sums[SUM_SECONDS] : 0;
}

/* The feeder may be a wrong guess, so main threads count too; and until there is one, all do. */
static void measure_feeder(struct slice *slice, const struct sample *sample,
                           const struct gpu_sample *gpu, int feeder)
{
    double *sums = slice->sums.of;
    bool is_any_running = false;
    ARRAY_EACH (thread, &sample->threads) {
        const struct task *who = &thread->who;
        bool may_feed =
            feeder ? who->tid == feeder || who->tid == who->pid || thread->role == THREAD_BACKWARD
                   : thread->role != THREAD_HELPER;
        if (!may_feed || thread->usage[USAGE_WAKES_KNOWN_S] <= 0 ||
            (gpu->holders.count > 0 && !holders_have(&gpu->holders, who->pid)))
            continue;
        sums[SUM_WATCHED_S] = sums[SUM_SECONDS];
        sums[SUM_WAKES] += thread->usage[USAGE_WAKES] + thread->usage[USAGE_WRITE_CALLS];
        is_any_running |= thread->usage[USAGE_RUN_S] > 0 || thread->looks[0] == WAIT_RUNNING;
    }
    slice->is_feeder_blocked = sums[SUM_WATCHED_S] > 0 && !is_any_running;
}

struct slice measure(struct meter *meter, const struct sample *sample, const struct gpu_sample *gpu,
                     const struct program *program, int feeder)
{
    struct slice slice = {.sums.of[SUM_SECONDS] = sample->seconds};
    if (!gpu || sample->seconds <= 0)
        return slice;
    meter->unread_ticks = is_present(gpu->load) ? 0 : meter->unread_ticks + 1;
    bool may_top_out = !gpu->reaches_full_load && gpu->load.number == meter->last_load.number;
    bool is_flat_out = gpu->load.number >= (may_top_out ? nearly_full_load : full_load);
    meter->last_load = is_present(gpu->load) ? gpu->load : meter->last_load;
    bool has_load = is_present(meter->last_load);
    slice.is_held = gpu->holding != HELD_BY_NOBODY &&
                    (!program->has_ended || (gpu->holding == HELD_AS_LISTED && !gpu->is_silent));
    slice.is_measured =
        !gpu->is_silent && (!has_load || meter->unread_ticks <= longest_unread_ticks);
    if (!slice.is_held || !slice.is_measured)
        return slice;
    bool is_vain = measure_requests(meter, &slice, gpu);
    if (has_load)
        measure_load(meter, slice.sums.of, gpu, is_vain ? 0 : meter->last_load.number);
    slice.sums.of[SUM_FLAT_OUT_S] = is_flat_out && !is_vain ? sample->seconds : 0;
    measure_progress(&slice, gpu);
    meter->uncounted_s += sample->seconds;
    slice.rate = slice.sums.of[SUM_MADE] / meter->uncounted_s;
    meter->uncounted_s = slice.rate > 0 ? 0 : meter->uncounted_s;
    slice.sums.of[SUM_IN_COMPANY_S] =
        gpu->has_other_program && gpu->others_load <= 0 ? sample->seconds : 0;
    slice.has_other_program = gpu->has_other_program;
    measure_feeder(&slice, sample, gpu, feeder);
    return slice;
}
