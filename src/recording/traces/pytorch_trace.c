#include "recording/traces/pytorch_trace.h"

#include "base/redact.h"
#include "base/scan.h"
#include "base/text.h"
#include "recording/foreign/recognition.h"
#include "recording/read/json_members.h"
#include "recording/traces/event_stream.h"

enum {
    EVENTS_BETWEEN_REPORTS = 1 << 14
};

/*
 * The commonest come first. Annotations and waits on a device's rows are no work, and are left out.
 */
static const struct category {
    const char *name;
    enum span_kind kind;
} categories[] = {
    {"cpu_op", SPAN_OPERATOR},
    {"python_function", SPAN_FRAME},
    {"cuda_runtime", SPAN_CALL},
    {"kernel", SPAN_KERNEL},
    {"cuda_driver", SPAN_CALL},
    {"gpu_memcpy", SPAN_COPY},
    {"gpu_memset", SPAN_FILL},
    {"user_annotation", SPAN_ANNOTATION},
    {"Operator", SPAN_CALL_STACK},
    {"Runtime", SPAN_CALL},
    {"Kernel", SPAN_KERNEL},
    {"Memcpy", SPAN_COPY},
    {"Memset", SPAN_FILL},
    {"xpu_runtime", SPAN_CALL},
    {"xpu_driver", SPAN_CALL},
    {"privateuse1_runtime", SPAN_CALL},
    {"privateuse1_driver", SPAN_CALL},
    {"overhead", SPAN_CALL},
};

struct reader {
    struct trace *trace;
    bool is_pytorchs;
    enum other_format other; /* that its events point to */
};

/* A number, also as 1.0; its digits as a text; or any other text. */
static int id_of(const struct json_value *value)
{
    uint64_t id =
        json_is(value, JSON_INTEGER) ? (uint64_t)json_as_integer(value) : json_as_count(value);
    if (json_is(value, JSON_STRING) && !parse_unsigned(json_as_text(value), &id))
        id = text_hash(TEXT_HASH_SEED, json_as_text(value));
    return (int)((id ^ id >> 31) & INT32_MAX);
}

static void describe_activity(struct trace_event *span, const struct chrome_event *event)
{
    const struct json_value *device = json_member(event->args, "device");
    span->row = (size_t)id_of(device ? device : event->pid);
    if (span->kind == SPAN_COPY)
        span->bytes = json_as_count(json_member(event->args, "bytes"));
    const char *collective =
        span->kind == SPAN_KERNEL ? member_text(event->args, "Collective name") : "";
    if (strcmp(collective, "send") == 0 || strcmp(collective, "recv") == 0)
        span->group = PAIRWISE_GROUP;
    else if (*collective && json_member(event->args, "Process Group Ranks"))
        span->group =
            text_hash(text_hash(TEXT_HASH_SEED,
                                json_as_spelled(json_member(event->args, "Process Group Name"))),
                      member_text(event->args, "Process Group Ranks"));
}

static void describe_host_span(struct trace *trace, struct trace_event *span,
                               const struct chrome_event *event)
{
    static const char backward[] = "autograd::engine::evaluate_function: ";
    span->row = trace_thread(trace, id_of(event->pid), id_of(event->tid));
    const struct json_value *stack = span->kind == SPAN_CALL_STACK || span->kind == SPAN_OPERATOR
                                         ? json_member(event->args, "Call stack")
                                         : NULL;
    if (stack && *json_as_text(stack)) {
        struct trace_event frames = *span;
        frames.kind = SPAN_CALL_STACK;
        frames.name = stack->text;
        frames.name_length = stack->length;
        if (!text_starts_with(span->name, "ProfilerStep"))
            trace_add(trace, &frames);
    }
    if (span->kind == SPAN_CALL_STACK ||
        (span->kind == SPAN_OPERATOR && strncmp(span->name, "aten::", 6) != 0 &&
         (strchr(span->name, '#') || stack)))
        span->kind = span_kind_of_range(span->name);
    else if (span->kind == SPAN_ANNOTATION && span_kind_of_range(span->name) == SPAN_STEP)
        span->kind = SPAN_STEP;
    /* Each object's address would make another name. */
    const char *address =
        span->kind == SPAN_FRAME && *span->name == '<' ? strstr(span->name, " at 0x") : NULL;
    span->name_length = address ? (size_t)(address - span->name) : span->name_length;
    if (span->kind == SPAN_OPERATOR && strncmp(span->name, backward, strlen(backward)) == 0) {
        span->name += strlen(backward);
        span->name_length -= strlen(backward);
    }
}

/* "thread 19392 (python3)" */
static void take_row_name(struct reader *reader, const struct chrome_event *event)
{
    const char *name = member_text(event->args, "name"), *open = strchr(name, '(');
    reader->other = reader->other ? reader->other : other_format_of_row(name);
    if (strcmp(json_as_text(event->name), "thread_name") != 0 ||
        !text_starts_with(name, "thread ") || !open)
        return;
    size_t row = trace_thread(reader->trace, id_of(event->pid), id_of(event->tid));
    struct trace_thread *threads = reader->trace->threads.items;
    if (row < reader->trace->threads.count)
        text_copy_span(threads[row].name, sizeof threads->name, open + 1,
                       redact_name_length(open + 1, strcspn(open + 1, ")")));
}

static void take_event(struct reader *reader, const struct chrome_event *event)
{
    const char *phase = json_as_text(event->ph);
    if (*phase == 'M')
        take_row_name(reader, event);
    if (*phase != 'X')
        return;
    const char *name = json_as_text(event->cat);
    const struct category *category = categories, *end = categories + COUNT_OF(categories);
    while (category < end && (*category->name != *name || strcmp(category->name, name) != 0))
        category++;
    if (category == end)
        return;
    reader->is_pytorchs = true;
    struct trace_event span = {category->kind, .name = json_as_text(event->name)};
    int64_t length_ns;
    if (!json_as_thousandths(event->ts, &span.start_ns) ||
        !json_as_thousandths(event->dur, &length_ns)) {
        reader->trace->damaged_events++;
        return;
    }
    span.end_ns = span.start_ns + length_ns;
    span.name_length = *span.name ? event->name->length : 0;
    if (span.kind < SPAN_WAIT || span.kind == SPAN_CALL)
        span.correlation = id_of(json_member(event->args, "correlation"));
    if (span.kind < SPAN_WAIT)
        describe_activity(&span, event);
    else
        describe_host_span(reader->trace, &span, event);
    trace_add(reader->trace, &span);
}

static void take_member(struct reader *reader, const char *key, const struct json_value *value)
{
    struct trace *trace = reader->trace;
    if (strcmp(key, "baseTimeNanoseconds") == 0) {
        trace->base_ns = MAX(json_as_integer(value), 0);
    } else if (strcmp(key, "host_name") == 0) {
        TEXT_COPY(trace->host, json_as_text(value));
    } else if (strcmp(key, "distributedInfo") == 0) {
        trace->has_rank = json_is(json_member(value, "rank"), JSON_INTEGER);
        trace->rank = MIN(json_as_small(json_member(value, "rank")), 1 << 20);
        trace->world_size = json_as_small(json_member(value, "world_size"));
    } else if (strcmp(key, "deviceProperties") == 0) {
        reader->is_pytorchs = true;
        JSON_EACH (device, value, JSON_ARRAY)
            if (json_as_small(json_member(device, "id")) < GPU_LIMIT)
                TEXT_COPY(trace->devices[json_as_small(json_member(device, "id"))].name,
                          member_text(device, "name"));
    }
    reader->is_pytorchs |= strcmp(key, "schemaVersion") == 0;
}

bool pytorch_trace_read(const char *path, struct trace *trace, struct error *error)
{
    struct event_stream stream;
    struct reader reader = {.trace = trace};
    trace->format = FORMAT_PYTORCH;
    if (!event_stream_open(&stream, path, error))
        return false;
    enum stream_item item;
    for (uint64_t count = 1; (item = event_stream_next(&stream)) != STREAM_END; count++) {
        if (item == STREAM_EVENT)
            take_event(&reader, &stream.event);
        else
            take_member(&reader, stream.key, stream.member);
        if (count % EVENTS_BETWEEN_REPORTS != 0)
            continue;
        trace_tell_progress(trace, 0, READING_SHARE,
                            (double)line_reader_position(&stream.file) /
                                (double)stream.file.file_size);
        if (!trace_check(trace, error) || (reader.other && !reader.is_pytorchs))
            break;
    }
    bool has_second = event_stream_finish(&stream);
    trace->is_cut_short = stream.position != AFTER_FILE;
    trace->damaged_events += stream.damaged_events;
    bool is_read =
        line_reader_check(&stream.file, error) && trace_check(trace, error) &&
        (!has_second || other_format_refuse(OTHER_JOINED_JSON, path, error)) &&
        (reader.is_pytorchs || (trace->is_cut_short && !reader.other && !stream.is_bare_list) ||
         other_format_refuse(reader.other ? reader.other : OTHER_CHROME_TRACE, path, error));
    trace->is_foreign = !is_read && !reader.is_pytorchs;
    event_stream_close(&stream);
    return is_read;
}
