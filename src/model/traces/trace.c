#include "model/traces/trace.h"

#include "base/clock.h"
#include "base/text.h"

/*
 * CUPTI gives some records no end, or no start. NCCL gives up on a collective well within an hour.
 */
static const int64_t longest_span_ns = 7 * 86400 * NS_PER_S, longest_activity_ns = 3600 * NS_PER_S;

static size_t process_of(struct trace *trace, int pid)
{
    if (!idmap_has(&trace->process_by_pid, (uint32_t)pid) &&
        trace->process_by_pid.count < TRACE_PROCESS_LIMIT)
        idmap_put(&trace->process_by_pid, (uint32_t)pid, trace->process_by_pid.count);
    return idmap_get(&trace->process_by_pid, (uint32_t)pid);
}

size_t trace_thread(struct trace *trace, int pid, int tid)
{
    uint64_t id = (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
    size_t position = idmap_get(&trace->thread_by_id, id);
    if (position != IDMAP_NONE || trace->threads.count == TRACE_THREAD_LIMIT)
        return position;
    if (ARRAY_ADD(&trace->threads, (struct trace_thread){pid, tid, .process = NO_PROCESS}))
        idmap_put(&trace->thread_by_id, id, trace->threads.count - 1);
    return idmap_get(&trace->thread_by_id, id);
}

/* PyTorch does not say whose an activity is, but merged traces have each rank's events together. */
static size_t process_of_event(struct trace *trace, const struct trace_event *event)
{
    if (event->kind < SPAN_WAIT)
        return trace->format == FORMAT_PYTORCH ? trace->last_launcher
                                               : process_of(trace, event->pid);
    if (event->row >= trace->threads.count)
        return IDMAP_NONE;
    struct trace_thread *thread = &trace->threads.items[event->row];
    if (thread->process == NO_PROCESS && !event->correlation)
        return trace->last_launcher;
    size_t process =
        thread->process == NO_PROCESS ? process_of(trace, thread->pid) : thread->process;
    if (process != IDMAP_NONE && event->correlation)
        trace->last_launcher = thread->process = (uint16_t)process;
    return process;
}

static uint16_t group_of(struct trace *trace, uint64_t hash)
{
    if (hash && !idmap_has(&trace->group_by_hash, hash) && trace->groups.count < UINT16_MAX &&
        ARRAY_ADD(&trace->groups, hash))
        idmap_put(&trace->group_by_hash, hash, trace->groups.count - 1);
    return hash ? (uint16_t)(idmap_get(&trace->group_by_hash, hash) + 1) : 0;
}

static void add_wait(struct trace *trace, struct trace_span wait, int64_t began_ns, uint16_t thread)
{
    wait.kind = SPAN_WAIT;
    wait.start_ns = wait.end_ns;
    wait.end_ns = began_ns;
    wait.row = thread;
    span_store_add(&trace->activities, &wait);
}

static void add_activity(struct trace *trace, struct trace_span *span,
                         const struct trace_event *event, enum role role)
{
    struct trace_device *device = &trace->devices[span->row];
    device->first_ns = device->activities ? MIN(device->first_ns, span->start_ns) : span->start_ns;
    device->last_ns = device->activities ? MAX(device->last_ns, span->end_ns) : span->end_ns;
    device->activities++;
    device->kernels += span->kind == SPAN_KERNEL;
    span->group = group_of(trace, event->group);
    span_store_add(&trace->activities, span);
    /* Its caller waits for such a copy, with no call that says so. */
    if (role == ROLE_TO_HOST_PAGEABLE)
        add_wait(trace, *span, INT64_MIN, NO_THREAD);
}

static void add_host_span(struct trace *trace, struct trace_span *span,
                          const struct trace_event *event, enum role role)
{
    struct trace_thread *thread = &trace->threads.items[span->row];
    thread->spans++;
    thread->steps += span->kind == SPAN_STEP;
    if (span->kind == SPAN_STEP && trace->steps.count < STEP_LIMIT &&
        ARRAY_ADD(&trace->steps, (struct trace_step){"", span->start_ns, span->end_ns, span->row}))
        text_copy_span(trace->steps.items[trace->steps.count - 1].name,
                       sizeof trace->steps.items->name, event->name, event->name_length);
    if (role >= ROLE_LOADER) {
        bool is_first = !trace->loading.has_spans;
        trace->loading.first_ns =
            is_first ? span->start_ns : MIN(trace->loading.first_ns, span->start_ns);
        trace->loading.last_ns =
            is_first ? span->end_ns : MAX(trace->loading.last_ns, span->end_ns);
        trace->loading.has_spans = true;
    }
    if (span->kind != SPAN_CALL)
        span->correlation = (uint32_t)trace->host_spans.count;
    if (span->kind != SPAN_STEP)
        span_store_add(&trace->host_spans, span);
    if (role == ROLE_GPU_WAIT)
        add_wait(trace, *span, span->start_ns, span->row);
}

void trace_add(struct trace *trace, const struct trace_event *event)
{
    bool is_activity = event->kind < SPAN_WAIT;
    if (event->start_ns < EARLIEST_TRACE_NS || event->end_ns < event->start_ns ||
        event->end_ns - event->start_ns > (is_activity ? longest_activity_ns : longest_span_ns) ||
        (is_activity && event->start_ns == 0 && event->end_ns == 0)) {
        trace->damaged_events++;
        return;
    }
    size_t process = process_of_event(trace, event);
    if (process == IDMAP_NONE || (is_activity && event->row >= GPU_LIMIT)) {
        trace->events_past_limits++;
        return;
    }
    size_t position = trace_names_take(&trace->names, event->kind, event->name,
                                       event->kind == SPAN_STEP ? 0 : event->name_length);
    if (position >= trace->names.list.count) {
        trace->lacks_memory = true;
        return;
    }
    struct trace_name *name = &trace->names.list.items[position];
    struct trace_span span = {
        event->start_ns,      event->end_ns,     (uint32_t)event->correlation, (uint32_t)position,
        (uint16_t)event->row, (uint16_t)process, .kind = (uint16_t)event->kind};
    bool is_first = trace->activities.count + trace->host_spans.count + trace->steps.count == 0;
    trace->earliest_ns = is_first ? span.start_ns : MIN(trace->earliest_ns, span.start_ns);
    trace->latest_ns = MAX(trace->latest_ns, span.start_ns);
    name->count++;
    name->total_ns += (double)(event->end_ns - event->start_ns);
    name->bytes += (double)event->bytes;
    trace->kind_counts[event->kind]++;
    (is_activity ? add_activity : add_host_span)(trace, &span, event, name->role);
}

/*
 * It is the one that has the steps; or else the first of its process, unless that did next to
 * nothing.
 */
static double claim_to_be_main(const struct trace_thread *thread)
{
    return (thread->steps ? 1e15 : 0) +
           (double)thread->spans * (thread->tid == thread->pid ? 100 : 1);
}

void trace_finish(struct trace *trace)
{
    struct idmap main_by_pid = {0};
    struct trace_thread *threads = trace->threads.items;
    for (size_t i = 0; i < trace->threads.count; i++) {
        size_t main = idmap_get(&main_by_pid, (uint32_t)threads[i].pid);
        if (main >= i || claim_to_be_main(&threads[i]) > claim_to_be_main(&threads[main]))
            idmap_put(&main_by_pid, (uint32_t)threads[i].pid, i);
    }
    ARRAY_EACH (thread, &trace->threads)
        thread->main = (uint16_t)idmap_get(&main_by_pid, (uint32_t)thread->pid);
    idmap_free(&main_by_pid);
    /*
     * For a while in 2024, PyTorch gave a base beside times that count from the epoch themselves.
     */
    trace->base_ns = trace->latest_ns > INT64_MAX / 16 ? 0 : trace->base_ns;
}

bool trace_is_main_device(const struct trace *trace, int index)
{
    uint64_t most = 0;
    for (int other = 0; other < GPU_LIMIT; other++)
        most = MAX(most, trace->devices[other].activities);
    return 4 * trace->devices[index].activities > most;
}

bool trace_check(const struct trace *trace, struct error *error)
{
    return (!trace->lacks_memory || error_out_of_memory(error)) &&
           span_store_check(&trace->activities, error) &&
           span_store_check(&trace->host_spans, error);
}

void trace_free(struct trace *trace)
{
    ARRAY_FREE(&trace->threads);
    ARRAY_FREE(&trace->steps);
    ARRAY_FREE(&trace->groups);
    trace_names_free(&trace->names);
    span_store_free(&trace->activities);
    span_store_free(&trace->host_spans);
    idmap_free(&trace->thread_by_id);
    idmap_free(&trace->process_by_pid);
    idmap_free(&trace->group_by_hash);
}
