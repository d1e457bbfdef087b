/* Finds the ranks among one recording's processes, and the GPU of each. */
#pragma once

#include "analysis/job/track.h"

/* Zeroed, with the first set. */
struct roster {
    bool is_of_job; /* one of several recordings has a rank even if nothing shows one */
    ARRAY(struct track) tracks;
    struct idmap track_by_pid;
    struct place_cache places;
    uint64_t tick_count;
    struct rank_id own_id; /* of a command that was itself started as a rank, by the header */
    double reads;          /* of the stacks of all processes */
};

void roster_take(struct roster *roster, const struct program *program, const struct sample *sample,
                 const struct run_info *info, const struct tick *tick);

/* As if the run ended now. They are not yet in jobs, and are the caller's. */
rank_list roster_peek(const struct roster *roster, const struct program *program, int64_t end_ns,
                      bool only_lately);

/* It is then empty again. */
void roster_free(struct roster *roster);
