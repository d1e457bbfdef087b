#include "analysis/traces/trace_summary.h"

#include "base/median.h"

size_t named_times_add(named_time_list *list, struct named_time time)
{
    ARRAY_EACH (known, list) {
        if (strcmp(known->name, time.name) != 0)
            continue;
        known->seconds += time.seconds;
        known->count += time.count;
        known->bytes += time.bytes;
        known->exposed_s += time.exposed_s;
        return (size_t)(known - list->items);
    }
    return ARRAY_ADD(list, time) ? list->count - 1 : SIZE_MAX;
}

static int compare_times(const void *left, const void *right)
{
    const struct named_time *a = left, *b = right;
    return a->exposed_s != b->exposed_s ? COMPARE(b->exposed_s, a->exposed_s)
           : a->seconds != b->seconds   ? COMPARE(b->seconds, a->seconds)
                                        : strcmp(a->name, b->name);
}

void named_times_rank(named_time_list *list, size_t kept)
{
    ARRAY_SORT(list, compare_times);
    list->count = MIN(list->count, kept);
}

static void merge_times(named_time_list *list, const named_time_list *more)
{
    ARRAY_EACH (time, more)
        named_times_add(list, *time);
    named_times_rank(list, NAMED_TIMES_KEPT);
}

void trace_summary_merge(struct trace_summary *summary, const struct trace_summary *more)
{
    if (summary->step_count == 0) {
        summary->step_count = more->step_count;
        ARRAY_COPY(&summary->steps, &more->steps);
    }
    summary->activities += more->activities;
    summary->has_frames |= more->has_frames;
    summary->has_calls |= more->has_calls;
    summary->outside_s = MAX(summary->outside_s, more->outside_s);
    merge_times(&summary->idle, &more->idle);
    merge_times(&summary->transfers, &more->transfers);
}

bool trace_summary_step_lengths(const struct trace_summary *summary, double *shortest_s,
                                double *median_s, double *longest_s)
{
    ARRAY(double) lengths = {0};
    ARRAY_EACH (step, &summary->steps)
        (void)ARRAY_ADD(&lengths, step->seconds);
    if (lengths.count == 0)
        return false;
    *median_s = lower_median(lengths.items, lengths.count);
    *shortest_s = lengths.items[0];
    *longest_s = lengths.items[lengths.count - 1];
    ARRAY_FREE(&lengths);
    return true;
}

void trace_summary_free(struct trace_summary *summary)
{
    ARRAY_FREE(&summary->steps);
    ARRAY_FREE(&summary->idle);
    ARRAY_FREE(&summary->transfers);
    ARRAY_FREE(&summary->arrivals);
    ARRAY_FREE(&summary->collective_names);
}
