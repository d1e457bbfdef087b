/* Things that happen once, and are not sampled. docs/reference/format.md lists them. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "model/device.h"
#include "model/freezes/freeze.h"

enum event_type {
    EVENT_SUSPEND,
    EVENT_CLOCK_STEP,
    EVENT_MISSED_TICKS,
    EVENT_DEVICE,
    EVENT_GPU_OK,
    EVENT_GPU_ASLEEP,
    EVENT_GPU_DENIED,
    EVENT_GPU_LOST,
    EVENT_GPU_STALE,
    EVENT_GPU_UNSUPPORTED,
    EVENT_PROCESS_LIST,
    EVENT_DISK_ADDED,
    EVENT_DISK_REMOVED,
    EVENT_COUNTER_RESET,
    EVENT_PROCESS_START,
    EVENT_PROCESS_EXIT,
    EVENT_PROCESS_DENIED,
    EVENT_PEER,
    EVENT_CPU_NEIGHBOUR,
    EVENT_GPU_JOINED,
    EVENT_GPU_LEFT,
    EVENT_CLOCK_SKEW,
    EVENT_CLOCKSOURCE,
    EVENT_GPU_UNUSED,
    EVENT_GPU_XID,
    EVENT_GPU_NOTICE,
    EVENT_GPU_NEIGHBOUR,
    EVENT_LATE_FRAME,
    EVENT_LATE_FRAME_THREAD, /* of the late frame before it */
    EVENT_FREEZE,
    EVENT_FREEZE_ONGOING,
    EVENT_JOBS_LOST,
    EVENT_GPU_NOT_READY,
    EVENT_GPU_TOO_OLD,
    EVENT_COMMAND_EXIT,
    EVENT_SCOPE_TIME,
    EVENT_WAIT_TARGET,
    EVENT_NO_STACKS,
    EVENT_RANK,
    EVENT_TYPE_COUNT,
};

struct event_field {
    const char *key;
    char *text; /* NULL for a number */
    int64_t number;
};

struct tick_event {
    enum event_type type;
    const struct device *device; /* for EVENT_DEVICE; valid until the next tick */
    struct freeze *freeze;       /* in place of fields, and owned by the event */
    struct event_field fields[8];
    size_t field_count;
};

typedef ARRAY(struct tick_event) event_list;

/* The setters accept the NULL that event_list_add() gives when memory is short. */
struct tick_event *event_list_add(event_list *events, enum event_type type);
/* A key is replayed only if event_reader.c lists it. */
void event_set_number(struct tick_event *event, const char *key, int64_t number);
void event_set_text(struct tick_event *event, const char *key, const char *text);

/* The field of that name; an empty one if there is none. */
struct event_field event_get(const struct tick_event *event, const char *key);

bool event_has(const struct tick_event *event, const char *key);

/* Its fields, as members of a JSON object. */
void event_json_fields(struct buffer *out, const struct tick_event *event);

void event_list_clear(event_list *events);
const char *event_type_name(enum event_type type);
