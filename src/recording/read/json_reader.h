/* The lines of the events, the signals or a scope log: one JSON object each, with its time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "recording/read/csv_reader.h"
#include "recording/read/line_reader.h"

enum {
    JSON_LINE_LIMIT = 16 << 20, /* a profile's line has 9 MiB when it is at the probes' limits */
    JSON_CONTAINER_LIMIT = 1 << 15,
    JSON_VALUE_LIMIT = 1 << 18,
    JSON_DEPTH_LIMIT = 16,
};

struct json_object;

/* Zeroed is closed. */
struct json_reader {
    struct line_reader lines;
    struct json_tokener *tokener;
    bool (*wants)(const char *line, const void *context); /* may spare lines from being parsed */
    /* May read a line of a form that it knows, faster than json-c. Gives its time, or else 0. */
    int64_t (*scan)(const char *line, void *context);
    void *context;
    bool is_scope_log; /* whose times have other names */

    struct json_object *object; /* NULL at the end, and for a line that was scanned */
    bool is_scanned;
    struct file_time time;
};

static inline bool json_reader_has_line(const struct json_reader *reader)
{
    return reader->object || reader->is_scanned;
}

/* Set `wants` or `scan` after this, and then advance to the first line. */
bool json_reader_open(struct json_reader *reader, const char *path, struct error *error);
bool json_reader_advance(struct json_reader *reader, struct error *error);
void json_reader_close(struct json_reader *reader);

/* A member of another type is as one that is missing: NULL, "", 0 or absent. */
struct json_object *member_object(const struct json_object *object, const char *key);
const char *member_text(const struct json_object *object, const char *key);
int64_t member_integer(const struct json_object *object, const char *key);
struct value member_value(const struct json_object *object, const char *key);

/* The same for an array: its length, and its items. */
size_t member_length(const struct json_object *object, const char *key);
struct json_object *member_item(const struct json_object *object, const char *key, size_t position);

/* The zone that the header gives, if that is the line which the reader is at. */
struct time_hint json_reader_zone(const struct json_reader *events);
