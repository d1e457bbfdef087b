#include "model/scopes/scope_times.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    TIME_LIMIT = 64,
    OPEN_LIMIT = 4096,
};

static bool is_same(const struct scope_time *a, const struct scope_time *b)
{
    return a->tid == b->tid && a->pid == b->pid && strcmp(a->name, b->name) == 0;
}

static void add_time(scope_time_list *times, const struct scope_time *time)
{
    struct scope_time *shortest = times->items;
    ARRAY_EACH (known, times) {
        if (is_same(known, time)) {
            known->seconds += time->seconds;
            known->running_s += time->running_s;
            return;
        }
        shortest = known->seconds < shortest->seconds ? known : shortest;
    }
    if (times->count < TIME_LIMIT)
        (void)ARRAY_ADD(times, *time);
    else
        *shortest = *time;
}

void scope_times_merge(scope_time_list *times, const scope_time_list *more)
{
    ARRAY_EACH (time, more)
        add_time(times, time);
}

double scope_times_of(const scope_time_list *times, const struct scope_time *like)
{
    ARRAY_EACH (known, times)
        if (is_same(known, like))
            return known->seconds;
    return 0;
}

static void count_until(const struct scope_count *count, struct open_scope *scope, int64_t time_ns)
{
    int64_t from_ns = MAX(scope->counted_ns, count->since_ns);
    if (!scope->counted_ns || time_ns <= from_ns)
        return;
    scope->who.seconds = (double)(time_ns - from_ns) / NS_PER_S;
    scope->counted_ns = time_ns;
    add_time(count->times, &scope->who);
}

static struct open_scope *innermost(const open_scope_list *open, int pid, int tid)
{
    for (size_t i = open->count; i-- > 0;)
        if (open->items[i].who.tid == tid && open->items[i].who.pid == pid)
            return &open->items[i];
    return NULL;
}

static void begin(const struct scope_count *count, const struct scopelog_event *event,
                  int64_t time_ns)
{
    if (count->open->count == OPEN_LIMIT || !ARRAY_RESERVE(count->open, count->open->count + 1))
        return;
    struct open_scope *outer = innermost(count->open, event->pid, event->tid);
    if (outer) {
        count_until(count, outer, time_ns);
        outer->counted_ns = 0;
    }
    struct open_scope scope = {{event->pid, event->tid, 0, "", 0}, event->id, time_ns, time_ns};
    TEXT_COPY(scope.who.name, event->name);
    (void)ARRAY_ADD(count->open, scope);
}

static void end(const struct scope_count *count, const struct scopelog_event *event,
                int64_t time_ns)
{
    open_scope_list *open = count->open;
    for (size_t after = open->count; after > 0; after--) {
        struct open_scope *scope = &open->items[after - 1];
        if (scope->id != event->id || scope->who.pid != event->pid)
            continue;
        int tid = scope->who.tid;
        count_until(count, scope, time_ns);
        memmove(scope, scope + 1, (open->count-- - after) * sizeof *scope);
        struct open_scope *outer = innermost(open, event->pid, tid);
        if (outer && !outer->counted_ns)
            outer->counted_ns = time_ns;
        return;
    }
}

/* Their ends may have been lost. */
static void forget_process(open_scope_list *open, int pid)
{
    size_t kept = 0;
    ARRAY_EACH (scope, open)
        if (scope->who.pid != pid)
            open->items[kept++] = *scope;
    open->count = kept;
}

void scope_count_follow(const struct scope_count *count, const struct scopelog_event *event)
{
    if (event->kind == SCOPELOG_BEGIN)
        begin(count, event, event->time_ns + count->anchor_ns);
    else if (event->kind == SCOPELOG_END || event->kind == SCOPELOG_UNFINISHED)
        end(count, event, event->time_ns + count->anchor_ns);
    else if (event->kind == SCOPELOG_OVERFLOW)
        forget_process(count->open, event->pid);
}

void scope_count_close(const struct scope_count *count, int64_t until_ns)
{
    ARRAY_EACH (scope, count->open)
        count_until(count, scope, until_ns);
}

void scope_time_tell(event_list *events, const struct scope_time *time)
{
    struct tick_event *event = event_list_add(events, EVENT_SCOPE_TIME);
    event_set_number(event, "pid", time->pid);
    event_set_number(event, "tid", time->tid);
    event_set_text(event, "name", time->name);
    event_set_number(event, "duration_ns", (int64_t)(time->seconds * NS_PER_S));
}

static void take_told_time(scope_time_list *times, const struct tick_event *event, int64_t most_ns)
{
    const char *name = event_get(event, "name").text;
    struct scope_time time = {
        (int)event_get(event, "pid").number, (int)event_get(event, "tid").number,
        (double)CLAMP(event_get(event, "duration_ns").number, 0, most_ns) / NS_PER_S, "", 0};
    TEXT_COPY(time.name, name ? name : "");
    add_time(times, &time);
}

void scope_times_take(scope_time_list *times, open_scope_list *open, const struct tick *tick)
{
    struct scope_count count = {times, open, tick_epoch_ns(tick) - tick->elapsed_ns,
                                tick->anchor_ns};
    if (tick->starts_run)
        open->count = 0;
    ARRAY_EACH (event, &tick->scopes.list)
        scope_count_follow(&count, event);
    scope_count_close(&count, tick_epoch_ns(tick));
    ARRAY_EACH (event, &tick->events)
        if (event->type == EVENT_SCOPE_TIME)
            take_told_time(times, event, tick->elapsed_ns);
}
