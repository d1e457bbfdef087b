#include "analysis/account/period.h"

#include "analysis/ramp.h"

/* A trace must cover this much of the time to be believed before the driver's load. */
static const double beside_load = 0.85;

/* A card that reads this much while the trace has long gaps runs work that is not traced. */
static const double full_load = 0.95;

void period_merge(struct period *period, const struct period *other)
{
    sums_add(&period->sums, &other->sums);
    window_merge(&period->window, &other->window);
    ledger_merge(&period->late, &other->late);
}

void period_clear(struct period *period)
{
    period->sums = (struct sums){0};
    window_clear(&period->window);
    period->late.count = 0;
}

void period_free(struct period *period)
{
    window_free(&period->window);
    ARRAY_FREE(&period->late);
}

static double recorded_s(const struct sums *sums)
{
    double seconds = 0;
    for (enum traced_use use = 0; use < TRACED_USE_COUNT; use++)
        seconds += sums->of[SUM_TRACED_S + use];
    return seconds;
}

/*
 * A gap is recorded only when it ends, so it is the gaps that a period has too much or too little
 * of.
 */
static void divide_by_trace(double *parts, const struct sums *sums, bool is_candidate_stall)
{
    static const enum part by_use[TRACED_USE_COUNT] = {PART_WORKING,   PART_COMMUNICATING,
                                                       PART_COPYING,   PART_LAUNCH_GAPS,
                                                       PART_SYNC_GAPS, PART_IDLE};
    double seconds = sums->of[SUM_SECONDS], all_s = recorded_s(sums);
    for (enum traced_use use = 0; use < TRACED_USE_COUNT; use++)
        parts[by_use[use]] = sums->of[SUM_TRACED_S + use];
    double missing_s = all_s > seconds      ? -MIN(all_s - seconds, parts[PART_IDLE])
                       : is_candidate_stall ? seconds - all_s
                                            : 0;
    parts[PART_IDLE] += missing_s;
    for (enum part part = 0; part < PART_COUNT; part++)
        parts[part] *= seconds / (all_s + missing_s);
    if (sums_load(sums) >= full_load) {
        parts[PART_WORKING] += parts[PART_IDLE];
        parts[PART_IDLE] = 0;
    }
}

static void move(double *parts, enum part from, enum part to, double most_s)
{
    double moved_s = MIN(parts[from], most_s);
    parts[from] -= moved_s;
    parts[to] += moved_s;
}

struct division divide(const struct sums *sums, bool is_candidate_stall)
{
    const double *of = sums->of;
    struct division division = {0};
    double *parts = division.seconds, seconds = of[SUM_SECONDS];
    if (seconds <= 0)
        return division;
    bool has_load = of[SUM_LOADED_S] > 0;
    division.is_traced =
        has_load ? recorded_s(sums) >= beside_load * seconds
                 : recorded_s(sums) > 0 || (is_candidate_stall && of[SUM_TRACING_S] > 0);
    if (division.is_traced) {
        divide_by_trace(parts, sums, is_candidate_stall);
    } else {
        parts[PART_WORKING] = has_load ? sums_load(sums) * seconds : seconds;
        parts[PART_IDLE] = seconds - parts[PART_WORKING];
    }
    double scale = ratio(parts[PART_WORKING], of[SUM_BUSY_S]);
    move(parts, PART_WORKING, PART_THROTTLED, scale * of[SUM_THROTTLED_S]);
    move(parts, PART_WORKING, PART_SLOW_LINK, scale * of[SUM_LINK_BUSY_S]);
    move(parts, PART_IDLE, PART_SHARED, of[SUM_SHARED_S]);
    return division;
}
