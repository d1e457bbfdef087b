/* The rows of one table, in time order. Columns go by name, and unknown ones are skipped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "model/metric.h"
#include "recording/read/line_reader.h"
#include "recording/read/timestamps.h"

enum {
    CSV_LINE_LIMIT = 64 << 10
};

/* A run that was appended after the clock was set back starts a new era, so that order holds. */
struct file_time {
    int era;
    int64_t ns;
};

static inline int file_time_compare(struct file_time a, struct file_time b)
{
    return a.era != b.era ? COMPARE(a.era, b.era) : COMPARE(a.ns, b.ns);
}

union any_row {
    struct gpu_row gpu;
    struct process_row process;
    struct disk_row disk;
    struct system_row system;
    struct thread_row thread;
    struct wait_row wait;
    struct sensor_row sensor;
    struct driver_job_row job;
};

/* Zeroed is closed. */
struct csv_reader {
    struct line_reader lines;
    const struct table *table;
    char separator;
    ARRAY(const struct metric *) columns; /* NULL for one that is not ours */
    size_t cells_needed;
    size_t row_size; /* as far as its cells reach */
    struct row_clock clock;
    char last_timestamp[48], last_time_ns[32];
    size_t timestamp_length, time_ns_length;
    int64_t first_ns;
    uint64_t row_count;

    /* If these are set, a row is passed over unless that text cell is wanted. */
    const struct metric *key;
    bool (*is_wanted)(const char *cell);
    uint64_t passed_count;

    bool has_row;
    struct file_time time;
    union any_row row; /* its strings last until the next is read */
};

/* Reads the header and the first row. An empty file has no rows. */
bool csv_reader_open(struct csv_reader *reader, const char *path, const struct table *table,
                     struct time_hint hint, struct error *error);

/* Skips damaged lines. False where going on would mean a guess, or too much is damaged. */
bool csv_reader_advance(struct csv_reader *reader, struct error *error);
void csv_reader_close(struct csv_reader *reader);

/* The table whose header the file has, or TABLE_COUNT. */
enum table_id csv_reader_identify(const char *path);
