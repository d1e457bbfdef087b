#include "analysis/traces/collective_matching.h"

#include "base/median.h"

enum {
    SHIFT_LIMIT = 16, /* collectives that one rank's trace may have before another's begins */
    COUNTED = 256,    /* on which an offset is tried */
    PROBED = 64,      /* from which a clock's offset is estimated */
};

/* Traces that are further apart are of different runs. */
static const int64_t largest_offset_ns = 60 * NS_PER_S;

/* The ranks of a collective end within this of each other, or within a part of its length. */
static const int64_t end_slack_ns = 200 * NS_PER_US;

/* One rank's collectives in one group, in time order. */
struct member_run {
    struct attendance *first, *end, *next;
    int64_t offset_ns; /* added to its times, it gives those of the group's first rank */
};

/* They must also overlap: none can end before the last has come. */
static bool are_one(const struct attendance *a, const struct attendance *b, int64_t offset_ns)
{
    int64_t shorter_ns = MIN(a->end_ns - a->start_ns, b->end_ns - b->start_ns);
    return llabs(a->end_ns - b->end_ns - offset_ns) <= end_slack_ns + shorter_ns / 2;
}

/* Moves on to the one whose end is nearest, and takes it if it fits. */
static struct attendance *take_match(struct member_run *run, const struct attendance *first)
{
    int64_t end_ns = first->end_ns - run->offset_ns;
    while (run->end - run->next > 1 &&
           llabs(run->next[1].end_ns - end_ns) <= llabs(run->next->end_ns - end_ns))
        run->next++;
    return run->next < run->end && are_one(first, run->next, run->offset_ns) ? run->next++ : NULL;
}

/* Also gives what is left between the ends of those that match, at the median. */
static size_t count_matches(const struct member_run *reference, struct member_run run,
                            int64_t *residual_ns)
{
    double residuals_ns[COUNTED];
    size_t count = 0;
    for (const struct attendance *first = reference->first;
         first < reference->end && first - reference->first < COUNTED; first++) {
        const struct attendance *match = take_match(&run, first);
        if (match)
            residuals_ns[count++] = (double)(first->end_ns - match->end_ns - run.offset_ns);
    }
    *residual_ns = (int64_t)lower_median(residuals_ns, count);
    return count;
}

/* False if so few would pair up that any offset fits. */
static bool offset_at_shift(const struct member_run *reference, const struct member_run *run,
                            int shift, int64_t *offset_ns)
{
    double differences[PROBED];
    size_t count = 0;
    ptrdiff_t ours = MAX(-shift, 0), theirs = MAX(shift, 0);
    for (; ours < reference->end - reference->first && theirs < run->end - run->first &&
           count < PROBED;
         ours++, theirs++)
        differences[count++] = (double)(reference->first[ours].end_ns - run->first[theirs].end_ns);
    double median_ns = lower_median(differences, count);
    *offset_ns = (int64_t)CLAMP(median_ns, -2.0 * (double)largest_offset_ns,
                                2.0 * (double)largest_offset_ns);
    return count >= (shift ? 3 : 1) && llabs(*offset_ns) <= largest_offset_ns;
}

/* A collective ends on all its ranks together. So the offset is the one under which most do. */
static void align(const struct member_run *reference, struct member_run *run)
{
    int64_t residual_ns;
    size_t most = count_matches(reference, *run, &residual_ns);
    size_t possible =
        (size_t)MIN(MIN(reference->end - reference->first, run->end - run->first), COUNTED);
    for (int turn = 0; turn <= 2 * SHIFT_LIMIT && 10 * most < 9 * possible; turn++) {
        struct member_run shifted = *run;
        if (!offset_at_shift(reference, run, turn % 2 ? (turn + 1) / 2 : -turn / 2,
                             &shifted.offset_ns))
            continue;
        size_t count = count_matches(reference, shifted, &residual_ns);
        run->offset_ns = count > most ? shifted.offset_ns : run->offset_ns;
        most = MAX(most, count);
    }
    if (count_matches(reference, *run, &residual_ns) >= 3)
        run->offset_ns += residual_ns;
}

struct participant {
    struct attendance *attendance;
    int64_t start_ns;
};

/* The wait comes first and the exchange last, and it is the end of a collective that is exposed. */
static void settle(const struct participant *present, size_t count, struct trace_summary *summary)
{
    const struct participant *last = present;
    int64_t second_ns = INT64_MIN, waited_ns = 0;
    for (const struct participant *one = present + 1; one < present + count; one++) {
        second_ns = MAX(second_ns, MIN(one->start_ns, last->start_ns));
        last = one->start_ns > last->start_ns ? one : last;
    }
    for (const struct participant *one = present; one < present + count; one++) {
        struct attendance *attendance = one->attendance;
        int64_t exchange_ns =
            MAX(attendance->end_ns - attendance->start_ns - (last->start_ns - one->start_ns), 0);
        attendance->latest = last->attendance->rank;
        waited_ns += attendance->exposed_ns = MAX(attendance->exposed_ns - exchange_ns, 0);
    }
    summary->matched_collectives += count;
    (void)ARRAY_ADD(&summary->arrivals,
                    (struct arrival){last->start_ns, last->attendance->rank, (int)count,
                                     (double)(last->start_ns - second_ns) / NS_PER_S,
                                     (double)waited_ns / NS_PER_S, last->attendance->name});
}

static void match_group(struct member_run *runs, size_t count, const rank_list *ranks,
                        struct participant *present, struct trace_summary *summary)
{
    for (size_t i = 1; i < count; i++)
        if (ranks->items[runs[i].first->rank].recording !=
            ranks->items[runs->first->rank].recording)
            align(runs, &runs[i]);
    for (struct attendance *first = runs->first; count > 1 && first < runs->end; first++) {
        size_t found = 0;
        present[found++] = (struct participant){first, first->start_ns};
        for (size_t i = 1; i < count; i++) {
            struct attendance *match = take_match(&runs[i], first);
            if (match)
                present[found++] = (struct participant){match, match->start_ns + runs[i].offset_ns};
        }
        if (found > 1)
            settle(present, found, summary);
    }
}

static int compare_attendances(const void *left, const void *right)
{
    const struct attendance *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group)
           : a->rank != b->rank ? COMPARE(a->rank, b->rank)
                                : COMPARE(a->end_ns, b->end_ns);
}

static int compare_arrivals(const void *left, const void *right)
{
    return COMPARE(((const struct arrival *)left)->time_ns,
                   ((const struct arrival *)right)->time_ns);
}

void collectives_match(attendance_list *attendances, const rank_list *ranks,
                       struct trace_summary *summary)
{
    struct member_run *runs = calloc(ranks->count + 1, sizeof *runs);
    struct participant *present = calloc(ranks->count + 1, sizeof *present);
    size_t count = 0;
    ARRAY_SORT(attendances, compare_attendances);
    summary->collectives = attendances->count;
    for (size_t i = 0; runs && present && i < attendances->count; i++) {
        struct attendance *one = &attendances->items[i];
        if (count == 0 || one->rank != runs[count - 1].first->rank)
            runs[count++] = (struct member_run){one, one, one, 0};
        runs[count - 1].end++;
        if (i + 1 < attendances->count && one[1].group == one->group)
            continue;
        match_group(runs, count, ranks, present, summary);
        count = 0;
    }
    ARRAY_SORT(&summary->arrivals, compare_arrivals);
    free(runs);
    free(present);
}
