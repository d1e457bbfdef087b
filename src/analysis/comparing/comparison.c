#include "analysis/comparing/comparison.h"

#include "analysis/ramp.h"

/* Without a threshold, a change of this many percent is worth being sure of. */
static const double usual_threshold = 5;

/*
 * What is new over less of a run may be something that is done by the clock, and missed the other.
 */
static const double least_extent = 0.2;

/* What took more in A, against B, is not new. */
static const double most_of_new = 0.2;

/* Two runs of the same work may differ by the last few counts. */
static const double most_of_steps = 0.9;

static bool is_disturbance(const struct finding *finding)
{
    return finding->root_cause == CAUSE_GPU_SHARED ||
           (finding->root_cause == CAUSE_CPU_STARVED && finding->detail == DETAIL_NONE &&
            (finding_figure(finding, FIGURE_NEIGHBOUR_RUNNING).number > 0 ||
             finding_figure(finding, GAUGE_STEAL).number > 0));
}

static struct change change_between_pauses(const struct comparison *comparison)
{
    struct estimate paces[SIDE_COUNT][RUN_LIMIT];
    EACH_TRIAL (trial, comparison->sides) {
        paces[trial_side][trial - comparison->sides[trial_side].items] = trial->between_pauses;
        if (!trial->between_pauses.freedom || comparison->criterion.kind == CRITERION_LENGTH)
            return (struct change){0};
    }
    return change_between(paces[SIDE_A], comparison->sides[SIDE_A].count, paces[SIDE_B],
                          comparison->sides[SIDE_B].count);
}

static void measure(struct comparison *comparison)
{
    struct estimate costs[SIDE_COUNT][RUN_LIMIT];
    double disturbed_s[SIDE_COUNT] = {0}, tails_s[SIDE_COUNT] = {0}, work_s[SIDE_COUNT] = {0},
           steady_s = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const trial_list *trials = &comparison->sides[side];
        ARRAY_EACH (trial, trials) {
            costs[side][trial - trials->items] = trial->cost;
            work_s[side] += trial_busy_share(trial) * trial->cost.value / (double)trials->count;
            tails_s[side] += trial_tail_s(trial) / (double)trials->count;
            steady_s = MAX(steady_s, trial->seconds);
            ARRAY_EACH (loss, &trial->explanation->losses)
                if (loss_counts(loss) && is_disturbance(&loss->finding))
                    disturbed_s[side] +=
                        trial_loss_share(trial, loss) * trial->cost.value / (double)trials->count;
        }
        comparison->costs[side] = estimates_mean(costs[side], trials->count);
    }
    comparison->change = change_between(costs[SIDE_A], comparison->sides[SIDE_A].count,
                                        costs[SIDE_B], comparison->sides[SIDE_B].count);
    comparison->between_pauses = change_between_pauses(comparison);
    double tail_s = tails_s[SIDE_B] - tails_s[SIDE_A];
    comparison->tail_s =
        tail_s > MAX(least_extent * steady_s, 2 * comparison->costs[SIDE_B] + 2) ? tail_s : 0;
    comparison->work_growth = work_s[SIDE_A] > 0 ? 100 * (work_s[SIDE_B] / work_s[SIDE_A] - 1) : 0;
    comparison->disturbance =
        100 * (disturbed_s[SIDE_B] - disturbed_s[SIDE_A]) / comparison->costs[SIDE_A];
    *(comparison->disturbance > 0 ? &comparison->change.low : &comparison->change.high) -=
        comparison->disturbance;
}

/* A stall that comes now and then widens the interval, but one that A all but lacks is no noise. */
static double new_points(const contribution_list *contributions)
{
    double points = 0;
    ARRAY_EACH (one, contributions)
        if ((one->seconds[SIDE_A] < most_of_new * one->seconds[SIDE_B] &&
             one->extent >= least_extent &&
             !(one->finding && (one->finding->root_cause == CAUSE_CPU_STARVED ||
                                one->finding->root_cause == CAUSE_GPU_SHARED))) ||
            one->seconds[SIDE_B] < most_of_new * one->seconds[SIDE_A])
            points += one->points;
    return points;
}

static enum answer answer_of(const struct comparison *comparison, double threshold)
{
    struct change change = comparison->change;
    bool is_steadily_slower = comparison->between_pauses.low - MAX(comparison->disturbance, 0) >
                              MAX(threshold, SMALLEST_CHANGE);
    if (change.percent >= MIN(SMALLEST_CHANGE, threshold) &&
        (change.low > 0 || is_steadily_slower ||
         new_points(&comparison->contributions) > MAX(threshold, usual_threshold)))
        return ANSWER_SLOWER;
    if (change.high < 0 && change.percent <= -SMALLEST_CHANGE)
        return ANSWER_FASTER;
    return change.high > MAX(threshold, SMALLEST_CHANGE) || change.percent > threshold
               ? ANSWER_UNCERTAIN
               : ANSWER_SAME;
}

/*
 * The noise falls with the root of the time. It is to come well under the threshold or the change.
 */
static void find_need(struct comparison *comparison, double threshold)
{
    struct change change = comparison->change;
    double noise = (change.high - change.low - fabs(comparison->disturbance)) / 2,
           shortest_s = INFINITY;
    double times =
        change.is_measured
            ? MAX(pow(noise / MAX(MAX(threshold, SMALLEST_CHANGE) / 2, fabs(change.percent) / 3),
                      2),
                  2)
            : 10;
    EACH_TRIAL (trial, comparison->sides)
        shortest_s = MIN(shortest_s, trial->explanation->duration_s);
    if (fabs(comparison->disturbance) > noise)
        return;
    if (change.is_between_runs)
        comparison->needed_runs =
            (size_t)MIN(ceil(times * (double)MIN(comparison->sides[SIDE_A].count,
                                                 comparison->sides[SIDE_B].count)),
                        RUN_LIMIT);
    else
        comparison->needed_s =
            MAX(times * shortest_s,
                change.is_measured || format_is_trace(comparison->sides->items->explanation->format)
                    ? 0
                    : 20);
}

/* The share is the same if every kernel takes twice as long. */
static void consider_lengths(struct comparison *comparison, double threshold)
{
    struct lengths lengths = criterion_lengths(comparison->sides);
    if (criterion_apply_length(comparison->sides, lengths))
        comparison->criterion.kind = CRITERION_LENGTH;
    else if (lengths.growth_s > MAX(lengths.tick_s, threshold / 100 * lengths.before_s))
        comparison->longer_pct = 100 * lengths.growth_s / lengths.before_s;
}

static void judge_speed(struct comparison *comparison)
{
    double threshold = is_present(comparison->gate.threshold) ? comparison->gate.threshold.number
                                                              : usual_threshold;
    if (comparison->criterion.kind == CRITERION_SHARE)
        consider_lengths(comparison, threshold);
    measure(comparison);
    comparison->contributions = contributions_of(comparison->sides, comparison->change.percent);
    comparison->answer = answer_of(comparison, threshold);
    comparison->answer_fails =
        comparison->answer == ANSWER_SLOWER && comparison->change.percent > threshold;
    if (comparison->answer == ANSWER_UNCERTAIN)
        find_need(comparison, threshold);
    else if (comparison->answer <= ANSWER_SAME &&
             (comparison->tail_s > 0 || comparison->longer_pct > 0))
        comparison->answer = ANSWER_UNCERTAIN;
}

typedef bool likeness(const struct trial *trial, const struct trial *model);

static bool has_hung(const struct trial *trial, const struct trial *model)
{
    (void)model;
    return trial->explanation->status == STATUS_HUNG;
}

static bool has_failed_as(const struct trial *trial, const struct trial *model)
{
    struct ending ending = trial->explanation->ending;
    return ending_is_failure(ending) &&
           ending.status.number == model->explanation->ending.status.number;
}

static bool has_death(const struct trial *trial, const struct trial *model)
{
    (void)model;
    ARRAY_EACH (warning, &trial->explanation->warnings)
        if (warning->root_cause == CAUSE_PEER_DIED)
            return true;
    return false;
}

/* One bad run of A's must not excuse all of B's, but a timeout may end every run of both. */
static bool is_commoner_in_b(const struct comparison *comparison, likeness *is_like,
                             const struct trial *model)
{
    size_t counts[SIDE_COUNT] = {0};
    EACH_TRIAL (trial, comparison->sides)
        counts[trial_side] += is_like(trial, model);
    return counts[SIDE_B] * comparison->sides[SIDE_A].count >
           counts[SIDE_A] * comparison->sides[SIDE_B].count;
}

/* A hang that spins is no hang to `explain`, which has no other run to go by. */
static bool never_resumed(const struct comparison *comparison, const struct trial *trial)
{
    /* With as many steps as A, it may only have finished sooner. */
    ARRAY_EACH (before, &comparison->sides[SIDE_A])
        if (trial->steps > most_of_steps * before->steps)
            return false;
    return comparison->criterion.kind > CRITERION_LENGTH && comparison->tail_s > 0 &&
           trial_tail_s(trial) > trial->seconds && trial->explanation->status != STATUS_HEALTHY &&
           !ending_is_its_own(trial->explanation->ending);
}

static int most_unseen_ranks(const trial_list *trials)
{
    int most = 0;
    ARRAY_EACH (trial, trials)
        most = MAX(most, trial->explanation->unseen_ranks);
    return most;
}

/*
 * A program that failed early loses no time, and one that hung at its end made its steps on time.
 */
static void judge_endings(struct comparison *comparison)
{
    const trial_list *sides = comparison->sides;
    bool has_status = false;
    comparison->is_whole = most_unseen_ranks(&sides[SIDE_B]) <= most_unseen_ranks(&sides[SIDE_A]);
    EACH_TRIAL (trial, comparison->sides) {
        has_status |= trial_side == SIDE_A && is_present(trial->explanation->ending.status);
        comparison->is_whole &= trial->explanation->wholeness <= RUN_ENDED_EARLY;
    }
    ARRAY_EACH (trial, &sides[SIDE_B]) {
        if (is_commoner_in_b(comparison, has_hung, trial))
            comparison->answer = ANSWER_HUNG;
        else if ((has_status && is_commoner_in_b(comparison, has_failed_as, trial)) ||
                 is_commoner_in_b(comparison, has_death, trial))
            comparison->answer = MAX(comparison->answer, ANSWER_FAILED);
        else if (never_resumed(comparison, trial))
            comparison->answer = MAX(comparison->answer, ANSWER_STOPPED);
    }
    comparison->answer_fails |= comparison->answer >= ANSWER_STOPPED;
}

bool comparison_judge(struct comparison *comparison, const char **unknown_name)
{
    const struct gate *gate = &comparison->gate;
    size_t compared = 0;
    comparison->criterion = criterion_apply(comparison->sides);
    comparison->answer = ANSWER_NONE;
    if (comparison->criterion.kind)
        judge_speed(comparison);
    judge_endings(comparison);
    comparison->differences =
        differences_of(comparison->sides, comparison->tallies, comparison->answer == ANSWER_FASTER);
    ARRAY_EACH (name, &gate->names) {
        enum gating gating = differences_gate(&comparison->differences, *name);
        *unknown_name = gating == GATING_NO_ROW ? *name : *unknown_name;
        comparison->gone_name = gating == GATING_GONE ? *name : comparison->gone_name;
    }
    if (comparison->answer == ANSWER_NONE)
        differences_gate_major(&comparison->differences);
    comparison->answer_fails &= is_present(gate->threshold);
    ARRAY_EACH (difference, &comparison->differences) {
        difference->fails =
            is_present(gate->threshold) && difference_exceeds(difference, gate->threshold.number);
        comparison->failures += difference->fails;
        compared +=
            difference->is_gated && is_present(difference->before) && is_present(difference->after);
    }
    comparison->failures = MAX(comparison->failures, (size_t)comparison->answer_fails);
    return !*unknown_name && (comparison->answer != ANSWER_NONE || compared > 0);
}

const struct difference *comparison_failed_row(const struct comparison *comparison)
{
    ARRAY_EACH (difference, &comparison->differences)
        if (difference->fails && !comparison->answer_fails)
            return difference;
    return NULL;
}

void comparison_free(struct comparison *comparison)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        ARRAY_FREE(&comparison->sides[side]);
        tallies_free(&comparison->tallies[side]);
    }
    ARRAY_FREE(&comparison->contributions);
    ARRAY_FREE(&comparison->differences);
}
