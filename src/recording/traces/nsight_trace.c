#include "recording/traces/nsight_trace.h"

#include <sqlite3.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/text.h"
#include "recording/foreign/recognition.h"

enum {
    ROWS_BETWEEN_REPORTS = 1 << 14,
    ID_BITS = 24, /* of a global id, the lowest have the thread's, and the next the process's */
    MEMORY_IS_PAGEABLE = 0,
};

/* Each query gives these. */
enum column {
    COLUMN_START,
    COLUMN_END,
    COLUMN_OWNER,
    COLUMN_CORRELATION,
    COLUMN_NAME,
    COLUMN_DEVICE,
    COLUMN_BYTES,
    COLUMN_DIRECTION,
    COLUMN_FROM_MEMORY,
    COLUMN_TO_MEMORY,
    COLUMN_COUNT,
};

#define LOOK_UP(id) "(SELECT value FROM StringIds WHERE StringIds.id = " id ")"
#define STRING(id) (LOOK_UP(id))
#define ON_DEVICE "start", "end", "globalPid", "correlationId"
#define ON_HOST "start", "end", "globalTid"

/* A table without rows may not exist, and a column that its schema lacks is taken as null. */
static const struct table {
    const char *name;
    enum span_kind kind;
    const char *columns[COLUMN_COUNT], *otherwise_named;
} tables[] = {
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     SPAN_KERNEL,
     {ON_DEVICE, STRING("demangledName"), "deviceId"},
     STRING("shortName")},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
     SPAN_KERNEL,
     {ON_DEVICE, "'graph ' || graphId", "deviceId"},
     "'graph'"},
    {"CUPTI_ACTIVITY_KIND_MEMCPY",
     SPAN_COPY,
     {ON_DEVICE, NULL, "deviceId", "bytes", "copyKind", "srcKind", "dstKind"},
     NULL},
    {"CUPTI_ACTIVITY_KIND_MEMSET", SPAN_FILL, {ON_DEVICE, "'Memset'", "deviceId"}, NULL},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", SPAN_CALL, {ON_HOST, "correlationId", STRING("nameId")}, NULL},
    {"CUPTI_ACTIVITY_KIND_OVERHEAD", SPAN_CALL, {ON_HOST, NULL, STRING("nameId")}, NULL},
    {"PROFILER_OVERHEAD", SPAN_CALL, {ON_HOST, NULL, "'the profiler'"}, NULL},
    {"OSRT_API", SPAN_CALL, {ON_HOST, NULL, STRING("nameId")}, NULL},
    {"NVTX_EVENTS",
     SPAN_ANNOTATION,
     {ON_HOST, NULL, ("coalesce(text, " LOOK_UP("textId") ")")},
     "text"},
};

struct reader {
    sqlite3 *database;
    struct trace *trace;
    double rows_read, rows;
    int failure; /* SQLite's first */
};

/* NULL if the file lacks something that it names. */
static sqlite3_stmt *prepare(struct reader *reader, const char *columns, const char *table)
{
    char query[2048];
    sqlite3_stmt *statement = NULL;
    snprintf(query, sizeof query, "SELECT %s FROM %s", columns, table);
    int result = sqlite3_prepare_v2(reader->database, query, -1, &statement, NULL);
    if (result != SQLITE_OK && result != SQLITE_ERROR && !reader->failure)
        reader->failure = result;
    return statement;
}

static bool has(struct reader *reader, const char *columns, const char *table)
{
    sqlite3_stmt *statement = columns ? prepare(reader, columns, table) : NULL;
    sqlite3_finalize(statement);
    return statement != NULL;
}

static bool next_row(struct reader *reader, sqlite3_stmt *statement)
{
    int result = statement ? sqlite3_step(statement) : SQLITE_DONE;
    if (result != SQLITE_ROW && result != SQLITE_DONE && !reader->failure)
        reader->failure = result;
    return result == SQLITE_ROW;
}

/* Far from the ends of the type, so that sums and differences cannot overflow. */
static int64_t number_in(sqlite3_stmt *row, int column)
{
    int64_t number = sqlite3_column_int64(row, column);
    return CLAMP(number, INT64_MIN / 4, INT64_MAX / 4);
}

static const char *text_in(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

static int64_t first_number(struct reader *reader, const char *column, const char *table)
{
    sqlite3_stmt *statement = prepare(reader, column, table);
    int64_t number = next_row(reader, statement) ? number_in(statement, 0) : 0;
    sqlite3_finalize(statement);
    return number;
}

/* As PyTorch's profiler spells them. The last three are of unified memory. */
static const char *name_copy(sqlite3_stmt *row)
{
    static const char *const names[] = {"Memcpy",
                                        "Memcpy HtoD",
                                        "Memcpy DtoH",
                                        "Memcpy HtoA",
                                        "Memcpy AtoH",
                                        "Memcpy AtoA",
                                        "Memcpy AtoD",
                                        "Memcpy DtoA",
                                        "Memcpy DtoD",
                                        "Memcpy HtoH",
                                        "Memcpy PtoP",
                                        "Memcpy HtoD (Unified)",
                                        "Memcpy DtoH (Unified)",
                                        "Memcpy PtoP (Unified)"};
    uint64_t direction = (uint64_t)number_in(row, COLUMN_DIRECTION);
    enum column host = direction == 1 ? COLUMN_FROM_MEMORY : COLUMN_TO_MEMORY;
    if ((direction == 1 || direction == 2) &&
        sqlite3_column_type(row, (int)host) == SQLITE_INTEGER &&
        number_in(row, (int)host) == MEMORY_IS_PAGEABLE)
        return direction == 1 ? "Memcpy HtoD (Pageable -> Device)"
                              : "Memcpy DtoH (Device -> Pageable)";
    return names[direction < COUNT_OF(names) ? direction : 0];
}

/* Calls end in a version, and PyTorch's ranges in numbers that make each one unique. */
static size_t lasting_length(const char *name, enum span_kind kind)
{
    static const char *const endings[] = {", seq = ", ", op_id = ", ", sizes = "};
    size_t length = strlen(name);
    const char *version = kind == SPAN_CALL ? strstr(name, "_v") : NULL;
    if (version && version[2] >= '0' && version[2] <= '9')
        return (size_t)(version - name);
    for (size_t i = 0; kind == SPAN_ANNOTATION && i < COUNT_OF(endings); i++)
        if (strstr(name, endings[i]))
            length = MIN(length, (size_t)(strstr(name, endings[i]) - name));
    return length;
}

static void take_row(struct trace *trace, enum span_kind kind, sqlite3_stmt *row)
{
    uint64_t owner = (uint64_t)sqlite3_column_int64(row, COLUMN_OWNER), mask = (1 << ID_BITS) - 1;
    struct trace_event span = {kind,
                               kind == SPAN_COPY ? name_copy(row) : text_in(row, COLUMN_NAME),
                               .start_ns = number_in(row, COLUMN_START),
                               .end_ns = number_in(row, COLUMN_END),
                               .correlation = number_in(row, COLUMN_CORRELATION),
                               .pid = (int)(owner >> ID_BITS & mask)};
    if (sqlite3_column_type(row, COLUMN_START) != SQLITE_INTEGER ||
        sqlite3_column_type(row, COLUMN_END) != SQLITE_INTEGER) {
        /* A mark has no end, and nor has a range that outlasted the capture. */
        trace->damaged_events += kind < SPAN_WAIT;
        return;
    }
    span.name_length = lasting_length(span.name, kind);
    if (kind == SPAN_ANNOTATION)
        span.kind =
            span.name[span.name_length] && !strchr(span.name, '#') && strstr(span.name, ", seq = ")
                ? SPAN_OPERATOR
                : span_kind_of_range(span.name);
    span.row = kind < SPAN_WAIT ? (size_t)number_in(row, COLUMN_DEVICE)
                                : trace_thread(trace, span.pid, (int)(owner & mask));
    span.bytes = kind == SPAN_COPY ? (uint64_t)MAX(number_in(row, COLUMN_BYTES), 0) : 0;
    trace_add(trace, &span);
}

static void read_table(struct reader *reader, const struct table *table)
{
    struct buffer columns = {0};
    for (int i = 0; i < COLUMN_COUNT; i++)
        buffer_format(&columns, "%s%s", i ? ", " : "",
                      has(reader, table->columns[i], table->name) ? table->columns[i]
                      : i == COLUMN_NAME && has(reader, table->otherwise_named, table->name)
                          ? table->otherwise_named
                          : "NULL");
    sqlite3_stmt *row = prepare(reader, buffer_string(&columns), table->name);
    for (uint64_t count = 1; next_row(reader, row); count++) {
        take_row(reader->trace, table->kind, row);
        reader->rows_read++;
        if (count % ROWS_BETWEEN_REPORTS == 0)
            trace_tell_progress(reader->trace, 0, READING_SHARE,
                                reader->rows_read / MAX(reader->rows, reader->rows_read));
    }
    sqlite3_finalize(row);
    buffer_free(&columns);
}

static void read_tables(struct reader *reader)
{
    struct trace *trace = reader->trace;
    trace->base_ns = first_number(reader, "max(utcEpochNs, 0)", "TARGET_INFO_SESSION_START_TIME");
    sqlite3_stmt *row = prepare(reader, "id, name", "TARGET_INFO_GPU");
    while (next_row(reader, row))
        if ((uint64_t)number_in(row, 0) < GPU_LIMIT)
            TEXT_COPY(trace->devices[number_in(row, 0)].name, text_in(row, 1));
    sqlite3_finalize(row);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        reader->rows += (double)first_number(reader, "max(rowid)", tables[i].name);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        read_table(reader, &tables[i]);
}

/* "immutable" keeps SQLite from locking the file, and from making others beside it. */
static int open_database(struct reader *reader, const char *path)
{
    struct buffer address = {0};
    buffer_text(&address, "file:");
    for (const char *at = path; *at; at++)
        buffer_format(&address, "%%%02x", (unsigned char)*at);
    buffer_text(&address, "?immutable=1");
    int result =
        sqlite3_open_v2(buffer_string(&address), &reader->database,
                        SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    buffer_free(&address);
    if (result != SQLITE_OK)
        return result;
    /* A view in place of a table could run any query, for ever. */
    sqlite3_db_config(reader->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(reader->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(reader->database, SQLITE_LIMIT_LENGTH, 16 << 20);
    return sqlite3_exec(reader->database, "PRAGMA cell_size_check = ON", NULL, NULL, NULL);
}

static enum other_format other_format_in(struct reader *reader)
{
    if (first_number(reader, "count(*)", "sqlite_master WHERE name GLOB 'rocpd_*'") > 0)
        return OTHER_ROCPROF;
    if (has(reader, "1", "StringTable"))
        return OTHER_NVPROF;
    return first_number(
               reader, "count(*)",
               "sqlite_master WHERE name = 'StringIds' OR name GLOB 'CUPTI_ACTIVITY_KIND_*'") > 0
               ? OTHER_NONE
               : OTHER_DATABASE;
}

bool nsight_trace_read(const char *path, struct trace *trace, struct error *error)
{
    struct reader reader = {.trace = trace};
    trace->format = FORMAT_NSIGHT;
    reader.failure = open_database(&reader, path);
    enum other_format other = reader.failure ? OTHER_NONE : other_format_in(&reader);
    if (!reader.failure && !other)
        read_tables(&reader);
    sqlite3_close(reader.database);
    if (reader.failure)
        return error_set(error, "cannot read %s: %s. If it was cut short, export it again", path,
                         sqlite3_errstr(reader.failure));
    return other ? other_format_refuse(other, path, error) : trace_check(trace, error);
}
