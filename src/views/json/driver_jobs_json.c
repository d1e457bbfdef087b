#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "views/driver_job_views.h"

static void append_seconds(struct buffer *out, const char *key, double ns)
{
    json_fixed(out, key, ns / NS_PER_S, -9);
}

static void append_lengths(struct buffer *out, const struct lengths *lengths)
{
    struct length_figures figures = lengths_figures(lengths);
    json_unsigned(out, "count", figures.count);
    append_seconds(out, "total_s", figures.total_ns);
    append_seconds(out, "min_s", figures.min_ns);
    append_seconds(out, "p50_s", figures.p50_ns);
    append_seconds(out, "p95_s", figures.p95_ns);
    append_seconds(out, "p99_s", figures.p99_ns);
    append_seconds(out, "max_s", figures.max_ns);
    json_begin_array(out, "histogram");
    for (int i = 0; i < DOUBLING_COUNT; i++) {
        if (lengths->doublings[i] == 0)
            continue;
        json_begin_object(out, NULL);
        append_seconds(out, "under_s", (double)(NS_PER_US << i));
        json_unsigned(out, "count", lengths->doublings[i]);
        json_end_object(out);
    }
    json_end_array(out);
}

/* What a runtime has stamped is measured, whatever the driver's stages are. */
static void append_stages(struct buffer *out, const struct driver_job_tally *tally,
                          const struct driver_job_group *group, bool is_stamped)
{
    static const char *const kinds[] = {"unavailable", "derived", "measured"};
    json_begin_object(out, "stages");
    for (enum stage stage = 0; stage < SPAN_COUNT; stage++) {
        json_begin_object(out, stage_names[stage]);
        if (driver_job_group_knows(tally, group, stage)) {
            json_string(
                out, "kind",
                kinds[is_stamped ? STAGE_MEASURED : driver_job_tally_knowledge(tally, stage)]);
            if (stage <= STAGE_MEMORY)
                json_fixed(out, "share", driver_job_group_share(group, stage), 6);
            append_lengths(out, &group->stages[stage]);
        } else {
            json_string(out, "kind", kinds[STAGE_UNAVAILABLE]);
            json_unsigned(out, "count", 0);
        }
        json_end_object(out);
    }
    json_end_object(out);
}

static void append_counts(struct buffer *out, const struct driver_job_group *group)
{
    json_unsigned(out, "jobs", group->finished);
    json_unsigned(out, "submitted", group->submitted);
    json_unsigned(out, "incomplete", group->incomplete);
    append_seconds(out, "busy_s", (double)group->busy.total_ns);
}

static void append_process(struct buffer *out, const struct thread_id *who)
{
    if (who->pid)
        json_integer(out, "pid", who->pid);
    else
        json_null(out, "pid");
    if (*who->name)
        json_exact_string(out, "name", who->name);
    else
        json_null(out, "name");
}

static void append_ring(struct buffer *out, const struct ring_name *ring)
{
    json_string(out, "device", text_or_null(ring->device));
    json_string(out, "ring", text_or_null(ring->name));
}

static void append_group(struct buffer *out, const struct driver_job_tally *tally,
                         const struct driver_job_groups *groups,
                         const struct driver_job_group *group)
{
    const struct ring_name *ring = &group->place.ring;
    if (groups != &tally->devices && groups != &tally->rings)
        append_process(out, &group->place.who);
    if (groups == &tally->process_calls) {
        json_string(out, "driver", ring->device);
        json_string(out, "call", ring->name);
        append_lengths(out, &group->stages[STAGE_WHOLE]);
    } else if (groups == &tally->launches) {
        json_string(out, "runtime", ring->name);
        json_unsigned(out, "jobs", group->finished);
        append_stages(out, tally, group, true);
    } else if (groups == &tally->devices) {
        json_string(out, "device", text_or_null(ring->device));
        append_counts(out, group);
    } else {
        append_ring(out, ring);
        append_counts(out, group);
        append_stages(out, tally, group, false);
    }
}

static void append_groups(struct buffer *out, const char *key, const struct driver_job_tally *tally,
                          const struct driver_job_groups *groups)
{
    json_begin_array(out, key);
    ARRAY_EACH (group, &groups->list) {
        json_begin_object(out, NULL);
        append_group(out, tally, groups, *group);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_job(struct buffer *out, const struct driver_job_tally *tally,
                       const struct driver_job *job)
{
    int64_t lengths_ns[SPAN_COUNT];
    driver_job_lengths(job, lengths_ns);
    json_begin_object(out, NULL);
    append_process(out, &job->place.who);
    append_ring(out, &job->place.ring);
    json_integer(out, "done_ns", job->done_ns);
    json_begin_object(out, "stages_s");
    for (enum stage stage = 0; stage < SPAN_COUNT; stage++)
        if (lengths_ns[stage] >= 0 && driver_job_group_knows(tally, &tally->all, stage))
            append_seconds(out, stage_names[stage], (double)lengths_ns[stage]);
    json_end_object(out);
    if (*job->held_by.ring.name) {
        json_begin_object(out, "held_by");
        append_process(out, &job->held_by.who);
        append_ring(out, &job->held_by.ring);
        json_end_object(out);
    }
    json_end_object(out);
}

void driver_jobs_json(struct buffer *out, const struct driver_job_tally *tally)
{
    json_begin_object(out, NULL);
    append_counts(out, &tally->all);
    append_stages(out, tally, &tally->all, false);
    append_seconds(out, "duration_s", (double)(tally->last_ns - tally->first_ns));
    json_unsigned(out, "lost_events", tally->lost_events);
    json_unsigned(out, "skipped_runs", tally->skipped_runs);
    json_unsigned(out, "unlisted",
                  tally->rings.dropped + tally->processes.dropped + tally->process_calls.dropped +
                      tally->launches.dropped);
    json_begin_array(out, "hooks");
    for (size_t i = 0; i < tally->hook_count; i++)
        json_string(out, NULL, tally->hooks[i]);
    json_end_array(out);
    append_groups(out, "devices", tally, &tally->devices);
    append_groups(out, "rings", tally, &tally->rings);
    append_groups(out, "processes", tally, &tally->processes);
    append_groups(out, "calls", tally, &tally->process_calls);
    append_groups(out, "launches", tally, &tally->launches);
    json_begin_array(out, "slowest");
    ARRAY_EACH (job, &tally->slowest)
        append_job(out, tally, job);
    json_end_array(out);
    json_begin_array(out, "open");
    ARRAY_EACH (job, &tally->open)
        append_job(out, tally, job);
    json_end_array(out);
    buffer_text(out, "}\n");
}
