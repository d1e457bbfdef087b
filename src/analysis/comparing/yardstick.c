#include "analysis/comparing/yardstick.h"

#include "analysis/ramp.h"
#include "base/text.h"

enum {
    LEAST_STEPS = 3,
    MANY_STEPS = 16, /* what comes less often is more likely an epoch */
};

/* A scope that is alone, and takes less of the time, may as well be a timer's. */
static const double least_coverage = 0.25;

/* Counts that differ by less, or by one, are of the same step. */
static const double same_count = 0.02;

/* A curve of the first run, of which all the others have one too. */
struct candidate {
    const struct curve *curve;
    double counts[SIDE_COUNT]; /* the least of each side's */
    double coverage;
    bool is_regular;
};

typedef ARRAY(struct candidate) candidate_list;

static bool is_scope(const struct curve *curve)
{
    return tally_scope(&curve->tally) != NULL;
}

static candidate_list list_candidates(trial_list sides[SIDE_COUNT])
{
    candidate_list candidates = {0};
    ARRAY_EACH (curve, &sides->items->history->curves) {
        struct candidate candidate = {curve, {INFINITY, INFINITY}, 1, true};
        if (curve->kind != CURVE_PROBE ||
            !(curve->progress > PROGRESS_KERNELS || curve->tally.is_kernel || is_scope(curve)))
            continue;
        EACH_TRIAL (trial, sides) {
            size_t own = history_find(trial->history, &curve->tally);
            bool has_it = own != IDMAP_NONE;
            candidate.counts[trial_side] = MIN(
                candidate.counts[trial_side], has_it ? trial->history->curves.items[own].count : 0);
            candidate.is_regular &= has_it && trial_regularity(trial, own) >= 0.75;
            candidate.coverage =
                MIN(candidate.coverage, has_it ? trial_rate(trial, own).total / NS_PER_S : 0);
        }
        if (MIN(candidate.counts[SIDE_A], candidate.counts[SIDE_B]) > 0)
            (void)ARRAY_ADD(&candidates, candidate);
    }
    return candidates;
}

static double merit_as_count(const struct candidate *candidate)
{
    static const char *const outputs[] = {"generat", "predict", "output", NULL};
    const struct curve *curve = candidate->curve;
    /* How long the prompts were is up to the clients. */
    return 8.0 * curve->progress + 4 * candidate->is_regular +
           2 * text_has_any(curve->tally.label, outputs) + (curve->tally.type == SERIES_COUNTER) +
           1 - 1 / (1 + candidate->counts[SIDE_A]);
}

static const struct curve *best_count(const candidate_list *candidates)
{
    const struct candidate *best = NULL;
    ARRAY_EACH (candidate, candidates)
        if (candidate->curve->progress > PROGRESS_KERNELS &&
            (!best || merit_as_count(candidate) > merit_as_count(best)))
            best = candidate;
    return best ? best->curve : NULL;
}

static bool come_together(const struct candidate *a, const struct candidate *b)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (fabs(a->counts[side] - b->counts[side]) > 1 + same_count * a->counts[side])
            return false;
    return true;
}

static int compare_counts(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = COMPARE(a->counts[SIDE_A], b->counts[SIDE_A]);
    order = order ? order : COMPARE(a->counts[SIDE_B], b->counts[SIDE_B]);
    return order ? order : COMPARE(b->coverage, a->coverage);
}

static bool is_called_step(const struct curve *curve)
{
    static const char *const names[] = {"step", "Step", "iter", "Iter", "frame", "Frame", NULL};
    return is_scope(curve) && text_has_any(tally_scope(&curve->tally), names);
}

/*
 * A change may run one kernel more often, so a step is told by the rarest ones that keep coming,
 * and best by several that come together.
 */
static const struct curve *best_repeat(candidate_list *candidates)
{
    const struct curve *best = NULL;
    int most = 0;
    size_t kept = 0;
    ARRAY_EACH (candidate, candidates)
        if (candidate->is_regular &&
            MIN(candidate->counts[SIDE_A], candidate->counts[SIDE_B]) >= LEAST_STEPS)
            candidates->items[kept++] = *candidate;
    candidates->count = kept;
    ARRAY_SORT(candidates, compare_counts);
    ARRAY_EACH (candidate, candidates) {
        bool has_company =
            candidate + 1 < candidates->items + kept && come_together(candidate, candidate + 1);
        if (!has_company && is_scope(candidate->curve) && !is_called_step(candidate->curve) &&
            candidate->coverage < least_coverage)
            continue;
        int merit = 1 + 4 * is_called_step(candidate->curve) +
                    2 * (candidate->counts[SIDE_A] >= MANY_STEPS) + has_company;
        best = merit > most ? candidate->curve : best;
        most = MAX(most, merit);
    }
    return best;
}

static bool all_have_costs(trial_list sides[SIDE_COUNT])
{
    EACH_TRIAL (trial, sides)
        if (!(trial->cost.value > 0))
            return false;
    return true;
}

static struct yardstick yardstick_of(const struct curve *curve)
{
    static const enum yardstick_kind kinds[PROGRESS_KIND_COUNT] = {
        [PROGRESS_STEPS] = YARDSTICK_STEPS,
        [PROGRESS_TOKENS] = YARDSTICK_TOKENS,
        [PROGRESS_FRAMES] = YARDSTICK_FRAMES,
        [PROGRESS_NAMED] = YARDSTICK_NAMED};
    return kinds[curve->progress] ? (struct yardstick){kinds[curve->progress], curve->tally.label}
           : is_scope(curve)      ? (struct yardstick){YARDSTICK_SCOPE, tally_scope(&curve->tally)}
                                  : (struct yardstick){YARDSTICK_KERNEL, curve->tally.label};
}

struct yardstick yardstick_apply(trial_list sides[SIDE_COUNT])
{
    bool shows_work = true;
    EACH_TRIAL (trial, sides) {
        trial_measure_share(trial);
        shows_work &= trial->explanation->has_gpu || trial_busy_share(trial) > 0;
    }
    candidate_list candidates = list_candidates(sides);
    const struct curve *curve = best_count(&candidates);
    curve = curve ? curve : best_repeat(&candidates);
    ARRAY_FREE(&candidates);
    EACH_TRIAL (trial, sides)
        if (curve)
            trial_measure_steps(trial, history_find(trial->history, &curve->tally));
    if (curve && all_have_costs(sides))
        return yardstick_of(curve);
    EACH_TRIAL (trial, sides)
        trial_measure_share(trial);
    return (struct yardstick){
        shows_work && all_have_costs(sides) ? YARDSTICK_SHARE : YARDSTICK_NONE, NULL};
}

static double running_s(const struct trial *trial)
{
    return ratio(trial->explanation->running_s, trial->explanation->gpus_in_play);
}

/* It is the same work if the command was the same, or if only the GPU's part of the time shrank. */
static bool ended_sooner(const struct trial *a, const struct trial *b)
{
    double slack_s = 2 * MAX(a->history->tick_s, b->history->tick_s);
    bool is_same_command =
        a->command_line && b->command_line && strcmp(a->command_line, b->command_line) == 0;
    double a_lost_s = a->explanation->idle_s, b_lost_s = b->explanation->idle_s;
    return ending_is_clean(a->explanation->ending) && ending_is_clean(b->explanation->ending) &&
           running_s(b) > 0 && running_s(b) < running_s(a) - slack_s &&
           (is_same_command || fabs(b_lost_s - a_lost_s) <= 0.1 * a_lost_s);
}

bool yardstick_apply_length(trial_list sides[SIDE_COUNT])
{
    ARRAY_EACH (a, &sides[SIDE_A])
        ARRAY_EACH (b, &sides[SIDE_B])
            if (!ended_sooner(a, b))
                return false;
    EACH_TRIAL (trial, sides)
        trial->cost = (struct estimate){
            running_s(trial), pow(trial->history->tick_s / running_s(trial), 2) / 6, BATCH_LIMIT};
    return true;
}
