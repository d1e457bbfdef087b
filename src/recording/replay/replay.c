#include "recording/replay/replay.h"

#include <stdio.h>

#include "base/clock.h"
#include "recording/read/scope_reader.h"
#include "recording/read/signal_reader.h"
#include "recording/replay/replay_state.h"

/* Puts a row that was read into the tick. */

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

static bool replay_add_row(struct replay *replay, enum table_id table, union any_row *row)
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

void replay_position(const struct feed *feed, int64_t *done, int64_t *total)
{
    const struct replay *replay = (const struct replay *)feed;
    *done = replay->bytes_before;
    *total = replay->bytes_before + replay->bytes_after;
    for (int file = 0; file < READ_FILES; file++) {
        *done += line_reader_position(replay_lines_of(replay, file));
        *total += replay_lines_of(replay, file)->file_size;
    }
}

enum {
    EVENTS_PER_TICK_LIMIT = 65536
};

bool replay_take_events(struct replay *replay, struct file_time limit)
{
    struct json_reader *lines = &replay->event_lines;
    while (lines->object && file_time_compare(lines->time, limit) <= 0) {
        if (replay->tick.events.count < EVENTS_PER_TICK_LIMIT)
            event_state_take(&replay->events, lines->object, &replay->tick);
        if (!json_reader_advance(lines, &replay->error))
            return false;
    }
    return true;
}

/* A time in whole seconds stands for the middle of that second. */
static struct file_time time_of(const struct csv_reader *reader)
{
    return (struct file_time){reader->time.era,
                              reader->time.ns + (reader->clock.is_coarse ? NS_PER_S / 2 : 0)};
}

/* A program's own logs have no ticks, so they are given some. */
static bool make_up_next_time(const struct replay *replay, struct file_time *next)
{
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(replay->logs); i++)
        if (replay->logs[i].object)
            first_ns = MIN(first_ns, replay->logs[i].time.ns);
    bool is_near = first_ns - replay->time.ns < 3600 * NS_PER_S;
    *next = (struct file_time){0, is_near ? replay->time.ns + replay->info.interval_ns : first_ns};
    return first_ns < INT64_MAX;
}

/* monitor gives its processes and disks only whole seconds, so they make no tick beside others. */
static bool find_next_time(const struct replay *replay, struct file_time *next)
{
    if (replay->has_only_logs)
        return make_up_next_time(replay, next);
    bool is_found = false;
    int64_t next_delay_ns = 0;
    for (const struct csv_reader *reader = replay->readers; reader < replay->readers + TABLE_COUNT;
         reader++) {
        if (!reader->has_row)
            continue;
        struct file_time time = time_of(reader);
        int64_t delay_ns = reader->clock.is_coarse ? replay->info.interval_ns + NS_PER_S : 0;
        if (!is_found ||
            file_time_compare((struct file_time){time.era, time.ns + delay_ns},
                              (struct file_time){next->era, next->ns + next_delay_ns}) < 0) {
            *next = time;
            next_delay_ns = delay_ns;
            is_found = true;
        }
    }
    if (!is_found && replay->signal_lines.object)
        *next = replay->signal_lines.time;
    if (next->era == replay->time.era)
        next->ns = MAX(next->ns, replay->time.ns);
    return is_found || replay->signal_lines.object;
}

/* Rates start one interval into a run, so without a GPU only the header marks its first tick. */
static bool prefer_header(const struct replay *replay, struct file_time *next)
{
    const struct json_reader *events = &replay->event_lines;
    int64_t lead_ns = next->ns - events->time.ns;
    int64_t interval_ns =
        CLAMP(member_integer(events->object, "interval_ms"), 0, INT_MAX) * NS_PER_MS;
    if (events->time.era != next->era || interval_ns <= 0 || lead_ns < interval_ns ||
        lead_ns >= 2 * interval_ns)
        return false;
    *next = events->time;
    return true;
}

/* monitor has nvidia-smi's time for each GPU, and those are a few milliseconds apart. */
bool replay_is_same_sample(const struct csv_reader *reader, struct file_time time, int last_gpu)
{
    return reader->has_row && reader->time.era == time.era &&
           (reader->time.ns == time.ns ||
            (reader->table == &tables[TABLE_GPU] && reader->row.gpu.index > last_gpu &&
             reader->time.ns - time.ns < NS_PER_S));
}

/* Takes the rows that share the table's next time, if that is near enough. */
static bool take_rows(struct replay *replay, enum table_id table, struct file_time limit)
{
    struct csv_reader *reader = &replay->readers[table];
    /* A loop that is faster than the one which makes the ticks must not fall behind. */
    while (reader->has_row && reader->clock.is_coarse && reader->time.era == limit.era &&
           time_of(reader).ns < replay->time.ns - NS_PER_S)
        if (!csv_reader_advance(reader, &replay->error))
            return false;
    if (!reader->has_row || file_time_compare(time_of(reader), limit) > 0)
        return true;
    struct file_time time = reader->time;
    for (int count = 0, last_gpu = 0; replay_is_same_sample(reader, time, last_gpu); count++) {
        last_gpu = reader->row.gpu.index;
        if (count == ROWS_PER_TICK_LIMIT)
            return error_set(&replay->error, "%s has more than %d rows with one time",
                             reader->lines.path, ROWS_PER_TICK_LIMIT);
        if (!replay_add_row(replay, table, &reader->row))
            return error_out_of_memory(&replay->error);
        replay->last_row_ns[table] = time.ns;
        if (!csv_reader_advance(reader, &replay->error))
            return false;
    }
    return true;
}

/* In whole seconds, the samples of one second cannot be told apart or put in their places. */
static bool check_resolution(struct replay *replay)
{
    const struct tick *tick = &replay->tick;
    enum table_id table = TABLE_COUNT;
    for (size_t i = 1; replay->readers[TABLE_GPU].clock.is_coarse && i < tick->gpus.count; i++)
        table = tick->gpus.items[i].index == tick->gpus.items[0].index ? TABLE_GPU : table;
    for (size_t i = 1; replay->readers[TABLE_THREADS].clock.is_coarse && i < tick->threads.count;
         i++)
        table = tick->threads.items[i].tid == tick->threads.items[0].tid ? TABLE_THREADS : table;
    return table == TABLE_COUNT ||
           error_set(
               &replay->error,
               "%s has several samples a second, but its timestamps have lost their milliseconds",
               replay->readers[table].lines.path);
}

/* Takes those that follow the last tick, up to the next header. */
static bool replay_take_last_events(struct replay *replay)
{
    struct json_reader *lines = &replay->event_lines;
    while (lines->object && (!replay->events.has_header ||
                             strcmp(member_text(lines->object, "type"), "header") != 0)) {
        tick_clear(&replay->tick);
        event_state_take(&replay->events, lines->object, &replay->tick);
        if (!json_reader_advance(lines, &replay->error))
            return false;
    }
    return true;
}

static bool take_signals(struct replay *replay, struct file_time limit)
{
    struct json_reader *lines = &replay->signal_lines;
    /* Only the latest values are needed to follow progress, and the next line has them whole. */
    if (replay->options.only_progress && replay->signals.series.count >= SERIES_LIMIT / 2) {
        signals_free(&replay->signals);
        signals_init(&replay->signals);
    }
    if (replay->tick.starts_run)
        snprintf(replay->run_number, sizeof replay->run_number, "%u", ++replay->runs);
    replay->signals.now_ns = replay->tick.monotonic_ns;
    replay->changed.series.count = 0;
    while (lines->object && file_time_compare(lines->time, limit) <= 0) {
        struct series *series =
            signal_line_take(&replay->signals, lines->object, replay->run_number);
        if (series && replay->changed.series.count < SERIES_LIMIT)
            (void)ARRAY_ADD(&replay->changed.series, series);
        if (!json_reader_advance(lines, &replay->error))
            return false;
    }
    return true;
}

static bool take_stacks(struct replay *replay, struct file_time limit)
{
    struct json_reader *lines = &replay->stack_lines;
    while (lines->object && file_time_compare(lines->time, limit) <= 0) {
        /* Earlier lines, as after a seek, are needed only for their numbers. */
        replay->tick.stacks.rows.count = 0;

        stack_reader_take(&replay->stacks, lines->object, &replay->tick.stacks);
        if (lines->time.ns < replay->time.ns - replay->info.interval_ns)
            replay->tick.stacks.rows.count = 0;
        if (!json_reader_advance(lines, &replay->error))
            return false;
        if (stack_line_is_anew(lines->object))
            replay->stacks_anew = lines->mark;
    }
    return true;
}

static bool take_logs(struct replay *replay, struct file_time time)
{
    /* A run's last tick read its scopes a little after its own time. */
    struct file_time next = {0};
    int64_t interval_ns = replay->info.interval_ns;
    bool is_last = !find_next_time(replay, &next) || next.ns - time.ns > 2 * interval_ns;
    int64_t limit_ns = time.ns + (is_last ? interval_ns : 0);
    replay_bridge_scopes(replay, limit_ns);
    for (struct json_reader *log = replay->logs; log < replay->logs + COUNT_OF(replay->logs);
         log++) {
        while (log->object && log->time.ns <= limit_ns) {
            scope_line_take(&replay->tick.scopes, log->object, log->time.ns);
            if (!json_reader_advance(log, &replay->error))
                return false;
        }
    }
    return true;
}

static int compare_gaps(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

int64_t replay_median_gap(int64_t *gaps_ns, size_t count)
{
    array_sort(gaps_ns, count, sizeof *gaps_ns, compare_gaps);
    return gaps_ns[count / 2];
}

/* Without a header, only a gap tells one run from the next, which may have another interval. */
static bool follows_gap(struct replay *replay, int64_t gap_ns)
{
    int64_t *gaps_ns = replay->gaps_ns;
    bool is_gap = gap_ns > MAX(5 * replay->info.interval_ns, 5 * NS_PER_S / 2);
    memmove(gaps_ns + 1, gaps_ns, 2 * sizeof *gaps_ns);
    gaps_ns[0] = gap_ns;
    if (gaps_ns[2])
        replay->info.interval_ns =
            replay_median_gap((int64_t[]){gaps_ns[0], gaps_ns[1], gaps_ns[2]}, 3);
    return is_gap;
}

static void stamp(struct replay *replay, struct file_time time)
{
    struct tick *tick = &replay->tick;
    int64_t gap_ns = time.ns - replay->time.ns;
    tick->monotonic_ns = time.ns;
    tick->starts_run = !replay->time.ns || replay->events.starts_run ||
                       time.era != replay->time.era ||
                       (!replay->events.has_header && gap_ns > 0 && follows_gap(replay, gap_ns));
    tick->elapsed_ns = tick->starts_run ? 0 : MAX(gap_ns, 0);
    ARRAY_EACH (event, &tick->events)
        if (event->type == EVENT_SUSPEND)
            tick->elapsed_ns = 0;
    replay->events.starts_run = false;
    replay->time = time;
}

static bool read_tick(struct replay *replay, struct file_time time, int64_t slack_ns)
{
    struct file_time same = {time.era, time.ns + slack_ns};
    tick_clear(&replay->tick);
    text_pool_clear(&replay->texts);
    if (!replay_take_events(replay, same))
        return false;
    stamp(replay, time);
    /* monitor's tables each have their own loop. */
    struct file_time near = {time.era, time.ns + replay->info.interval_ns / 2};
    for (enum table_id table = 0; table < TABLE_COUNT; table++)
        if (!take_rows(replay, table, near))
            return false;
    return check_resolution(replay) && take_signals(replay, same) && take_stacks(replay, same) &&
           ((!replay->logs[0].object && !replay->logs[1].object) || take_logs(replay, time));
}

static int compare_place(const struct replay *replay, struct file_time time, struct place place)
{
    return replay->part != place.part ? COMPARE(replay->part, place.part)
                                      : file_time_compare(time, place.time);
}

static bool go_to_next_part(struct replay *replay)
{
    if (replay->part + 1 >= replay->parts.count || replay->part >= replay->until.part)
        return false;
    replay->has_failed = !replay_take_last_events(replay);
    replay_leave_part(replay);
    replay->has_failed =
        replay->has_failed || !replay_open_part(replay, replay->part + 1, &replay->error);
    replay->events.is_in_new_part = true;
    replay->time = (struct file_time){0, MIN(replay->time.ns, replay->event_lines.time.ns)};
    return !replay->has_failed;
}

/* Nothing of the runs that were passed over may count in this one. */
static void begin_given_run(struct replay *replay, struct file_time time)
{
    signals_free(&replay->signals);
    signals_init(&replay->signals);
    memset(replay->last_row_ns, 0, sizeof replay->last_row_ns);
    replay->info.start_ns = time.ns;
    replay->first_record = SIZE_MAX;
    replay->has_begun = true;
}

static const struct tick *replay_next(struct feed *feed)
{
    struct replay *replay = (struct replay *)feed;
    for (struct file_time time = {0}; !replay->has_failed;) {
        if (!find_next_time(replay, &time)) {
            if (go_to_next_part(replay))
                continue;
            return NULL;
        }
        /*
         * A spreadsheet rounds the rows' times, and a header is written a little before its tick.
         */
        int64_t slack_ns =
            prefer_header(replay, &time) ? replay->info.interval_ns / 2 : 2 * NS_PER_MS;
        if (compare_place(replay, time, replay->until) >= 0)
            return NULL;
        bool is_given = compare_place(replay, time, replay->from) >= 0;
        if (is_given && !replay->has_begun)
            begin_given_run(replay, time);
        replay->has_failed = !read_tick(replay, time, slack_ns);
        if (replay->options.is_for_viewing)
            replay_note_position(replay);
        if (!is_given || replay->has_failed)
            continue;
        replay->last_record = replay->events.records.count;
        replay->first_record = MIN(replay->first_record, replay->last_record);
        return &replay->tick;
    }
    return NULL;
}

static void replay_close(struct feed *feed)
{
    struct replay *replay = (struct replay *)feed;
    replay_close_files(replay);
    ARRAY_EACH (point, &replay->checkpoints)
        ARRAY_FREE(&point->open_scopes);
    ARRAY_FREE(&replay->checkpoints);
    ARRAY_FREE(&replay->open_scopes);
    prefix_list_free(&replay->parts);
    ARRAY_FREE(&replay->changed.series);
    event_state_free(&replay->events);
    stack_reader_free(&replay->stacks);
    signals_free(&replay->signals);
    tick_free(&replay->tick);
    text_pool_free(&replay->texts);
    ARRAY_FREE(&replay->info.devices);
    ARRAY_FREE(&replay->info.targets);
    ARRAY_FREE(&replay->info.notices);
    free(replay);
}

static bool replay_finish(struct feed *feed, uint64_t *skipped_lines, enum wholeness *wholeness,
                          struct error *error)
{
    struct replay *replay = (struct replay *)feed;
    bool is_last_run = replay->until.part == SIZE_MAX;
    bool is_read = !replay->has_failed && replay_take_last_events(replay);
    tick_clear(&replay->tick);
    /* A run that was begun, and has no tick yet. */
    if (!is_read ||
        (is_last_run && !replay_take_events(replay, (struct file_time){INT_MAX, INT64_MAX}))) {
        *error = replay->error;
        return false;
    }
    /* Many ranks' recordings are kept at once, and descriptors are few. */
    replay_leave_part(replay);
    *skipped_lines = replay->skipped_lines;
    *wholeness = replay_judge_wholeness(replay);
    return true;
}

struct replay *replay_open_whole(const struct recording_files *files, struct replay_options options,
                                 struct error *error)
{
    struct replay *replay = calloc(1, sizeof *replay);
    if (!replay) {
        error_out_of_memory(error);
        return NULL;
    }
    replay->feed = (struct feed){&replay->info,      replay_next,     replay_close, replay_seek,
                                 replay_skip_scopes, replay_position, replay_finish};
    replay->options = options;
    replay->info.filter = &replay->no_filter;
    replay->events.info = &replay->info;
    signals_init(&replay->signals);
    replay->files = *files;
    replay->until.part = SIZE_MAX;
    replay->run_count = 1;
    if (files->is_rolling)
        replay->parts = catalogue_parts(files->prefix);
    if (replay_open_part(replay, 0, error))
        return replay;
    replay_close(&replay->feed);
    return NULL;
}

struct feed *replay_open(const struct recording_files *files, struct replay_options options,
                         struct error *error)
{
    struct replay *replay = replay_open_whole(files, options, error);
    if (replay && !replay_choose_run(replay, files, error)) {
        replay_close(&replay->feed);
        return NULL;
    }
    return replay ? &replay->feed : NULL;
}

void replay_run(const struct feed *feed, int *number, int *count)
{
    *number = ((const struct replay *)feed)->run_number_given;
    *count = ((const struct replay *)feed)->run_count;
}
