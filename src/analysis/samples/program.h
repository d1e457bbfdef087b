/* What is known of the followed processes, apart from any one tick. */
#pragma once

#include <signal.h>

#include "analysis/samples/sample.h"
#include "base/idmap.h"
#include "model/feed.h"

/* As a shell has it. */
struct ending {
    struct value status; /* absent where it could not be had */
    int signal;          /* or 0 */
    enum oom {
        OOM_NONE,
        OOM_KERNEL,
        OOM_CGROUP
    } oom;
    bool was_asked; /* to end, by a signal that `run` saw */
    bool is_hidden; /* it is that of the GPU's last process, and the command itself gave 0 */
};

struct member {
    struct task who;
    bool is_target;
    int64_t start_ns; /* 0 unless that was seen */
    int64_t seen_ns, end_ns;
    struct ending ending;
    int64_t exact_end_ns; /* 0 where only its tick is known */
    struct rank_id rank;  /* not where it is only its parent's */
    int64_t followed_ns;  /* since when; 0 where no event told of it */
};

struct told_target {
    int tid;
    struct wait_target target;
};

/* A thread whose stack has been sampled. */
struct sighted_thread {
    char name[TASK_NAME_SIZE]; /* Python's, where it has one */
    int64_t seen_ns;
    bool is_still; /* at that site, ever since */
    site_id site;  /* that of its longest row in that tick */
    enum wait_kind kind;
    int ms;
};

/* Zeroed. */
struct program {
    bool is_named; /* by `run` or a filter; else the account is of whatever uses the GPUs */
    bool start_was_seen, has_ended;
    struct ending ending; /* of its command, or else of its last target */
    int cpu_count;
    int64_t first_ns;
    int64_t clock_skew_ns; /* the largest that was seen */
    ARRAY(int) targets;
    ARRAY(struct member) members;
    struct idmap member_by_pid;
    ARRAY(struct task) peers; /* that were waited for, but not followed */
    ARRAY(struct told_target) wait_targets;
    bool has_had_threads;
    bool has_new_members; /* in this tick */
    ARRAY(int) ranked;    /* the members that have a rank, as far as they live */
    struct sites *sites;  /* borrowed */
    ARRAY(struct sighted_thread) sighted;
    struct idmap sighted_by_tid;
};

void program_take(struct program *program, const struct run_info *info, const struct tick *tick);

/* For a process that has rows, although no event told of it. */
void program_note_thread(struct program *program, const struct task *who, int64_t now_ns);

/* NULL for one that is not followed. */
const struct member *program_member(const struct program *program, int pid);

/* What the thread was last told to wait on in that way, or NULL. */
const struct wait_target *program_wait_target(const struct program *program, int tid,
                                              enum wait_kind kind);

/* NULL for one that has not been. The second adds it, unless memory is short. */
struct sighted_thread *program_sighted(const struct program *program, int tid);
struct sighted_thread *program_sight(struct program *program, int tid);

static inline struct value ending_of_command(struct ending ending)
{
    return ending.is_hidden ? measured(0) : ending.status;
}

static inline bool ending_is_clean(struct ending ending)
{
    return is_present(ending.status) && ending.status.number == 0;
}

/* A program that is told to end may exit cleanly, however stuck it was. */
static inline bool ending_is_its_own(struct ending ending)
{
    return ending_is_clean(ending) && !ending.was_asked;
}

static inline bool ending_is_bad(struct ending ending)
{
    return ending.status.number > 0;
}

/* Ctrl+C is how a long run or a server is usually ended. */
static inline bool ending_is_failure(struct ending ending)
{
    return ending_is_bad(ending) && ending.status.number != 128 + SIGINT;
}

/* It is then empty again. */
void program_free(struct program *program);
