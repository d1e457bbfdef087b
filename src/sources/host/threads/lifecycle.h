/* The events of a followed process's life: its start, its rank in a job, and its end. */
#pragma once

#include "base/idmap.h"
#include "sources/host/threads/exit_watch.h"
#include "sources/host/threads/oom_watch.h"
#include "sources/host/threads/process.h"
#include "sources/host/threads/rank_watch.h"

/* Zeroed, with the first three set. */
struct lifecycle {
    const struct roots *roots;
    bool procfs_is_ours, is_in_gvisor;
    struct rank_watch *ranks; /* these two have a thread each, from the first need on */
    struct exit_watch *exits;
    struct oom_watch ooms;
    ranked_list found;
};

/* With the fields that say who it is. */
struct tick_event *lifecycle_announce(struct tick *tick, enum event_type type,
                                      const struct process *process);

void lifecycle_begin(struct lifecycle *lifecycle, struct process *process, struct tick *tick);
void lifecycle_end(struct lifecycle *lifecycle, const struct process *process, struct tick *tick);

/* At each tick, with all the followed processes, and the position of each by its id. */
void lifecycle_sample(struct lifecycle *lifecycle, struct process *processes, size_t count,
                      const struct idmap *by_pid, struct tick *tick);

void lifecycle_close(struct lifecycle *lifecycle);
