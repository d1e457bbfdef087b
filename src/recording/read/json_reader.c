#include "recording/read/json_reader.h"

#include "base/clock.h"
#include "base/translate.h"

/* Recorders that share a prefix write their events a little out of order. */
static const int64_t disorder_ns = 5 * NS_PER_S;

bool json_reader_open(struct json_reader *reader, const char *path, struct error *error)
{
    *reader = (struct json_reader){.document.value_limit = JSON_VALUE_LIMIT};
    return line_reader_open(&reader->lines, path, JSON_LINE_LIMIT, error);
}

static int64_t time_of(const struct json_reader *reader)
{
    if (!reader->is_scope_log)
        return member_integer(reader->object, "time_ns");
    return MAX(member_integer(reader->object, "ts_ns"),
               member_integer(reader->object, "ts_end_ns"));
}

/* Gives why the line is damaged, or NULL. */
static const char *parse(struct json_reader *reader, char *line, int64_t *ns)
{
    const char *end = line + reader->lines.line_length;
    enum json_result result = json_parse(&reader->document, &line, end, &reader->object);
    if (result == JSON_TOO_MANY)
        return N_("it has too many values");
    if (result == JSON_TOO_DEEP)
        return N_("it is nested too deeply");
    if (!json_is(reader->object, JSON_OBJECT) || json_skip_space(line, end) != end)
        return N_("it is not one JSON object");
    if ((*ns = time_of(reader)) > 0)
        return NULL;
    return reader->is_scope_log ? N_("it has no ts_ns") : N_("it has no time_ns");
}

bool json_reader_advance(struct json_reader *reader, struct error *error)
{
    int64_t ns = 0;
    for (;;) {
        reader->object = NULL;
        reader->mark = line_reader_mark(&reader->lines);
        char *line = line_reader_next(&reader->lines);
        if (!line)
            return line_reader_check(&reader->lines, error);
        if ((*line != '{' && !line[strspn(line, " \t")]) ||
            (reader->wants && !reader->wants(line, reader->context)))
            continue;
        const char *damage = parse(reader, line, &ns);
        if (!damage)
            break;
        line_reader_skip(&reader->lines, damage);
    }
    reader->time.era += ns < reader->time.ns - disorder_ns && reader->time.era < INT_MAX;
    reader->time.ns = ns;
    return true;
}

void json_reader_close(struct json_reader *reader)
{
    json_document_free(&reader->document);
    line_reader_close(&reader->lines);
    reader->object = NULL;
}

struct time_hint json_reader_zone(const struct json_reader *events)
{
    struct value offset_s = member_value(events->object, "utc_offset_s");
    bool is_known = is_present(offset_s) && offset_s.number > -1e5 && offset_s.number < 1e5;
    return (struct time_hint){is_known, events->time.ns, is_known ? (int64_t)offset_s.number : 0};
}
