#include "sources/gpu/processes/gpu_neighbours.h"

/* Below this a neighbour is not worth an event on every tick. */
static const double neighbour_pct = 10;

static struct tick_event *announce(struct tick *tick, enum event_type type, int gpu_index, int pid)
{
    struct tick_event *event = event_list_add(&tick->events, type);
    event_set_number(event, "gpu_index", gpu_index);
    event_set_number(event, "pid", pid);
    return event;
}

static bool is_listed(const struct tick *tick, int gpu_index, int pid)
{
    ARRAY_EACH (row, &tick->other_processes)
        if (row->gpu_index == gpu_index && row->pid == pid)
            return true;
    return false;
}

void gpu_neighbours_update(struct gpu_neighbours *neighbours, int gpu_index, struct tick *tick)
{
    size_t kept = 0;
    ARRAY_EACH (pid, &neighbours->pids) {
        if (is_listed(tick, gpu_index, *pid))
            neighbours->pids.items[kept++] = *pid;
        else
            announce(tick, EVENT_GPU_LEFT, gpu_index, *pid);
    }
    neighbours->pids.count = kept;

    ARRAY_EACH (row, &tick->other_processes) {
        bool is_new = row->gpu_index == gpu_index;
        ARRAY_EACH (pid, &neighbours->pids)
            is_new = is_new && *pid != row->pid;
        int *slot = is_new ? ARRAY_PUSH(&neighbours->pids) : NULL;
        if (!slot)
            continue;
        *slot = row->pid;
        event_set_text(announce(tick, EVENT_GPU_JOINED, gpu_index, row->pid), "name", row->name);
    }

    ARRAY_EACH (row, &tick->other_processes) {
        if (row->gpu_index != gpu_index || row->util_pct.number < neighbour_pct)
            continue;
        struct tick_event *event = announce(tick, EVENT_GPU_NEIGHBOUR, gpu_index, row->pid);
        event_set_text(event, "name", row->name);
        event_set_number(event, "util_pct", (int64_t)(row->util_pct.number + 0.5));
    }
}
