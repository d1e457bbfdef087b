#include "analysis/comparing/criterion.h"

#include <ctype.h>
#include <strings.h>

#include "analysis/ramp.h"
#include "base/text.h"

enum {
    MANY_STEPS = 16, /* what comes less often is more likely an epoch */
};

/* What takes less of the time, and comes as often on both sides, may as well be a timer's. */
static const double least_coverage = 0.05;

/* Rates whose ratios differ by less, besides a count or two, follow the same steps. */
static const double same_rate = 0.03;

/* A curve of the first run, of which all the others have one too. */
struct candidate {
    const struct curve *curve;
    double counts[SIDE_COUNT]; /* the least of each side's */
    double rates[SIDE_COUNT];  /* their means */
    double coverage;
    bool is_regular;
};

typedef ARRAY(struct candidate) candidate_list;

static bool is_scope(const struct curve *curve)
{
    return tally_scope(&curve->tally) != NULL;
}

/* A runtime's copies and waits are counted too. */
static bool can_repeat(const struct curve *curve)
{
    static const char *const calls[] = {
        "_sync_nanoseconds: ", "_transfers_nanoseconds: ", "_memcpy_nanoseconds: ", NULL};
    return curve->tally.is_kernel || is_scope(curve) || text_has_any(curve->tally.label, calls);
}

static candidate_list list_candidates(trial_list sides[SIDE_COUNT])
{
    candidate_list candidates = {0};
    ARRAY_EACH (curve, &sides->items->history->curves) {
        struct candidate candidate = {
            curve, {INFINITY, INFINITY}, .coverage = 1, .is_regular = true};
        if (curve->kind != CURVE_PROBE ||
            !(curve->progress > PROGRESS_KERNELS || can_repeat(curve)))
            continue;
        EACH_TRIAL (trial, sides) {
            size_t own = history_find(trial->history, &curve->tally);
            bool has_it = own != IDMAP_NONE;
            candidate.counts[trial_side] = MIN(
                candidate.counts[trial_side], has_it ? trial->history->curves.items[own].count : 0);
            candidate.rates[trial_side] +=
                has_it ? trial_rate(trial, own).count / (double)sides[trial_side].count : 0;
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

static double least_count(const struct candidate *candidate)
{
    return MIN(candidate->counts[SIDE_A], candidate->counts[SIDE_B]);
}

/* By which its rate changed. */
static double factor_of(const struct candidate *candidate)
{
    return ratio(candidate->rates[SIDE_B], candidate->rates[SIDE_A]);
}

static bool follows(const struct candidate *candidate, double factor, double count)
{
    return fabs(ratio(factor_of(candidate), factor) - 1) <=
           same_rate + 1.5 / MIN(least_count(candidate), count);
}

static bool is_called_step(const struct curve *curve)
{
    static const char *const words[] = {"step", "iter", "iteration", "frame"};
    const char *name = tally_scope(&curve->tally);
    for (const char *at = name; at && *at; at++)
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (strncasecmp(at, words[i], strlen(words[i])) == 0 &&
                !islower((unsigned char)at[strlen(words[i])]) &&
                (at == name || !isalpha((unsigned char)at[-1]) || isupper((unsigned char)*at)))
                return true;
    return false;
}

/* How well a candidate stands for the step. An earlier member counts for more. */
struct merits {
    double of[7];
};

static int compare_merits(const struct merits *a, const struct merits *b)
{
    for (size_t i = 0; i < COUNT_OF(a->of); i++)
        if (a->of[i] != b->of[i])
            return COMPARE(a->of[i], b->of[i]);
    return 0;
}

/*
 * A change may launch some kernels more often, or fuse them, so the step is what most of them keep
 * pace with; in a tie, the slowest. A program with a fixed number of steps shows it best, by a
 * count that is the same.
 */
static const struct curve *best_repeat(candidate_list *candidates)
{
    const struct curve *best = NULL;
    struct merits most = {0};
    size_t kept = 0;
    ARRAY_EACH (candidate, candidates)
        if (candidate->is_regular && least_count(candidate) >= LEAST_STEPS &&
            factor_of(candidate) > 0 && can_repeat(candidate->curve))
            candidates->items[kept++] = *candidate;
    candidates->count = kept;
    ARRAY_EACH (one, candidates) {
        double votes = 0, coverage = 0, count = least_count(one);
        ARRAY_EACH (other, candidates) {
            bool agrees = follows(other, factor_of(one), count);
            votes += agrees && (other->curve->tally.is_kernel || is_scope(other->curve) ||
                                least_count(other) >= MANY_STEPS);
            coverage += agrees ? other->coverage : 0;
        }
        bool is_named = is_called_step(one->curve), is_unchanged = follows(one, 1, count);
        if ((!one->curve->tally.is_kernel && !is_scope(one->curve)) ||
            (!is_named && is_unchanged && coverage < least_coverage))
            continue;
        struct merits own = {{1 + is_named,
                              !is_unchanged && one->counts[SIDE_A] == one->counts[SIDE_B],
                              count >= MANY_STEPS, votes, -round(10 * log(factor_of(one))),
                              -one->counts[SIDE_A], one->coverage}};
        if (compare_merits(&own, &most) > 0) {
            best = one->curve;
            most = own;
        }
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

static struct criterion criterion_of(const struct curve *curve)
{
    static const enum criterion_kind kinds[PROGRESS_KIND_COUNT] = {
        [PROGRESS_STEPS] = CRITERION_STEPS,
        [PROGRESS_TOKENS] = CRITERION_TOKENS,
        [PROGRESS_FRAMES] = CRITERION_FRAMES,
        [PROGRESS_NAMED] = CRITERION_NAMED};
    return kinds[curve->progress] ? (struct criterion){kinds[curve->progress], curve->tally.label}
           : is_scope(curve)      ? (struct criterion){CRITERION_SCOPE, tally_scope(&curve->tally)}
                                  : (struct criterion){CRITERION_KERNEL, curve->tally.label};
}

struct criterion criterion_apply(trial_list sides[SIDE_COUNT])
{
    bool shows_work = true;
    EACH_TRIAL (trial, sides) {
        trial_measure_share(trial);
        shows_work &= trial->explanation->has_gpu || trial->history->counts[CURVE_GPU] > 0;
    }
    candidate_list candidates = list_candidates(sides);
    const struct curve *curve = best_count(&candidates);
    curve = curve ? curve : best_repeat(&candidates);
    ARRAY_FREE(&candidates);
    EACH_TRIAL (trial, sides)
        if (curve)
            trial_measure_steps(trial, history_find(trial->history, &curve->tally));
    if (curve && all_have_costs(sides))
        return criterion_of(curve);
    EACH_TRIAL (trial, sides)
        trial_measure_share(trial);
    return (struct criterion){
        shows_work && all_have_costs(sides) ? CRITERION_SHARE : CRITERION_NONE, NULL};
}

/* But for folders, since a CI job has each version in one of its own. */
static uint64_t hash_of_command(const char *line)
{
    uint64_t hash = TEXT_HASH_SEED;
    for (size_t length; *line; line += length + (line[length] != '\0')) {
        length = strcspn(line, " /");
        hash = line[length] == '/' ? hash : text_hash_span(hash, line, length);
    }
    return hash;
}

/* By how much the running phase grew, as far as the whole run did too. */
static double growth_s(const struct trial *a, const struct trial *b)
{
    double of_phase_s = trial_running_s(b) - trial_running_s(a),
           of_run_s = b->explanation->duration_s - a->explanation->duration_s;
    return of_phase_s * of_run_s <= 0 ? 0
                                      : copysign(MIN(fabs(of_phase_s), fabs(of_run_s)), of_run_s);
}

/* It is the same work if the command was the same, or if only the GPU's part of the time shrank. */
static bool did_same_work(const struct trial *a, const struct trial *b, double slack_s)
{
    double idle_s = a->explanation->idle_s;
    if (a->command_line && b->command_line &&
        hash_of_command(a->command_line) == hash_of_command(b->command_line))
        return true;
    return growth_s(a, b) < -slack_s && idle_s > slack_s &&
           fabs(b->explanation->idle_s - idle_s) <= 0.1 * idle_s;
}

struct lengths criterion_lengths(trial_list sides[SIDE_COUNT])
{
    struct lengths lengths = {.is_same_work = true};
    EACH_TRIAL (trial, sides) {
        if (!ending_is_its_own(trial->explanation->ending) || trial_running_s(trial) <= 0)
            return (struct lengths){0};
        lengths.tick_s = MAX(lengths.tick_s, trial->history->tick_s);
    }
    double pairs = (double)(sides[SIDE_A].count * sides[SIDE_B].count);
    ARRAY_EACH (a, &sides[SIDE_A]) {
        ARRAY_EACH (b, &sides[SIDE_B]) {
            lengths.before_s += trial_running_s(a) / pairs;
            lengths.growth_s += growth_s(a, b) / pairs;
            lengths.is_same_work &= did_same_work(a, b, 2 * lengths.tick_s);
        }
    }
    return lengths;
}

bool criterion_apply_length(trial_list sides[SIDE_COUNT], struct lengths lengths)
{
    if (!lengths.is_same_work || fabs(lengths.growth_s) <= 2 * lengths.tick_s)
        return false;
    EACH_TRIAL (trial, sides) {
        double seconds = trial_running_s(trial);
        trial->cost = (struct estimate){
            seconds, trial->cost.variance + pow(trial->history->tick_s / seconds, 2) / 6,
            BATCH_LIMIT};
    }
    return true;
}
