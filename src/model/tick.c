#include "model/tick.h"

#define SPAN(array) \
    ((struct row_span){(const char *)(array).items, (array).count, sizeof *(array).items})

struct row_span tick_rows(const struct tick *tick, enum table_id table)
{
    const struct row_span spans[TABLE_COUNT] = {
        [TABLE_GPU] = SPAN(tick->gpus),        [TABLE_PROCESSES] = SPAN(tick->processes),
        [TABLE_DISK] = SPAN(tick->disks),      [TABLE_SYSTEM] = SPAN(tick->system),
        [TABLE_THREADS] = SPAN(tick->threads), [TABLE_WAITS] = SPAN(tick->waits),
        [TABLE_SENSORS] = SPAN(tick->sensors), [TABLE_JOBS] = SPAN(tick->jobs),
    };
    return spans[table];
}

void tick_clear(struct tick *tick)
{
    tick->gpus.count = 0;
    tick->processes.count = 0;
    tick->other_processes.count = 0;
    tick->disks.count = 0;
    tick->system.count = 0;
    tick->threads.count = 0;
    tick->waits.count = 0;
    tick->sensors.count = 0;
    tick->jobs.count = 0;
    event_list_clear(&tick->events);
    scope_events_clear(&tick->scopes);
    tick->stacks.rows.count = 0;
    tick->stacks.taken = tick->stacks.torn = 0;
}

void tick_free(struct tick *tick)
{
    tick_clear(tick);
    ARRAY_FREE(&tick->gpus);
    ARRAY_FREE(&tick->processes);
    ARRAY_FREE(&tick->other_processes);
    ARRAY_FREE(&tick->disks);
    ARRAY_FREE(&tick->system);
    ARRAY_FREE(&tick->threads);
    ARRAY_FREE(&tick->waits);
    ARRAY_FREE(&tick->sensors);
    ARRAY_FREE(&tick->jobs);
    ARRAY_FREE(&tick->events);
    scope_events_free(&tick->scopes);
    ARRAY_FREE(&tick->stacks.rows);
}
