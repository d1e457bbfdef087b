#include "recording/read/json_reader.h"

#include <json-c/json.h>
#include <math.h>

#include "base/clock.h"
#include "base/translate.h"

/* Recorders that share a prefix write their events a little out of order. */
static const int64_t disorder_ns = 5 * NS_PER_S;

static struct json_object *member(const struct json_object *object, const char *key, json_type type)
{
    struct json_object *found = NULL;
    json_object_object_get_ex(object, key, &found);
    return json_object_is_type(found, type) ? found : NULL;
}

struct json_object *member_object(const struct json_object *object, const char *key)
{
    return member(object, key, json_type_object);
}

const char *member_text(const struct json_object *object, const char *key)
{
    struct json_object *found = member(object, key, json_type_string);
    return found ? json_object_get_string(found) : "";
}

int64_t member_integer(const struct json_object *object, const char *key)
{
    /* Far from the ends of the type, so that sums and differences cannot overflow. */
    int64_t number = json_object_get_int64(member(object, key, json_type_int));
    return MAX(MIN(number, INT64_MAX / 2), INT64_MIN / 2);
}

struct value member_value(const struct json_object *object, const char *key)
{
    struct json_object *found = member(object, key, json_type_double);
    found = found ? found : member(object, key, json_type_int);
    double number = json_object_get_double(found);
    return found && isfinite(number) ? measured(number) : absent(ABSENT_UNSUPPORTED);
}

size_t member_length(const struct json_object *object, const char *key)
{
    struct json_object *array = member(object, key, json_type_array);
    return array ? json_object_array_length(array) : 0;
}

struct json_object *member_item(const struct json_object *object, const char *key, size_t position)
{
    struct json_object *array = member(object, key, json_type_array);
    return array ? json_object_array_get_idx(array, position) : NULL;
}

bool json_reader_open(struct json_reader *reader, const char *path, struct error *error)
{
    *reader = (struct json_reader){.tokener = json_tokener_new_ex(JSON_DEPTH_LIMIT)};
    if (!reader->tokener)
        return error_out_of_memory(error);
    return line_reader_open(&reader->lines, path, JSON_LINE_LIMIT, error);
}

static int64_t time_of(const struct json_reader *reader)
{
    if (!reader->is_scope_log)
        return member_integer(reader->object, "time_ns");
    return MAX(member_integer(reader->object, "ts_ns"),
               member_integer(reader->object, "ts_end_ns"));
}

/* json-c makes 800 bytes of "{}", so a line's length does not bound the memory that it takes. */
static bool has_too_many_values(const char *line)
{
    size_t containers = 0, commas = 0;
    char quote = '\0'; /* json-c takes both kinds */
    for (const char *at = line; *at; at++) {
        if (quote && *at == '\\' && at[1])
            at++;
        else if (quote)
            quote = (char)(*at == quote ? '\0' : quote);
        else if (*at == '"' || *at == '\'')
            quote = *at;
        else if (*at == '/') /* a comment, which could hide a quote; we write none */
            return true;
        containers += !quote && (*at == '{' || *at == '[');
        commas += !quote && *at == ',';
    }
    return containers > JSON_CONTAINER_LIMIT || commas >= JSON_VALUE_LIMIT;
}

/* Gives why the line is damaged, or NULL. */
static const char *parse(struct json_reader *reader, const char *line)
{
    size_t length = strlen(line);
    if (length > JSON_CONTAINER_LIMIT && has_too_many_values(line))
        return N_("it has too many values");
    json_tokener_reset(reader->tokener);
    reader->object = json_tokener_parse_ex(reader->tokener, line, (int)length + 1);
    if (json_tokener_get_error(reader->tokener) == json_tokener_error_depth)
        return N_("it is nested too deeply");
    if (!json_object_is_type(reader->object, json_type_object) ||
        line[json_tokener_get_parse_end(reader->tokener)])
        return N_("it is not one JSON object");
    if (time_of(reader) > 0)
        return NULL;
    return reader->is_scope_log ? N_("it has no ts_ns") : N_("it has no time_ns");
}

bool json_reader_advance(struct json_reader *reader, struct error *error)
{
    int64_t ns;
    for (;;) {
        json_object_put(reader->object);
        reader->object = NULL;
        reader->is_scanned = false;
        const char *line = line_reader_next(&reader->lines);
        if (!line)
            return line_reader_check(&reader->lines, error);
        if (!line[strspn(line, " \t")] || (reader->wants && !reader->wants(line, reader->context)))
            continue;
        ns = reader->scan ? reader->scan(line, reader->context) : 0;
        reader->is_scanned = ns > 0;
        const char *damage = reader->is_scanned ? NULL : parse(reader, line);
        if (!damage)
            break;
        line_reader_skip(&reader->lines, damage);
    }
    ns = reader->is_scanned ? ns : time_of(reader);
    reader->time.era += ns < reader->time.ns - disorder_ns && reader->time.era < INT_MAX;
    reader->time.ns = ns;
    return true;
}

void json_reader_close(struct json_reader *reader)
{
    json_object_put(reader->object);
    if (reader->tokener)
        json_tokener_free(reader->tokener);
    line_reader_close(&reader->lines);
    reader->object = NULL;
    reader->is_scanned = false;
    reader->tokener = NULL;
}

struct time_hint json_reader_zone(const struct json_reader *events)
{
    struct value offset_s = member_value(events->object, "utc_offset_s");
    bool is_known = is_present(offset_s) && offset_s.number > -1e5 && offset_s.number < 1e5;
    return (struct time_hint){is_known, events->time.ns, is_known ? (int64_t)offset_s.number : 0};
}
