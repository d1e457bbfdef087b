#include "sources/host/threads/process_signals.h"

#include <stdio.h>

#include "base/text.h"

enum {
    THREAD_NAME_LIMIT = 256 /* frames in one process's profile */
};

struct output {
    struct signals *signals;
    char pid[16];
    bool is_in_gvisor; /* which counts no faults, preemptions or time in a run queue */
};

static struct series *find(const struct output *out, const char *name, enum series_type type,
                           struct tag tag, const char *help)
{
    struct series_key key = {.name = name, .type = type};
    series_key_tag(&key, "process.pid", out->pid);
    if (tag.key)
        series_key_tag(&key, tag.key, tag.value);
    return signals_machine_series(out->signals, &key, help);
}

static void set_gauge(const struct output *out, const char *name, struct value value,
                      const char *help)
{
    if (is_present(value))
        signals_set_real(out->signals, find(out, name, SERIES_GAUGE, (struct tag){0}, help),
                         value.number);
}

static void add_to(const struct output *out, struct series *counter, uint64_t increase)
{
    if (counter)
        signals_set_whole(out->signals, counter, counter->value.whole + increase);
}

/* Threads come and go, so each adds what it has done since it was last asked. */
static uint64_t news(uint64_t total, uint64_t *reported)
{
    uint64_t increase = total > *reported ? total - *reported : 0;
    *reported += increase;
    return increase;
}

static void add_to_frame(const struct output *out, struct series *profile, const char *name,
                         uint64_t increase)
{
    if (!profile || increase == 0)
        return;
    bool is_new = !series_has_frame(profile, name);
    size_t position = series_frame(
        profile, is_new && profile->frames.count >= THREAD_NAME_LIMIT ? "(others)" : name);
    if (position != IDMAP_NONE)
        signals_set_frame(out->signals, profile, position,
                          profile->frames.items[position].value + increase,
                          profile->frames.items[position].samples + 1);
}

static void update_threads(const struct output *out, struct process *process)
{
    const struct tag none = {0};
    struct series *ran = find(out, "process_threads_cpu_nanoseconds", SERIES_PROFILE, none,
                              "Time on a CPU, by thread name");
    struct series *waited = out->is_in_gvisor
                                ? NULL
                                : find(out, "process_threads_wait_nanoseconds", SERIES_PROFILE,
                                       none, "Time queued for a CPU, by thread name");
    uint64_t voluntary = 0;
    uint64_t involuntary = 0;
    ARRAY_EACH (thread, &process->threads) {
        add_to_frame(out, ran, thread->name, news(thread->run_ns, &thread->reported.run_ns));
        add_to_frame(out, waited, thread->name, news(thread->wait_ns, &thread->reported.wait_ns));
        voluntary +=
            news(thread->counters.voluntary_switches, &thread->reported.voluntary_switches);
        involuntary +=
            news(thread->counters.involuntary_switches, &thread->reported.involuntary_switches);
    }
    const char *name = "process_context_switches";
    const char *help = "Times that its threads went to sleep or were preempted";
    add_to(out, find(out, name, SERIES_COUNTER, (struct tag){"kind", "voluntary"}, help),
           voluntary);
    if (!out->is_in_gvisor)
        add_to(out, find(out, name, SERIES_COUNTER, (struct tag){"kind", "involuntary"}, help),
               involuntary);
}

static void set_counter(const struct output *out, const char *name, struct tag tag, uint64_t total,
                        const char *help)
{
    signals_set_whole(out->signals, find(out, name, SERIES_COUNTER, tag, help), total);
}

static void update_totals(const struct output *out, const struct task_stat *stat)
{
    const char *name = "process_cpu_nanoseconds", *help = "CPU time used";
    set_counter(out, name, (struct tag){"mode", "user"}, stat->user_ns, help);
    set_counter(out, name, (struct tag){"mode", "system"}, stat->system_ns, help);
    if (out->is_in_gvisor)
        return;
    name = "process_page_faults";
    help = "Page faults; major ones went to disk";
    set_counter(out, name, (struct tag){"kind", "minor"}, stat->minor_faults, help);
    set_counter(out, name, (struct tag){"kind", "major"}, stat->major_faults, help);
}

static void update_limits(const struct output *out, const struct system_row *row)
{
    const struct tag none = {0};
    set_gauge(out, "process_cpu_allowed", row->proc_allowed_cpus, "Cores that it may run on");
    set_gauge(out, "process_cpu_quota", row->proc_cpu_quota, "Its cgroup's CPU quota, in cores");
    if (!is_present(row->proc_throttled_ms))
        return;
    add_to(out,
           find(out, "process_cpu_throttled_nanoseconds", SERIES_COUNTER, none,
                "Time that a quota held its cgroup back"),
           (uint64_t)(row->proc_throttled_ms.number * 1e6));
    add_to(out,
           find(out, "process_cpu_throttled_periods", SERIES_COUNTER, none,
                "Quota periods in which that happened"),
           (uint64_t)row->proc_throttled_periods.number);
}

void process_signals_update(struct signals *signals, struct process *process,
                            const struct tick *tick, int cpu_count, bool is_in_gvisor)
{
    struct output out = {.signals = signals, .is_in_gvisor = is_in_gvisor};
    const struct task_stat *stat = &process->stat;
    snprintf(out.pid, sizeof out.pid, "%d", process->owner.pid);
    update_totals(&out, stat);
    if (process->is_measured && tick->elapsed_ns) {
        double share = tick_percent(tick, (double)process->ran_ns).number / cpu_count;
        set_gauge(&out, "process_cpu_usage_percent", measured(share),
                  "CPU use over the last interval; 100 is every core");
    }
    if (process->has_ended)
        return;
    set_gauge(&out, "process_memory_usage_bytes", measured((double)stat->resident_bytes),
              "Resident memory");
    set_gauge(&out, "process_memory_virtual_bytes", measured((double)stat->virtual_bytes),
              "Address space in use");
    set_gauge(&out, "process_threads", measured((double)process->threads.count), "Threads");
    update_threads(&out, process);
    if (process->is_target && tick->system.count > 0)
        update_limits(&out, tick->system.items);
}
