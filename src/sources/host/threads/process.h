/*
 * One followed process, and which of its threads ran.
 *
 * Reading every thread is most of what a thread monitor costs. The process's CPU clock is the
 * exact sum of its threads' run times, so the threads that ran lately are read first, and the
 * others only for as long as some CPU time is left unexplained.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/array.h"
#include "model/rank_id.h"
#include "procfs/task_files.h"
#include "sources/host/threads/cpu_limits.h"
#include "sources/host/threads/thread.h"

struct process {
    struct thread_owner owner;
    bool is_target; /* named by the user, rather than a descendant */
    bool is_chosen; /* a target only for as long as targets_choose() names it */
    bool shows_all_threads;
    bool is_new;    /* not counted yet */
    bool has_ended; /* a zombie, or gone */
    bool is_gone;   /* reaped */
    bool exit_announced;
    bool denial_announced;

    bool has_clock;
    clockid_t clock;
    int pidfd_plus_one;
    struct kept_file stat_file;
    struct task_stat stat;
    uint64_t cpu_ns;
    uint64_t departed_ns; /* the part of `cpu_ns` that belongs to threads that have ended */
    /* CPU of children reaped in this tick and in the previous, that was counted while they ran. */
    uint64_t precounted_ns[2];

    /* About the current interval. */
    bool has_just_ended;
    bool is_measured; /* false if it was found with a past of unknown length */
    uint64_t ran_ns, reaped_ns, major_faults;

    ARRAY(struct thread) threads; /* by id */
    struct cpu_limits limits;

    /* The lifecycle's. */
    struct rank_id rank;
    uint64_t asked_program; /* of which it was last asked for that */
    int64_t settles_ns;     /* when it is asked once more, or 0 */
    size_t oom_cgroup;
};

/* False if there is no such process. */
bool process_open(struct process *process, const char *procfs, bool procfs_is_ours, int pid);

/* Reads the counters of the process and the run time of its threads.  */
void process_count(struct process *process, const struct tick *tick);

/* Of one that has ended, as wait() gives it; or -1 if that cannot be had. */
int process_wait_status(const struct process *process);

void process_drop_threads(struct process *process);
void process_close(struct process *process);
