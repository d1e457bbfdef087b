/* How a thread spent a window. Counters give the sizes, and looks only the kinds of wait. */
#pragma once

#include "analysis/samples/window.h"

struct thread_profile {
    double seconds;
    double looks;
    double share[WAIT_KIND_COUNT]; /* they add up to 1, or to 0 for a thread that was not seen */
    double system_share;
    struct value wakes; /* these are all a second */
    double usual_wakes; /* without the odd tick */
    double read_bytes, written_bytes, major_faults, write_calls;
};

/* Accepts NULL. */
struct thread_profile profile_of(const struct thread_sums *thread);

static inline double profile_runnable(const struct thread_profile *profile)
{
    return profile->share[WAIT_RUNNING] + profile->share[WAIT_QUEUED];
}

bool profile_is_active(const struct thread_profile *profile);

/* From 0 to 1: how far its waits or its rhythm differ, beyond what chance would give. */
double profile_change(const struct thread_profile *before, const struct thread_profile *now);
