#include "analysis/traces/trace_totals.h"

#include <stdio.h>

#include "analysis/traces/trace_rows.h"

enum {
    KERNEL_LIMIT = 1 << 14
};

static struct series *series_of(struct signals *signals, const char *name, enum series_type type,
                                int device)
{
    char number[16];
    struct series_key key = {name, .type = type};
    snprintf(number, sizeof number, "%d", device);
    if (device >= 0)
        series_key_tag(&key, "device", number);
    return signals_series(signals, &key, ORIGIN_PROBE);
}

static void add_to_frame(struct signals *signals, struct series *profile, const char *name,
                         double ns, uint64_t count)
{
    if (!profile)
        return;
    bool has_room = profile->frames.count < KERNEL_LIMIT;
    size_t position =
        series_frame(profile, has_room || series_has_frame(profile, name) ? name : "(other)");
    if (position < profile->frames.count)
        signals_set_frame(signals, profile, position,
                          profile->frames.items[position].value + (uint64_t)MIN(ns, 1e18),
                          profile->frames.items[position].samples + count);
}

void trace_add_signals(const struct trace *trace, const struct trace_account *account,
                       struct signals *signals)
{
    struct series *kernels = series_of(signals, "cuda_kernels_nanoseconds", SERIES_PROFILE, -1);
    ARRAY_EACH (name, &trace->names.list)
        if (name->kind == SPAN_KERNEL && name->use != TRACED_TRANSFER && name->count > 0)
            add_to_frame(signals, kernels, name->text, name->total_ns, name->count);
    for (int index = 0; index < GPU_LIMIT; index++) {
        const struct swept_device *device = account->swept.devices[index];
        for (enum traced_use use = 0; device && use < TRACED_USE_COUNT; use++)
            add_to_frame(signals,
                         series_of(signals, "cuda_device_time_nanoseconds", SERIES_PROFILE, index),
                         traced_use_name(use), device->ns[use], device->pieces[use]);
    }
    struct series *steps =
        trace->steps.count ? series_of(signals, "step_nanoseconds", SERIES_HISTOGRAM, -1) : NULL;
    for (size_t i = 0; steps && i < trace->steps.count; i++)
        series_record(steps,
                      (uint64_t)(trace->steps.items[i].end_ns - trace->steps.items[i].start_ns));
}

void trace_add_stack_times(const struct trace *trace, struct trace_account *account,
                           struct stack_times *times)
{
    struct thread_walk *walk = &account->charges.walk;
    ARRAY_EACH (time, &walk->times) {
        struct task who = trace_task(trace, time->thread);
        if (!*who.name && who.tid)
            snprintf(who.name, sizeof who.name, who.tid == who.pid ? "main" : "tid %d", who.tid);
        stack_times_add_known(times, &who, call_paths_stack(&walk->paths, time->path),
                              time->ns / NS_PER_S, time->lost_ns / NS_PER_S);
    }
}

void trace_add_charts(const struct trace *trace, const struct trace_account *account,
                      struct timeline *timeline)
{
    const struct swept_trace *swept = &account->swept;
    for (int bucket = 0; bucket < TRACE_BUCKETS && swept->first_ns < swept->last_ns; bucket++) {
        const float *shares[GPU_LIMIT];
        for (int index = 0; index < GPU_LIMIT; index++)
            shares[index] = swept->devices[index] ? swept->devices[index]->buckets[bucket] : NULL;
        timeline_add_division(timeline,
                              trace->base_ns + swept->first_ns +
                                  (int64_t)((bucket + 0.5) * swept->bucket_ns),
                              shares);
    }
}

void trace_add_history(const struct swept_trace *swept, struct history *history)
{
    const int joined = 10;
    int index = 0;
    while (index < GPU_LIMIT && !swept->devices[index])
        index++;
    for (int first = 0; index < GPU_LIMIT && first < TRACE_BUCKETS; first += joined) {
        double buckets = 0, bucket_s = swept->bucket_ns / NS_PER_S;
        for (int i = first; i < first + joined; i++)
            buckets += swept->devices[index]->buckets[i][TRACED_WORK];
        history_add_busy_time(history, joined * bucket_s, index, buckets * bucket_s);
    }
}
