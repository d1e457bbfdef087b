/* Goes to any time of a recording, from the last checkpoint before it. */
#include "recording/replay/replay_state.h"

enum {
    CHECKPOINT_BYTES = 16 << 20
};

void replay_add_checkpoint(struct replay *replay)
{
    struct checkpoint point = {
        .part = replay->part, .time = replay->time, .is_in_run = replay->has_begun};
    int64_t total;
    size_t count = replay->checkpoints.count;
    replay_position(&replay->feed, &point.bytes_read, &total);
    if (point.bytes_read - (count ? replay->checkpoints.items[count - 1].bytes_read : 0) <
        CHECKPOINT_BYTES)
        return;
    for (int table = 0; table < TABLE_COUNT; table++) {
        point.files[table].mark = line_reader_mark(&replay->readers[table].lines);
        point.files[table].clock = replay->readers[table].clock;
        point.files[table].time = replay->readers[table].time;
    }
    for (int file = FILE_SIGNALS; file < READ_FILES; file++) {
        point.files[file].mark = line_reader_mark(&replay_json_of(replay, file)->lines);
        point.files[file].time = replay_json_of(replay, file)->time;
    }
    point.files[FILE_STACKS].mark = replay->stacks_anew;
    point.files[FILE_STACKS].time.ns = 0;
    (void)ARRAY_ADD(&replay->checkpoints, point);
}

static bool restart(struct replay *replay, size_t part, struct error *error)
{
    replay_close_files(replay);
    signals_free(&replay->signals);
    signals_init(&replay->signals);
    event_state_rewind(&replay->events);
    memset(replay->gaps_ns, 0, sizeof replay->gaps_ns);
    replay->time = (struct file_time){0};
    replay->runs = 0;
    replay->has_failed = false;
    return replay_open_part(replay, part, error);
}

static bool return_to(struct replay *replay, const struct checkpoint *point, struct error *error)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        struct csv_reader *reader = &replay->readers[table];
        if (!reader->has_row)
            continue;
        line_reader_return(&reader->lines, point->files[table].mark);
        reader->clock = point->files[table].clock;
        reader->time = point->files[table].time;
        reader->row_count += reader->lines.line_number;
        if (!csv_reader_advance(reader, error))
            return false;
    }
    for (int file = FILE_SIGNALS; file < READ_FILES; file++) {
        struct json_reader *reader = replay_json_of(replay, file);
        if (!reader->object)
            continue;
        line_reader_return(&reader->lines, point->files[file].mark);
        reader->time = point->files[file].time;
        if (!json_reader_advance(reader, error))
            return false;
    }
    replay->stacks_anew = point->files[FILE_STACKS].mark;
    /* Events are few, and the headers and names among them are needed. */
    bool is_read = replay_take_events(replay, point->time);
    *error = replay->error;
    return is_read;
}

bool replay_seek(struct feed *feed, int64_t epoch_ns, struct error *error)
{
    struct replay *replay = (struct replay *)feed;
    const struct checkpoint *point = NULL;
    ARRAY_EACH (known, &replay->checkpoints)
        point = known->time.ns <= epoch_ns && known->time.era == 0 ? known : point;
    /* One within the run needs no beginning, and must not move the run's start. */
    replay->has_begun = point && point->is_in_run;
    return restart(replay, point ? point->part : 0, error) &&
           (!point || return_to(replay, point, error));
}
