#include "recording/foreign/driver_job_trace.h"

#include "base/translate.h"
#include "model/driver_jobs/job_log.h"
#include "recording/foreign/ftrace.h"
#include "recording/read/line_reader.h"

enum {
    TRACE_LINE_LIMIT = 65536
};

/* Only at the end is it known whether the scheduler's events count, or amdgpu's own. */
struct candidates {
    struct driver_job_tally tallies[2];
    uint64_t seen[2], finished[2];
};

static void take_job(const struct driver_job *job, void *context)
{
    struct candidates *candidates = context;
    candidates->seen[job->is_amdgpus]++;
    candidates->finished[job->is_amdgpus] += driver_job_is_finished(job);
    driver_job_tally_add(&candidates->tallies[job->is_amdgpus], job);
}

static void take_open_job(const struct driver_job *job, void *context)
{
    driver_job_tally_add_open(&((struct candidates *)context)->tallies[job->is_amdgpus], job);
}

static bool read_events(struct line_reader *lines, struct driver_job_log *log,
                        struct driver_job_tally *whole, struct error *error)
{
    whole->first_ns = INT64_MAX;
    for (const char *line; (line = line_reader_next(lines));) {
        struct driver_job_event event;
        uint64_t lost = 0;
        enum ftrace_line kind = ftrace_parse(line, &event, &lost);
        whole->lost_events += lost;
        if (lost)
            driver_job_log_doubt(log);
        if (kind == FTRACE_TICKS)
            return error_set(
                error, "%s:%llu: the time is not in seconds; trace with the clock local or mono",
                lines->path, lines->line_number);
        if (kind == FTRACE_DAMAGED)
            line_reader_skip(lines, N_("it lacks a field"));
        if (kind != FTRACE_JOB_EVENT && kind != FTRACE_OTHER_EVENT)
            continue;
        whole->first_ns = MIN(whole->first_ns, event.time_ns);
        whole->last_ns = MAX(whole->last_ns, event.time_ns);
        if (kind == FTRACE_JOB_EVENT && !driver_job_log_add(log, &event))
            return error_out_of_memory(error);
    }
    if (!line_reader_check(lines, error))
        return false;
    if (whole->first_ns == INT64_MAX)
        return error_set(error,
                         "%s is not the text of a trace; for a trace.dat, run trace-cmd report",
                         lines->path);
    return log->last_serial > 0 ||
           error_set(error,
                     "%s has no GPU jobs; record them with trace-cmd record "
                     "-e gpu_scheduler -e dma_fence:dma_fence_signaled",
                     lines->path);
}

bool driver_job_trace_read(const char *path, struct driver_job_tally *tally, notice_list *notices,
                           struct error *error)
{
    struct line_reader lines = {0};
    struct driver_job_tally whole = {0};
    struct candidates found = {.tallies = {*tally, *tally}};
    struct driver_job_log log = {.visit = take_job, .context = &found};
    struct error notice;
    bool is_read = line_reader_open(&lines, path, TRACE_LINE_LIMIT, error) &&
                   read_events(&lines, &log, &whole, error);
    if (line_reader_tell_damage(&lines, &notice))
        notice_add(notices, &notice);
    driver_job_log_each_open(&log, whole.last_ns, take_open_job);
    driver_job_log_finish(&log);
    bool uses_amdgpus =
        found.finished[0] == 0 && (found.finished[1] > 0 || found.seen[1] > found.seen[0]);
    *tally = found.tallies[uses_amdgpus];
    tally->knows_fences = log.has_dependencies && !uses_amdgpus;
    tally->first_ns = whole.first_ns;
    tally->last_ns = whole.last_ns;
    tally->lost_events = whole.lost_events;
    driver_job_tally_sort(tally);
    driver_job_tally_free(&found.tallies[!uses_amdgpus]);
    driver_job_log_free(&log);
    line_reader_close(&lines);
    return is_read;
}
