/* Opens a recording's files, each at its first line. */
#include <sys/stat.h>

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
