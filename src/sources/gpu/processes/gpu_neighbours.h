/* Processes on a GPU that the filter leaves out. They have no rows, but may be why it is slow. */
#pragma once

#include "base/array.h"
#include "model/tick.h"

struct gpu_neighbours {
    ARRAY(int) pids;
};

/* Adds an event for each of the tick's other processes that has come to this GPU, or left it. */
void gpu_neighbours_update(struct gpu_neighbours *neighbours, int gpu_index, struct tick *tick);
