/*
 * Following every process on every GPU would cost too much, and would leave none to count as a
 * neighbour. So each GPU has a primary process: the one that is most likely the reason why it is
 * switched on.
 */
#pragma once

#include "model/tick.h"

typedef ARRAY(int) pid_list;

/* Zeroed at first. */
struct primaries {
    struct primary_process {
        int pid, challenger;
        double peak_load; /* which fades slowly, so that a stall does not cost it its place */
        int64_t challenged_ns;
    } by_gpu[GPU_LIMIT];
};

/* Adds each GPU's lead to `pids`. */
void primary_processes_update(struct primaries *primaries, const struct tick *tick, pid_list *pids);
