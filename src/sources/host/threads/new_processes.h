/* Processes that have started since the last search, with their parents. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/idmap.h"
#include "sources/host/kept_file.h"

struct new_process {
    int pid, ppid;
    uint64_t start_ticks;
    bool is_of_kernel; /* or has ended */
};

/* Zeroed, with the first two set. */
struct new_processes {
    const char *procfs;
    bool procfs_is_ours; /* else nothing is remembered, and every process is new */
    struct kept_file loadavg;
    uint64_t last_pid;
    struct idmap seen, seen_before;
    ARRAY(struct new_process) found;
};

/* Fills `found`. Costs one read if no task has been created anywhere since the last call. */
void new_processes_search(struct new_processes *new_processes);

/* Makes the next search find every process. */
void new_processes_forget(struct new_processes *new_processes);
void new_processes_close(struct new_processes *new_processes);
