#include "model/event.h"

#include <assert.h>

#include "base/json.h"

struct tick_event *event_list_add(event_list *events, enum event_type type)
{
    struct tick_event *event = ARRAY_PUSH(events);
    if (event)
        event->type = type;
    return event;
}

static void add_field(struct tick_event *event, struct event_field field)
{
    assert(event->field_count < COUNT_OF(event->fields));
    event->fields[event->field_count++] = field;
}

void event_set_number(struct tick_event *event, const char *key, int64_t number)
{
    if (event)
        add_field(event, (struct event_field){.key = key, .number = number});
}

void event_set_text(struct tick_event *event, const char *key, const char *text)
{
    char *copy = event ? strdup(text) : NULL;
    if (copy)
        add_field(event, (struct event_field){.key = key, .text = copy});
}

static const struct event_field *find_field(const struct tick_event *event, const char *key)
{
    for (size_t i = 0; i < event->field_count; i++)
        if (strcmp(event->fields[i].key, key) == 0)
            return &event->fields[i];
    return NULL;
}

struct event_field event_get(const struct tick_event *event, const char *key)
{
    const struct event_field *field = find_field(event, key);
    return field ? *field : (struct event_field){.key = key};
}

bool event_has(const struct tick_event *event, const char *key)
{
    return find_field(event, key) != NULL;
}

void event_json_fields(struct buffer *out, const struct tick_event *event)
{
    if (event->freeze)
        freeze_json_members(out, event->freeze);
    for (size_t i = 0; i < event->field_count; i++) {
        const struct event_field *field = &event->fields[i];
        if (field->text)
            json_exact_string(out, field->key, field->text);
        else
            json_integer(out, field->key, field->number);
    }
}

void event_list_clear(event_list *events)
{
    ARRAY_EACH (event, events) {
        for (size_t i = 0; i < event->field_count; i++)
            free(event->fields[i].text);
        freeze_free(event->freeze);
    }
    events->count = 0;
}

const char *event_type_name(enum event_type type)
{
    static const char *const names[EVENT_TYPE_COUNT] = {
        [EVENT_SUSPEND] = "suspend",
        [EVENT_CLOCK_STEP] = "clock_step",
        [EVENT_MISSED_TICKS] = "missed_ticks",
        [EVENT_DEVICE] = "device",
        [EVENT_GPU_OK] = "gpu_ok",
        [EVENT_GPU_ASLEEP] = "gpu_asleep",
        [EVENT_GPU_DENIED] = "gpu_denied",
        [EVENT_GPU_LOST] = "gpu_lost",
        [EVENT_GPU_STALE] = "gpu_stale",
        [EVENT_GPU_UNSUPPORTED] = "gpu_unsupported",
        [EVENT_PROCESS_LIST] = "process_list",
        [EVENT_DISK_ADDED] = "disk_added",
        [EVENT_DISK_REMOVED] = "disk_removed",
        [EVENT_COUNTER_RESET] = "counter_reset",
        [EVENT_PROCESS_START] = "process_start",
        [EVENT_PROCESS_EXIT] = "process_exit",
        [EVENT_PROCESS_DENIED] = "process_denied",
        [EVENT_PEER] = "peer",
        [EVENT_CPU_NEIGHBOUR] = "cpu_rival",
        [EVENT_GPU_JOINED] = "gpu_joined",
        [EVENT_GPU_LEFT] = "gpu_left",
        [EVENT_CLOCK_SKEW] = "clock_skew",
        [EVENT_CLOCKSOURCE] = "clocksource",
        [EVENT_GPU_UNUSED] = "gpu_unused",
        [EVENT_GPU_XID] = "gpu_xid",
        [EVENT_GPU_NOTICE] = "gpu_notice",
        [EVENT_GPU_NEIGHBOUR] = "gpu_rival",
        [EVENT_LATE_FRAME] = "late_frame",
        [EVENT_LATE_FRAME_THREAD] = "late_frame_thread",
        [EVENT_FREEZE] = "freeze",
        [EVENT_FREEZE_ONGOING] = "freeze_ongoing",
        [EVENT_JOBS_LOST] = "jobs_lost",
        [EVENT_GPU_NOT_READY] = "gpu_not_ready",
        [EVENT_GPU_TOO_OLD] = "gpu_too_old",
        [EVENT_COMMAND_EXIT] = "command_exit",
        [EVENT_SCOPE_TIME] = "scope_time",
        [EVENT_WAIT_TARGET] = "wait_target",
        [EVENT_NO_STACKS] = "no_stacks",
        [EVENT_RANK] = "rank",
    };
    return names[type];
}
