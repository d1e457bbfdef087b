#include "analysis/cause.h"

const char *use_name(enum use use)
{
    static const char *const names[USE_COUNT] = {"working", "slowed", "copying", "communicating",
                                                 "stuck",   "idle",   "unused",  "unmeasured"};
    return names[use];
}

const char *phase_name(enum phase phase)
{
    static const char *const names[PHASE_COUNT] = {"running", "start_up", "shut_down"};
    return names[phase];
}

const char *cause_name(enum cause cause)
{
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_UNKNOWN] = "unknown",
        [CAUSE_CPU_BOUND] = "cpu_bound",
        [CAUSE_CPU_STARVED] = "cpu_starved",
        [CAUSE_LOCK_WAIT] = "lock_wait",
        [CAUSE_GIL_WAIT] = "gil_wait",
        [CAUSE_PEER_WAIT] = "peer_wait",
        [CAUSE_PEER_DIED] = "peer_died",
        [CAUSE_NETWORK_WAIT] = "network_wait",
        [CAUSE_TERMINAL_WAIT] = "terminal_wait",
        [CAUSE_DISK_IO] = "disk_io",
        [CAUSE_MEMORY_PRESSURE] = "memory_pressure",
        [CAUSE_SLEEPING] = "sleeping",
        [CAUSE_PACED] = "paced",
        [CAUSE_NO_REQUESTS] = "no_requests",
        [CAUSE_STOPPED] = "stopped",
        [CAUSE_GPU_THROTTLED] = "gpu_throttled",
        [CAUSE_PCIE_DEGRADED] = "pcie_degraded",
        [CAUSE_GPU_SHARED] = "gpu_shared",
        [CAUSE_VRAM_FULL] = "vram_full",
        [CAUSE_GPU_LOST] = "gpu_lost",
        [CAUSE_CLOCK_FAULT] = "clock_fault",
        [CAUSE_LAUNCH_BOUND] = "launch_bound",
        [CAUSE_TRANSFER_BOUND] = "transfer_bound",
        [CAUSE_COMMUNICATION_BOUND] = "communication_bound",
        [CAUSE_SYNC_BOUND] = "sync_bound",
        [CAUSE_DRIVER_PREP] = "driver_prep",
        [CAUSE_FENCE_WAIT] = "fence_wait",
        [CAUSE_QUEUE_WAIT] = "queue_wait",
    };
    return names[cause];
}

double uses_held_s(const double uses[USE_COUNT])
{
    double seconds = 0;
    for (enum use use = 0; use <= USE_IDLE; use++)
        seconds += uses[use];
    return seconds;
}

double uses_total_s(const double uses[USE_COUNT])
{
    return uses_held_s(uses) + uses[USE_UNUSED] + uses[USE_UNMEASURED];
}

enum cause cause_of_wait(enum wait_kind kind)
{
    static const enum cause by_kind[WAIT_KIND_COUNT] = {
        [WAIT_RUNNING] = CAUSE_CPU_BOUND,
        [WAIT_QUEUED] = CAUSE_CPU_STARVED,
        [WAIT_VSYNC] = CAUSE_PACED,
        [WAIT_LOCK] = CAUSE_LOCK_WAIT,
        [WAIT_FUTEX] = CAUSE_LOCK_WAIT,
        [WAIT_SEMAPHORE] = CAUSE_LOCK_WAIT,
        [WAIT_GIL] = CAUSE_GIL_WAIT,
        [WAIT_PIPE] = CAUSE_PEER_WAIT,
        [WAIT_SOCKET] = CAUSE_PEER_WAIT,
        [WAIT_CHILD] = CAUSE_PEER_WAIT,
        [WAIT_PIPE_WRITE] = CAUSE_PEER_WAIT,
        [WAIT_LISTEN] = CAUSE_NO_REQUESTS,
        [WAIT_TERMINAL] = CAUSE_TERMINAL_WAIT,
        [WAIT_NETWORK] = CAUSE_NETWORK_WAIT,
        [WAIT_POLL_NETWORK] = CAUSE_NETWORK_WAIT,
        [WAIT_DISK] = CAUSE_DISK_IO,
        [WAIT_MEMORY] = CAUSE_MEMORY_PRESSURE,
        [WAIT_SLEEP] = CAUSE_SLEEPING,
        [WAIT_DEADLINE] = CAUSE_SLEEPING,
        [WAIT_STOPPED] = CAUSE_STOPPED,
    };
    return by_kind[kind];
}

int causes_ranked(const double seconds[CAUSE_COUNT], enum cause order[CAUSE_COUNT])
{
    int count = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (seconds[cause] <= 0)
            continue;
        int place = count++;
        for (; place > 0 && seconds[order[place - 1]] < seconds[cause]; place--)
            order[place] = order[place - 1];
        order[place] = cause;
    }
    return count;
}
