/*
 * Divides a device's time into work, collectives, transfers and gaps, from spans that come in the
 * order of their starts. They may overlap, and each instant counts once. It serves the injected
 * libraries and imported traces alike, so it needs only libc.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

enum {
    /* A gap that is longer than these has other reasons than a launch or a wait. */
    LONGEST_LAUNCH_GAP_NS = 200000,
    LONGEST_SYNC_GAP_NS = 1000000,
    /* By which a device's clock may be off the host's, once it is converted. */
    CLOCK_ERROR_NS = 10000,
};

/* A span has one of the first three. Where several run, the first of those hides the others. */
enum traced_use {
    TRACED_WORK,
    TRACED_COLLECTIVE, /* a kernel that exchanges data with other ranks, or waits for them */
    TRACED_TRANSFER,   /* a copy, in any direction */
    TRACED_LAUNCH_GAP,
    TRACED_SYNC_GAP,
    TRACED_HOST_GAP,
    TRACED_USE_COUNT,
    BUSY_USE_COUNT = TRACED_LAUNCH_GAP,
};

static inline const char *traced_use_name(enum traced_use use)
{
    static const char *const names[TRACED_USE_COUNT] = {"work",       "collective", "transfer",
                                                        "launch_gap", "sync_gap",   "host_gap"};
    return names[use];
}

/*
 * Inference engines bring collectives of their own, and ROCm up to 7.1 copies with kernels.
 * "AsyncCluster" is no NCCL.
 */
static inline enum traced_use traced_use_of_kernel(const char *name)
{
    static const char *const collectives[] = {"nccl", "rccl", "cross_device_reduce"};
    static const char *const copies[] = {"__amd_rocclr_copyBuffer", "MEMORY_COPY_"};
    for (size_t i = 0; i < sizeof collectives / sizeof *collectives; i++)
        for (const char *at = name; *at; at++)
            if ((*at | ' ') == *collectives[i] && !(at[1] >= 'a' && at[2] == 'C') &&
                strncasecmp(at, collectives[i], strlen(collectives[i])) == 0)
                return TRACED_COLLECTIVE;
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        if (strncmp(name, copies[i], strlen(copies[i])) == 0)
            return TRACED_TRANSFER;
    return TRACED_WORK;
}

/* Of one device. Zeroed, with the first set to the start of its first span. */
struct sweep {
    uint64_t divided_ns; /* up to here */
    uint64_t until_ns[BUSY_USE_COUNT];
    uint64_t blamed_wait_ns;
};

/* Of one process, on any of its devices. Zeroed. */
struct sweep_waits {
    uint64_t last_wait_ns, last_busy_ns;
};

struct sweep_piece {
    enum traced_use use;
    uint64_t start_ns, end_ns;
};

/* Takes the next piece of busy time before `until_ns`, until which no span may be missing. */
static inline bool sweep_take_busy(struct sweep *sweep, uint64_t until_ns,
                                   struct sweep_piece *piece)
{
    for (enum traced_use use = 0; use < BUSY_USE_COUNT; use++) {
        uint64_t end_ns = sweep->until_ns[use] < until_ns ? sweep->until_ns[use] : until_ns;
        if (end_ns > sweep->divided_ns) {
            *piece = (struct sweep_piece){use, sweep->divided_ns, end_ns};
            sweep->divided_ns = end_ns;
            return true;
        }
    }
    return false;
}

/* Once the busy time before a span has been taken: the gap that it ends, if there is one. */
static inline bool sweep_take_gap(struct sweep *sweep, const struct sweep_waits *waits,
                                  uint64_t start_ns, struct sweep_piece *piece)
{
    if (start_ns <= sweep->divided_ns)
        return false;
    uint64_t gap_ns = start_ns - sweep->divided_ns;
    bool follows_wait = waits->last_wait_ns + CLOCK_ERROR_NS >= sweep->divided_ns &&
                        waits->last_wait_ns != sweep->blamed_wait_ns;
    *piece = (struct sweep_piece){follows_wait && gap_ns <= LONGEST_SYNC_GAP_NS ? TRACED_SYNC_GAP
                                  : gap_ns <= LONGEST_LAUNCH_GAP_NS             ? TRACED_LAUNCH_GAP
                                                                                : TRACED_HOST_GAP,
                                  sweep->divided_ns, start_ns};
    sweep->blamed_wait_ns = waits->last_wait_ns;
    sweep->divided_ns = start_ns;
    return true;
}

/* After that. Gives whether the span outlasts the others of its use. */
static inline bool sweep_add(struct sweep *sweep, struct sweep_waits *waits, enum traced_use use,
                             uint64_t end_ns)
{
    bool outlasts = end_ns > sweep->until_ns[use];
    sweep->until_ns[use] = outlasts ? end_ns : sweep->until_ns[use];
    waits->last_busy_ns = end_ns > waits->last_busy_ns ? end_ns : waits->last_busy_ns;
    return outlasts;
}

/*
 * A wait comes among the spans by its end. `began_ns` is 0 for a call that is known to have waited,
 * since one that finds the work done looks like any other. Gives whether it did wait.
 */
static inline bool sweep_add_wait(struct sweep_waits *waits, uint64_t began_ns, uint64_t ended_ns)
{
    bool has_waited = began_ns <= waits->last_busy_ns;
    waits->last_wait_ns = has_waited ? ended_ns : waits->last_wait_ns;
    return has_waited;
}

static inline bool sweep_is_busy_after(const struct sweep *sweep, uint64_t ns)
{
    return sweep->until_ns[TRACED_WORK] > ns || sweep->until_ns[TRACED_COLLECTIVE] > ns ||
           sweep->until_ns[TRACED_TRANSFER] > ns;
}
