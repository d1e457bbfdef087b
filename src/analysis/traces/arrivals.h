/* Matches the collectives of several traced ranks, and finds who came late to each. */
#pragma once

#include "analysis/explanation.h"
#include "analysis/traces/collective_matching.h"
#include "analysis/traces/device_sweep.h"

enum {
    COLLECTIVE_LIMIT = 1 << 18 /* of all ranks together */
};

/* Zeroed is empty. */
struct arrivals {
    rank_list ranks;
    attendance_list attendances;
    named_time_list names;
    int world_size;
    bool has_more_collectives;
};

/* Each device is a rank, unless it did far less than the busiest of its trace. */
void arrivals_add(struct arrivals *arrivals, const struct trace *trace,
                  const struct swept_trace *swept, int recording);

/*
 * Gives the explanation its job, and charges the waits for stragglers to them. `recordings` says
 * where each that was added has come to be in the explanation, or is NULL.
 */
void arrivals_judge(struct arrivals *arrivals, const int *recordings,
                    struct explanation *explanation);
void arrivals_free(struct arrivals *arrivals);
