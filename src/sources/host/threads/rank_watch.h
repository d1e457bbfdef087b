/* Which processes are ranks, by their environments. Reading one can block, so a worker does it. */
#pragma once

#include "model/rank_id.h"

struct rank_watch;

/* NULL if no thread can start. */
struct rank_watch *rank_watch_open(const char *procfs);
void rank_watch_close(struct rank_watch *watch);

void rank_watch_ask(struct rank_watch *watch, int pid);

/*
 * Adds those of the asked that have turned out to be ranks, and has the new ones read by the
 * deadline.
 */
void rank_watch_take(struct rank_watch *watch, ranked_list *found, int64_t deadline_ns);
