/* Processes that have started since the last search, with their parents. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/idmap.h"
#include "sources/host/kept_file.h"

struct newcomer {
    int pid, ppid;
    uint64_t start_ticks;
    bool is_of_kernel; /* or has ended */
};

/* Zeroed, with the first two set. */
struct newcomers {
    const char *procfs;
    bool procfs_is_ours; /* else nothing is remembered, and every process is a newcomer */
    struct kept_file loadavg;
    uint64_t last_pid;
    struct idmap seen, seen_before;
    ARRAY(struct newcomer) found;
};

/* Fills `found`. Costs one read if no task has been created anywhere since the last call. */
void newcomers_search(struct newcomers *newcomers);

/* Makes the next search find every process. */
void newcomers_forget(struct newcomers *newcomers);
void newcomers_close(struct newcomers *newcomers);
