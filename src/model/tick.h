/* Everything that is known at one moment. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "model/event.h"
#include "model/metric.h"
#include "model/rows.h"
#include "model/scopes/scope_events.h"
#include "model/sensor.h"
#include "model/stacks/stack_rows.h"

struct tick {
    int64_t monotonic_ns;
    int64_t anchor_ns;  /* added to a monotonic time, it gives time since the Unix epoch */
    int64_t elapsed_ns; /* since the previous tick; 0 where rates have no baseline to start from */
    bool starts_run;    /* a recording may hold several */
    ARRAY(struct gpu_row) gpus;
    ARRAY(struct process_row) processes;
    ARRAY(struct process_row) other_processes; /* on a GPU, but not matched by the filter */
    ARRAY(struct disk_row) disks;
    ARRAY(struct system_row) system; /* at most one */
    ARRAY(struct thread_row) threads;
    ARRAY(struct wait_row) waits;
    sensor_list sensors; /* only those that changed; see sensor_list_update() */
    ARRAY(struct driver_job_row) jobs;
    event_list events;
    struct scope_events scopes;
    struct tick_stacks stacks;
    const struct signals *signals; /* or NULL. What changed is there, with this tick's time. */
};

/* One of a tick's tables, for code that goes by the metric table. */
struct row_span {
    const char *first;
    size_t count;
    size_t row_size;
};

struct row_span tick_rows(const struct tick *tick, enum table_id table);

static inline int64_t tick_epoch_ns(const struct tick *tick)
{
    return tick->monotonic_ns + tick->anchor_ns;
}

/* A counter's increase during this tick's interval, per second. */
static inline struct value tick_rate(const struct tick *tick, double increase)
{
    return measured(increase * 1e9 / (double)tick->elapsed_ns);
}

/* Time spent during this tick's interval, as a percentage of it. */
static inline struct value tick_percent(const struct tick *tick, double spent_ns)
{
    return measured(100 * spent_ns / (double)tick->elapsed_ns);
}

/* Empties the tick but keeps its memory, so that steady sampling allocates nothing. */
void tick_clear(struct tick *tick);
void tick_free(struct tick *tick);
