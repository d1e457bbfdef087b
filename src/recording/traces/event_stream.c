#include "recording/traces/event_stream.h"

#include "base/text.h"

enum {
    EVENT_LIMIT = 1 << 20,
    MEMBER_LIMIT = 8 << 20,
    VALUE_LIMIT = 1 << 18,
    LOOK_AHEAD = 4096, /* in which the start of an event or a key shows */
};

/* All that the format has. */
static const char *const event_keys[] = {"id",   "ph", "cat", "name",  "pid", "tid",  "ts", "dur",
                                         "args", "bp", "s",   "cname", "tts", "tdur", NULL};

/* A list of devices has objects that start with "id". */
static const char *const *const first_keys = event_keys + 1;

static const char *const outer_keys[] = {"traceEvents",
                                         "deviceProperties",
                                         "distributedInfo",
                                         "baseTimeNanoseconds",
                                         "displayTimeUnit",
                                         "traceName",
                                         "schemaVersion",
                                         "host_name",
                                         "INFO",
                                         NULL};

static char *here(const struct event_stream *stream)
{
    return stream->file.buffer + stream->file.start;
}

static char *end_of(const struct event_stream *stream)
{
    return stream->file.buffer + stream->file.end;
}

static void move_to(struct event_stream *stream, const char *at)
{
    stream->file.start = (size_t)(at - stream->file.buffer);
}

/* False if there is no more, or if it has that much. */
static bool read_further(struct event_stream *stream, size_t limit)
{
    size_t ready = stream->file.end - stream->file.start;
    if (ready < limit)
        line_reader_fill(&stream->file, 2 * ready + 1);
    return stream->file.end - stream->file.start > ready;
}

/* Moves to what is neither blank nor a comma, and gives that; or -1 at the end. */
static inline int next_mark(struct event_stream *stream)
{
    for (;;) {
        char *at = here(stream), *end = end_of(stream);
        while ((at = json_skip_space(at, end)) < end && *at == ',')
            at++;
        move_to(stream, at);
        if (at < end)
            return (unsigned char)*at;
        if (!line_reader_fill(&stream->file, 1))
            return -1;
    }
}

/* Gives what follows the value, or NULL. The stream stays where it is. */
static char *parse(struct event_stream *stream, size_t limit, const struct json_value **value)
{
    for (;;) {
        char *after = here(stream);
        enum json_result result = json_parse(&stream->document, &after, end_of(stream), value);
        if (result == JSON_PARSED)
            return after;
        if (result != JSON_UNFINISHED || !read_further(stream, limit))
            return NULL;
    }
}

/* A bare quote may make an event seem to end early, and it then lacks its last members. */
static bool sort_members(const struct json_value *object, struct chrome_event *event)
{
    *event = (struct chrome_event){0};
    JSON_EACH (member, object, JSON_OBJECT) {
        const struct json_value **place = json_has_key(member, "ph")     ? &event->ph
                                          : json_has_key(member, "cat")  ? &event->cat
                                          : json_has_key(member, "name") ? &event->name
                                          : json_has_key(member, "pid")  ? &event->pid
                                          : json_has_key(member, "tid")  ? &event->tid
                                          : json_has_key(member, "ts")   ? &event->ts
                                          : json_has_key(member, "dur")  ? &event->dur
                                          : json_has_key(member, "args") ? &event->args
                                                                         : NULL;
        if (place && *place)
            return false;
        if (place)
            *place = member;
    }
    return json_is(event->ph, JSON_STRING) ? event->ts || *event->ph->text != 'X'
                                           : json_is(object, JSON_OBJECT) && !object->first;
}

static bool ends_list(char *at, char *end, bool is_bare_list, bool is_all)
{
    at = json_skip_space(at + 1, end);
    if (at < end && *at == ',')
        return json_is_at_key(json_skip_space(at + 1, end), end, outer_keys);
    return is_all && json_skip_space(at + (!is_bare_list && at < end && *at == '}'), end) == end;
}

/* The start of the next event or the end of their list, from that byte on; or NULL. */
static char *find_boundary(const struct event_stream *stream, size_t from, bool is_all)
{
    char *end = end_of(stream), last = '\0';
    for (char *at = here(stream) + from; at < end; at++) {
        if (*at == '{' && last != ':' && last != '[' &&
            json_is_at_key(json_skip_space(at + 1, end), end, first_keys) &&
            (last == ',' || last == '}' || (unsigned char)at[-1] <= ' '))
            return at;
        if (*at == ']' && ends_list(at, end, stream->is_bare_list, is_all && last == '}'))
            return at;
        last = (char)((unsigned char)*at > ' ' ? *at : last);
    }
    return NULL;
}

/* Moves past the event, whether or not it can be repaired. */
static bool repair_event(struct event_stream *stream)
{
    char *boundary;
    bool is_all = false, is_whole = true;
    while (!(boundary = find_boundary(stream, 1, is_all)) && !is_all) {
        if (end_of(stream) - here(stream) >= EVENT_LIMIT) {
            move_to(stream, end_of(stream) - LOOK_AHEAD);
            is_whole = false;
        }
        is_all = !read_further(stream, EVENT_LIMIT);
    }
    /* The last event of a file that was cut short is not damaged. */
    if (!boundary) {
        move_to(stream, end_of(stream));
        return false;
    }
    const struct json_value *object = NULL;
    char *after = here(stream), *end = boundary;
    while (end > after && ((unsigned char)end[-1] <= ' ' || end[-1] == ','))
        end--;
    stream->document.repair_keys = event_keys;
    json_parse(&stream->document, &after, end, &object);
    stream->document.repair_keys = NULL;
    move_to(stream, boundary);
    bool is_repaired = is_whole && after == end && sort_members(object, &stream->event);
    stream->damaged_events += !is_repaired;
    return is_repaired;
}

static bool take_event(struct event_stream *stream)
{
    const struct json_value *object;
    char *after = parse(stream, EVENT_LIMIT, &object);
    char *next = after ? json_skip_space(after, end_of(stream)) : NULL;
    if (!next || (next < end_of(stream) && *next != ',' && *next != ']' && *next != '{') ||
        !sort_members(object, &stream->event))
        return repair_event(stream);
    move_to(stream, after);
    return true;
}

/* Leaves out all before the next key that matters. */
static void skip_member(struct event_stream *stream)
{
    for (bool is_all = false; !is_all;) {
        is_all = !line_reader_fill(&stream->file, (size_t)2 * LOOK_AHEAD);
        char *at = here(stream), *end = end_of(stream), *last = is_all ? end : end - LOOK_AHEAD;
        while (at < last && !json_is_at_key(at, end, outer_keys))
            at++;
        move_to(stream, at);
        if (at < last)
            return;
        /* Whatever is wrong with the last member, no event was lost. */
        while (is_all && end > stream->file.buffer && (unsigned char)end[-1] <= ' ')
            end--;
        if (is_all && end > stream->file.buffer && end[-1] == '}')
            stream->position = AFTER_FILE;
    }
}

static bool take_member(struct event_stream *stream)
{
    line_reader_fill(&stream->file, LOOK_AHEAD);
    char *at = here(stream), *end = end_of(stream), *after = NULL;
    if (!json_is_at_key(at, end, NULL)) {
        skip_member(stream);
        return false;
    }
    char *close = memchr(at + 1, '"', (size_t)(end - at - 1));
    text_copy_span(stream->key, sizeof stream->key, at + 1, (size_t)(close - at - 1));
    move_to(stream, json_skip_space(close + 1, end) + 1);
    if (next_mark(stream) == '[' && strcmp(stream->key, "traceEvents") == 0) {
        stream->file.start++;
        stream->position = AMONG_EVENTS;
    } else if ((after = parse(stream, MEMBER_LIMIT, &stream->member))) {
        /* A number's terminator would take the place of what follows it. */
        if (json_is_number(stream->member) && *after == '}')
            stream->position = AFTER_FILE;
        move_to(stream, after + json_is_number(stream->member));
    } else {
        skip_member(stream);
    }
    return after != NULL;
}

bool event_stream_open(struct event_stream *stream, const char *path, struct error *error)
{
    *stream = (struct event_stream){.document.value_limit = VALUE_LIMIT};
    return line_reader_open(&stream->file, path, 0, error);
}

enum stream_item event_stream_next(struct event_stream *stream)
{
    for (int mark; stream->position != AFTER_FILE && (mark = next_mark(stream)) >= 0;) {
        if (stream->position == AMONG_EVENTS && mark != ']') {
            if (take_event(stream))
                return STREAM_EVENT;
        } else if (stream->position == AMONG_MEMBERS && mark != '}') {
            if (take_member(stream))
                return STREAM_MEMBER;
        } else {
            stream->is_bare_list |= mark == '[';
            stream->position = mark == '['                           ? AMONG_EVENTS
                               : mark == '}' || stream->is_bare_list ? AFTER_FILE
                                                                     : AMONG_MEMBERS;
            stream->file.start++;
        }
    }
    return STREAM_END;
}

bool event_stream_finish(struct event_stream *stream)
{
    bool has_second = stream->position == AFTER_FILE && next_mark(stream) == '{';
    /* gzip checks what it has unpacked only at its end. */
    while (!has_second && stream->position == AFTER_FILE && line_reader_fill(&stream->file, 1))
        stream->file.start = stream->file.end;
    return has_second;
}

void event_stream_close(struct event_stream *stream)
{
    json_document_free(&stream->document);
    line_reader_close(&stream->file);
}
