#include "views/export/chrome_trace.h"

#include <math.h>

#include "analysis/demangle.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/signals/progress.h"
#include "views/figures.h"
#include "views/json/finding_json.h"
#include "views/verdict.h"

enum {
    COUNTER_LIMIT = 1 << 18,
    STREAM_LIMIT = 1 << 16,
};

/* Traced kernels are tagged with theirs, and those of two may overlap. -1 if it has none. */
static int stream_of(const struct scopelog_event *event)
{
    uint64_t stream;
    return text_starts_with(event->tag, "stream ") &&
                   parse_unsigned(event->tag + strlen("stream "), &stream)
               ? (int)(stream % STREAM_LIMIT)
               : -1;
}

static int gpu_of(const struct scopelog_event *event)
{
    return (int)CLAMP(event->kernel->device.id, 0, GPU_LIMIT);
}

static void name_track(struct exporter *exporter, struct buffer *out,
                       const struct scopelog_event *event, int tid)
{
    if (!trace_is_new_track(&exporter->writer, event->pid, tid))
        return;
    buffer_clear(&exporter->writer.name);
    if (event->kernel)
        buffer_format(&exporter->writer.name, "Kernels of GPU %d%s%s", gpu_of(event),
                      stream_of(event) < 0 ? "" : ", ", stream_of(event) < 0 ? "" : event->tag);
    else
        buffer_format(&exporter->writer.name, "Scopes of %d", event->tid);
    trace_name(out, "thread_name", event->pid, tid, buffer_string(&exporter->writer.name));
    if (*event->app && !idmap_has(&exporter->writer.thread_by_tid, (uint64_t)event->pid))
        trace_name(out, "process_name", event->pid, event->pid, event->app);
}

static void append_kernel(struct exporter *exporter, struct buffer *out,
                          const gpuwhy_kernel *kernel)
{
    const uint32_t *const extents[] = {kernel->grid, kernel->block};
    for (size_t i = 0; i < COUNT_OF(extents); i++) {
        buffer_clear(&exporter->writer.name);
        buffer_format(&exporter->writer.name, "(%u,%u,%u)", extents[i][0], extents[i][1],
                      extents[i][2]);
        json_string(out, i ? "block" : "grid",
                    extents[i][0] ? buffer_string(&exporter->writer.name) : NULL);
    }
    if (kernel->num_regs >= 0)
        json_integer(out, "num_regs", kernel->num_regs);
    json_string(out, "error", kernel->error);
}

static void append_slice(struct exporter *exporter, struct buffer *out,
                         const struct scopelog_event *event, int64_t anchor_ns)
{
    int tid = event->kernel ? KERNEL_TIDS + gpu_of(event) + (GPU_LIMIT + 1) * (stream_of(event) + 1)
                            : SCOPE_TIDS + event->tid;
    int64_t start_ns = MAX(event->start_ns + anchor_ns - exporter->writer.start_ns, 0);
    int64_t end_ns = event->time_ns + anchor_ns - exporter->writer.start_ns;
    /* The files may hold what the program logged on another day. */
    if (end_ns < 0)
        return;
    name_track(exporter, out, event, tid);
    buffer_clear(&exporter->writer.name);
    (event->kernel ? demangle : buffer_text)(&exporter->writer.name, event->name);
    trace_begin_untimed(out, "X", event->kernel ? "kernel" : "scope",
                        buffer_string(&exporter->writer.name), event->pid, tid);
    json_fixed(out, "ts", (double)start_ns / 1000, -3);
    json_fixed(out, "dur", (double)(end_ns - start_ns) / 1000, -3);
    json_begin_object(out, "args");
    if (*event->tag)
        json_string(out, "tag", event->tag);
    if (event->kind == SCOPELOG_UNFINISHED)
        json_boolean(out, "unfinished", true);
    if (event->kernel)
        append_kernel(exporter, out, event->kernel);
    buffer_text(out, "}}");
}

/* A command is under way a little before the first tick. */
static int64_t start_of(const struct tick *first)
{
    int64_t start_ns = first->monotonic_ns;
    ARRAY_EACH (event, &first->scopes.list)
        if (event->start_ns > first->monotonic_ns - 5 * NS_PER_S)
            start_ns = MIN(start_ns, event->start_ns);
    return start_ns + first->anchor_ns;
}

/* Those that are still open when a run's lines end are unfinished too. */
static void append_scopes(struct exporter *exporter, struct buffer *out, const struct tick *tick)
{
    ARRAY_EACH (event, &tick->scopes.list)
        if (event->kind == SCOPELOG_END || event->kind == SCOPELOG_UNFINISHED || event->kernel)
            append_slice(exporter, out, event, tick->anchor_ns);
}

static void append_open_scopes(struct exporter *exporter, struct buffer *out)
{
    ARRAY_EACH (scope, &exporter->reducer.open_scopes)
        append_slice(
            exporter, out,
            &(struct scopelog_event){SCOPELOG_UNFINISHED, scope->who.pid, scope->who.tid,
                                     .start_ns = scope->start_ns,
                                     .time_ns = MAX(exporter->sample.end_ns, scope->start_ns),
                                     .app = "", .name = scope->who.name, .tag = ""},
            0);
}

static void begin_slice(const struct exporter *exporter, struct buffer *out, const char *category,
                        const char *name, const struct task *who, int64_t start_ns, int64_t end_ns)
{
    start_ns = MAX(start_ns - exporter->writer.start_ns, 0);
    trace_begin_event(out, "X", category, name, who->pid, who->tid, start_ns);
    json_integer(out, "dur",
                 MAX((end_ns - exporter->writer.start_ns) / NS_PER_US - start_ns / NS_PER_US, 0));
    json_begin_object(out, "args");
}

static void append_task(struct buffer *out, int pid, int tid, const char *name)
{
    if (pid == tid)
        trace_name(out, "process_name", pid, tid, name);
    trace_name(out, "thread_name", pid, tid, name);
}

static void begin_trace(struct exporter *exporter, struct buffer *out, int64_t start_ns)
{
    exporter->has_begun = true;
    exporter->stacks.writer = exporter->driver_jobs.writer = &exporter->writer;
    exporter->writer.start_ns = start_ns;
    buffer_format(out,
                  "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
                  "{\"ph\":\"M\",\"cat\":\"__metadata\",\"name\":\"process_sort_index\",\"pid\":%d,"
                  "\"tid\":%d,\"ts\":0,\"args\":{\"sort_index\":-1}}",
                  FINDINGS_PID, FINDINGS_PID);
    append_task(out, FINDINGS_PID, FINDINGS_PID, "Stalls");
    append_task(out, MACHINE_PID, MACHINE_PID, "Machine");
    append_task(out, PROBES_PID, PROBES_PID, "Probes");
}

/* Its name is in `exporter->writer.name`. */
static void append_counter(struct exporter *exporter, struct buffer *out, int pid, double number)
{
    const char *name = buffer_string(&exporter->writer.name);
    uint64_t key = text_hash_span(0, name, strlen(name));
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    size_t digest = (size_t)((bits ^ bits >> 32) % (SIZE_MAX - 1));
    if (!isfinite(number) || idmap_get(&exporter->last_values, key) == digest)
        return;
    if (exporter->last_values.count == COUNTER_LIMIT)
        idmap_clear(&exporter->last_values);
    idmap_put(&exporter->last_values, key, digest);
    trace_begin_event(out, "C", "counter", name, pid, pid,
                      exporter->sample.end_ns - exporter->writer.start_ns);
    json_begin_object(out, "args");
    json_real(out, "value", round(1000 * number) / 1000);
    buffer_text(out, "}}");
}

/* The name has the row's part so far. */
static void append_row(struct exporter *exporter, struct buffer *out, enum table_id id,
                       const void *row)
{
    size_t length = exporter->writer.name.length;
    for (const struct metric *metric = tables[id].metrics;
         metric < tables[id].metrics + tables[id].count; metric++) {
        if (metric->type != CELL_VALUE || metric->kind == KIND_LABEL ||
            !is_present(metric_value(metric, row)))
            continue;
        exporter->writer.name.length = length;
        buffer_text(&exporter->writer.name, metric->name);
        append_counter(exporter, out, MACHINE_PID, metric_value(metric, row).number);
    }
    buffer_clear(&exporter->writer.name);
}

static void append_counters(struct exporter *exporter, struct buffer *out, const struct tick *tick)
{
    buffer_clear(&exporter->writer.name);
    ARRAY_EACH (row, &tick->gpus) {
        buffer_format(&exporter->writer.name, "GPU %d ", row->index);
        append_row(exporter, out, TABLE_GPU, row);
    }
    ARRAY_EACH (row, &tick->processes) {
        buffer_format(&exporter->writer.name, "GPU %d %s (pid %d) ", row->gpu_index, row->name,
                      row->pid);
        append_row(exporter, out, TABLE_PROCESSES, row);
    }
    ARRAY_EACH (row, &tick->disks) {
        buffer_format(&exporter->writer.name, "%s ", row->device);
        append_row(exporter, out, TABLE_DISK, row);
    }
    ARRAY_EACH (row, &tick->system)
        append_row(exporter, out, TABLE_SYSTEM, row);
    for (size_t i = 0; tick->signals && i < tick->signals->series.count; i++) {
        const struct series *series = tick->signals->series.items[i];
        if (series->updated_ns < tick->monotonic_ns)
            continue;
        buffer_clear(&exporter->writer.name);
        series_label(&exporter->writer.name, series);
        const char *pid = series_tag(series, "process.pid");
        if (pid) {
            buffer_text(&exporter->writer.name, " (pid ");
            buffer_text(&exporter->writer.name, pid);
            buffer_char(&exporter->writer.name, ')');
        }
        buffer_text(&exporter->writer.name, series->type >= SERIES_HISTOGRAM ? " count" : "");
        append_counter(exporter, out, PROBES_PID, progress_of(series));
    }
}

static void append_traced(struct exporter *exporter, struct buffer *out)
{
    for (int gauge = GAUGE_TRACED; gauge <= GAUGE_KERNEL_US + 1; gauge++) {
        bool is_of_device = gauge <= GAUGE_KERNEL_US;
        struct value value = is_of_device ? exporter->sample.stand_in.gauges[gauge]
                                          : exporter->sample.gauges[GAUGE_FRAME_MS];
        buffer_clear(&exporter->writer.name);
        buffer_text(&exporter->writer.name, is_of_device ? figure_key(gauge) : "mean_frame_ms");
        if (is_present(value))
            append_counter(exporter, out, PROBES_PID, value.number);
    }
    ARRAY_EACH (frame, &exporter->sample.late_frames) {
        if (!exporter->has_late_frames)
            trace_name(out, "thread_name", FINDINGS_PID, LATE_FRAMES_TID, "Late frames");
        exporter->has_late_frames = true;
        begin_slice(exporter, out, "frame", "late frame",
                    &(struct task){.pid = FINDINGS_PID, .tid = LATE_FRAMES_TID}, frame->start_ns,
                    frame->start_ns + frame->length_ns);
        json_integer(out, "pid", frame->pid);
        json_integer(out, "usual_ns", frame->usual_ns);
        buffer_text(out, "}}");
    }
}

static void append_events(const struct exporter *exporter, struct buffer *out,
                          const struct tick *tick)
{
    ARRAY_EACH (event, &tick->events) {
        trace_begin_event(out, "I", "event", event_type_name(event->type), MACHINE_PID, MACHINE_PID,
                          exporter->sample.end_ns - exporter->writer.start_ns);
        json_string(out, "s", "t");
        json_begin_object(out, "args");
        event_json_fields(out, event);
        buffer_text(out, "}}");
    }
}

static void end_slice(const struct exporter *exporter, struct buffer *out,
                      const struct exported_thread *thread)
{
    if (thread->until_ns <= thread->since_ns)
        return;
    begin_slice(exporter, out, "thread", activity_names[thread->activity], &thread->who,
                thread->since_ns, thread->until_ns);
    json_real(
        out, "cpu_pct",
        round(100 * thread->run_s * NS_PER_S / (double)(thread->until_ns - thread->since_ns)));
    buffer_text(out, "}}");
}

/* A slice is a run of ticks in which the thread did mostly the same. */
static void extend_slice(struct exporter *exporter, struct buffer *out,
                         const struct thread_sample *sample, int64_t since_ns)
{
    float seconds[ACTIVITY_COUNT] = {0};
    enum activity most = 0;
    activity_add(seconds, sample);
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        most = seconds[activity] > seconds[most] ? activity : most;

    size_t position = idmap_get(&exporter->writer.thread_by_tid, (uint64_t)sample->who.tid);
    struct exported_thread *thread = position == IDMAP_NONE ? ARRAY_PUSH(&exporter->threads)
                                                            : &exporter->threads.items[position];
    if (!thread || thread->until_ns == exporter->sample.end_ns)
        return;
    if (position == IDMAP_NONE || strcmp(thread->who.name, sample->who.name) != 0)
        append_task(out, sample->who.pid, sample->who.tid, sample->who.name);
    if (thread->activity != most || thread->until_ns != since_ns) {
        end_slice(exporter, out, thread);
        *thread = (struct exported_thread){.activity = most, .since_ns = since_ns};
    }
    thread->who = sample->who;
    thread->until_ns = exporter->sample.end_ns;
    thread->run_s += sample->usage[USAGE_RUN_S];
}

/* Ends the slices of threads that were last seen before that moment. */
static void drop_threads(struct exporter *exporter, struct buffer *out, int64_t now_ns)
{
    size_t kept = 0;
    idmap_clear(&exporter->writer.thread_by_tid);
    ARRAY_EACH (thread, &exporter->threads) {
        if (thread->until_ns != now_ns) {
            end_slice(exporter, out, thread);
            continue;
        }
        idmap_put(&exporter->writer.thread_by_tid, (uint64_t)thread->who.tid, kept);
        exporter->threads.items[kept++] = *thread;
    }
    exporter->threads.count = kept;
}

void exporter_add(struct exporter *exporter, struct buffer *out, const struct run_info *info,
                  const struct tick *tick)
{
    struct sample *sample = &exporter->sample;
    int64_t since_ns = sample->end_ns;
    if (tick->starts_run)
        append_open_scopes(exporter, out);
    reducer_take(&exporter->reducer, sample, info, tick);
    if (!exporter->has_begun)
        begin_trace(exporter, out, start_of(tick));
    append_counters(exporter, out, tick);
    append_traced(exporter, out);
    append_events(exporter, out, tick);
    for (size_t i = 0; sample->seconds > 0 && i < sample->threads.count; i++)
        extend_slice(exporter, out, &sample->threads.items[i], since_ns);
    drop_threads(exporter, out, sample->end_ns);
    append_scopes(exporter, out, tick);
    driver_job_tracks_add(&exporter->driver_jobs, out, tick);
    stack_tracks_add(&exporter->stacks, out, sample, tick);
}

static void append_finding(const struct exporter *exporter, struct buffer *out,
                           const struct finding *finding, int tid)
{
    begin_slice(exporter, out, "stall", cause_name(finding->cause),
                &(struct task){.pid = FINDINGS_PID, .tid = tid}, finding->start_ns,
                finding->end_ns);
    finding_json_members(out, finding);
    buffer_text(out, "}}");
}

void exporter_finish(struct exporter *exporter, struct buffer *out,
                     const struct explained *explained)
{
    const struct explanation *explanation = &explained->explanation;
    if (!exporter->has_begun)
        begin_trace(exporter, out, 0);
    append_open_scopes(exporter, out);
    drop_threads(exporter, out, -1);
    stack_tracks_end(&exporter->stacks, out, INT64_MAX);
    ARRAY_EACH (episode, &explanation->episodes)
        append_finding(exporter, out, episode, FINDINGS_PID);
    if (explanation->steady.seconds > 0) {
        append_task(out, FINDINGS_PID, STEADY_TID, "Steady");
        append_finding(exporter, out, &explanation->steady, STEADY_TID);
    }
    buffer_clear(&exporter->writer.name);
    words_verdict(&exporter->writer.name, explanation);
    buffer_text(out, "\n]");
    json_begin_object(out, "otherData");
    json_string(out, "verdict", buffer_string(&exporter->writer.name));
    json_string(out, "status", status_name(explanation->status));
    json_string(out, "host", explained->info->host);
    if (explanation->wholeness != RUN_WHOLE)
        json_string(out, "incomplete", words_wholeness(explanation->wholeness));
    json_integer(out, "start_ns", exporter->writer.start_ns);
    buffer_text(out, "}}\n");
}

void exporter_free(struct exporter *exporter)
{
    sample_free(&exporter->sample);
    reducer_free(&exporter->reducer);
    ARRAY_FREE(&exporter->threads);
    ARRAY_FREE(&exporter->stacks.open);
    idmap_free(&exporter->last_values);
    idmap_free(&exporter->driver_jobs.rings);
    trace_writer_free(&exporter->writer);
}
