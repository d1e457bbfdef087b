/* What keeps a process from the CPU besides other work: its affinity and its cgroup's quota. */
#pragma once

#include <stdint.h>

#include "model/roots.h"
#include "model/tick.h"
#include "sources/host/kept_file.h"

struct throttle_counter {
    char *folder;
    struct kept_file cpu_stat;
    uint64_t throttled_ns, throttled_periods;
    bool is_known;
};

/* Zeroed at first. */
struct cpu_limits {
    struct kept_file status;
    int64_t found_ns;
    uint64_t cgroup;
    int64_t cgroup_read_ns;
    struct value quota_cores;
    struct throttle_counter counters[4]; /* a quota may sit on any ancestor of the cgroup */
};

/* The same for processes in the same cgroups. */
uint64_t cpu_limits_cgroup(struct cpu_limits *limits, const char *procfs, int pid, int64_t now_ns);

/* Fills in the row's four columns, unless it has those of a process that was throttled more. */
void cpu_limits_sample(struct cpu_limits *limits, const struct roots *roots, int pid,
                       int64_t now_ns, struct system_row *row);
void cpu_limits_close(struct cpu_limits *limits);
