#include "analysis/totals/comparison.h"

#include <math.h>

#include "base/text.h"
#include "model/scopes/scope_events.h"

/* Less than this, in percent or points, is called the same. */
static const double smallest_change = 2;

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
        if (is_present(difference.change) && fabs(difference.change.number) < smallest_change)
            difference.outcome = OUTCOME_SAME;
        difference.is_worse =
            good != GOOD_NEITHER && after != before && (after > before) != (good == GOOD_HIGHER);
    }
    struct difference *slot = ARRAY_PUSH(list);
    if (slot)
        *slot = difference;
}

static struct value share_of_run(const struct explanation *explanation, double seconds)
{
    bool can_tell = explanation->duration_s >= explanation->shortest_stall_s &&
                    (explanation->has_gpu || explanation->has_progress);
    return can_tell ? measured(100 * seconds / explanation->duration_s)
                    : absent(ABSENT_UNSUPPORTED);
}

/* A frame cap or a lack of requests is not a fault, so the time that it takes is no loss. */
static struct value loss_of(const struct explanation *explanation)
{
    return share_of_run(explanation,
                        MAX(explanation->idle_s - explanation->seconds_by_root_cause[CAUSE_PACED] -
                                explanation->seconds_by_root_cause[CAUSE_NO_REQUESTS],
                            0));
}

static void add_causes(difference_list *list, const struct explanation *before,
                       const struct explanation *after)
{
    add(list,
        (struct difference){GROUP_OVERALL, "stalls", "lost_pct", 0, loss_of(before), loss_of(after),
                            .is_in_points = true},
        GOOD_LOWER);
    add(list,
        (struct difference){GROUP_OVERALL, "gpu", "busy_pct", 0,
                            gauge_mean(&before->gauges, GAUGE_GPU_UTIL),
                            gauge_mean(&after->gauges, GAUGE_GPU_UTIL), .is_in_points = true},
        GOOD_NEITHER);
    add(list,
        (struct difference){GROUP_OVERALL, "frames", "per_s", 0, frame_rate_mean(before->frames),
                            frame_rate_mean(after->frames), .is_in_points = false},
        GOOD_HIGHER);
    add(list,
        (struct difference){GROUP_OVERALL, "frames", "low_1pct", 0, frame_rate_low(before->frames),
                            frame_rate_low(after->frames), .is_in_points = false},
        GOOD_HIGHER);
    /* Time that only moved from one cause to another is no worse. */
    bool loses_more = loss_of(after).number > loss_of(before).number;
    size_t first = list->count;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (before->seconds_by_cause[cause] + after->seconds_by_cause[cause] > 0)
            add(list,
                (struct difference){GROUP_CAUSES, cause_name(cause), "lost_pct", 0,
                                    share_of_run(before, before->seconds_by_cause[cause]),
                                    share_of_run(after, after->seconds_by_cause[cause]),
                                    .is_in_points = true},
                cause_is_by_design(cause) ? GOOD_NEITHER : GOOD_LOWER);
    for (size_t i = first; i < list->count; i++)
        list->items[i].is_worse &= loses_more;
}

/* A program that failed early loses no time, and must not pass for that. */
static void add_exit(difference_list *list, struct value before, struct value after)
{
    struct difference difference = {
        GROUP_OVERALL, "command", "status", 0, before, after, .is_worse = after.number > 0};
    difference.outcome = difference.is_worse ? OUTCOME_WORSE : OUTCOME_BETTER;
    if (is_present(before) && is_present(after) && (before.number > 0) != (after.number > 0))
        (void)ARRAY_ADD(list, difference);
}

static struct value ratio(const struct tally *tally, double amount, double per)
{
    return tally && per > 0 && isfinite(amount / per) ? measured(amount / per)
                                                      : absent(ABSENT_UNSUPPORTED);
}

static void add_device_time(difference_list *list, const struct tally *const sides[2],
                            const char *label)
{
    struct value shares[2] = {0};
    for (int side = 0; side < 2; side++)
        if (sides[side])
            shares[side] = ratio(sides[side], 100 * sides[side]->total, sides[side]->total_of_all);
    add(list,
        (struct difference){GROUP_OVERALL, label, "time_pct", 0, shares[0], shares[1],
                            .is_in_points = true},
        GOOD_NEITHER);
}

static void add_tally(difference_list *list, const struct tally *const sides[2],
                      const double durations_s[2])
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
            ratio(sides[side], tally->total, known->type == SERIES_GAUGE ? 1 : tally->count);
        tails[side] = tally->quantiles[1];
        rates[side] =
            ratio(sides[side], known->type == SERIES_COUNTER ? tally->total : tally->count,
                  durations_s[side]);
    }
    enum difference_group group = known->is_kernel ? GROUP_KERNELS : GROUP_PROBES;
    bool is_time = known->unit_ns > 0 && known->type != SERIES_GAUGE;
    enum good_way good = is_time || known->is_kernel ? GOOD_LOWER : GOOD_NEITHER;
    const char *measure = known->type == SERIES_GAUGE ? "value" : "mean";
    add(list,
        (struct difference){group, known->label, measure, known->unit_ns, means[0], means[1],
                            .is_in_points = false},
        good);
    add(list,
        (struct difference){group, known->label, "p95", known->unit_ns, tails[0], tails[1],
                            .is_in_points = false},
        good);
    if (known->type == SERIES_COUNTER || (known->is_progress && known->type == SERIES_HISTOGRAM))
        add(list,
            (struct difference){group, known->label, "per_s", 0, rates[0], rates[1],
                                .is_in_points = false},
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

difference_list comparison_of(const struct comparand *before, const struct comparand *after)
{
    difference_list list = {0};
    add_causes(&list, before->explanation, after->explanation);
    add_exit(&list, before->explanation->ending.status, after->explanation->ending.status);
    const double durations_s[] = {before->explanation->duration_s, after->explanation->duration_s};
    for (size_t a = 0, b = 0; a < before->tallies.count || b < after->tallies.count;) {
        const struct tally *sides[] = {a < before->tallies.count ? &before->tallies.items[a] : NULL,
                                       b < after->tallies.count ? &after->tallies.items[b] : NULL};
        int order = sides[0] && sides[1] ? tally_compare(sides[0], sides[1]) : 0;
        if (order)
            sides[order < 0] = NULL;
        add_tally(&list, sides, durations_s);
        a += sides[0] != NULL;
        b += sides[1] != NULL;
    }
    ARRAY_SORT(&list, compare_differences);
    return list;
}

bool difference_exceeds(const struct difference *difference, double threshold)
{
    return difference->is_worse &&
           (!is_present(difference->change) || fabs(difference->change.number) > threshold);
}
