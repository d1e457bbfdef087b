/*
 * What one thread lost its time to. From each share of its time is taken what the work that did get
 * done accounts for, and what is left is its excess.
 */
#pragma once

#include "analysis/attribution/context.h"

struct excess {
    double share[WAIT_KIND_COUNT]; /* of the thread's time */
};

/* For the feeder, this is without its waits for the GPU. */
struct excess excess_of(const struct attribution_context *context,
                        const struct profiled_thread *thread);

/* Whether a thread that waits for a GPU can be seen to do that. */
bool excess_may_be_gpu_wait(enum wait_kind kind);

double excess_total(const struct excess *excess);

/* With no share if the thread has no excess of that cause. */
struct link excess_link(const struct excess *excess, const struct profiled_thread *thread,
                        enum cause cause);

/* That of the cause with the most. */
struct link excess_largest_link(const struct excess *excess, const struct profiled_thread *thread);
