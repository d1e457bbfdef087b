#include "recording/write/writer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/idmap.h"
#include "base/text.h"
#include "base/translate.h"
#include "recording/format.h"
#include "recording/paths.h"
#include "recording/write/csv_row.h"
#include "recording/write/event_lines.h"
#include "recording/write/scope_logs.h"
#include "recording/write/signal_lines.h"
#include "recording/write/stack_lines.h"

enum {
    /* Past this many changed names, they are announced again rather than remembered. */
    NAMES_REMEMBERED = 16384,
};

struct writer {
    char prefix[PATH_MAX];
    struct line_file files[FILE_SCOPE_LOG];
    struct scope_log_writer logs;
    line_sink *sink; /* in place of the files, or NULL */
    void *sink_context;
    struct disk_budget disk_budget;
    size_watcher *watcher;
    void *watcher_context;
    enum priority keeps;    /* and all that is worth more */
    enum priority left_out; /* one more than the most that was, in this tick */
    bool lacks_disk;        /* as opposed to budget */
    bool has_gaps;
    bool is_taken[FILE_COUNT]; /* by another program */
    notice_list news;
    struct buffer notes; /* events that wait for room rather than being left out */
    struct signal_lines signal_lines;
    struct stack_lines stack_lines;
    const struct signals *signals;
    bool is_cut[FILE_COUNT]; /* for the JSON files */
    struct csv_layout layouts[TABLE_COUNT];
    struct buffer rows;
    struct buffer events;
    struct idmap announced_names;
    size_t warnings_written;
    int64_t ticks;
    int64_t last_epoch_ns, now_ns;
    bool has_failed, was_hung;
};

static void destroy(struct writer *writer)
{
    for (int file = 0; file < FILE_SCOPE_LOG; file++)
        line_file_abandon(&writer->files[file]);
    for (int table = 0; table < TABLE_COUNT; table++)
        csv_layout_free(&writer->layouts[table]);
    buffer_free(&writer->rows);
    buffer_free(&writer->events);
    idmap_free(&writer->announced_names);
    scope_logs_free(&writer->logs);
    signal_lines_free(&writer->signal_lines);
    stack_lines_free(&writer->stack_lines);
    buffer_free(&writer->notes);
    ARRAY_FREE(&writer->news);
    free(writer);
}

static void give_up_file(struct writer *writer, int file)
{
    char path[PATH_MAX];
    struct error text;
    error_set(&text, "another program has changed %s, so it is no longer written",
              recording_path(writer->prefix, file, path));
    event_line_warning(&writer->notes, writer->last_epoch_ns, text.english, true);
    notice_add(&writer->news, &text);
    writer->is_taken[file] = writer->has_gaps = true;
}

static bool append(struct writer *writer, int file, struct buffer *lines, struct error *error)
{
    char path[PATH_MAX];
    bool is_taken = file < FILE_SCOPE_LOG && !line_file_is_ours(&writer->files[file]);
    if (writer->watcher)
        writer->watcher(writer->watcher_context, writer->disk_budget.written + lines->length);
    disk_budget_take(&writer->disk_budget, lines->length);
    bool is_written =
        is_taken ||
        (file < FILE_SCOPE_LOG ? line_file_append(&writer->files[file], lines, error)
                               : scope_log_append(recording_path(writer->prefix, file, path),
                                                  lines->data, lines->length, &is_taken, error));
    if (is_taken)
        give_up_file(writer, file);
    return is_written;
}

/* Writes the lines whatever the limits, and empties them. */
static bool emit(struct writer *writer, int file, struct buffer *lines, struct error *error)
{
    bool is_written = !lines->failed || error_out_of_memory(error);
    if (is_written && lines->length > 0 && writer->sink)
        writer->sink(writer->sink_context, file, lines);
    else if (is_written && lines->length > 0 && !writer->is_taken[file])
        is_written = append(writer, file, lines, error);
    buffer_clear(lines);
    return is_written;
}

static enum priority least_priority(struct writer *writer, uint64_t bytes)
{
    enum priority by_disk = priority_by_free_space(&writer->disk_budget, bytes);
    enum priority by_budget = priority_by_budget(&writer->disk_budget, bytes);
    if (MAX(by_disk, by_budget) > PRIORITY_DETAIL)
        writer->lacks_disk = by_disk > by_budget;
    return writer->sink ? PRIORITY_DETAIL : MAX(by_disk, by_budget);
}

/* Gives false if the lines were left out; for another cause than room, `has_failed` is set too. */
static bool emit_if_room(struct writer *writer, int file, enum priority priority,
                         struct buffer *lines, struct error *error)
{
    bool has_room = lines->length == 0 || least_priority(writer, lines->length) <= priority;
    if (!writer->has_failed && has_room && emit(writer, file, lines, error))
        return true;
    if (!writer->has_failed && has_room) {
        writer->lacks_disk =
            disk_budget_ran_out(&writer->disk_budget, error->number, writer->now_ns);
        writer->has_failed = !writer->lacks_disk;
    }
    writer->left_out = MAX(writer->left_out, priority + 1);
    buffer_clear(lines);
    return false;
}

static void tell_of_limit(struct writer *writer, enum priority keeps)
{
    struct error text;
    keeps = MIN(keeps, PRIORITY_TOTALS);
    writer->has_gaps |= keeps > PRIORITY_SAMPLES;
    if (keeps == writer->keeps)
        return;
    if (keeps == PRIORITY_DETAIL && writer->was_hung) {
        error_set(&text, "the disk answers again, and all is recorded");
    } else if (keeps == PRIORITY_DETAIL) {
        error_set(&text, "there is room again, and all is recorded");
    } else {
        writer->was_hung = writer->lacks_disk && writer->disk_budget.is_hung;
        if (writer->was_hung)
            error_set(&text, "the disk does not answer");
        else if (writer->lacks_disk)
            error_set(&text, "the disk has little or no free space; see --reserve");
        else
            error_set(&text, "the recording is near its size limit; see --budget and --max-size");
        error_prefix(
            &text, keeps == PRIORITY_SAMPLES ? N_("detail is left out") : N_("recording is paused"),
            ": ");
    }
    event_line_limit(&writer->notes, writer->last_epoch_ns,
                     (const char *[]){"all", "less", "nothing"}[keeps], text.english);
    notice_add(&writer->news, &text);
    writer->keeps = keeps;
}

/* On a disk that is full they are kept, and tried again. */
static void emit_notes(struct writer *writer, struct error *error)
{
    buffer_bytes(&writer->rows, writer->notes.data, writer->notes.length);
    if (emit_if_room(writer, FILE_EVENTS, PRIORITY_ALWAYS, &writer->rows, error))
        buffer_clear(&writer->notes);
}

static bool open_tables(struct writer *writer, const char *prefix, const struct run_info *info,
                        struct error *error)
{
    char path[PATH_MAX];
    for (int table = 0; table < TABLE_COUNT; table++) {
        struct line_file *file = &writer->files[table];
        if (info->has_table[table] &&
            (!line_file_open(file, recording_path(prefix, table, path), false, error) ||
             !csv_layout_read(&writer->layouts[table], &tables[table], file, error)))
            return false;
    }
    return true;
}

/* Events are shared, since `record gpu` and `record disk` may run side by side under one prefix. */
static bool open_json(struct writer *writer, const char *prefix, int id, const char *start,
                      struct error *error)
{
    char path[PATH_MAX];
    struct line_file *file = &writer->files[id];
    struct buffer *line = &writer->rows;
    if (!line_file_open(file, recording_path(prefix, id, path), id == FILE_EVENTS, error) ||
        !line_file_read_first(file, line, error))
        return false;
    size_t length = line->length - (line->length > 0 && line->data[line->length - 1] == '\n');
    if (memcmp(line->data, start, MIN(length, strlen(start))) != 0 ||
        (length == 0 && line->length > 0))
        return error_set(
            error, "%s is not a recording: it does not start with %s; choose another --output",
            path, start);
    if (!line_file_read_unfinished(file, line, error))
        return false;
    writer->is_cut[id] = line->length > 0 && file->is_alone;
    buffer_clear(line);
    return true;
}

static void note_mended(struct writer *writer, const struct line_file *file)
{
    event_line_mended(&writer->events, writer->last_epoch_ns, path_last_part(file->path),
                      file->size_at_open);
}

static bool begin_run(struct writer *writer, const struct run_info *info, struct error *error)
{
    writer->last_epoch_ns = info->start_ns + info->anchor_ns;
    if (writer->is_cut[FILE_EVENTS])
        buffer_char(&writer->events, '\n');
    event_line_header(&writer->events, info);
    if (writer->is_cut[FILE_EVENTS])
        note_mended(writer, &writer->files[FILE_EVENTS]);
    for (int file = FILE_SIGNALS; file <= FILE_STACKS; file++) {
        if (!writer->is_cut[file])
            continue;
        note_mended(writer, &writer->files[file]);
        buffer_char(&writer->rows, '\n');
        if (!emit(writer, file, &writer->rows, error))
            return false;
    }

    for (int table = 0; table < TABLE_COUNT; table++) {
        if (!emit(writer, table, &writer->layouts[table].preamble, error))
            return false;
        if (writer->layouts[table].has_cut_row)
            note_mended(writer, &writer->files[table]);
    }
    return emit(writer, FILE_EVENTS, &writer->events, error);
}

struct writer *writer_open(const char *prefix, const struct run_info *info,
                           struct disk_limits limits, struct error *error)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        error_out_of_memory(error);
        return NULL;
    }
    TEXT_COPY(writer->prefix, prefix);
    writer->disk_budget.limits = limits;
    signal_lines_begin(&writer->signal_lines, info->progress,
                       disk_budget_bytes(&writer->disk_budget));
    stack_lines_begin(&writer->stack_lines, disk_budget_bytes(&writer->disk_budget));
    if (!open_tables(writer, prefix, info, error) ||
        !open_json(writer, prefix, FILE_EVENTS, EVENTS_FILE_START, error) ||
        (info->signals && !open_json(writer, prefix, FILE_SIGNALS, SIGNALS_FILE_START, error)) ||
        (info->has_stacks && !open_json(writer, prefix, FILE_STACKS, STACKS_FILE_START, error)) ||
        !begin_run(writer, info, error)) {
        destroy(writer);
        return NULL;
    }
    return writer;
}

struct writer *writer_open_sink(line_sink *sink, void *context, const struct run_info *info)
{
    struct error ignored;
    struct writer *writer = malloc(sizeof *writer);
    if (writer) {
        *writer = (struct writer){.sink = sink, .sink_context = context};
        signal_lines_begin(&writer->signal_lines, info->progress, 0);
        stack_lines_begin(&writer->stack_lines, 0);
    }
    for (int table = 0; table < TABLE_COUNT && writer; table++) {
        if (info->has_table[table] &&
            !csv_layout_own(&writer->layouts[table], &tables[table], &ignored)) {
            destroy(writer);
            return NULL;
        }
    }
    return writer;
}

bool writer_add_lines(struct writer *writer, int file, int64_t epoch_ns, const char *lines,
                      size_t length, struct error *error)
{
    writer->ticks += writer->ticks == 0 || epoch_ns != writer->last_epoch_ns;
    writer->last_epoch_ns = epoch_ns;
    buffer_bytes(&writer->rows, lines, length);
    writer->has_failed = writer->has_failed || !emit(writer, file, &writer->rows, error);
    return !writer->has_failed;
}

void writer_watch_size(struct writer *writer, size_watcher *watcher, void *context)
{
    writer->watcher = watcher;
    writer->watcher_context = context;
}

void writer_take_news(struct writer *writer, notice_list *news)
{
    ARRAY_EACH (notice, &writer->news)
        notice_add(news, notice);
    writer->news.count = 0;
}

void writer_count_bytes(struct writer *writer, uint64_t bytes)
{
    disk_budget_take(&writer->disk_budget, bytes);
}

bool writer_keeps_detail(const struct writer *writer)
{
    return writer->keeps == PRIORITY_DETAIL;
}

bool writer_is_paused(const struct writer *writer)
{
    return writer->keeps > PRIORITY_SAMPLES;
}

bool writer_has_gaps(const struct writer *writer)
{
    return writer->has_gaps;
}

void writer_forget_names(struct writer *writer)
{
    idmap_clear(&writer->announced_names);
    stack_lines_forget(&writer->stack_lines);
}

bool writer_appends(const struct writer *writer)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        if (writer->files[table].size_at_open > 0)
            return true;
    return false;
}

uint64_t writer_bytes(const struct writer *writer)
{
    return writer->disk_budget.written;
}

int64_t writer_ticks(const struct writer *writer)
{
    return writer->ticks;
}

static void announce_name(struct writer *writer, const struct table *table,
                          const struct metric *column, const void *row)
{
    uint64_t key = text_hash(TEXT_HASH_SEED, column->name);
    for (const struct metric *id = table->metrics; id < column; id++)
        if (id->type == CELL_ID)
            key = (key << 23 | key >> 41) ^ (uint64_t)metric_id(id, row);
    key = text_hash(key, metric_text(column, row));
    if (idmap_has(&writer->announced_names, key))
        return;
    if (writer->announced_names.count == NAMES_REMEMBERED)
        idmap_clear(&writer->announced_names);
    idmap_put(&writer->announced_names, key, 0);
    event_line_name(&writer->events, writer->last_epoch_ns, table, column, row);
}

static void announce_names(struct writer *writer, int table, const void *row)
{
    struct buffer cell = {0};
    ARRAY_EACH (column, &writer->layouts[table].columns) {
        bool is_text = *column && ((*column)->type == CELL_TEXT || (*column)->type == CELL_STRING);
        const char *text = is_text ? metric_text(*column, row) : NULL;
        if (text && !csv_append_text(&cell, text))
            announce_name(writer, &tables[table], *column, row);
    }
    buffer_free(&cell);
}

static void add_table(struct writer *writer, int table, const struct tick *tick,
                      const struct csv_time *time, struct error *error)
{
    struct row_span rows = tick_rows(tick, table);
    for (size_t i = 0; i < rows.count && writer->layouts[table].columns.count > 0; i++) {
        const void *row = rows.first + i * rows.row_size;
        if (!csv_append_row(&writer->rows, &writer->layouts[table], time, row))
            announce_names(writer, table, row);
    }
    emit_if_room(writer, table, table == TABLE_JOBS ? PRIORITY_DETAIL : PRIORITY_SAMPLES,
                 &writer->rows, error);
}

static void add_warnings(struct writer *writer, const struct signals *signals)
{
    for (size_t i = MAX(writer->warnings_written, signals_first_warning(signals));
         i < signals->warning_count; i++) {
        const struct warning *warning = &signals->warnings[i % WARNINGS_KEPT];
        event_line_warning(&writer->events, writer->last_epoch_ns, warning->text.english,
                           warning->is_of_loss);
    }
    writer->warnings_written = signals->warning_count;
}

/* Of the pass that was begun. */
static bool add_signals(struct writer *writer, enum priority priority, struct error *error)
{
    ARRAY_EACH (series, &writer->signals->series) {
        signal_lines_add(&writer->signal_lines, &writer->rows, *series, writer->last_epoch_ns);
        if (writer->rows.length > WRITE_SIZE &&
            !emit_if_room(writer, FILE_SIGNALS, priority, &writer->rows, error))
            return false;
    }
    if (!emit_if_room(writer, FILE_SIGNALS, priority, &writer->rows, error))
        return false;
    signal_lines_end_pass(&writer->signal_lines);
    return true;
}

static void add_tick_signals(struct writer *writer, struct error *error)
{
    struct signal_lines *lines = &writer->signal_lines;
    signal_lines_begin_pass(lines, writer->signals, writer->now_ns, PASS_WHOLE);
    if (least_priority(writer, 0) == PRIORITY_DETAIL && add_signals(writer, PRIORITY_DETAIL, error))
        return;
    signal_lines_begin_pass(lines, writer->signals, writer->now_ns, PASS_JUDGED);
    add_signals(writer, PRIORITY_SAMPLES, error);
}

static void add_scopes(struct writer *writer, const struct tick *tick, struct error *error)
{
    bool has_room = least_priority(writer, 0) == PRIORITY_DETAIL;
    for (size_t next = 0; has_room && next < tick->scopes.list.count;) {
        next = scope_logs_format(&writer->logs, writer->prefix, tick, next);
        for (int log = 0; log < SCOPELOG_LOG_COUNT; log++) {
            const struct scopelog_text *text = &writer->logs.lines[log];
            struct buffer lines = {text->data, text->length, text->room, text->has_failed};
            has_room &= emit_if_room(writer, FILE_SCOPE_LOG + log, PRIORITY_DETAIL, &lines, error);
        }
    }
}

static void add_stacks(struct writer *writer, const struct tick *tick, struct error *error)
{
    if (least_priority(writer, 0) != PRIORITY_DETAIL)
        return;
    stack_lines_add(&writer->stack_lines, &writer->rows, tick);
    if (!emit_if_room(writer, FILE_STACKS, PRIORITY_DETAIL, &writer->rows, error))
        stack_lines_forget(&writer->stack_lines);
}

bool writer_add(struct writer *writer, const struct tick *tick, struct error *error)
{
    const struct line_file *events = &writer->files[FILE_EVENTS];
    writer->ticks++;
    writer->now_ns = tick->monotonic_ns;
    writer->last_epoch_ns = tick_epoch_ns(tick);
    writer->signals = tick->signals;
    disk_budget_look(&writer->disk_budget, events->is_regular ? events->fd : -1, writer->now_ns);
    writer->left_out = least_priority(writer, 0);
    ARRAY_EACH (event, &tick->events)
        event_line(event->type == EVENT_COMMAND_EXIT ? &writer->notes : &writer->events,
                   writer->last_epoch_ns, event);

    struct csv_time time = csv_time_of(writer->last_epoch_ns);
    for (int table = 0; table < TABLE_COUNT; table++)
        add_table(writer, table, tick, &time, error);
    if (tick->signals) {
        add_warnings(writer, tick->signals);
        add_tick_signals(writer, error);
    }
    add_stacks(writer, tick, error);
    add_scopes(writer, tick, error);
    /* Notes that have waited are older than these. */
    if (writer->keeps > PRIORITY_SAMPLES)
        emit_notes(writer, error);
    emit_if_room(writer, FILE_EVENTS, PRIORITY_SAMPLES, &writer->events, error);
    if (!writer->has_failed)
        tell_of_limit(writer, writer->left_out);
    emit_notes(writer, error);
    return !writer->has_failed;
}

static void add_totals(struct writer *writer, struct error *error)
{
    signal_lines_begin_last_pass(&writer->signal_lines);
    if (!add_signals(writer, PRIORITY_TOTALS, error) && !writer->has_failed)
        tell_of_limit(writer, PRIORITY_TOTALS);
}

bool writer_close(struct writer *writer, struct error *error)
{
    /* A run that failed has no end event, just as one that was killed. */
    bool had_failed = writer->has_failed;
    if (!had_failed && writer->signals && !writer->sink)
        add_totals(writer, error);
    bool closed = had_failed || !writer->has_failed;
    if (!writer->has_failed) {
        event_line_end(&writer->notes, writer->last_epoch_ns, writer->ticks, clock_own_cpu());
        closed = emit(writer, FILE_EVENTS, &writer->notes, error);
    }
    /* A program without probes or stacks leaves no file for them. */
    for (int file = FILE_SIGNALS; file <= FILE_STACKS; file++)
        if (line_file_is_unused(&writer->files[file]))
            line_file_abandon(&writer->files[file]);
    for (int file = 0; file < FILE_SCOPE_LOG && closed && !writer->has_failed; file++)
        closed = line_file_close(&writer->files[file], error);
    destroy(writer);
    return closed;
}
