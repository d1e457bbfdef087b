/* Follows one process that may be a rank, from tick to tick. */
#pragma once

#include "analysis/job/rank.h"

/* What one tick has of it. */
struct glimpse {
    const struct thread_sample *thread; /* these two may be NULL */
    const struct gpu_sample *gpu;
    const struct stack_row *rows; /* that thread's */
    size_t row_count;
    bool has_backward_thread;
};

/* Zeroed, with who it is. */
struct track {
    struct rank rank;
    int tid;       /* of the thread that calls its collectives */
    bool is_whole; /* it stands for a recording that shows no rank */
    bool has_peer_threads, has_met, is_in_own_code, has_begun;
    double gpu_mib, best_clock;
    struct stay stay;           /* the present one */
    double resumed_s;           /* since its last long one */
    double astir_s;             /* that are left until it no longer counts as that */
    struct rank_buckets lately; /* which stay short, however long it runs */
    double lately_awaited_s;
    struct glimpse glimpse;
};

/* Takes its glimpse. */
void track_add(struct track *track, struct place_cache *places, const struct program *program,
               const struct sample *sample, int64_t interval_ns);

bool track_is_recent(const struct track *track, int64_t now_ns);

/* As if the run ended now, for the caller to free. */
struct rank track_peek(const struct track *track, bool only_lately);

void track_free(struct track *track);
