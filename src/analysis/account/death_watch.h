/* Tells which deaths of the processes on one GPU are faults, and puts those in its account. */
#pragma once

#include "analysis/account/gpu_account.h"
#include "analysis/samples/program.h"

/* Zeroed at first, and for each workload. */
struct death_watch {
    int leavers[8]; /* the last processes that left while others stayed; 0 for none */
    size_t leaver_count;
    struct member first_dead; /* of those; with no end if there is none */
};

struct death_context {
    struct gpu_account *account;
    const struct program *program;
    const struct holders *holders; /* as the workload last had them */
};

/* For each tick in which the workload goes on, with `holders`. */
void death_watch_take(struct death_watch *watch, struct death_context context,
                      const struct holders *holders, int64_t now_ns);

/*
 * When the workload has ended, and the GPU has been vacant for so long. `is_fresh` if it may still
 * be closing down. Gives whether it died.
 */
bool death_watch_end(struct death_watch *watch, struct death_context context, double vacant_s,
                     bool is_fresh);
