/* Makes a sample of each tick. */
#pragma once

#include "analysis/samples/cards.h"
#include "analysis/samples/device_use.h"
#include "analysis/samples/holders.h"
#include "analysis/samples/progress_counts.h"
#include "analysis/samples/thread_samples.h"

/* What is carried from one tick to the next. Zeroed, with `progress.wanted` set or NULL. */
struct reducer {
    struct sites *sites; /* borrowed; or NULL to leave stacks out */
    struct program program;
    struct cards cards;
    struct holdings holdings;
    struct thread_sampler threads;
    struct progress_counts progress;
    struct device_use device_use;
    open_scope_list open_scopes;
    int64_t last_ns;
};

void reducer_take(struct reducer *reducer, struct sample *sample, const struct run_info *info,
                  const struct tick *tick);
void reducer_free(struct reducer *reducer);
