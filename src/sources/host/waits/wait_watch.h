/*
 * Follows the waits of the few threads that matter most, whatever their CPU: a loop that sleeps
 * through both its GPU work and its stalls never earns a row in the threads' table.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/tick.h"
#include "sources/host/threads/process.h"

enum {
    WATCH_LIMIT = 32
};

struct wait_watch;

/* NULL without memory or a thread. */
struct wait_watch *wait_watch_open(const char *procfs, bool procfs_is_ours);
void wait_watch_close(struct wait_watch *watch);

/* Whether any watched thread ran in the last interval. If none did, one look a tick is enough. */
bool wait_watch_is_lively(const struct wait_watch *watch);

/* Has the most important of the threads looked at, or all, without waiting for that. */
void wait_watch_look(struct wait_watch *watch, bool is_for_all);

/*
 * Picks the threads to watch from here on, and adds their rows. Call after their counters are read.
 */
void wait_watch_sample(struct wait_watch *watch, const struct process *processes, size_t count,
                       struct tick *tick, int64_t deadline_ns);
