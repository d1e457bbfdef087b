#include "analysis/samples/reducer.h"

#include "analysis/samples/driver_job_waits.h"
#include "analysis/samples/program.h"
#include "analysis/samples/thread_samples.h"
#include "base/clock.h"
#include "base/text.h"

/* Gives a sample the sites at which its threads were. */

enum {
    SITE_TIME_LIMIT = 4096
};

static float seconds_of(int ms)
{
    return (float)ms / 1000;
}

static bool has_run(const struct thread_sample *thread)
{
    return thread->usage[USAGE_RUN_S] > 0 || thread->usage[USAGE_WAKES] > 0;
}

/* A thread that sleeps for good has a row only now and then, and is where it was. */
static void add_still_threads(struct sample *sample, const struct program *program)
{
    ARRAY_EACH (thread, &sample->threads) {
        struct sighted_thread *sighted = program_sighted(program, thread->who.tid);
        if (!sighted || sighted->seen_ns == sample->end_ns)
            continue;
        sighted->is_still &= !has_run(thread);
        if (sighted->is_still)
            (void)ARRAY_ADD(&sample->sites,
                            (struct site_time){thread->who.tid, task_kin(&thread->who),
                                               sighted->site, sighted->kind,
                                               .seconds = (float)sample->seconds});
    }
}

/* After the sample has its threads. */
static void site_times_take(struct sample *sample, const struct thread_sampler *threads,
                            struct program *program, const struct tick *tick)
{
    ARRAY_EACH (row, &tick->stacks.rows) {
        size_t position = idmap_get(&threads->position_by_tid, (uint64_t)row->tid);
        if (position == IDMAP_NONE || sample->sites.count == SITE_TIME_LIMIT)
            continue;
        const struct thread_sample *thread = &sample->threads.items[position];
        float seconds = MIN(seconds_of(row->ms), 2 * (float)sample->seconds);
        site_id site = sites_take(program->sites, row->stack, seconds);
        (void)ARRAY_ADD(&sample->sites,
                        (struct site_time){row->tid, task_kin(&thread->who), site, row->kind,
                                           seconds, seconds_of(row->joined_ms),
                                           seconds_of(row->gap_ms)});
        struct sighted_thread *sighted = row->ms > 0 ? program_sight(program, row->tid) : NULL;
        if (!sighted)
            continue;
        bool is_first = sighted->seen_ns != sample->end_ns;
        sighted->is_still = is_first && row->kind != WAIT_RUNNING;
        sighted->seen_ns = sample->end_ns;
        if (!is_first && row->ms <= sighted->ms)
            continue;
        sighted->ms = row->ms;
        sighted->site = site;
        sighted->kind = row->kind;
        TEXT_COPY(sighted->name, row->name);
    }
    if (program->sighted.count > 0)
        add_still_threads(sample, program);
}

/* A tick that is this late, in intervals and in seconds, follows a gap. */
static const int64_t gap_intervals = 4, shortest_gap_ns = 2 * NS_PER_S;

static void take_late_frame(struct sample *sample, const struct tick_event *event)
{
    struct late_frame frame = {
        event_get(event, "start_ns").number, event_get(event, "duration_ns").number,
        event_get(event, "usual_ns").number, (int)event_get(event, "pid").number,
        sample->late_threads.count,          0};
    bool is_sane = frame.usual_ns > 0 && frame.length_ns > frame.usual_ns &&
                   frame.length_ns < 86400 * NS_PER_S && frame.start_ns > 0 &&
                   frame.start_ns < INT64_MAX / 2;
    if (is_sane && sample->late_frames.count < SAMPLE_LATE_LIMIT)
        (void)ARRAY_ADD(&sample->late_frames, frame);
}

static struct task process_of(const struct tick_event *event)
{
    return task_of_process((int)event_get(event, "pid").number, event_get(event, "name").text);
}

static void take_late_thread(struct sample *sample, const struct tick_event *event)
{
    size_t count = sample->late_frames.count;
    struct late_frame *frame = count ? &sample->late_frames.items[count - 1] : NULL;
    struct thread_sample thread = {.who = process_of(event)};
    int64_t tid = event_get(event, "tid").number;
    thread.who.tid = (int)tid;
    thread.role = (uint8_t)thread_role_of(thread.who.name);
    if (event_get(event, "waits").text)
        thread_sample_take_looks(&thread, event_get(event, "waits").text);
    if (frame && frame->pid == thread.who.pid && tid > 0 && tid <= PID_LIMIT &&
        thread.look_count > 0 && frame->thread_count < LATE_THREAD_LIMIT &&
        sample->late_threads.count < SAMPLE_LATE_LIMIT && ARRAY_ADD(&sample->late_threads, thread))
        frame->thread_count++;
}

static void take_event(struct sample *sample, const struct tick_event *event)
{
    struct faults faults = {.changes_clocksource = event->type == EVENT_CLOCKSOURCE};
    if (event->type == EVENT_CPU_NEIGHBOUR) {
        sample_add_process(
            sample, (struct process_sample){process_of(event), PROCESS_NEIGHBOUR_ON_CPU,
                                            .amount = (double)event_get(event, "cpu_pct").number});
    } else if (event->type == EVENT_GPU_XID) {
        faults.xid = (int)event_get(event, "xid").number;
        faults.xid_gpus = UINT64_C(1) << (uint64_t)event_get(event, "gpu_index").number % GPU_LIMIT;
    } else if (event->type == EVENT_CLOCK_STEP) {
        faults.clock_step_ns = event_get(event, "step_ns").number;
    } else if (event->type == EVENT_LATE_FRAME) {
        take_late_frame(sample, event);
    } else if (event->type == EVENT_LATE_FRAME_THREAD) {
        take_late_thread(sample, event);
    }
    faults_merge(&sample->faults, &faults);
}

static void take_machine(struct sample *sample, const struct tick *tick)
{
    struct value *gauges = sample->gauges;
    ARRAY_EACH (disk, &tick->disks)
        if (is_present(disk->util_pct) && disk->util_pct.number >= gauges[GAUGE_DISK_UTIL].number)
            gauges[GAUGE_DISK_UTIL] = disk->util_pct;
    ARRAY_EACH (row, &tick->system) {
        gauges[GAUGE_CPU] = row->cpu_util_pct;
        gauges[GAUGE_STEAL] = row->cpu_steal_pct;
        gauges[GAUGE_QUOTA] = row->proc_cpu_quota;
        gauges[GAUGE_PSI_CPU] = row->psi_cpu_pct;
        gauges[GAUGE_PSI_MEMORY] = row->psi_mem_pct;
        gauges[GAUGE_PSI_IO] = row->psi_io_pct;
        gauges[GAUGE_MEMORY_AVAILABLE] = row->mem_avail_mib;
        if (is_present(row->proc_throttled_ms) && tick->elapsed_ns)
            gauges[GAUGE_QUOTA_HELD] =
                tick_percent(tick, row->proc_throttled_ms.number * NS_PER_MS);
    }
}

/* While the recorder was held up, or the machine slept, nothing is known of what a GPU did. */
static void take_time(struct reducer *reducer, struct sample *sample, const struct run_info *info,
                      const struct tick *tick)
{
    sample->end_ns = tick_epoch_ns(tick);
    if (tick->elapsed_ns > 0 &&
        tick->elapsed_ns <= MAX(gap_intervals * info->interval_ns, shortest_gap_ns))
        sample->seconds = (double)tick->elapsed_ns / NS_PER_S;
    else if (reducer->last_ns)
        sample->gap_s = (double)MAX(sample->end_ns - reducer->last_ns, 0) / NS_PER_S;
    reducer->last_ns = sample->end_ns;
}

static void take_scopes(struct reducer *reducer, struct sample *sample, const struct tick *tick)
{
    scope_times_take(&sample->scopes, &reducer->open_scopes, tick);
    ARRAY_EACH (scope, &sample->scopes) {
        size_t position = idmap_get(&reducer->threads.position_by_tid, (uint64_t)scope->tid);
        if (position != IDMAP_NONE && sample->seconds > 0)
            scope->running_s = scope->seconds * sample->threads.items[position].usage[USAGE_RUN_S] /
                               sample->seconds;
    }
}

static void forget_run(struct reducer *reducer)
{
    program_free(&reducer->program);
    cards_free(&reducer->cards);
    holdings_free(&reducer->holdings);
    progress_counts_free(&reducer->progress);
    device_use_free(&reducer->device_use);
    reducer->last_ns = 0;
}

void reducer_take(struct reducer *reducer, struct sample *sample, const struct run_info *info,
                  const struct tick *tick)
{
    struct program *program = &reducer->program;
    if (tick->starts_run)
        forget_run(reducer);
    sample_clear(sample);
    take_time(reducer, sample, info, tick);
    program_take(program, info, tick);
    ARRAY_EACH (event, &tick->events)
        take_event(sample, event);
    take_machine(sample, tick);
    thread_samples_take(&reducer->threads, sample, program, tick);
    program->sites = reducer->sites;
    if (reducer->sites)
        site_times_take(sample, &reducer->threads, program, tick);
    take_scopes(reducer, sample, tick);
    cards_take(&reducer->cards, sample, program, info, tick);
    holdings_take(&reducer->holdings, sample, program, info, tick);
    device_use_take(&reducer->device_use, sample, program, tick);
    progress_counts_take(&reducer->progress, sample, program, info, tick);
    if (info->has_table[TABLE_JOBS])
        driver_job_waits_take(sample, program, tick);
}

void reducer_free(struct reducer *reducer)
{
    forget_run(reducer);
    thread_sampler_free(&reducer->threads);
    ARRAY_FREE(&reducer->open_scopes);
}
