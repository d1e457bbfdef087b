/*
 * Finds the kernels of several ranks that are one collective, though their clocks need not agree.
 */
#pragma once

#include "analysis/job/rank.h"
#include "analysis/traces/trace_summary.h"

/* One rank's part in a collective. */
struct attendance {
    int64_t start_ns, end_ns; /* since the epoch, by its own clock */
    int64_t exposed_ns;       /* in which no work hid it; once it is matched, the wait in that */
    uint64_t group;
    uint32_t name;
    int rank, latest; /* positions among the ranks; the second is -1 until it is matched */
};

typedef ARRAY(struct attendance) attendance_list;

/* Fills in the summary's arrivals, whose ranks are positions too. */
void collectives_match(attendance_list *attendances, const rank_list *ranks,
                       struct trace_summary *summary);
