/* The words of the account: what a GPU's time was used for, and why some of it was lost. */
#pragma once

#include <stdbool.h>

#include "model/wait.h"

enum use {
    USE_WORKING,
    USE_SLOWED, /* from here to USE_IDLE, time is lost */
    USE_COPYING,
    USE_COMMUNICATING,
    USE_STUCK,
    USE_IDLE,
    USE_UNUSED,
    USE_UNMEASURED,
    USE_COUNT,
};

enum phase {
    PHASE_RUNNING,
    PHASE_START_UP,
    PHASE_SHUT_DOWN,
    PHASE_COUNT,
};

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_CPU_BOUND,
    CAUSE_CPU_STARVED,
    CAUSE_LOCK_WAIT,
    CAUSE_GIL_WAIT,
    CAUSE_PEER_WAIT,
    CAUSE_PEER_DIED,
    CAUSE_NETWORK_WAIT,
    CAUSE_TERMINAL_WAIT,
    CAUSE_DISK_IO,
    CAUSE_MEMORY_PRESSURE,
    CAUSE_SLEEPING,
    CAUSE_PACED,
    CAUSE_NO_REQUESTS,
    CAUSE_STOPPED,
    CAUSE_GPU_THROTTLED,
    CAUSE_PCIE_DEGRADED,
    CAUSE_GPU_SHARED,
    CAUSE_VRAM_FULL,
    CAUSE_GPU_LOST,
    CAUSE_CLOCK_FAULT,
    CAUSE_LAUNCH_BOUND,
    CAUSE_TRANSFER_BOUND,
    CAUSE_COMMUNICATION_BOUND,
    CAUSE_SYNC_BOUND,
    CAUSE_DRIVER_PREP, /* these three in the order of their gauges */
    CAUSE_FENCE_WAIT,
    CAUSE_QUEUE_WAIT,
    CAUSE_COUNT,
};

const char *use_name(enum use use);
const char *phase_name(enum phase phase);
const char *cause_name(enum cause cause);

/* The time for which a process held the GPU, as far as that was measured. */
double uses_held_s(const double uses[USE_COUNT]);
double uses_total_s(const double uses[USE_COUNT]);

/* The program chose to leave the GPU idle, so it is no fault. */
static inline bool cause_is_by_design(enum cause cause)
{
    return cause == CAUSE_PACED || cause == CAUSE_NO_REQUESTS;
}

/* It is why a thread waited, whatever that wait looked like. */
static inline bool cause_is_of_machine(enum cause cause)
{
    return cause == CAUSE_MEMORY_PRESSURE || cause >= CAUSE_GPU_THROTTLED;
}

enum cause cause_of_wait(enum wait_kind kind);

/* Puts the causes with any time into `order`, largest first, and counts them. */
int causes_ranked(const double seconds[CAUSE_COUNT], enum cause order[CAUSE_COUNT]);
