/* The processes that `-f pid:N` names, their descendants, and the threads of them all. */
#pragma once

#include <stdint.h>

#include "model/feed.h"
#include "model/roots.h"
#include "sources/followed.h"

struct target_options {
    double least_cpu_pct; /* a thread gets a row once it uses this much of a core */
    int64_t hold_ns;      /* and keeps it this long afterwards */
    const char *mark; /* NAME=VALUE, which only descendants have in their environment; or NULL */
};

struct targets;

/*
 * Follows the run's targets, and adds a notice for an id that no process has. NULL without memory.
 */
struct targets *targets_open(const struct roots *roots, struct target_options options,
                             struct run_info *info);
void targets_close(struct targets *targets);

/*
 * Also follows these from the next tick on, in place of those of the last call. Every thread of
 * `shown_pid` has a row.
 */
void targets_choose(struct targets *targets, const int *pids, size_t count, int shown_pid);

/* Under `run`: also follows this process, which has shown that it comes from the command. */
void targets_add_descendant(struct targets *targets, int pid);

/* How many times targets_look() is to be called before the next tick. */
int targets_plan_looks(struct targets *targets, int64_t interval_ns, bool looks_closely);

/* Samples thread states and waits. Call once in each equal part of the interval, at random. */
void targets_look(struct targets *targets);

/* Adds the thread rows, and fills in the `proc_` columns of the tick's system row. */
void targets_sample(struct targets *targets, struct tick *tick);

/* Then adds what the threads waited for, and who kept them from the CPU. */
void targets_add_waits(struct targets *targets, struct tick *tick, int64_t deadline_ns);

/* Has the id of each followed process, for as long as the targets are open. */
const struct idmap *targets_by_pid(const struct targets *targets);

/* Adds the processes that are alive. */
void targets_list(const struct targets *targets, followed_list *list);

/* After targets_sample(), with the signals locked. */
void targets_update_signals(struct targets *targets, struct signals *signals,
                            const struct tick *tick, int root_pid);
