/*
 * What programs say about themselves: their probes and scopes, and an inference engine's metrics.
 */
#pragma once

#include "model/feed.h"
#include "model/signals/signals.h"
#include "model/tick.h"
#include "sources/app/engine_command.h"
#include "sources/app/scope_harvest.h"
#include "sources/followed.h"

struct handoff;

/* All zero unless there is a command of our own. */
struct command_options {
    int pid;
    const _Atomic int64_t *asked_ns; /* when it was last told to end, or 0 */
    const char *line;                /* redacted */
    struct handoff *handoff;         /* may be NULL */
    struct engine_endpoint engine;
    struct rank_id rank;
    bool keeps_arguments; /* of its descendants too, unredacted */
};

struct apps;

struct apps *apps_open(const char *procfs, const struct command_options *command,
                       struct error *error);

/* Before the signals are freed. */
void apps_close(struct apps *apps);

/* The part of a tick that may wait, until the deadline. It does not touch the signals. */
void apps_search(struct apps *apps, const followed_list *processes, int64_t now_ns,
                 int64_t deadline_ns);

void apps_sample(struct apps *apps, const followed_list *followed, struct tick *tick,
                 struct scope_harvest harvest);

/* Gives, one at a time, those that handed their probes over in the last sample; then 0. */
int apps_take_sender(struct apps *apps);

struct gpuwhy_impl_gaps;

/* Those of a process whose device is traced, or NULL. They last until the next sample. */
const struct gpuwhy_impl_gaps *apps_gaps(struct apps *apps, int pid);
