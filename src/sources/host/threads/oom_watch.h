/*
 * Whether a process that was killed was the OOM killer's victim. Only root may read the kernel's
 * log, so this goes by counters that rose at about that time.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "sources/host/threads/cgroup.h"

struct oom_counter {
    char *folder; /* of a cgroup; NULL for the machine */
    size_t mount_length;
    bool is_read;
    uint64_t kills, limit_hits;
    int64_t killed_ns, hit_ns; /* when each last rose */
};

/* Zeroed. */
struct oom_watch {
    struct oom_counter machine;
    ARRAY(struct oom_counter) cgroups;
    int64_t read_ns;
};

/*
 * Gives the number of the process's cgroup, or 0. It may be gone by the time that this is wanted.
 */
size_t oom_watch_join(struct oom_watch *watch, const struct roots *roots, int pid);

/* Call at each tick. */
void oom_watch_update(struct oom_watch *watch, const struct roots *roots, int64_t now_ns);

/*
 * For a process that has just ended: "cgroup" for a limit, "kernel" for the machine's memory, or
 * NULL.
 */
const char *oom_watch_killer(struct oom_watch *watch, const struct roots *roots, size_t cgroup,
                             int64_t now_ns);

void oom_watch_free(struct oom_watch *watch);
