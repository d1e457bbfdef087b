/* Sums up jobs: all together, by ring, and by process and ring. Its memory is bounded. */
#pragma once

#include "model/driver_jobs/coverage.h"
#include "model/driver_jobs/driver_job.h"
#include "model/driver_jobs/lengths.h"
#include "model/signals/signals.h"

enum knowledge {
    STAGE_UNAVAILABLE,
    STAGE_DERIVED,
    STAGE_MEASURED,
};

enum {
    DRIVER_JOB_GROUP_LIMIT =
        512 /* in each list; past it, the one with the fewest jobs makes room */
};

struct driver_job_group {
    uint64_t key;
    struct driver_job_place place;
    uint64_t submitted, finished, incomplete;
    struct coverage busy; /* the time for which any was on the chip */
    struct lengths stages[SPAN_COUNT];
};

struct driver_job_groups {
    ARRAY(struct driver_job_group *) list;
    struct idmap by_key;
    uint64_t dropped;
};

/* Zeroed, with the first two set. */
struct driver_job_tally {
    int pid; /* the only one that counts, or 0 */
    size_t slowest_wanted;

    struct driver_job_group all;
    struct driver_job_groups devices; /* these have only their counts and their busy time */
    struct driver_job_groups rings, processes;
    struct driver_job_groups calls, process_calls; /* these have only the whole */
    struct driver_job_groups launches;             /* of CUDA and OpenCL, by process */
    ARRAY(struct driver_job) slowest;
    int64_t slow_ns;               /* a shorter job is not among them */
    ARRAY(struct driver_job) open; /* for long: the oldest of each process and ring */
    bool has_overlap;

    /* The rest is for whoever feeds it to set. */
    bool knows_fences, is_live;
    bool has_ring_per_queue;             /* so that firmware shares the chip out, unseen */
    bool times_driver_jobs, times_calls; /* if it is live */
    const char *const *hooks;            /* the same: what they are attached to */
    size_t hook_count;
    int64_t first_ns, last_ns;
    uint64_t lost_events, skipped_runs;
};

void driver_job_tally_add(struct driver_job_tally *tally, const struct driver_job *job);
void driver_job_tally_add_call(struct driver_job_tally *tally, const struct driver_call *call);

/* Oldest first, with their stages so far, once `open` has been emptied. */
void driver_job_tally_add_open(struct driver_job_tally *tally, const struct driver_job *job);

/* Takes what the injected libraries have timed so far. */
void driver_job_tally_take_launches(struct driver_job_tally *tally, const struct signals *signals);

/*
 * Before it is read: puts the busiest groups and the slowest jobs first. More may be added later.
 */
void driver_job_tally_sort(struct driver_job_tally *tally);

enum knowledge driver_job_tally_knowledge(const struct driver_job_tally *tally, enum stage stage);
bool driver_job_group_knows(const struct driver_job_tally *tally,
                            const struct driver_job_group *group, enum stage stage);

/* Of the finished jobs' time. */
double driver_job_group_share(const struct driver_job_group *group, enum stage stage);

void driver_job_tally_free(struct driver_job_tally *tally);
