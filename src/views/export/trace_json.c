#include "views/export/trace_json.h"

#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "model/signals/progress.h"
#include "views/export/trace_events.h"
#include "views/figures.h"
#include "views/json/finding_json.h"
#include "views/verdict.h"

enum {
    COUNTER_LIMIT = 1 << 18,
    NAMED_TRACK_LIMIT = 65536,
};

void trace_begin_untimed(struct buffer *out, const char *phase, const char *category,
                         const char *name, int pid, int tid)
{
    buffer_text(out, ",\n");
    json_begin_object(out, NULL);
    json_string(out, "ph", phase);
    json_string(out, "cat", category);
    json_string(out, "name", name);
    json_integer(out, "pid", pid);
    json_integer(out, "tid", tid);
}

static void begin_event(struct buffer *out, const char *phase, const char *category,
                        const char *name, int pid, int tid, int64_t since_start_ns)
{
    trace_begin_untimed(out, phase, category, name, pid, tid);
    json_integer(out, "ts", MAX(since_start_ns, 0) / NS_PER_US);
}

static void begin_slice(const struct exporter *exporter, struct buffer *out, const char *category,
                        const char *name, const struct task *who, int64_t start_ns, int64_t end_ns)
{
    start_ns = MAX(start_ns - exporter->start_ns, 0);
    begin_event(out, "X", category, name, who->pid, who->tid, start_ns);
    json_integer(out, "dur",
                 MAX((end_ns - exporter->start_ns) / NS_PER_US - start_ns / NS_PER_US, 0));
    json_begin_object(out, "args");
}

void trace_name(struct buffer *out, const char *kind, int pid, int tid, const char *name)
{
    begin_event(out, "M", "__metadata", kind, pid, tid, 0);
    json_begin_object(out, "args");
    json_string(out, "name", name);
    buffer_text(out, "}}");
}

bool trace_is_new_track(struct exporter *exporter, int pid, int tid)
{
    uint64_t key = (uint64_t)pid << 32 | (uint64_t)tid;
    if (idmap_has(&exporter->named_tracks, key))
        return false;
    if (exporter->named_tracks.count == NAMED_TRACK_LIMIT)
        idmap_clear(&exporter->named_tracks);
    idmap_put(&exporter->named_tracks, key, 0);
    return true;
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
    exporter->start_ns = start_ns;
    buffer_format(out,
                  "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
                  "{\"ph\":\"M\",\"cat\":\"__metadata\",\"name\":\"process_sort_index\",\"pid\":%d,"
                  "\"tid\":%d,\"ts\":0,\"args\":{\"sort_index\":-1}}",
                  FINDINGS_PID, FINDINGS_PID);
    append_task(out, FINDINGS_PID, FINDINGS_PID, "Stalls");
    append_task(out, MACHINE_PID, MACHINE_PID, "Machine");
    append_task(out, PROBES_PID, PROBES_PID, "Probes");
}

/* Its name is in `exporter->name`. */
static void append_counter(struct exporter *exporter, struct buffer *out, int pid, double number)
{
    const char *name = buffer_string(&exporter->name);
    uint64_t key = text_hash_span(0, name, strlen(name));
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    size_t digest = (size_t)((bits ^ bits >> 32) % (SIZE_MAX - 1));
    if (!isfinite(number) || idmap_get(&exporter->last_values, key) == digest)
        return;
    if (exporter->last_values.count == COUNTER_LIMIT)
        idmap_clear(&exporter->last_values);
    idmap_put(&exporter->last_values, key, digest);
    begin_event(out, "C", "counter", name, pid, pid, exporter->sample.end_ns - exporter->start_ns);
    json_begin_object(out, "args");
    json_real(out, "value", round(1000 * number) / 1000);
    buffer_text(out, "}}");
}

/* The name has the row's part so far. */
static void append_row(struct exporter *exporter, struct buffer *out, enum table_id id,
                       const void *row)
{
    size_t length = exporter->name.length;
    for (const struct metric *metric = tables[id].metrics;
         metric < tables[id].metrics + tables[id].count; metric++) {
        if (metric->type != CELL_VALUE || metric->kind == KIND_LABEL ||
            !is_present(metric_value(metric, row)))
            continue;
        exporter->name.length = length;
        buffer_text(&exporter->name, metric->name);
        append_counter(exporter, out, MACHINE_PID, metric_value(metric, row).number);
    }
    buffer_clear(&exporter->name);
}

static void append_counters(struct exporter *exporter, struct buffer *out, const struct tick *tick)
{
    buffer_clear(&exporter->name);
    ARRAY_EACH (row, &tick->gpus) {
        buffer_format(&exporter->name, "GPU %d ", row->index);
        append_row(exporter, out, TABLE_GPU, row);
    }
    ARRAY_EACH (row, &tick->processes) {
        buffer_format(&exporter->name, "GPU %d %s (pid %d) ", row->gpu_index, row->name, row->pid);
        append_row(exporter, out, TABLE_PROCESSES, row);
    }
    ARRAY_EACH (row, &tick->disks) {
        buffer_format(&exporter->name, "%s ", row->device);
        append_row(exporter, out, TABLE_DISK, row);
    }
    ARRAY_EACH (row, &tick->system)
        append_row(exporter, out, TABLE_SYSTEM, row);
    for (size_t i = 0; tick->signals && i < tick->signals->series.count; i++) {
        const struct series *series = tick->signals->series.items[i];
        if (series->updated_ns < tick->monotonic_ns)
            continue;
        buffer_clear(&exporter->name);
        series_label(&exporter->name, series);
        const char *pid = series_tag(series, "process.pid");
        if (pid) {
            buffer_text(&exporter->name, " (pid ");
            buffer_text(&exporter->name, pid);
            buffer_char(&exporter->name, ')');
        }
        buffer_text(&exporter->name, series->type >= SERIES_HISTOGRAM ? " count" : "");
        append_counter(exporter, out, PROBES_PID, progress_of(series));
    }
}

static void append_traced(struct exporter *exporter, struct buffer *out)
{
    for (int gauge = GAUGE_TRACED; gauge <= GAUGE_KERNEL_US + 1; gauge++) {
        bool is_of_device = gauge <= GAUGE_KERNEL_US;
        struct value value = is_of_device ? exporter->sample.stand_in.gauges[gauge]
                                          : exporter->sample.gauges[GAUGE_FRAME_MS];
        buffer_clear(&exporter->name);
        buffer_text(&exporter->name, is_of_device ? figure_key(gauge) : "mean_frame_ms");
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
        begin_event(out, "I", "event", event_type_name(event->type), MACHINE_PID, MACHINE_PID,
                    exporter->sample.end_ns - exporter->start_ns);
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

    size_t position = idmap_get(&exporter->thread_by_tid, (uint64_t)sample->who.tid);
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
    idmap_clear(&exporter->thread_by_tid);
    ARRAY_EACH (thread, &exporter->threads) {
        if (thread->until_ns != now_ns) {
            end_slice(exporter, out, thread);
            continue;
        }
        idmap_put(&exporter->thread_by_tid, (uint64_t)thread->who.tid, kept);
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
        trace_add_open_scopes(exporter, out);
    reducer_take(&exporter->reducer, sample, info, tick);
    if (!exporter->has_begun)
        begin_trace(exporter, out, trace_start_of(tick));
    append_counters(exporter, out, tick);
    append_traced(exporter, out);
    append_events(exporter, out, tick);
    for (size_t i = 0; sample->seconds > 0 && i < sample->threads.count; i++)
        extend_slice(exporter, out, &sample->threads.items[i], since_ns);
    drop_threads(exporter, out, sample->end_ns);
    trace_add_scopes(exporter, out, tick);
    trace_add_jobs(exporter, out, tick);
    trace_add_stacks(exporter, out, tick);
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
    trace_add_open_scopes(exporter, out);
    drop_threads(exporter, out, -1);
    trace_end_stacks(exporter, out, INT64_MAX);
    ARRAY_EACH (episode, &explanation->episodes)
        append_finding(exporter, out, episode, FINDINGS_PID);
    if (explanation->steady.seconds > 0) {
        append_task(out, FINDINGS_PID, STEADY_TID, "Steady");
        append_finding(exporter, out, &explanation->steady, STEADY_TID);
    }
    buffer_clear(&exporter->name);
    words_verdict(&exporter->name, explanation);
    buffer_text(out, "\n]");
    json_begin_object(out, "otherData");
    json_string(out, "verdict", buffer_string(&exporter->name));
    json_string(out, "status", status_name(explanation->status));
    json_string(out, "host", explained->info->host);
    if (explanation->wholeness != RUN_WHOLE)
        json_string(out, "incomplete", words_wholeness(explanation->wholeness));
    json_integer(out, "start_ns", exporter->start_ns);
    buffer_text(out, "}}\n");
}

void exporter_free(struct exporter *exporter)
{
    sample_free(&exporter->sample);
    reducer_free(&exporter->reducer);
    ARRAY_FREE(&exporter->threads);
    ARRAY_FREE(&exporter->stacks);
    idmap_free(&exporter->thread_by_tid);
    idmap_free(&exporter->last_values);
    idmap_free(&exporter->named_tracks);
    idmap_free(&exporter->ring_tracks);
    buffer_free(&exporter->name);
}
