/* Puts a row that was read into the tick. */
#include "recording/replay/replay_state.h"

/* Strings of a tick must outlive the lines that they came from. */
static const char *keep_text(struct replay *replay, const char *text)
{
    return text_pool_keep(&replay->texts, text);
}

static const char *keep_or_empty(struct replay *replay, const char *cell)
{
    return cell ? keep_text(replay, cell) : "";
}

static const char *keep_name(struct replay *replay, int id, const char *cell)
{
    return cell ? keep_text(replay, event_state_exact_name(&replay->events, id, cell)) : "";
}

static bool add_gpu_row(struct replay *replay, struct gpu_row *row)
{
    row->name = keep_name(replay, 0, row->name);
    row->status = row->status ? keep_text(replay, row->status) : presence_name(PRESENT);
    row->vram_kind = keep_text(replay, row->vram_kind);
    ARRAY_EACH (device, &replay->info.devices)
        if (device->index == row->index)
            row->device = device;
    return row->index >= GPU_LIMIT || ARRAY_APPEND(&replay->tick.gpus, row);
}

bool replay_add_row(struct replay *replay, enum table_id table, union any_row *row)
{
    struct tick *tick = &replay->tick;
    switch (table) {
    case TABLE_GPU:
        return add_gpu_row(replay, &row->gpu);
    case TABLE_PROCESSES:
        row->process.type = keep_or_empty(replay, row->process.type);
        TEXT_COPY(row->process.name,
                  event_state_exact_name(&replay->events, row->process.pid, row->process.name));
        return ARRAY_APPEND(&tick->processes, &row->process);
    case TABLE_DISK:
        row->disk.device = keep_name(replay, 0, row->disk.device);
        return ARRAY_APPEND(&tick->disks, &row->disk);
    case TABLE_SYSTEM:
        return tick->system.count > 0 || ARRAY_APPEND(&tick->system, &row->system);
    case TABLE_THREADS:
        row->thread.name = keep_name(replay, row->thread.tid, row->thread.name);
        row->thread.state = keep_or_empty(replay, row->thread.state);
        row->thread.wchan = keep_text(replay, row->thread.wchan);
        row->thread.affinity = keep_text(replay, row->thread.affinity);
        return ARRAY_APPEND(&tick->threads, &row->thread);
    case TABLE_SENSORS:
        row->sensor.quantity = keep_or_empty(replay, row->sensor.quantity);
        row->sensor.unit = keep_or_empty(replay, row->sensor.unit);
        row->sensor.kind = keep_or_empty(replay, row->sensor.kind);
        return ARRAY_APPEND(&tick->sensors, &row->sensor);
    case TABLE_JOBS:
        row->job.state = keep_or_empty(replay, row->job.state);
        TEXT_COPY(row->job.name, keep_name(replay, row->job.tid, row->job.name));
        TEXT_COPY(row->job.holder_name, keep_name(replay, row->job.tid, row->job.holder_name));
        return ARRAY_APPEND(&tick->jobs, &row->job);
    case TABLE_WAITS:
        row->wait.name = keep_name(replay, row->wait.tid, row->wait.name);
        row->wait.waits = keep_or_empty(replay, row->wait.waits);
        return ARRAY_APPEND(&tick->waits, &row->wait);
    case TABLE_COUNT:
        break;
    }
    return true;
}
