#include "views/export/driver_job_tracks.h"

#include "base/clock.h"
#include "base/json.h"

enum {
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
static void append_flow(struct driver_job_tracks *tracks, struct buffer *out, const char *name,
                        struct driver_job_slice from, struct driver_job_slice to)
{
    from.from_ns += (from.until_ns - from.from_ns) / 2;
    begin_at(out, "s", name, from);
    json_unsigned(out, "id", ++tracks->last_id);
    json_end_object(out);
    to.from_ns += (to.until_ns - to.from_ns) / 2;
    begin_at(out, "f", name, to);
    json_unsigned(out, "id", tracks->last_id);
    json_string(out, "bp", "e");
    json_end_object(out);
}

/* Waits overlap without nesting, which only events with an id may. */
static void append_wait(struct driver_job_tracks *tracks, struct buffer *out, enum stage stage,
                        struct driver_job_slice wait)
{
    tracks->last_id++;
    for (int is_end = 0; is_end < 2; is_end++, wait.from_ns = wait.until_ns) {
        begin_at(out, is_end ? "e" : "b", stage_names[stage], wait);
        json_unsigned(out, "id", tracks->last_id);
        json_end_object(out);
    }
}

static int track_of_ring(struct driver_job_tracks *tracks, struct buffer *out,
                         const struct ring_name *ring)
{
    size_t number = idmap_get(&tracks->rings, ring_key(ring));
    if (number != IDMAP_NONE)
        return RING_TIDS + (int)number;
    number = MIN(tracks->rings.count, RING_TRACK_LIMIT);
    if (number < RING_TRACK_LIMIT && idmap_put(&tracks->rings, ring_key(ring), number)) {
        if (number == 0)
            trace_name(out, "process_name", RINGS_PID, RINGS_PID, "GPU rings");
        buffer_clear(&tracks->writer->name);
        buffer_format(&tracks->writer->name, "%s %s", ring->name, ring->device);
        trace_name(out, "thread_name", RINGS_PID, RING_TIDS + (int)number,
                   buffer_string(&tracks->writer->name));
    }
    return RING_TIDS + (int)number;
}

static struct driver_job_slice track_of_submitter(struct driver_job_tracks *tracks,
                                                  struct buffer *out,
                                                  const struct driver_job_row *row)
{
    struct driver_job_slice track = {.track_pid = row->pid,
                                     .tid = SUBMITTER_TIDS + row->tid % PID_LIMIT};
    if (!trace_is_new_track(tracks->writer, track.track_pid, track.tid))
        return track;
    buffer_clear(&tracks->writer->name);
    buffer_format(&tracks->writer->name, "Driver calls of %d", row->tid);
    trace_name(out, "thread_name", row->pid, track.tid, buffer_string(&tracks->writer->name));
    if (!idmap_has(&tracks->writer->thread_by_tid, (uint64_t)row->pid))
        trace_name(out, "process_name", row->pid, row->pid, row->name);
    return track;
}

/* The holder's last job that had begun by then, unless it shared its row. */
static const struct driver_job_slice *find_holder(const struct driver_job_tracks *tracks,
                                                  const struct driver_job_row *row,
                                                  int64_t until_ns)
{
    size_t number = idmap_get(&tracks->rings, ring_key(&row->holder_ring));
    const struct driver_job_slice *found = NULL;
    for (const struct driver_job_slice *job = tracks->jobs;
         job < tracks->jobs + COUNT_OF(tracks->jobs); job++)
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

static void append_job(struct driver_job_tracks *tracks, struct buffer *out,
                       const struct driver_job_row *row, int64_t end_ns)
{
    int64_t stops_ns[STAGE_COUNT + 1] = {[STAGE_COUNT] = end_ns};
    for (int stage = STAGE_COUNT - 1; stage >= 0; stage--)
        stops_ns[stage] = MAX(stops_ns[stage + 1] - MAX(nanoseconds(row->stages_ms[stage]), 0), 0);
    struct driver_job_slice prep = track_of_submitter(tracks, out, row);
    struct driver_job_slice chip = {RINGS_PID, track_of_ring(tracks, out, &row->ring), row->pid,
                                    stops_ns[STAGE_ON_CHIP], end_ns};
    for (enum stage stage = STAGE_FENCE_WAIT; stage < STAGE_ON_CHIP; stage++) {
        prep.from_ns = stops_ns[stage];
        prep.until_ns = stops_ns[stage + 1];
        if (prep.until_ns > prep.from_ns)
            append_wait(tracks, out, stage, prep);
    }
    prep.from_ns = stops_ns[STAGE_DRIVER_PREP];
    prep.until_ns = stops_ns[STAGE_FENCE_WAIT];
    append_job_slice(out, stage_names[STAGE_DRIVER_PREP], prep, row);
    append_job_slice(out, row->name, chip, row);
    append_flow(tracks, out, "submitted", prep, chip);

    bool is_by_fence = ring_compare(&row->ring, &row->holder_ring) != 0;
    const struct driver_job_slice *holder =
        is_present(row->holder_pid)
            ? find_holder(tracks, row, stops_ns[is_by_fence ? STAGE_QUEUE_WAIT : STAGE_ON_CHIP])
            : NULL;
    if (holder && holder->until_ns >= prep.until_ns)
        append_flow(tracks, out, "held up", *holder, chip);
    tracks->jobs[tracks->job_count++ % COUNT_OF(tracks->jobs)] = chip;
}

void driver_job_tracks_add(struct driver_job_tracks *tracks, struct buffer *out,
                           const struct tick *tick)
{
    ARRAY_EACH (row, &tick->jobs) {
        int64_t end_ns =
            tick_epoch_ns(tick) - tracks->writer->start_ns - nanoseconds(row->ended_ms_ago);
        if (row->count.number != 1 || end_ns < 0)
            continue;
        if (strcmp(row->state, DRIVER_JOB_ROW_DONE) == 0)
            append_job(tracks, out, row, end_ns);
        if (strcmp(row->state, DRIVER_JOB_ROW_CALL) != 0)
            continue;
        struct driver_job_slice call = track_of_submitter(tracks, out, row);
        call.from_ns = MAX(end_ns - MAX(nanoseconds(row->whole_ms), 0), 0);
        call.until_ns = end_ns;
        append_job_slice(out, row->ring.name, call, row);
    }
}
