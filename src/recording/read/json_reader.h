/* The lines of the events, the signals or a scope log: one JSON object each, with its time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "recording/read/csv_reader.h"
#include "recording/read/json_members.h"
#include "recording/read/line_reader.h"

enum {
    JSON_LINE_LIMIT = 16 << 20, /* a profile's line has 9 MiB when it is at the probes' limits */
    JSON_VALUE_LIMIT = 1 << 18,
};

/* Zeroed is closed. */
struct json_reader {
    struct line_reader lines;
    struct json_document document;
    bool (*wants)(const char *line, const void *context); /* may spare lines from being parsed */
    void *context;
    bool is_scope_log; /* whose times have other names */

    const struct json_value *object; /* NULL at the end */
    struct line_mark mark;           /* from which advancing gives that object again */
    struct file_time time;
};

/* Set `wants` after this, and then advance to the first line. */
bool json_reader_open(struct json_reader *reader, const char *path, struct error *error);
bool json_reader_advance(struct json_reader *reader, struct error *error);
void json_reader_close(struct json_reader *reader);

/* The zone that the header gives, if that is the line which the reader is at. */
struct time_hint json_reader_zone(const struct json_reader *events);
