/* Goes to any time of a recording, from the last checkpoint before it. */
#include "recording/replay/replay_state.h"

enum {
    CHECKPOINT_BYTES = 4 << 20
};

static void add_checkpoint(struct replay *replay)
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
        point.files[file].mark = replay_json_of(replay, file)->mark;
        point.files[file].time = replay_json_of(replay, file)->time;
    }
    point.files[FILE_STACKS].mark = replay->stacks_anew;
    point.files[FILE_STACKS].time.ns = 0;
    ARRAY_COPY(&point.open_scopes, &replay->open_scopes);
    if (!ARRAY_ADD(&replay->checkpoints, point))
        ARRAY_FREE(&point.open_scopes);
}

void replay_note_position(struct replay *replay)
{
    /* No time is counted: only what stays open matters here. */
    struct scope_count count = {.open = &replay->open_scopes, .since_ns = INT64_MAX};
    if (replay->tick.starts_run)
        replay->open_scopes.count = 0;
    ARRAY_EACH (event, &replay->tick.scopes.list)
        scope_count_follow(&count, event);
    add_checkpoint(replay);
}

static void tell_scope(struct replay *replay, enum scopelog_kind kind,
                       const struct open_scope *scope, int64_t time_ns)
{
    struct scopelog_event event = {kind,
                                   scope->who.pid,
                                   scope->who.tid,
                                   .id = scope->id,
                                   .start_ns = scope->start_ns,
                                   .time_ns = time_ns,
                                   .app = "",
                                   .name = scope->who.name,
                                   .tag = ""};
    scope_events_add(&replay->tick.scopes, &event);
}

void replay_bridge_scopes(struct replay *replay, int64_t until_ns)
{
    struct scope_jump *jump = &replay->jump;
    for (size_t i = jump->is_new ? replay->open_scopes.count : 0; i-- > 0;)
        tell_scope(replay, SCOPELOG_UNFINISHED, &replay->open_scopes.items[i],
                   replay->open_scopes.items[i].start_ns);
    jump->is_new = false;
    for (; jump->left > 0 && jump->next->start_ns <= until_ns; jump->next++, jump->left--)
        tell_scope(replay, SCOPELOG_BEGIN, jump->next, jump->next->start_ns);
}

static bool return_lines_to(struct replay *replay, int file, const struct checkpoint *point,
                            struct error *error)
{
    struct json_reader *reader = replay_json_of(replay, file);
    line_reader_return(&reader->lines, point->files[file].mark);
    reader->time = point->files[file].time;
    if (file == FILE_SCOPE_LOG)
        replay->jump =
            (struct scope_jump){true, point->open_scopes.items, point->open_scopes.count};
    return json_reader_advance(reader, error);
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
    replay->open_scopes.count = 0;
    replay->jump = (struct scope_jump){0};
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
    for (int file = FILE_SIGNALS; file < READ_FILES; file++)
        if (replay_json_of(replay, file)->object && !return_lines_to(replay, file, point, error))
            return false;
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

/* From the last checkpoint but one, so that some megabytes of them are left. */
void replay_skip_scopes(struct feed *feed, int64_t epoch_ns)
{
    struct replay *replay = (struct replay *)feed;
    const struct checkpoint *last = NULL, *point = NULL;
    ARRAY_EACH (known, &replay->checkpoints) {
        if (known->time.ns > epoch_ns || known->time.era != 0)
            break;
        point = last;
        last = known;
    }
    for (int file = FILE_SCOPE_LOG; point && point->part == replay->part && file < READ_FILES;
         file++) {
        struct json_reader *log = replay_json_of(replay, file);
        if (log->object && point->files[file].mark.offset > log->mark.offset)
            replay->has_failed |= !return_lines_to(replay, file, point, &replay->error);
    }
}
