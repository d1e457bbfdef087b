#include "recording/read/csv_reader.h"

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "recording/read/csv_cells.h"
#include <ctype.h>

enum {
    TITLE_LINE_LIMIT = 20,
    /* Past these, a file is refused rather than read to its end for nothing. */
    TITLE_BYTE_LIMIT = 4 << 20,
    DAMAGED_AT_START_LIMIT = 1000,
    ERA_LIMIT = 16,
};

/* A longer step between rows is checked against the row after, in case it is only damage. */
static const int64_t longest_plain_step_ns = 10 * NS_PER_S;

enum line_result {
    LINE_ROW,
    LINE_NOTHING,
    LINE_DAMAGED,
    LINE_FAILED,
};

/* One line on its way to being a row. */
struct parse {
    bool is_passed_over;
    struct csv_reader *reader;
    const char *timestamp, *time_ns;
    const char *damage;
    int64_t epoch_ns;
    struct error *error;
};

static bool has_column(const struct csv_reader *reader, const char *name)
{
    ARRAY_EACH (column, &reader->columns)
        if (*column && strcmp((*column)->name, name) == 0)
            return true;
    return false;
}

/* The columns that tell one table from another, and one row of a tick from the next. */
static const char *missing_column(const struct csv_reader *reader)
{
    static const char *const needed[TABLE_COUNT][3] = {
        [TABLE_GPU] = {"gpu_index", "gpu_util_pct"},
        [TABLE_PROCESSES] = {"pid", "used_vram_mib"},
        [TABLE_DISK] = {"device", "read_mb_s"},
        [TABLE_SYSTEM] = {"cpu_util_pct"},
        [TABLE_THREADS] = {"tid", "state", "cpu_pct"},
        [TABLE_WAITS] = {"tid", "waits", "cpu_pct"},
        [TABLE_SENSORS] = {"gpu_index", "sensor", "value"},
        [TABLE_JOBS] = {"ring", "state", "whole_ms"},
    };
    if (!has_column(reader, "timestamp") && !has_column(reader, "time_ns"))
        return "timestamp";
    const char *const *names = needed[reader->table - tables];
    for (size_t i = 0; i < COUNT_OF(needed[0]) && names[i]; i++)
        if (!has_column(reader, names[i]))
            return names[i];
    return NULL;
}

static char separator_of(const char *header)
{
    char best = ',';
    size_t most = 0;
    for (const char *candidate = ",;\t|"; *candidate; candidate++) {
        size_t count = 0;
        for (const char *at = header; (at = strchr(at, *candidate)); at++)
            count++;
        if (count > most) {
            most = count;
            best = *candidate;
        }
    }
    return best;
}

static bool take_header(struct csv_reader *reader, char *line, struct error *error)
{
    reader->separator = separator_of(line);
    reader->columns.count = reader->cells_needed = 0;
    for (char *cursor = line; cursor;) {
        char *name = csv_take_cell(&cursor, reader->separator);
        for (char *at = name; *at; at++)
            *at = (char)(*at == ' ' || *at == '-' ? '_' : tolower((unsigned char)*at));
        const struct metric *metric = metric_find(reader->table, name);
        if (metric && has_column(reader, name))
            return error_set(error, "%s has two columns named '%s'", reader->lines.path, name);
        if (!ARRAY_ADD(&reader->columns, metric))
            return error_out_of_memory(error);
        reader->cells_needed = metric ? reader->columns.count : reader->cells_needed;
    }
    const char *missing = missing_column(reader);
    return !missing || error_set(error, "%s is not a recording: it has no column '%s'",
                                 reader->lines.path, missing);
}

static bool looks_like_header(const char *line)
{
    return strcasestr(line, "timestamp") || strcasestr(line, "time_ns");
}

/* People put a title above the header, and a spreadsheet a line such as "sep=;". */
static bool search_header(struct csv_reader *reader, struct error *error)
{
    struct line_reader *lines = &reader->lines;
    bool is_explained = false;
    for (char *line; lines->line_number < TITLE_LINE_LIMIT && (line = line_reader_next(lines));) {
        /* A recorder that has just started may have written only a part of it. */
        if (lines->is_unfinished && lines->line_number == 1 &&
            strncmp(line, "timestamp", MIN(strlen(line), strlen("timestamp"))) == 0)
            return true;
        if (!looks_like_header(line))
            continue;
        if (take_header(reader, line, error))
            return true;
        is_explained = true;
    }
    if (is_explained || !line_reader_check(lines, error))
        return false;
    return lines->end_offset == 0 || error_set(error,
                                               "%s is not a recording: it has no line that names a "
                                               "'timestamp' column, in lines of at most %d KiB",
                                               lines->path, CSV_LINE_LIMIT >> 10);
}

static bool find_header(struct csv_reader *reader, struct error *error)
{
    int64_t size = reader->lines.size;
    reader->lines.size = MIN(size, TITLE_BYTE_LIMIT);
    bool is_found = search_header(reader, error);
    reader->lines.size = size;
    return is_found;
}

/* Nearly every number is digits with perhaps a point, and is read here in one pass. */
static inline bool take_plain_number(char **cursor, char separator, struct value *value)
{
    static const double scales[] = {1, 1e-1, 1e-2};
    char *at = *cursor;
    uint64_t units = 0;
    while (is_digit(*at))
        units = units * 10 + (uint64_t)(*at++ - '0');
    size_t decimals = 0;
    if (*at == '.')
        for (at++; is_digit(*at); decimals++)
            units = units * 10 + (uint64_t)(*at++ - '0');
    if ((*at && *at != separator) || at - *cursor > 18 || decimals >= COUNT_OF(scales))
        return false;
    *value = (struct value){(double)(int64_t)units * scales[decimals],
                            at > *cursor ? PRESENT : ABSENT_UNSUPPORTED};
    *cursor = *at ? at + 1 : NULL;
    return true;
}

static bool take_number(struct parse *parse, char **cursor, struct value *value)
{
    struct csv_reader *reader = parse->reader;
    const char *cell = csv_take_cell(cursor, reader->separator);
    enum cell_result result = csv_parse_number(cell, reader->separator, value);
    if (result == CELL_DAMAGED)
        parse->damage = N_("a number is not one");
    return result != CELL_AMBIGUOUS ||
           error_set(parse->error,
                     "%s, line %llu: '%.40s' could have decimals or thousands; save the file "
                     "without a thousands separator",
                     reader->lines.path, reader->lines.line_number, cell);
}

/* All rows of a tick have the same time, so it need not be scanned again. */
static const char *take_time_cell(char **cursor, char separator, const char *last, size_t length)
{
    if (length == 0 || strncmp(*cursor, last, length) != 0 || (*cursor)[length] != separator)
        return csv_take_cell(cursor, separator);
    *cursor += length + 1;
    return last;
}

static bool take_field(struct parse *parse, const struct metric *metric, char **cursor)
{
    struct csv_reader *reader = parse->reader;
    void *field = (char *)&reader->row + metric->offset;
    char separator = reader->separator;
    if (metric->type == CELL_VALUE || metric->type == CELL_ID) {
        struct value id, *value = metric->type == CELL_ID ? &id : field;
        if (!take_plain_number(cursor, separator, value) && !take_number(parse, cursor, value))
            return false;
        if (value == &id && (id.number < 0 || id.number > INT_MAX))
            parse->damage = N_("a number is not one");
        else if (value == &id)
            *(int *)field = (int)id.number;
    } else if (metric->type == CELL_TIMESTAMP) {
        parse->timestamp =
            take_time_cell(cursor, separator, reader->last_timestamp, reader->timestamp_length);
    } else if (metric->type == CELL_TIME_NS) {
        parse->time_ns =
            take_time_cell(cursor, separator, reader->last_time_ns, reader->time_ns_length);
    } else if (metric->type == CELL_STRING) {
        text_copy(field, metric->size, csv_take_cell(cursor, separator));
    } else {
        const char *cell = csv_take_cell(cursor, separator);
        *(const char **)field = *cell ? cell : NULL;
        if (metric == reader->key && !reader->is_wanted(cell)) {
            parse->is_passed_over = true;
            *cursor = NULL;
        }
    }
    return true;
}

static bool take_cells(struct parse *parse, char *line)
{
    const struct csv_reader *reader = parse->reader;
    char *cursor = line;
    size_t column = 0;
    for (; cursor && column < reader->columns.count; column++) {
        const struct metric *metric = reader->columns.items[column];
        if (!metric)
            csv_take_cell(&cursor, reader->separator);
        else if (!take_field(parse, metric, &cursor))
            return false;
    }
    while (cursor && *cursor == reader->separator)
        cursor++;
    if (column < reader->cells_needed)
        parse->damage = N_("it has too few cells");
    else if (cursor && *cursor)
        parse->damage = N_("it has too many cells");
    return true;
}

static bool is_same_cell(const char *cell, const char *last)
{
    return cell == last || strcmp(cell, last) == 0;
}

static enum line_result take_time(struct parse *parse)
{
    struct csv_reader *reader = parse->reader;
    parse->epoch_ns = reader->clock.epoch_ns;
    bool has_same_timestamp = is_same_cell(parse->timestamp, reader->last_timestamp);
    bool has_same_time_ns = is_same_cell(parse->time_ns, reader->last_time_ns);
    if ((*reader->last_timestamp || *reader->last_time_ns) && has_same_timestamp &&
        has_same_time_ns)
        return LINE_ROW;
    bool is_cut =
        reader->lines.is_unfinished && strlen(parse->time_ns) < strlen(reader->last_time_ns);
    enum time_result result =
        is_cut ? TIME_DAMAGED
               : row_clock_read(&reader->clock, parse->timestamp, parse->time_ns, &parse->epoch_ns);
    if (result == TIME_AMBIGUOUS) {
        error_set(parse->error,
                  "%s, line %llu: '%.40s' could have the day or the month first; save dates as "
                  "YYYY-MM-DD",
                  reader->lines.path, reader->lines.line_number, parse->timestamp);
        return LINE_FAILED;
    }
    if (result == TIME_DAMAGED) {
        parse->damage = N_("its timestamp is not a date and a time with seconds");
        return LINE_DAMAGED;
    }
    if (!has_same_timestamp)
        TEXT_COPY(reader->last_timestamp, parse->timestamp);
    if (!has_same_time_ns)
        TEXT_COPY(reader->last_time_ns, parse->time_ns);
    reader->timestamp_length = strlen(reader->last_timestamp);
    reader->time_ns_length = strlen(reader->last_time_ns);
    return LINE_ROW;
}

static enum line_result parse_line(struct parse *parse, char *line)
{
    struct csv_reader *reader = parse->reader;
    if (!is_digit(*line) && !line[strspn(line, ",;\t| \"\x1a")])
        return LINE_NOTHING;
    /* Files that were joined have their header again, perhaps with other columns. */
    if (!is_digit(*line) && looks_like_header(line) && !strchr(line, ':'))
        return take_header(reader, line + text_mark_length(line), parse->error) ? LINE_NOTHING
                                                                                : LINE_FAILED;

    memset(&reader->row, 0, reader->row_size);
    parse->timestamp = parse->time_ns = "";
    parse->damage = NULL;
    parse->is_passed_over = false;
    if (!take_cells(parse, line))
        return LINE_FAILED;
    reader->passed_count += parse->is_passed_over;
    if (parse->is_passed_over)
        return LINE_NOTHING;
    return parse->damage ? LINE_DAMAGED : take_time(parse);
}

static bool refuse_as_damaged(const struct line_reader *lines, struct error *error)
{
    return error_set(error, "%s: most lines cannot be read; line %llu is the first, because %s",
                     lines->path, lines->damage.first_line, translate(lines->damage.first_reason));
}

/* `mark` is where the line that is given starts. At the end it gives LINE_NOTHING. */
static enum line_result next_row(struct parse *parse, struct line_mark *mark)
{
    struct line_reader *lines = &parse->reader->lines;
    for (;;) {
        *mark = line_reader_mark(lines);
        char *line = line_reader_next(lines);
        enum line_result result = line ? parse_line(parse, line) : LINE_NOTHING;
        if (!line || result == LINE_ROW || result == LINE_FAILED)
            return result;
        if (result == LINE_DAMAGED)
            line_reader_skip(lines, parse->damage);
        if (lines->damage.count > DAMAGED_AT_START_LIMIT && parse->reader->row_count == 0)
            return LINE_NOTHING;
    }
}

static void restore_clock(struct csv_reader *reader, const struct row_clock *clock)
{
    reader->clock = *clock;
    reader->last_timestamp[0] = reader->last_time_ns[0] = '\0';
    reader->timestamp_length = reader->time_ns_length = 0;
}

/* Looks at the row after, and comes back. If it is no stray, the row is there as it was. */
static bool is_stray(struct parse *parse, struct line_mark mark, const struct row_clock *before)
{
    struct csv_reader *reader = parse->reader;
    int64_t own_ns = parse->epoch_ns;
    struct line_mark after = line_reader_mark(&reader->lines);
    struct line_mark unused;
    restore_clock(reader, before);
    bool has_next = next_row(parse, &unused) == LINE_ROW;
    int64_t next_ns = parse->epoch_ns;
    bool strays = has_next && next_ns != own_ns &&
                  (reader->row_count == 0 ? next_ns < own_ns
                                          : next_ns >= reader->time.ns &&
                                                (next_ns < own_ns || own_ns < reader->time.ns));
    restore_clock(reader, before);
    line_reader_return(&reader->lines, strays ? after : mark);
    return strays || next_row(parse, &unused) != LINE_ROW;
}

static bool accept_time(struct csv_reader *reader, int64_t ns, struct error *error)
{
    if (reader->row_count++ == 0)
        reader->first_ns = ns;
    /* Rows that were sorted by another column come back to the first time, or go back often. */
    else if (ns < reader->time.ns && (ns == reader->first_ns || ++reader->time.era > ERA_LIMIT))
        return error_set(error,
                         "%s, line %llu: the rows are not in time order; sort them by timestamp",
                         reader->lines.path, reader->lines.line_number);
    reader->time.ns = ns;
    return true;
}

bool csv_reader_advance(struct csv_reader *reader, struct error *error)
{
    struct parse parse = {.reader = reader, .error = error};
    struct line_reader *lines = &reader->lines;
    for (reader->has_row = false; !reader->has_row;) {
        struct row_clock before = reader->clock;
        struct line_mark mark;
        enum line_result result = next_row(&parse, &mark);
        if (result == LINE_FAILED)
            return false;
        if (result == LINE_NOTHING)
            return line_reader_check(lines, error) &&
                   (lines->damage.count <= reader->row_count + reader->passed_count ||
                    refuse_as_damaged(lines, error));
        int64_t step_ns = parse.epoch_ns - reader->time.ns;
        reader->has_row =
            (step_ns >= 0 && step_ns <= longest_plain_step_ns) || !is_stray(&parse, mark, &before);
        if (!reader->has_row) {
            lines->is_unfinished = false;
            line_reader_skip(lines, N_("it is not in time order"));
        }
    }
    return accept_time(reader, parse.epoch_ns, error);
}

bool csv_reader_open(struct csv_reader *reader, const char *path, const struct table *table,
                     struct time_hint hint, struct error *error)
{
    *reader = (struct csv_reader){.table = table, .clock = {.hint = hint}};
    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++)
        reader->row_size = CLAMP(metric->offset + MAX(metric->size, sizeof(struct value)),
                                 reader->row_size, sizeof reader->row);
    return line_reader_open(&reader->lines, path, CSV_LINE_LIMIT, error) &&
           find_header(reader, error) && csv_reader_advance(reader, error);
}

void csv_reader_close(struct csv_reader *reader)
{
    line_reader_close(&reader->lines);
    ARRAY_FREE(&reader->columns);
    reader->has_row = false;
}

enum table_id csv_reader_identify(const char *path)
{
    enum table_id id = 0;
    for (; id < TABLE_COUNT; id++) {
        struct csv_reader reader = {.table = &tables[id]};
        struct error ignored;
        bool is_found = line_reader_open(&reader.lines, path, CSV_LINE_LIMIT, &ignored) &&
                        find_header(&reader, &ignored);
        csv_reader_close(&reader);
        if (is_found)
            break;
    }
    return id;
}
