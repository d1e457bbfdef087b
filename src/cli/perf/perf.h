/* The system's perf: has it sample a recording's targets, and reads its samples back. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"
#include "model/checkup.h"
#include "model/feed.h"
#include "model/freezes/stacks.h"

/* What sampling with perf and reading its samples have in common. */

/* Runs count from 1. */
const char *perf_data_path(const char *prefix, int run, char path[PATH_MAX]);
bool perf_is_installed(struct error *error);

/* In a group of its own, so that Ctrl+C reaches it only through us. It ends when we do. */
pid_t perf_spawn(const char *const *words, int out, int err, int kept);

/* Zeroed is not running. */
struct perf_recorder {
    pid_t pid;
    bool was_asked; /* to stop */
    char data[PATH_MAX], log[PATH_MAX];
};

/* Whether there is a perf, and its variables make sense. */
bool perf_check(struct error *error);
void perf_checkup(struct checkup *checkup);

/* Returns once it samples. Each appended run has a file of its own. */
bool perf_start(struct perf_recorder *perf, const char *prefix, const struct run_info *info,
                struct error *error);

/* Does not wait, so perf_stop() is still due. Gives false if it had been asked before. */
bool perf_ask_to_stop(struct perf_recorder *perf);
bool perf_stop(struct perf_recorder *perf, struct error *error);

bool perf_has_samples(const char *prefix);

/* When the first run's sampling began, since the epoch. */
bool perf_find_start(const char *prefix, int64_t *epoch_ns, struct error *error);

/* The windows are in time order. `thread` is part of a name, an id, or NULL. */
bool perf_read(const char *prefix, const char *thread, struct stack_window *windows, size_t count,
               struct error *error);
