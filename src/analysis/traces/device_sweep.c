#include "analysis/traces/device_sweep.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    LAUNCHES_KEPT =
        1 << 15 /* and up to as many before those; a device's queues hold a thousand each */
};

/* The profilers' clocks are not exact, so an activity may seem to start before its launch. */
static const int64_t clock_skew_ns = 10 * NS_PER_MS;

struct launch {
    int64_t start_ns, end_ns;
    uint16_t thread; /* NO_THREAD if it is not in the trace */
};

struct launches {
    ARRAY(struct launch) list;
    struct idmap by_correlation;
};

/* The copy or the collective that ends last, with the time for which it has been exposed. */
struct holder {
    struct trace_span span;
    struct launch launch;
    int64_t exposed_ns;
    size_t collective;
};

struct device_state {
    struct sweep sweep;
    struct holder holders[BUSY_USE_COUNT];
};

struct process_state {
    struct sweep_waits waits;
    struct launch last_wait;
};

struct sweeper {
    struct trace *trace;
    struct swept_trace *swept;
    struct launches newer, older;
    struct device_state devices[GPU_LIMIT];
    struct process_state processes[TRACE_PROCESS_LIMIT];
};

/* A sweep's times are above zero. */
static uint64_t to_sweep(int64_t ns)
{
    return ns < EARLIEST_TRACE_NS ? 0 : (uint64_t)(ns - EARLIEST_TRACE_NS) + 1;
}

static int64_t from_sweep(uint64_t ns)
{
    return (int64_t)(ns - 1) + EARLIEST_TRACE_NS;
}

static uint64_t correlation_in(uint16_t process, const struct trace_span *span)
{
    return (uint64_t)process << 32 | span->correlation;
}

/* In traces that were merged and then sorted, an activity's process is only a guess. */
static bool guesses_processes(const struct trace *trace)
{
    return trace->format == FORMAT_PYTORCH && trace->process_by_pid.count > 1;
}

static void take_launches(struct sweeper *sweeper, int64_t until_ns)
{
    struct span_store *spans = &sweeper->trace->host_spans;
    for (const struct trace_span *call;
         (call = span_store_peek(spans)) && call->start_ns <= until_ns; span_store_drop(spans)) {
        if (call->kind != SPAN_CALL || !call->correlation)
            continue;
        if (sweeper->newer.list.count == LAUNCHES_KEPT) {
            struct launches oldest = sweeper->older;
            sweeper->older = sweeper->newer;
            sweeper->newer = oldest;
            sweeper->newer.list.count = 0;
            idmap_clear(&sweeper->newer.by_correlation);
        }
        if (!ARRAY_ADD(&sweeper->newer.list,
                       (struct launch){call->start_ns, call->end_ns, call->row}))
            continue;
        size_t position = sweeper->newer.list.count - 1;
        idmap_put(&sweeper->newer.by_correlation, correlation_in(call->process, call), position);
        if (guesses_processes(sweeper->trace))
            idmap_put(&sweeper->newer.by_correlation, correlation_in(NO_PROCESS, call), position);
    }
}

static struct launch launch_of(const struct sweeper *sweeper, const struct trace_span *activity)
{
    for (int turn = 0; turn < (guesses_processes(sweeper->trace) ? 4 : 2); turn++) {
        const struct launches *launches = turn % 2 ? &sweeper->older : &sweeper->newer;
        size_t position =
            idmap_get(&launches->by_correlation,
                      correlation_in(turn < 2 ? activity->process : NO_PROCESS, activity));
        if (position < launches->list.count)
            return launches->list.items[position];
    }
    return (struct launch){activity->start_ns, activity->start_ns, NO_THREAD};
}

static struct process_state *process_of(struct sweeper *sweeper, const struct trace_span *span,
                                        uint16_t thread)
{
    uint16_t process =
        thread == NO_THREAD ? NO_PROCESS : sweeper->trace->threads.items[thread].process;
    return &sweeper->processes[process == NO_PROCESS ? span->process : process];
}

static void lose(struct sweeper *sweeper, const struct trace_span *activity, enum reason reason,
                 uint16_t thread, int64_t start_ns, int64_t length_ns)
{
    if (length_ns > 0)
        span_store_add(&sweeper->swept->lost_spans,
                       &(struct trace_span){start_ns,
                                            start_ns + MIN(length_ns, INT64_MAX - MAX(start_ns, 0)),
                                            0, activity->name, thread, activity->process,
                                            activity->row, (uint16_t)reason});
}

static void count_piece(const struct swept_trace *swept, struct swept_device *device,
                        struct sweep_piece piece)
{
    double from = (double)(from_sweep(piece.start_ns) - swept->first_ns) / swept->bucket_ns;
    double to = (double)(from_sweep(piece.end_ns) - swept->first_ns) / swept->bucket_ns;
    device->ns[piece.use] += (double)(piece.end_ns - piece.start_ns);
    device->pieces[piece.use]++;
    for (int bucket = (int)from; bucket < to && bucket < TRACE_BUCKETS; bucket++)
        device->buckets[bucket][piece.use] += (float)(MIN(to, bucket + 1) - MAX(from, bucket));
}

static void take_busy(struct sweeper *sweeper, int index, uint64_t until_ns)
{
    struct device_state *device = &sweeper->devices[index];
    for (struct sweep_piece busy; sweep_take_busy(&device->sweep, until_ns, &busy);) {
        count_piece(sweeper->swept, sweeper->swept->devices[index], busy);
        device->holders[busy.use].exposed_ns += (int64_t)(busy.end_ns - busy.start_ns);
    }
}

static void release(struct sweeper *sweeper, struct device_state *device, enum traced_use use)
{
    const struct holder *holder = &device->holders[use];
    lose(sweeper, &holder->span, use == TRACED_COLLECTIVE ? REASON_COLLECTIVE : REASON_COPY,
         holder->launch.thread, holder->launch.start_ns, holder->exposed_ns);
    if (holder->exposed_ns == 0)
        return;
    sweeper->trace->names.list.items[holder->span.name].exposed_ns += (double)holder->exposed_ns;
    if (holder->collective < sweeper->swept->collectives.count)
        sweeper->swept->collectives.items[holder->collective].exposed_ns = holder->exposed_ns;
}

/* Until its launch has returned, the host is late. After that, the activity is queued. */
static void take_gap(struct sweeper *sweeper, const struct trace_span *next, struct launch launch,
                     struct sweep_piece gap)
{
    struct swept_device *device = sweeper->swept->devices[next->row];
    const struct launch *wait = &process_of(sweeper, next, launch.thread)->last_wait;
    int64_t start_ns = from_sweep(gap.start_ns), gap_ns = next->start_ns - start_ns;
    int64_t late_ns = CLAMP(launch.end_ns - start_ns, 0, gap_ns);
    count_piece(sweeper->swept, device, gap);
    device->longest_gap_ns = MAX(device->longest_gap_ns, gap_ns);
    if (gap.use == TRACED_SYNC_GAP) {
        late_ns = gap_ns > LONGEST_LAUNCH_GAP_NS && launch.thread != NO_THREAD &&
                          wait->start_ns < start_ns
                      ? MIN(late_ns, gap_ns - 1)
                      : 0;
        lose(sweeper, next, REASON_SYNC, wait->thread, wait->start_ns, gap_ns - late_ns);
        lose(sweeper, next, REASON_LATE_AFTER_SYNC, launch.thread, start_ns, late_ns);
    } else if (launch.thread == NO_THREAD) {
        bool is_short = gap.use == TRACED_LAUNCH_GAP;
        lose(sweeper, next, is_short ? REASON_LAUNCH : REASON_LATE_GUESS,
             is_short ? NO_THREAD : device->thread, start_ns, gap_ns);
    } else {
        lose(sweeper, next, REASON_LATE, launch.thread, start_ns, late_ns);
        lose(sweeper, next,
             gap_ns - late_ns > LONGEST_LAUNCH_GAP_NS ? REASON_QUEUED : REASON_LAUNCH,
             launch.thread, launch.start_ns, gap_ns - late_ns);
    }
}

/* Without a group, kernels of one name are most likely of one. */
static size_t list_collective(struct sweeper *sweeper, const struct trace_span *span)
{
    struct swept_trace *swept = sweeper->swept;
    const struct trace *trace = sweeper->trace;
    uint64_t group = span->group
                         ? trace->groups.items[span->group - 1]
                         : text_hash(TEXT_HASH_SEED, trace->names.list.items[span->name].text);
    swept->has_more_collectives |= swept->collectives.count == swept->collective_limit;
    return group != PAIRWISE_GROUP && !swept->has_more_collectives &&
                   ARRAY_ADD(&swept->collectives,
                             (struct collective){span->start_ns, span->end_ns, 0, group, span->name,
                                                 span->row})
               ? swept->collectives.count - 1
               : SIZE_MAX;
}

static void take_activity(struct sweeper *sweeper, const struct trace_span *span)
{
    struct device_state *device = &sweeper->devices[span->row];
    struct launch launch = launch_of(sweeper, span);
    struct sweep_waits *waits = &process_of(sweeper, span, launch.thread)->waits;
    enum traced_use use = sweeper->trace->names.list.items[span->name].use;
    struct sweep_piece gap;
    if (!device->sweep.divided_ns)
        device->sweep.divided_ns = to_sweep(span->start_ns);
    take_busy(sweeper, span->row, to_sweep(span->start_ns));
    if (sweep_take_gap(&device->sweep, waits, to_sweep(span->start_ns), &gap))
        take_gap(sweeper, span, launch, gap);
    if (launch.thread != NO_THREAD)
        sweeper->swept->devices[span->row]->thread = launch.thread;
    size_t collective = use == TRACED_COLLECTIVE ? list_collective(sweeper, span) : SIZE_MAX;
    if (sweep_add(&device->sweep, waits, use, to_sweep(span->end_ns)) && use != TRACED_WORK) {
        release(sweeper, device, use);
        device->holders[use] = (struct holder){*span, launch, 0, collective};
    }
}

static void take_wait(struct sweeper *sweeper, const struct trace_span *wait)
{
    struct launch call = wait->row == NO_THREAD
                             ? launch_of(sweeper, wait)
                             : (struct launch){wait->end_ns, wait->start_ns, wait->row};
    struct process_state *process = process_of(sweeper, wait, call.thread);
    if (sweep_add_wait(&process->waits, to_sweep(wait->end_ns), to_sweep(wait->start_ns)))
        process->last_wait = call;
}

static bool open_devices(const struct trace *trace, struct swept_trace *swept)
{
    bool is_first = true;
    for (int index = 0; index < GPU_LIMIT; index++) {
        const struct trace_device *device = &trace->devices[index];
        if (!device->activities || !(swept->gpus >> index & 1))
            continue;
        if (!(swept->devices[index] = calloc(1, sizeof **swept->devices)))
            return false;
        swept->devices[index]->thread = NO_THREAD;
        swept->first_ns = is_first ? device->first_ns : MIN(swept->first_ns, device->first_ns);
        swept->last_ns = is_first ? device->last_ns : MAX(swept->last_ns, device->last_ns);
        is_first = false;
    }
    swept->bucket_ns = (double)MAX(swept->last_ns - swept->first_ns, 1) / TRACE_BUCKETS;
    return true;
}

bool trace_sweep(struct trace *trace, struct swept_trace *swept)
{
    struct sweeper *sweeper = open_devices(trace, swept) ? calloc(1, sizeof *sweeper) : NULL;
    if (!sweeper)
        return false;
    sweeper->trace = trace;
    sweeper->swept = swept;
    span_store_rewind(&trace->activities);
    span_store_rewind(&trace->host_spans);
    for (const struct trace_span *span; (span = span_store_peek(&trace->activities));
         span_store_drop(&trace->activities)) {
        take_launches(sweeper, span->start_ns + clock_skew_ns);
        if (span->kind == SPAN_WAIT)
            take_wait(sweeper, span);
        else if (swept->devices[span->row])
            take_activity(sweeper, span);
        trace_tell_pass(trace, &trace->activities, 0);
    }
    for (int index = 0; index < GPU_LIMIT; index++) {
        take_busy(sweeper, index, UINT64_MAX);
        release(sweeper, &sweeper->devices[index], TRACED_COLLECTIVE);
        release(sweeper, &sweeper->devices[index], TRACED_TRANSFER);
    }
    for (int is_older = 0; is_older <= 1; is_older++) {
        struct launches *launches = is_older ? &sweeper->older : &sweeper->newer;
        ARRAY_FREE(&launches->list);
        idmap_free(&launches->by_correlation);
    }
    free(sweeper);
    return true;
}

void swept_trace_free(struct swept_trace *swept)
{
    for (int index = 0; index < GPU_LIMIT; index++)
        free(swept->devices[index]);
    ARRAY_FREE(&swept->collectives);
    span_store_free(&swept->lost_spans);
}
