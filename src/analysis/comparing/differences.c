#include "analysis/comparing/differences.h"

#include <fnmatch.h>
#include <math.h>

#include "analysis/ramp.h"
#include "base/text.h"
#include "model/scopes/scope_events.h"

/* A time that takes less of the longest one's changes by more than a threshold for no reason. */
static const double least_weight = 0.1;

enum good_way {
    GOOD_LOWER = -1,
    GOOD_NEITHER,
    GOOD_HIGHER,
};

static void add(difference_list *list, struct difference difference, enum good_way good)
{
    double before = difference.before.number;
    double after = difference.after.number;
    if (!is_present(difference.before) && !is_present(difference.after))
        return;
    if (!is_present(difference.before) || !is_present(difference.after)) {
        difference.outcome = is_present(difference.after) ? OUTCOME_NEW : OUTCOME_GONE;
    } else {
        if (difference.is_in_points || before == after)
            difference.change = measured(after - before);
        else if (before != 0)
            difference.change = measured(100 * (after - before) / fabs(before));
        difference.outcome = good == GOOD_NEITHER                        ? OUTCOME_CHANGED
                             : (after > before) == (good == GOOD_HIGHER) ? OUTCOME_BETTER
                                                                         : OUTCOME_WORSE;
        bool is_noise = is_present(difference.change) &&
                        fabs(difference.change.number) <= difference.noise.number;
        if (is_noise ||
            (is_present(difference.change) && fabs(difference.change.number) < SMALLEST_CHANGE))
            difference.outcome = OUTCOME_SAME;
        difference.is_worse = good != GOOD_NEITHER && !is_noise && after != before &&
                              (after > before) != (good == GOOD_HIGHER);
    }
    struct difference *slot = ARRAY_PUSH(list);
    if (slot)
        *slot = difference;
}

/* Of the running phase, so that a slow start does not thin a loss out. */
static struct value share_of_run(const struct explanation *explanation, double seconds)
{
    bool can_tell = explanation->duration_s >= explanation->shortest_stall_s &&
                    (explanation->has_gpu || explanation->has_progress);
    return can_tell
               ? measured(100 * ratio(seconds * explanation->gpus_in_play, explanation->running_s))
               : absent(ABSENT_UNSUPPORTED);
}

/* These follow the causes. */
enum {
    FIGURE_OF_LOSS = CAUSE_COUNT,
    FIGURE_OF_LOAD,
    FIGURE_OF_FRAMES,
    FIGURE_OF_SLOW_FRAMES,
    FIGURE_OF_START_UP,
    FIGURE_OF_EXIT,
};

static struct value figure_of(const struct explanation *explanation, int figure)
{
    const double *by_root = explanation->seconds_by_root_cause;
    switch (figure) {
    case FIGURE_OF_LOSS: /* A frame cap or a lack of requests is no fault. */
        return share_of_run(
            explanation,
            MAX(explanation->idle_s - by_root[CAUSE_PACED] - by_root[CAUSE_NO_REQUESTS], 0));
    case FIGURE_OF_LOAD:
        return gauge_mean(&explanation->gauges, GAUGE_GPU_UTIL);
    case FIGURE_OF_FRAMES:
        return frame_rate_mean(explanation->frames);
    case FIGURE_OF_SLOW_FRAMES:
        return frame_rate_low(explanation->frames);
    case FIGURE_OF_START_UP:
        return explanation->start_was_seen ? measured(explanation->phase_s[PHASE_START_UP])
                                           : absent(ABSENT_UNSUPPORTED);
    case FIGURE_OF_EXIT:
        return ending_of_command(explanation->ending);
    default:
        return share_of_run(explanation, explanation->seconds_by_cause[figure]);
    }
}

/* The mean of a side's runs, but the worst of their exit statuses. */
static struct difference row_of(trial_list sides[SIDE_COUNT], struct difference row, int figure)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double sum = 0, most = 0, count = 0;
        ARRAY_EACH (trial, &sides[side]) {
            struct value value = figure_of(trial->explanation, figure);
            sum += value.number;
            most = MAX(most, value.number);
            count += is_present(value);
        }
        *(side == SIDE_A ? &row.before : &row.after) =
            count > 0 ? measured(figure == FIGURE_OF_EXIT ? most : sum / count)
                      : absent(ABSENT_UNSUPPORTED);
    }
    return row;
}

static void add_figures(difference_list *list, trial_list sides[SIDE_COUNT], bool is_faster)
{
    static const struct {
        struct difference row;
        enum good_way good;
    } overall[] = {
        {{GROUP_OVERALL, "stalls", "lost_pct", .is_in_points = true}, GOOD_LOWER},
        {{GROUP_OVERALL, "gpu", "busy_pct", .is_in_points = true}, GOOD_NEITHER},
        {{GROUP_OVERALL, "frames", .measure = "per_s"}, GOOD_HIGHER},
        {{GROUP_OVERALL, "frames", .measure = "low_1pct"}, GOOD_HIGHER},
        {{GROUP_OVERALL, "start_up", "length", .unit_ns = NS_PER_S}, GOOD_LOWER},
    };
    for (int figure = 0; figure < FIGURE_OF_EXIT; figure++) {
        bool is_cause = figure < CAUSE_COUNT;
        struct difference row =
            row_of(sides,
                   is_cause ? (struct difference){GROUP_CAUSES, cause_name((enum cause)figure),
                                                  "lost_pct", .is_in_points = true}
                            : overall[figure - CAUSE_COUNT].row,
                   figure);
        enum good_way good = !is_cause ? overall[figure - CAUSE_COUNT].good
                             : cause_is_by_design((enum cause)figure) ? GOOD_NEITHER
                                                                      : GOOD_LOWER;
        if (figure == FIGURE_OF_START_UP &&
            MAX(row.before.number, row.after.number) < 4 * sides->items->history->tick_s)
            continue;
        if (figure == FIGURE_OF_START_UP && row.before.number > 0)
            row.noise = measured(200 * sides->items->history->tick_s / row.before.number);
        if ((!is_cause && figure != FIGURE_OF_START_UP) || row.before.number + row.after.number > 0)
            add(list, row,
                is_faster && row.is_in_points && row.after.number > row.before.number ? GOOD_NEITHER
                                                                                      : good);
    }
    struct difference exit = row_of(
        sides, (struct difference){GROUP_OVERALL, "command", .measure = "status"}, FIGURE_OF_EXIT);
    exit.is_worse = exit.is_gated = exit.after.number > 0;
    exit.outcome = exit.is_worse ? OUTCOME_WORSE : OUTCOME_BETTER;
    if (is_present(exit.before) && is_present(exit.after) &&
        (exit.before.number > 0) != (exit.after.number > 0))
        (void)ARRAY_ADD(list, exit);
}

static struct value quotient(const struct tally *tally, double amount, double per)
{
    return tally && per > 0 && isfinite(amount / per) ? measured(amount / per)
                                                      : absent(ABSENT_UNSUPPORTED);
}

static struct value noise_of(trial_list sides[SIDE_COUNT], const struct tally *tally, bool is_rate)
{
    struct estimate estimates[SIDE_COUNT][RUN_LIMIT];
    EACH_TRIAL (trial, sides) {
        size_t curve = history_find(trial->history, tally);
        struct estimate *estimate = &estimates[trial_side][trial - sides[trial_side].items];
        if (curve == IDMAP_NONE || !((*estimate = trial_estimate(trial, curve, is_rate)).value > 0))
            return absent(ABSENT_UNSUPPORTED);
    }
    struct change change = change_between(estimates[SIDE_A], sides[SIDE_A].count, estimates[SIDE_B],
                                          sides[SIDE_B].count);
    return change.is_measured ? measured(change.percent > 0 ? change.percent - change.low
                                                            : change.high - change.percent)
                              : absent(ABSENT_UNSUPPORTED);
}

static void add_device_time(difference_list *list, const struct tally *const sides[2],
                            const char *label)
{
    struct value shares[2] = {0};
    for (int side = 0; side < 2; side++)
        if (sides[side])
            shares[side] =
                quotient(sides[side], 100 * sides[side]->total, sides[side]->total_of_all);
    add(list,
        (struct difference){GROUP_OVERALL, label, "time_pct", 0, shares[0], shares[1],
                            .is_in_points = true},
        GOOD_NEITHER);
}

static void add_tally(difference_list *list, const struct tally *const sides[2],
                      trial_list trials[SIDE_COUNT], const double durations_s[2])
{
    const struct tally none = {0};
    const struct tally *known = sides[0] ? sides[0] : sides[1];
    if (known && known->traced == TRACED_DEVICE_TIME)
        add_device_time(list, sides, known->label);
    /* Which kernel a gap happens to come before is too fickle to compare. */
    if (!known || known->traced == TRACED_DEVICE_TIME || known->traced == TRACED_GAPS ||
        text_starts_with(known->label, SCOPES_OPEN " "))
        return;
    struct value means[2], tails[2], rates[2];
    for (int side = 0; side < 2; side++) {
        const struct tally *tally = sides[side] ? sides[side] : &none;
        means[side] =
            quotient(sides[side], tally->total, known->type == SERIES_GAUGE ? 1 : tally->count);
        tails[side] = tally->quantiles[1];
        rates[side] =
            quotient(sides[side], known->type == SERIES_COUNTER ? tally->total : tally->count,
                     durations_s[side]);
    }
    enum difference_group group = known->is_kernel ? GROUP_KERNELS : GROUP_PROBES;
    bool is_time = known->unit_ns > 0 && known->type != SERIES_GAUGE;
    enum good_way good = is_time || known->is_kernel ? GOOD_LOWER : GOOD_NEITHER;
    const char *measure = known->type == SERIES_GAUGE ? "value" : "mean";
    add(list,
        (struct difference){group, known->label, measure, known->unit_ns, means[0], means[1],
                            .noise = noise_of(trials, known, false),
                            .weight =
                                is_time || known->is_kernel
                                    ? ratio(known->total * MAX(known->unit_ns, 1), durations_s[0])
                                    : 0},
        good);
    add(list,
        (struct difference){group, known->label, "p95", known->unit_ns, tails[0], tails[1],
                            .is_in_points = false},
        good);
    if (known->type == SERIES_COUNTER || (known->is_progress && known->type == SERIES_HISTOGRAM))
        add(list,
            (struct difference){group, known->label, "per_s", 0, rates[0], rates[1],
                                .noise = noise_of(trials, known, true)},
            known->is_progress && !(is_time && known->type == SERIES_COUNTER) ? GOOD_HIGHER
                                                                              : GOOD_NEITHER);
}

static int compare_differences(const void *left, const void *right)
{
    const struct difference *a = left;
    const struct difference *b = right;
    if (a->group != b->group || a->outcome != b->outcome)
        return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->outcome, b->outcome);
    int order = COMPARE(fabs(b->change.number), fabs(a->change.number));
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->measure, b->measure);
}

difference_list differences_of(trial_list trials[SIDE_COUNT], tally_list tallies[SIDE_COUNT],
                               bool is_faster)
{
    difference_list list = {0};
    const tally_list *before = &tallies[SIDE_A], *after = &tallies[SIDE_B];
    double durations_s[SIDE_COUNT] = {0};
    add_figures(&list, trials, is_faster);
    EACH_TRIAL (trial, trials)
        durations_s[trial_side] += trial->explanation->duration_s;
    for (size_t a = 0, b = 0; a < before->count || b < after->count;) {
        const struct tally *sides[] = {a < before->count ? &before->items[a] : NULL,
                                       b < after->count ? &after->items[b] : NULL};
        int order = sides[0] && sides[1] ? tally_compare(sides[0], sides[1]) : 0;
        if (order)
            sides[order < 0] = NULL;
        add_tally(&list, sides, trials, durations_s);
        a += sides[0] != NULL;
        b += sides[1] != NULL;
    }
    ARRAY_SORT(&list, compare_differences);
    return list;
}

/* A scope goes by its own name too, and a series by its name without its tags. */
static bool is_called(const struct difference *difference, const char *pattern)
{
    char name[256];
    const char *scope =
        tally_scope(&(struct tally){(char *)difference->name, .type = SERIES_HISTOGRAM});
    text_copy_span(name, sizeof name, difference->name, strcspn(difference->name, " (<"));
    return strcmp(pattern, difference->name) == 0 || fnmatch(pattern, difference->name, 0) == 0 ||
           fnmatch(pattern, name, 0) == 0 || (scope && fnmatch(pattern, scope, 0) == 0);
}

enum gating differences_gate(difference_list *differences, const char *name)
{
    static const char tail[] = ":p95";
    char pattern[4096];
    bool is_of_tail = text_ends_with(name, tail);
    enum gating gating = GATING_NO_ROW;
    text_copy_span(pattern, sizeof pattern, name, strlen(name) - (is_of_tail ? strlen(tail) : 0));
    ARRAY_EACH (difference, differences) {
        bool is_meant = is_called(difference, pattern) &&
                        (strcmp(difference->measure, tail + 1) == 0) == is_of_tail;
        difference->is_gated |= is_meant;
        if (is_meant)
            gating = MAX(gating, is_present(difference->after) ? GATING_DONE : GATING_GONE);
    }
    /* A cause that neither side has is no slip. */
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        gating = strcmp(name, cause_name(cause)) == 0 ? GATING_DONE : gating;
    return gating;
}

void differences_gate_major(difference_list *differences)
{
    double most = 0;
    ARRAY_EACH (difference, differences)
        most = MAX(most, is_present(difference->change) ? difference->weight : 0);
    ARRAY_EACH (difference, differences)
        difference->is_gated |=
            difference->weight > 0
                ? difference->weight * MAX(1 + difference->change.number / 100, 1) >=
                      least_weight * most
                : strcmp(difference->measure, "per_s") == 0 ||
                      strcmp(difference->name, "stalls") == 0;
}

bool difference_exceeds(const struct difference *difference, double threshold)
{
    return difference->is_gated && difference->is_worse &&
           (!is_present(difference->change) || fabs(difference->change.number) > threshold);
}
