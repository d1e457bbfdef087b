/*
 * The events of a file in Chrome's trace format, one at a time, whatever its size and its layout.
 * What is no JSON is repaired, or else costs one event.
 */
#pragma once

#include "base/json_parser.h"
#include "recording/read/line_reader.h"

/* An event's members. Those that it lacks are NULL. */
struct chrome_event {
    const struct json_value *ph, *cat, *name, *pid, *tid, *ts, *dur, *args;
};

/* Zeroed is closed. */
struct event_stream {
    struct line_reader file;
    struct json_document document;
    enum {
        BEFORE_FILE,
        AMONG_MEMBERS,
        AMONG_EVENTS,
        AFTER_FILE
    } position;
    bool is_bare_list;
    uint64_t damaged_events;

    struct chrome_event event;
    char key[32];
    const struct json_value *member;
};

enum stream_item {
    STREAM_END, /* the file was cut short unless its position is AFTER_FILE */
    STREAM_EVENT,
    STREAM_MEMBER, /* of the outermost object, with its key */
};

bool event_stream_open(struct event_stream *stream, const char *path, struct error *error);

/* What it gives lasts until the next call. */
enum stream_item event_stream_next(struct event_stream *stream);

/* After its end. Gives whether another document follows. */
bool event_stream_finish(struct event_stream *stream);
void event_stream_close(struct event_stream *stream);
