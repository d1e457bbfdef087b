/* Sums up jobs: all together, by ring, and by process and ring. Its memory is bounded. */
#pragma once

#include "model/jobs/coverage.h"
#include "model/jobs/job.h"
#include "model/jobs/lengths.h"
#include "model/signals/signals.h"

enum knowledge {
    STAGE_UNAVAILABLE,
    STAGE_DERIVED,
    STAGE_MEASURED,
};

enum {
    JOB_GROUP_LIMIT = 512 /* in each list; past it, the one with the fewest jobs makes room */
};

struct job_group {
    uint64_t key;
    struct job_place place;
    uint64_t submitted, finished, incomplete;
    struct coverage busy; /* the time for which any was on the chip */
    struct lengths stages[SPAN_COUNT];
};

struct job_groups {
    ARRAY(struct job_group *) list;
    struct idmap by_key;
    uint64_t dropped;
};

/* Zeroed, with the first two set. */
struct job_tally {
    int pid; /* the only one that counts, or 0 */
    size_t slowest_wanted;

    struct job_group all;
    struct job_groups devices; /* these have only their counts and their busy time */
    struct job_groups rings, processes;
    struct job_groups calls, process_calls; /* these have only the whole */
    struct job_groups launches;             /* of CUDA and OpenCL, by process */
    ARRAY(struct job) slowest;
    int64_t slow_ns;        /* a shorter job is not among them */
    ARRAY(struct job) open; /* for long: the oldest of each process and ring */
    bool has_overlap;

    /* The rest is for whoever feeds it to set. */
    bool knows_fences, is_live;
    bool has_ring_per_queue;      /* so that firmware shares the chip out, unseen */
    bool times_jobs, times_calls; /* if it is live */
    const char *const *hooks;     /* the same: what they are attached to */
    size_t hook_count;
    int64_t first_ns, last_ns;
    uint64_t lost_events, skipped_runs;
};

void job_tally_add(struct job_tally *tally, const struct job *job);
void job_tally_add_call(struct job_tally *tally, const struct driver_call *call);

/* Oldest first, with their stages so far, once `open` has been emptied. */
void job_tally_add_open(struct job_tally *tally, const struct job *job);

/* Takes what the injected libraries have timed so far. */
void job_tally_take_launches(struct job_tally *tally, const struct signals *signals);

/*
 * Before it is read: puts the busiest groups and the slowest jobs first. More may be added later.
 */
void job_tally_sort(struct job_tally *tally);

enum knowledge job_tally_knowledge(const struct job_tally *tally, enum stage stage);
bool job_group_knows(const struct job_tally *tally, const struct job_group *group,
                     enum stage stage);

/* Of the finished jobs' time. */
double job_group_share(const struct job_group *group, enum stage stage);

void job_tally_free(struct job_tally *tally);
