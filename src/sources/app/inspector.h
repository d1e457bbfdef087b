/*
 * Looks into followed processes for what they do not hand over: probe memory among their
 * descriptors, and under `run` their command lines and Graphsignal's registries. Any of these
 * reads can block, so they are made on a worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/signals/signals.h"
#include "sources/app/probe_region.h"
#include "sources/followed.h"

struct inspector;

/* `root_pid` is the command of `run`, or 0. NULL if no thread can start. */
struct inspector *inspector_open(const char *procfs, int root_pid, bool keeps_arguments);
void inspector_close(struct inspector *inspector);

/* Starts whatever is due, and waits for it until the deadline. */
void inspector_work(struct inspector *inspector, const followed_list *processes, int64_t now_ns,
                    int64_t deadline_ns);

/* Moves over whatever is ready. */
void inspector_take(struct inspector *inspector, region_list *regions, struct signals *signals);
