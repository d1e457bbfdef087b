/* Opens a recording's files, each at its first line. */

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "model/signals/progress.h"
#include "model/signals/traced.h"
#include "recording/format.h"
#include "recording/replay/replay_state.h"

enum {
    SURVEYED_TICKS = 9
};

struct json_reader *replay_json_of(struct replay *replay, int file)
{
    if (file >= FILE_SCOPE_LOG)
        return &replay->logs[file - FILE_SCOPE_LOG];
    return file == FILE_EVENTS    ? &replay->event_lines
           : file == FILE_SIGNALS ? &replay->signal_lines
                                  : &replay->stack_lines;
}

/* Reads a table's first ticks, for its interval and for what its times tell of the zone. */
static void survey(struct replay *replay, const char *path, enum table_id table,
                   struct time_hint *hint)
{
    struct csv_reader *reader = &replay->readers[table];
    struct error ignored;
    int64_t gaps_ns[SURVEYED_TICKS];
    size_t count = 0;
    bool is_read = csv_reader_open(reader, path, &tables[table], *hint, &ignored);
    struct file_time last = reader->time;
    for (int last_gpu = 0; is_read && reader->has_row && count < SURVEYED_TICKS;) {
        if (!replay_is_same_sample(reader, last, last_gpu)) {
            gaps_ns[count++] = llabs(reader->time.ns - last.ns);
            last = reader->time;
        }
        last_gpu = reader->row.gpu.index;
        is_read =
            reader->row_count < 4 * ROWS_PER_TICK_LIMIT && csv_reader_advance(reader, &ignored);
    }
    *hint = reader->clock.hint;
    int64_t interval_ns = count > 0 ? replay_median_gap(gaps_ns, count) : 0;
    if (interval_ns && (!replay->info.interval_ns || interval_ns < replay->info.interval_ns))
        replay->info.interval_ns = interval_ns;
    csv_reader_close(reader);
}

static bool open_tables(struct replay *replay, const struct recording_files *files,
                        struct error *error)
{
    struct time_hint hint = json_reader_zone(&replay->event_lines);
    /* Sensors and jobs have rows only at some ticks, which say nothing of the interval. */
    for (enum table_id table = 0; table < TABLE_COUNT; table++)
        if (files->paths[table][0] && table != TABLE_SENSORS && table != TABLE_JOBS)
            survey(replay, files->paths[table], table, &hint);
    if (!replay->info.interval_ns)
        replay->info.interval_ns = NS_PER_S / 2;

    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        if (files->paths[table][0] && !csv_reader_open(&replay->readers[table], files->paths[table],
                                                       &tables[table], hint, error))
            return false;
        replay->info.has_table[table] |= files->paths[table][0] != '\0';
    }
    if (!replay->options.is_for_viewing) {
        replay->readers[TABLE_SENSORS].key = metric_find(&tables[TABLE_SENSORS], "sensor");
        replay->readers[TABLE_SENSORS].is_wanted = sensor_is_judged;
    }
    return true;
}

static bool open_events(struct replay *replay, const char *path, struct error *error)
{
    struct json_reader *lines = &replay->event_lines;
    if (*path && (!json_reader_open(lines, path, error) || !json_reader_advance(lines, error)))
        return false;
    int64_t version = member_integer(lines->object, "format_version");
    return version <= FORMAT_VERSION ||
           error_set(error, "%s is in format version %lld, and this gpuwhy reads up to %d", path,
                     (long long)version, FORMAT_VERSION);
}

/* It may say yes to too much: the name could be anywhere in the line. */
static bool may_count_progress(const char *line, const void *context)
{
    const struct replay *replay = context;
    const char *wanted =
        replay->options.progress ? replay->options.progress : replay->info.progress;
    const char *name = strstr(line, "\"name\":\"");
    if (!name || (wanted && strpbrk(wanted, "\"\\")))
        return true;
    char text[256];
    name += strlen("\"name\":\"");
    text_copy_span(text, sizeof text, name, strcspn(name, "\""));
    /* Until the header has been taken, it is not known what that names. */
    return !replay->time.ns || strchr(text, '\\') || progress_is_named(wanted, text) ||
           engine_gauge_named(text) || traced_is_judged(text);
}

static bool open_signals(struct replay *replay, const char *path, struct error *error)
{
    struct json_reader *lines = &replay->signal_lines;
    if (!*path)
        return true;
    if (!json_reader_open(lines, path, error))
        return false;
    lines->wants = replay->options.only_progress ? may_count_progress : NULL;
    lines->context = replay;
    replay->info.signals = &replay->signals;
    replay->tick.signals = &replay->changed;
    return json_reader_advance(lines, error);
}

static bool open_stacks(struct replay *replay, const char *path, struct error *error)
{
    replay->stacks_anew = (struct line_mark){0};
    replay->stacks.has_begun = false;
    replay->info.has_stacks |= *path != '\0';
    if (!*path || !json_reader_open(&replay->stack_lines, path, error))
        return !*path;
    return json_reader_advance(&replay->stack_lines, error);
}

static bool open_logs(struct replay *replay, struct error *error)
{
    replay->has_only_logs = true;
    for (int file = 0; file < READ_FILES; file++) {
        const char *path = replay->files.paths[file];
        replay->has_only_logs &= file >= FILE_SCOPE_LOG || !*path;
        if (file < FILE_SCOPE_LOG || !*path)
            continue;
        if (!json_reader_open(replay_json_of(replay, file), path, error))
            return false;
        replay_json_of(replay, file)->is_scope_log = true;
        if (!json_reader_advance(replay_json_of(replay, file), error))
            return false;
    }
    return true;
}

static bool open_files(struct replay *replay, struct error *error)
{
    const struct recording_files *files = &replay->files;
    return open_events(replay, files->paths[FILE_EVENTS], error) &&
           open_tables(replay, files, error) &&
           open_signals(replay, files->paths[FILE_SIGNALS], error) &&
           open_stacks(replay, files->paths[FILE_STACKS], error) && open_logs(replay, error);
}

static void gather_part(struct recording_files *files, const char *prefix)
{
    TEXT_COPY(files->prefix, prefix);
    recording_gather(files);
}

static int64_t size_of(struct recording_files *files, const char *prefix)
{
    struct stat status;
    int64_t size = 0;
    gather_part(files, prefix);
    for (int file = 0; file < READ_FILES; file++)
        size += stat(files->paths[file], &status) == 0 ? status.st_size : 0;
    return size;
}

/* A part that has been deleted meanwhile has no files, and so no ticks. */
bool replay_open_part(struct replay *replay, size_t part, struct error *error)
{
    replay->bytes_before = replay->bytes_after = 0;
    for (size_t i = 0; i < replay->parts.count; i++)
        if (i != part)
            *(i < part ? &replay->bytes_before : &replay->bytes_after) +=
                size_of(&replay->files, replay->parts.items[i]);
    if (part < replay->parts.count)
        gather_part(&replay->files, replay->parts.items[part]);
    replay->part = part;
    return open_files(replay, error);
}

const struct line_reader *replay_lines_of(const struct replay *replay, int file)
{
    if (file < TABLE_COUNT)
        return &replay->readers[file].lines;
    return &replay_json_of((struct replay *)replay, file)->lines;
}

void replay_leave_part(struct replay *replay)
{
    for (int file = 0; file < READ_FILES; file++) {
        const struct line_reader *lines = replay_lines_of(replay, file);
        struct error notice;
        if (line_reader_tell_damage(lines, &notice))
            notice_add(&replay->info.notices, &notice);
        replay->skipped_lines += lines->damage.count;
        /* A program may still be writing its own logs. */
        replay->has_cut_file |= lines->was_cut && replay->has_begun && file < FILE_SCOPE_LOG;
        replay->has_cut_gzip |= lines->was_cut && lines->gzip && replay->has_begun;
    }
    replay_close_files(replay);
}

void replay_close_files(struct replay *replay)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        csv_reader_close(&replay->readers[table]);
    for (int file = FILE_EVENTS; file < READ_FILES; file++) {
        json_reader_close(replay_json_of(replay, file));
        *replay_json_of(replay, file) = (struct json_reader){0};
    }
    memset(replay->readers, 0, sizeof replay->readers);
}

/* Finds the runs that follow each other in a recording's files, and whether one is whole. */

typedef ARRAY(struct place) place_list;

/* The other events do not bear on where a run begins, and may be many. */
static bool may_mark_run(const char *line, const void *unused)
{
    (void)unused;
    return strstr(line, "\"header\"") || strstr(line, "\"end\"") || strstr(line, "\"suspend\"") ||
           strstr(line, "\"command_exit\"");
}

static int count_headers(const struct replay *replay)
{
    struct recording_files files = replay->files;
    struct run_info info = {0};
    struct event_state state = {.info = &info};
    struct tick tick = {0};
    struct error ignored;
    int count = 0;
    for (size_t part = 0; part < MAX(replay->parts.count, 1) && count < 2; part++) {
        struct json_reader lines = {0};
        if (part > 0) {
            TEXT_COPY(files.prefix, replay->parts.items[part]);
            recording_gather(&files);
        }
        bool is_open = json_reader_open(&lines, files.paths[FILE_EVENTS], &ignored);
        lines.wants = may_mark_run;
        state.is_in_new_part = part > 0;
        while (is_open && count < 2 && json_reader_advance(&lines, &ignored) && lines.object) {
            tick_clear(&tick);
            event_state_take(&state, lines.object, &tick);
            count += state.starts_run;
            state.starts_run = false;
        }
        json_reader_close(&lines);
    }
    tick_free(&tick);
    event_state_free(&state);
    ARRAY_FREE(&info.devices);
    ARRAY_FREE(&info.targets);
    return count;
}

/* A file that cannot be read is left for the replay itself to complain of. */
static place_list find_runs(const struct recording_files *files, struct replay_options options)
{
    struct error ignored;
    place_list starts = {0};
    struct replay *replay = replay_open_whole(files, options, &ignored);
    for (const struct tick *tick; replay && (tick = replay->feed.next(&replay->feed));)
        if (tick->starts_run)
            (void)ARRAY_ADD(&starts, ((struct place){replay->part, replay->time}));
    if (replay)
        replay->feed.close(&replay->feed);
    return starts;
}

/* Finding the runs takes as long as reading them, and most recordings have one. */
static bool has_one_run(const struct replay *replay)
{
    int table = 0;
    while (table < TABLE_COUNT && !replay->readers[table].has_row)
        table++;
    int headers = count_headers(replay);
    if (headers > 1 || table == TABLE_COUNT)
        return headers <= 1;
    /* monitor's files may have been appended to. */
    if (headers == 1)
        return replay->readers[table].time.ns > replay->event_lines.time.ns - NS_PER_S;
    /* The system's table is the smallest, and will do if it has been there from the start. */
    const struct csv_reader *system = &replay->readers[TABLE_SYSTEM];
    if (system->has_row && system->time.ns <= replay->readers[table].time.ns)
        table = TABLE_SYSTEM;
    struct recording_files *one_table = calloc(1, sizeof *one_table);
    place_list starts = {0};
    if (one_table) {
        TEXT_COPY(one_table->paths[table], replay->files.paths[table]);
        starts = find_runs(one_table, (struct replay_options){0});
    }
    free(one_table);
    size_t count = starts.count;
    ARRAY_FREE(&starts);
    return count <= 1;
}

bool replay_choose_run(struct replay *replay, const struct recording_files *files,
                       struct error *error)
{
    int number = replay->options.run;
    if (number == EVERY_RUN)
        return true;
    place_list starts = has_one_run(replay) ? (place_list){0} : find_runs(files, replay->options);
    replay->run_count = (int)CLAMP(starts.count, 1, INT_MAX);
    bool is_there = catalogue_settle_run(files->prefix, replay->run_count, &number, error);
    replay->run_number_given = number;
    if (is_there && starts.items && number > 1)
        replay->from = starts.items[number - 1];
    if (is_there && starts.items && number < replay->run_count)
        replay->until = starts.items[number];
    ARRAY_FREE(&starts);
    return is_there;
}

static bool has_recorder(const char *events_path)
{
    int fd = open(events_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_held = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (fd >= 0)
        close(fd);
    return is_held;
}

/* These have a row at every tick. */
static bool ends_early(const struct replay *replay, int64_t end_ns)
{
    int64_t last_ns = end_ns - 2 * replay->info.interval_ns - NS_PER_S;
    const int64_t *rows_ns = replay->last_row_ns;
    return (rows_ns[TABLE_GPU] && rows_ns[TABLE_GPU] < last_ns) ||
           (rows_ns[TABLE_SYSTEM] && rows_ns[TABLE_SYSTEM] < last_ns);
}

static enum wholeness judge_records(struct replay *replay, size_t first, size_t last)
{
    const char *name = replay->files.prefix, *loss = NULL;
    const struct run_record *record = NULL;
    bool is_last_run = replay->until.part == SIZE_MAX;
    bool lacks_earlier_end = false, was_paused = false;
    for (size_t i = first; i <= last; i++) {
        lacks_earlier_end |= record && record->lacks_end;
        record = &replay->events.records.items[i - 1];
        loss = loss ? loss : record->loss;
        was_paused |= record->was_paused;
    }
    bool lacks_end = record && record->lacks_end;
    bool is_lone_part = !replay->files.is_rolling && recording_is_part(name);
    bool is_growing = lacks_end && is_last_run && has_recorder(replay->files.paths[FILE_EVENTS]);
    bool has_short_file =
        (replay->has_cut_gzip && is_last_run) ||
        (record && record->end_ns &&
         ((replay->has_cut_file && is_last_run) || ends_early(replay, record->end_ns)));
    enum wholeness wholeness = RUN_WHOLE;
    struct error notice;
    if (lacks_earlier_end || (lacks_end && !is_growing)) {
        error_set(&notice, "%s was cut short: its recorder was killed, or could not write", name);
        notice_add(&replay->info.notices, &notice);
        wholeness = RUN_CUT_SHORT;
    } else if (has_short_file && !loss) {
        error_set(&notice, "%s was cut short: some of its files end before its run did", name);
        notice_add(&replay->info.notices, &notice);
        wholeness = RUN_CUT_SHORT;
    } else if (is_growing) {
        error_set(&notice, "%s is still being recorded", name);
        notice_add(&replay->info.notices, &notice);
        wholeness = RUN_GROWING;
    } else if (record && record->end_ns && record->has_command && !record->has_exit &&
               !is_lone_part) {
        error_set(&notice, "%s ends while its command was still running", name);
        notice_add(&replay->info.notices, &notice);
        wholeness = RUN_ENDED_EARLY;
    }
    if (loss)
        error_set(&notice, "%s hit a limit: %s", name, loss);
    else if (replay->signals.dropped_series > 0)
        error_set(&notice, "%s hit a limit: it has more series or frames than can be read", name);
    else
        return wholeness;
    notice_add(&replay->info.notices, &notice);
    return MAX(wholeness, was_paused ? RUN_GAPPED : RUN_LIMITED);
}

enum wholeness replay_judge_wholeness(struct replay *replay)
{
    /* Without a tick, the header is all that there is. */
    size_t last = replay->has_begun ? replay->last_record : replay->events.records.count;
    size_t first = MAX(MIN(replay->first_record, last), 1);
    enum wholeness wholeness = judge_records(replay, first, last);
    const struct run_record *oldest =
        first <= last ? &replay->events.records.items[first - 1] : NULL;
    if (!oldest || !oldest->is_continued || !replay->files.is_rolling)
        return wholeness;
    struct error notice;
    error_set(&notice, "%s hit a limit: the start of its run was deleted; see --max-size",
              replay->files.prefix);
    notice_add(&replay->info.notices, &notice);
    /* A command is judged as a whole. Of a machine, the latest hours are what is wanted. */
    return oldest->has_command ? MAX(wholeness, RUN_GAPPED) : wholeness;
}
