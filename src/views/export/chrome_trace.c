#include "views/export/chrome_trace.h"

#include <math.h>

#include "analysis/demangle.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/filter.h"
#include "model/signals/progress.h"
#include "views/code_words.h"
#include "views/figures.h"
#include "views/json/finding_json.h"
#include "views/verdict.h"

/* What is not a process gets an id that no process can have. */
enum {
    FINDINGS_PID = PID_LIMIT + 1,
    MACHINE_PID,
    PROBES_PID,
    STEADY_TID,
    LATE_FRAMES_TID,
    RINGS_PID,
};

/* Scopes have tracks beside their threads', since they do not nest with those threads' states. */

enum {
    SCOPE_TIDS = 2 * PID_LIMIT,
    KERNEL_TID = 4 * PID_LIMIT,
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

enum {
    COUNTER_LIMIT = 1 << 18,
    NAMED_TRACK_LIMIT = 65536,
};

/* True only once, so that it is named once. */
static bool trace_is_new_track(struct exporter *exporter, int pid, int tid)
{
    uint64_t key = (uint64_t)pid << 32 | (uint64_t)tid;
    if (idmap_has(&exporter->named_tracks, key))
        return false;
    if (exporter->named_tracks.count == NAMED_TRACK_LIMIT)
        idmap_clear(&exporter->named_tracks);
    idmap_put(&exporter->named_tracks, key, 0);
    return true;
}

/* Leaves the object open. */
static void trace_begin_untimed(struct buffer *out, const char *phase, const char *category,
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

static int track_of(int tid)
{
    return tid + 2 * PID_LIMIT;
}

static void begin_frame(const struct exporter *exporter, struct buffer *out, const char *phase,
                        const char *name, const struct trace_stack *open, int64_t time_ns)
{
    trace_begin_untimed(out, phase, "stack", name, open->pid, track_of(open->tid));
    json_integer(out, "ts", MAX(time_ns - exporter->start_ns, 0) / NS_PER_US);
}

static void begin_event(struct buffer *out, const char *phase, const char *category,
                        const char *name, int pid, int tid, int64_t since_start_ns)
{
    trace_begin_untimed(out, phase, category, name, pid, tid);
    json_integer(out, "ts", MAX(since_start_ns, 0) / NS_PER_US);
}

static void trace_name(struct buffer *out, const char *kind, int pid, int tid, const char *name)
{
    begin_event(out, "M", "__metadata", kind, pid, tid, 0);
    json_begin_object(out, "args");
    json_string(out, "name", name);
    buffer_text(out, "}}");
}

static void name_track(struct exporter *exporter, struct buffer *out,
                       const struct scopelog_event *event, int tid)
{
    if (!trace_is_new_track(exporter, event->pid, tid))
        return;
    buffer_clear(&exporter->name);
    if (event->kernel)
        buffer_format(&exporter->name, "Kernels of GPU %d%s%s", gpu_of(event),
                      stream_of(event) < 0 ? "" : ", ", stream_of(event) < 0 ? "" : event->tag);
    else
        buffer_format(&exporter->name, "Scopes of %d", event->tid);
    trace_name(out, "thread_name", event->pid, tid, buffer_string(&exporter->name));
    if (*event->app && !idmap_has(&exporter->thread_by_tid, (uint64_t)event->pid))
        trace_name(out, "process_name", event->pid, event->pid, event->app);
}

static void append_kernel(struct exporter *exporter, struct buffer *out,
                          const gpuwhy_kernel *kernel)
{
    const uint32_t *const extents[] = {kernel->grid, kernel->block};
    for (size_t i = 0; i < COUNT_OF(extents); i++) {
        buffer_clear(&exporter->name);
        buffer_format(&exporter->name, "(%u,%u,%u)", extents[i][0], extents[i][1], extents[i][2]);
        json_string(out, i ? "block" : "grid",
                    extents[i][0] ? buffer_string(&exporter->name) : NULL);
    }
    if (kernel->num_regs >= 0)
        json_integer(out, "num_regs", kernel->num_regs);
    json_string(out, "error", kernel->error);
}

static void append_slice(struct exporter *exporter, struct buffer *out,
                         const struct scopelog_event *event, int64_t anchor_ns)
{
    int tid = event->kernel ? KERNEL_TID + gpu_of(event) + (GPU_LIMIT + 1) * (stream_of(event) + 1)
                            : SCOPE_TIDS + event->tid;
    int64_t start_ns = MAX(event->start_ns + anchor_ns - exporter->start_ns, 0);
    int64_t end_ns = event->time_ns + anchor_ns - exporter->start_ns;
    /* The files may hold what the program logged on another day. */
    if (end_ns < 0)
        return;
    name_track(exporter, out, event, tid);
    buffer_clear(&exporter->name);
    (event->kernel ? demangle : buffer_text)(&exporter->name, event->name);
    trace_begin_untimed(out, "X", event->kernel ? "kernel" : "scope",
                        buffer_string(&exporter->name), event->pid, tid);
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
static int64_t trace_start_of(const struct tick *first)
{
    int64_t start_ns = first->monotonic_ns;
    ARRAY_EACH (event, &first->scopes.list)
        if (event->start_ns > first->monotonic_ns - 5 * NS_PER_S)
            start_ns = MIN(start_ns, event->start_ns);
    return start_ns + first->anchor_ns;
}

/* Those that are still open when a run's lines end are unfinished too. */
static void trace_add_scopes(struct exporter *exporter, struct buffer *out, const struct tick *tick)
{
    ARRAY_EACH (event, &tick->scopes.list)
        if (event->kind == SCOPELOG_END || event->kind == SCOPELOG_UNFINISHED || event->kernel)
            append_slice(exporter, out, event, tick->anchor_ns);
}

static void trace_add_open_scopes(struct exporter *exporter, struct buffer *out)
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

/* Each sampled thread has a track of its stacks: in each tick, the one that it was at most. */

/* A thread that sleeps for good has a row only every 5 s. */
static const int64_t longest_silence_ns = 6 * NS_PER_S;

static void end_frames(const struct exporter *exporter, struct buffer *out,
                       struct trace_stack *open, size_t kept, int64_t time_ns)
{
    for (; open->depth > kept; open->depth--) {
        begin_frame(exporter, out, "E", "", open, time_ns);
        json_end_object(out);
    }
}

static struct trace_stack *open_of(struct exporter *exporter, struct buffer *out,
                                   const struct stack_row *row)
{
    ARRAY_EACH (open, &exporter->stacks)
        if (open->tid == row->tid)
            return open;
    struct trace_stack *open = exporter->stacks.count < 2 * (size_t)SAMPLE_THREAD_LIMIT
                                   ? ARRAY_PUSH(&exporter->stacks)
                                   : NULL;
    if (!open)
        return NULL;
    open->pid = row->pid;
    open->tid = row->tid;
    buffer_clear(&exporter->name);
    buffer_format(&exporter->name, "%s: stack", row->name);
    if (trace_is_new_track(exporter, row->pid, track_of(row->tid)))
        trace_name(out, "thread_name", row->pid, track_of(row->tid),
                   buffer_string(&exporter->name));
    return open;
}

static void move_to(struct exporter *exporter, struct buffer *out, const struct stack_row *row)
{
    const struct stack *levels[STACK_DEPTH_LIMIT];
    struct trace_stack *open = open_of(exporter, out, row);
    size_t depth = stack_unfold(row->stack, levels), kept = 0;
    if (!open)
        return;
    int64_t since_ns = MAX(sample_start_ns(&exporter->sample), open->until_ns);
    while (kept < MIN(depth, open->depth) && open->hashes[kept] == levels[kept]->hash)
        kept++;
    end_frames(exporter, out, open, kept, since_ns);
    for (; open->depth < depth; open->depth++) {
        const struct code_frame *frame = &levels[open->depth]->frame;
        open->hashes[open->depth] = levels[open->depth]->hash;
        buffer_clear(&exporter->name);
        words_frame(&exporter->name, frame);
        begin_frame(exporter, out, "B", buffer_string(&exporter->name), open, since_ns);
        json_begin_object(out, "args");
        json_string(out, "file", frame->file);
        buffer_text(out, "}}");
    }
    open->until_ns = MAX(exporter->sample.end_ns, since_ns);
}

/* Ends the frames of threads that were last seen before that moment. */
static void trace_end_stacks(struct exporter *exporter, struct buffer *out, int64_t before_ns)
{
    size_t kept = 0;
    ARRAY_EACH (open, &exporter->stacks) {
        if (open->until_ns < before_ns)
            end_frames(exporter, out, open, 0, open->until_ns);
        else
            memmove(&exporter->stacks.items[kept++], open, sizeof *open);
    }
    exporter->stacks.count = kept;
}

static void trace_add_stacks(struct exporter *exporter, struct buffer *out, const struct tick *tick)
{
    const struct stack_row *longest = NULL;
    trace_end_stacks(exporter, out,
                     tick->starts_run
                         ? INT64_MAX
                         : exporter->sample.end_ns - longest_silence_ns - tick->elapsed_ns);
    ARRAY_EACH (row, &tick->stacks.rows) {
        longest = !longest || row->ms > longest->ms ? row : longest;
        if (row + 1 < tick->stacks.rows.items + tick->stacks.rows.count && row[1].tid == row->tid)
            continue;
        if (longest->ms > 0)
            move_to(exporter, out, longest);
        longest = NULL;
    }
}

/* A job is a slice where it was prepared and one on its ring, with its waits and a flow between. */

enum {
    SUBMITTER_TIDS = 3 * PID_LIMIT,
    RING_TIDS = 8 * PID_LIMIT,
    RING_TRACK_LIMIT = 4096,
};

/* Times are in nanoseconds from the trace's start. */
static void begin_at(struct buffer *out, const char *phase, const char *name,
                     struct driver_job_slice at)
{
    trace_begin_untimed(out, phase, "job", name, at.track_pid, at.tid);
    json_fixed(out, "ts", (double)at.from_ns / NS_PER_US, -3);
}

static void append_job_slice(struct buffer *out, const char *name, struct driver_job_slice slice,
                             const struct driver_job_row *row)
{
    begin_at(out, "X", name, slice);
    json_fixed(out, "dur", (double)(slice.until_ns - slice.from_ns) / NS_PER_US, -3);
    json_begin_object(out, "args");
    json_integer(out, "pid", row->pid);
    for (enum stage stage = 0; stage <= STAGE_MEMORY; stage++)
        if (is_present(row->stages_ms[stage]))
            json_real(out, stage_names[stage], row->stages_ms[stage].number);
    if (is_present(row->holder_pid))
        json_string(out, "held_by", row->holder_name);
    buffer_text(out, "}}");
}

/* Each end belongs to the slice that it falls in. */
static void append_flow(struct exporter *exporter, struct buffer *out, const char *name,
                        struct driver_job_slice from, struct driver_job_slice to)
{
    from.from_ns += (from.until_ns - from.from_ns) / 2;
    begin_at(out, "s", name, from);
    json_unsigned(out, "id", ++exporter->last_id);
    json_end_object(out);
    to.from_ns += (to.until_ns - to.from_ns) / 2;
    begin_at(out, "f", name, to);
    json_unsigned(out, "id", exporter->last_id);
    json_string(out, "bp", "e");
    json_end_object(out);
}

/* Waits overlap without nesting, which only events with an id may. */
static void append_wait(struct exporter *exporter, struct buffer *out, enum stage stage,
                        struct driver_job_slice wait)
{
    exporter->last_id++;
    for (int is_end = 0; is_end < 2; is_end++, wait.from_ns = wait.until_ns) {
        begin_at(out, is_end ? "e" : "b", stage_names[stage], wait);
        json_unsigned(out, "id", exporter->last_id);
        json_end_object(out);
    }
}

static int track_of_ring(struct exporter *exporter, struct buffer *out,
                         const struct ring_name *ring)
{
    size_t number = idmap_get(&exporter->ring_tracks, ring_key(ring));
    if (number != IDMAP_NONE)
        return RING_TIDS + (int)number;
    number = MIN(exporter->ring_tracks.count, RING_TRACK_LIMIT);
    if (number < RING_TRACK_LIMIT && idmap_put(&exporter->ring_tracks, ring_key(ring), number)) {
        if (number == 0)
            trace_name(out, "process_name", RINGS_PID, RINGS_PID, "GPU rings");
        buffer_clear(&exporter->name);
        buffer_format(&exporter->name, "%s %s", ring->name, ring->device);
        trace_name(out, "thread_name", RINGS_PID, RING_TIDS + (int)number,
                   buffer_string(&exporter->name));
    }
    return RING_TIDS + (int)number;
}

static struct driver_job_slice track_of_submitter(struct exporter *exporter, struct buffer *out,
                                                  const struct driver_job_row *row)
{
    struct driver_job_slice track = {.track_pid = row->pid,
                                     .tid = SUBMITTER_TIDS + row->tid % PID_LIMIT};
    if (!trace_is_new_track(exporter, track.track_pid, track.tid))
        return track;
    buffer_clear(&exporter->name);
    buffer_format(&exporter->name, "Driver calls of %d", row->tid);
    trace_name(out, "thread_name", row->pid, track.tid, buffer_string(&exporter->name));
    if (!idmap_has(&exporter->thread_by_tid, (uint64_t)row->pid))
        trace_name(out, "process_name", row->pid, row->pid, row->name);
    return track;
}

/* The holder's last job that had begun by then, unless it shared its row. */
static const struct driver_job_slice *
find_holder(const struct exporter *exporter, const struct driver_job_row *row, int64_t until_ns)
{
    size_t number = idmap_get(&exporter->ring_tracks, ring_key(&row->holder_ring));
    const struct driver_job_slice *found = NULL;
    for (const struct driver_job_slice *job = exporter->jobs;
         job < exporter->jobs + COUNT_OF(exporter->jobs); job++)
        if (number != IDMAP_NONE && job->tid == RING_TIDS + (int)number &&
            job->pid == row->holder_pid.number && job->from_ns < until_ns &&
            (!found || job->until_ns > found->until_ns))
            found = job;
    return found;
}

static int64_t nanoseconds(struct value ms)
{
    return (int64_t)(CLAMP(ms.number, -1e9, 1e9) * NS_PER_MS);
}

static void append_job(struct exporter *exporter, struct buffer *out,
                       const struct driver_job_row *row, int64_t end_ns)
{
    int64_t stops_ns[STAGE_COUNT + 1] = {[STAGE_COUNT] = end_ns};
    for (int stage = STAGE_COUNT - 1; stage >= 0; stage--)
        stops_ns[stage] = MAX(stops_ns[stage + 1] - MAX(nanoseconds(row->stages_ms[stage]), 0), 0);
    struct driver_job_slice prep = track_of_submitter(exporter, out, row);
    struct driver_job_slice chip = {RINGS_PID, track_of_ring(exporter, out, &row->ring), row->pid,
                                    stops_ns[STAGE_ON_CHIP], end_ns};
    for (enum stage stage = STAGE_FENCE_WAIT; stage < STAGE_ON_CHIP; stage++) {
        prep.from_ns = stops_ns[stage];
        prep.until_ns = stops_ns[stage + 1];
        if (prep.until_ns > prep.from_ns)
            append_wait(exporter, out, stage, prep);
    }
    prep.from_ns = stops_ns[STAGE_DRIVER_PREP];
    prep.until_ns = stops_ns[STAGE_FENCE_WAIT];
    append_job_slice(out, stage_names[STAGE_DRIVER_PREP], prep, row);
    append_job_slice(out, row->name, chip, row);
    append_flow(exporter, out, "submitted", prep, chip);

    bool is_by_fence = ring_compare(&row->ring, &row->holder_ring) != 0;
    const struct driver_job_slice *holder =
        is_present(row->holder_pid)
            ? find_holder(exporter, row, stops_ns[is_by_fence ? STAGE_QUEUE_WAIT : STAGE_ON_CHIP])
            : NULL;
    if (holder && holder->until_ns >= prep.until_ns)
        append_flow(exporter, out, "held up", *holder, chip);
    exporter->jobs[exporter->job_count++ % COUNT_OF(exporter->jobs)] = chip;
}

static void trace_add_driver_jobs(struct exporter *exporter, struct buffer *out,
                                  const struct tick *tick)
{
    ARRAY_EACH (row, &tick->jobs) {
        int64_t end_ns = tick_epoch_ns(tick) - exporter->start_ns - nanoseconds(row->ended_ms_ago);
        if (row->count.number != 1 || end_ns < 0)
            continue;
        if (strcmp(row->state, DRIVER_JOB_ROW_DONE) == 0)
            append_job(exporter, out, row, end_ns);
        if (strcmp(row->state, DRIVER_JOB_ROW_CALL) != 0)
            continue;
        struct driver_job_slice call = track_of_submitter(exporter, out, row);
        call.from_ns = MAX(end_ns - MAX(nanoseconds(row->whole_ms), 0), 0);
        call.until_ns = end_ns;
        append_job_slice(out, row->ring.name, call, row);
    }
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
    trace_add_driver_jobs(exporter, out, tick);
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
