/* Each line of input follows the start of an event, or stands alone. The jobs are then shown. */
#include <stdio.h>

#include "model/driver_jobs/job_log.h"
#include "recording/foreign/ftrace.h"
#include "views/driver_job_views.h"
#include "views_check.h"

/* Random bytes would rarely name an event, so a line's first two choose one and its time. */
static const char *const starts[] = {
    "drm_sched_job_queue: ring=a, fence=",
    "drm_sched_job_run: ring=a, fence=",
    "drm_sched_job_done: fence=",
    "drm_sched_job_add_dep: fence=1:1 depends on fence=",
    "drm_sched_job: id=1, fence=1, ring=",
    "drm_sched_job_wait_dep: job ring=a, id=1, depends fence=",
    "dma_fence_signaled: context=1 seqno=",
    "amdgpu_sched_run_job: timeline=a, context=1, seqno=",
};

static void take_line(struct driver_job_log *log, const char *line)
{
    char whole[2048];
    struct driver_job_event event;
    if (line[0] && line[1] && (unsigned char)line[0] < 128)
        snprintf(whole, sizeof whole, "a-%d [0] 1.%03d: %s%s", line[1] & 3, (unsigned char)line[1],
                 starts[(size_t)line[0] % COUNT_OF(starts)], line + 2);
    else
        snprintf(whole, sizeof whole, "%s", line + (*line != '\0'));
    if (ftrace_parse(whole, &event, &(uint64_t){0}) == FTRACE_JOB_EVENT)
        driver_job_log_add(log, &event);
}

/* Its stages leave no gap, and none runs backwards. */
static void take_job(const struct driver_job *job, void *tally)
{
    int64_t lengths_ns[SPAN_COUNT];
    driver_job_lengths(job, lengths_ns);
    int64_t first_ns = job->ready_ns == DRIVER_JOB_NOT_SEEN ? job->run_ns : job->queued_ns;
    if (driver_job_is_finished(job) && lengths_ns[STAGE_WHOLE] != job->done_ns - first_ns)
        abort();
    driver_job_tally_add(tally, job);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct driver_job_tally tally = {.slowest_wanted = 10};
    struct driver_job_log log = {.visit = take_job, .context = &tally};
    char *text = strndup((const char *)data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        take_line(&log, line);
    driver_job_log_each_open(&log, 1200000000, take_job);
    driver_job_log_finish(&log);
    driver_job_tally_sort(&tally);

    struct buffer out = {0};
    driver_jobs_text(&out, &tally, (struct driver_jobs_layout){10, size % 2 ? 80 : 0});
    driver_jobs_json(&out, &tally);
    check_text(&out);
    driver_job_tally_free(&tally);
    driver_job_log_free(&log);
    free(text);
    return 0;
}
