#include "analysis/account/pace.h"

#include <math.h>

#include "analysis/ramp.h"

/* Steady time is forgotten with this time constant, so that a program may change its pace. */
static const double memory_s = 20;

/* A load is low below this share of the usual one, if it is also lower by more than its noise. */
static const double low_level = 0.68, load_noise = 0.15;

/* The same for progress. Above the second, a lower load is only lighter work. */
static const double low_rate = 0.6, full_rate = 0.85;

/* Work has stopped at this share of the usual load, and threads at this share of their wakes. */
static const double stopped_level = 0.25, vanished = 0.1;

/* A program whose load was below this leaves gaps, which a kernel that never ends does not. */
static const double load_with_gaps = 0.975;

/* Wakes over a shorter time may be the last of a start-up. */
static const double shortest_rhythm_s = 0.9;

/*
 * A phase without steps that lasts longer needs a precedent to be believed: if kernels are seen to
 * end in it; if not; and if the program was stopped in it.
 */
static const double traced_validation_s = 120, unseen_validation_s = 10, last_validation_s = 3;

/*
 * The logarithm of the odds against chance: one in 100,000, or a false candidate stall in a day of
 * ticks.
 */
static const double least_surprise = 11.5;

/* Loads are whole percents, and never steadier than this. */
static const double least_variance = 0.0004, highest_level = 0.99;

/* Below this, in percent, a reading is of an idle instant. */
static const double idle_reading = 5;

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

void pace_observe(struct pace *pace, const struct slice *slice, const struct gpu_sample *gpu)
{
    double made = slice->sums.of[SUM_MADE];
    pace->tick_s = slice->sums.of[SUM_SECONDS];
    bool awaits_count = slice->progress > PROGRESS_SCOPES && slice->sums.of[SUM_FLAT_OUT_S] > 0;
    pace->longest_quiet_s = MAX(pace->longest_quiet_s, made > 0 ? pace->quiet_s : 0);
    pace->quiet_s = made > 0 ? 0 : pace->quiet_s + (awaits_count ? pace->tick_s : 0);
    pace->unseen_s = made > 0 || slice->sums.of[SUM_TRACED_S + TRACED_WORK] > 0
                         ? 0
                         : pace->unseen_s + (awaits_count ? pace->tick_s : 0);
    if (made > 0) {
        pace->smallest_step = pace->steps_seen ? common_step(pace->smallest_step, made) : made;
        /* A counter may go up by a batch at a time, but each frame is a step. */
        double steps = slice->progress == PROGRESS_FRAMES ? made : 1;
        pace->steps_seen = (int)MIN(pace->steps_seen + MAX(steps, 1), INT32_MAX);
    }
    /* The time for which a device worked comes in no steps. */
    if (slice->sums.of[SUM_TRACING_S] > 0 && slice->progress == PROGRESS_KERNELS)
        pace->smallest_step = 0;
    if (gpu->reading >= idle_reading) {
        pace->has_other_readings |= pace->high_reading > 0 && gpu->reading != pace->high_reading;
        pace->high_reading = gpu->reading;
    }
}

void pace_learn(struct pace *pace, const struct sums *steady)
{
    sums_scale(&pace->recent, exp(-steady->of[SUM_SECONDS] / memory_s));
    sums_add(&pace->recent, steady);
    pace->steady_s += steady->of[SUM_SECONDS];
}

void pace_learn_pause(struct pace *pace, double seconds)
{
    pace->usual_quiet_s = pace->usual_quiet_s > 0 ? (pace->usual_quiet_s + seconds) / 2 : seconds;
}

static bool has_low_load(const struct pace *pace, const struct slice *slice)
{
    double usual = sums_level(&pace->recent), level = sums_level(&slice->sums);
    double rate = sums_rate(&pace->recent);
    if (slice->sums.of[SUM_LOADED_S] <= 0 || level >= low_level * usual ||
        (usual - level < load_noise && level > vanished * usual))
        return false;
    /* An engine's tokens may be counted a second after the GPU has stopped. */
    return slice->progress == PROGRESS_NONE || rate <= 0 ||
           (slice->progress == PROGRESS_TOKENS && level <= vanished * usual) ||
           sums_rate(&slice->sums) <= full_rate * rate;
}

static bool lacks_progress(const struct pace *pace, const struct slice *slice)
{
    const double *sums = slice->sums.of;
    double rate = sums_rate(&pace->recent);
    bool has_load = sums[SUM_LOADED_S] > 0;
    if (slice->has_stirred || (has_load && sums[SUM_REQUESTLESS_S] > 0))
        return false;
    if (slice->holds_requests && slice->progress && sums[SUM_MADE] <= 0)
        return true;
    /* Fewer scopes on a busy GPU are another phase of the program. */
    if (rate <= 0 || slice->progress <= (has_load ? PROGRESS_SCOPES : PROGRESS_NONE))
        return false;
    /* Steps and tokens come faster or slower with the work, so alone on a GPU that is no news. */
    if (slice->has_other_program && slice->rate < low_rate * rate)
        return true;
    bool is_paced =
        !has_load || slice->progress >= PROGRESS_FRAMES || slice->progress == PROGRESS_KERNELS;
    return sums[SUM_MADE] <= 0 || (is_paced && sums_rate(&slice->sums) < low_rate * rate);
}

static double wake_rate(const struct sums *sums)
{
    return ratio(sums->of[SUM_WAKES], sums->of[SUM_WATCHED_S]);
}

static bool is_crowded_out(const struct pace *pace, const struct slice *slice)
{
    const double *recent = pace->recent.of, *sums = slice->sums.of;
    return !slice->progress && sums[SUM_IN_COMPANY_S] > 0 &&
           2 * recent[SUM_IN_COMPANY_S] < recent[SUM_SECONDS] &&
           sums_load(&slice->sums) >= load_with_gaps && wake_rate(&pace->recent) >= LOOP_WAKES &&
           sums[SUM_WAKES] > 0 && wake_rate(&slice->sums) < low_rate * wake_rate(&pace->recent);
}

static bool is_silent(const struct pace *pace, const struct slice *slice)
{
    const double *sums = slice->sums.of;
    double usual = wake_rate(&pace->recent);
    if (sums[SUM_FLAT_OUT_S] <= 0 || sums[SUM_WATCHED_S] <= 0 || sums[SUM_MADE] > 0 ||
        slice->has_stirred || sums[SUM_TRACED_S + TRACED_WORK] > 0)
        return false;
    if (usual >= LIVELY_WAKES && pace->recent.of[SUM_WATCHED_S] >= shortest_rhythm_s)
        return sums[SUM_WAKES] <= vanished * usual * sums[SUM_WATCHED_S];
    bool had_gaps = pace->has_other_readings && sums_load(&pace->recent) < load_with_gaps;
    return sums[SUM_WAKES] <= 0 && (slice->is_feeder_blocked || had_gaps);
}

enum shortfall pace_judge(const struct pace *pace, const struct slice *slice)
{
    return has_low_load(pace, slice)     ? SHORTFALL_LOAD
           : lacks_progress(pace, slice) ? SHORTFALL_PROGRESS
           : is_crowded_out(pace, slice) ? SHORTFALL_RHYTHM
           : is_silent(pace, slice)      ? SHORTFALL_WAKES
                                         : SHORTFALL_NONE;
}

bool pace_misses_counts(const struct pace *pace, bool has_ended)
{
    double patience_s = has_ended ? last_validation_s : unseen_validation_s;
    double usual_s = 2 * pace->longest_quiet_s;
    return pace->unseen_s > MAX(patience_s, usual_s) ||
           (pace->steps_seen > 0 && pace->quiet_s > MAX(traced_validation_s, usual_s));
}

bool pace_is_stopped(const struct pace *pace, const struct slice *slice, enum shortfall shortfall)
{
    if (shortfall == SHORTFALL_LOAD)
        return sums_load(&slice->sums) <= stopped_level * sums_load(&pace->recent);
    if (shortfall == SHORTFALL_RHYTHM)
        return false;
    return shortfall == SHORTFALL_WAKES ||
           sums_rate(&slice->sums) <= stopped_level * sums_rate(&pace->recent);
}

double pace_deficit_s(const struct pace *pace, const struct sums *sums, enum shortfall shortfall)
{
    double needed_s = 0;
    if (shortfall == SHORTFALL_LOAD)
        needed_s = ratio(sums->of[SUM_LEVEL_S], sums_level(&pace->recent));
    else if (shortfall == SHORTFALL_PROGRESS)
        needed_s = ratio(sums->of[SUM_MADE], sums_rate(&pace->recent));
    else if (shortfall == SHORTFALL_RHYTHM)
        needed_s = ratio(sums->of[SUM_WAKES], wake_rate(&pace->recent));
    return MAX(sums->of[SUM_SECONDS] - needed_s, 0);
}

double pace_step_s(const struct pace *pace)
{
    return MAX(ratio(pace->smallest_step, sums_rate(&pace->recent)), pace->usual_quiet_s);
}

/* By Chernoff's bound, with each tick worth as many independent readings as its noise suggests. */
bool pace_rules_out_chance(const struct pace *pace, const struct sums *sums)
{
    const double *recent = pace->recent.of;
    double usual = sums_level(&pace->recent), readings = sums->of[SUM_READINGS];
    if (pace->has_other_readings) {
        double variance = ratio(recent[SUM_LEVEL_SQUARES], recent[SUM_LOADED_S]) - usual * usual;
        usual = MIN(usual, highest_level);
        readings =
            sums->of[SUM_TICKS] * MAX(usual * (1 - usual) / MAX(variance, least_variance), 1);
    } else {
        usual = (usual * recent[SUM_READINGS] + 1) / (recent[SUM_READINGS] + 2);
    }
    double level = MAX(sums_level(sums), 1e-9);
    return level < usual &&
           readings * (level * log(level / usual) + (1 - level) * log((1 - level) / (1 - usual))) >=
               least_surprise;
}
