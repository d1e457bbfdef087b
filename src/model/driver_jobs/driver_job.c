#include "model/driver_jobs/driver_job.h"

#include "base/text.h"

const char *const stage_names[SPAN_COUNT] = {"driver_prep",   "fence_wait",  "queue_wait",
                                             "ring_wait",     "on_chip",     "memory",
                                             "submit_to_run", "run_to_done", "whole"};

void driver_job_stops(const struct driver_job *job, int64_t stops_ns[STAGE_COUNT + 1])
{
    bool is_queued = job->ready_ns != DRIVER_JOB_NOT_SEEN;
    stops_ns[STAGE_DRIVER_PREP] = is_queued ? job->request_ns : DRIVER_JOB_NOT_SEEN;
    stops_ns[STAGE_FENCE_WAIT] = is_queued ? job->queued_ns : DRIVER_JOB_NOT_SEEN;
    stops_ns[STAGE_QUEUE_WAIT] = job->ready_ns;
    stops_ns[STAGE_RING_WAIT] = job->run_ns;
    stops_ns[STAGE_ON_CHIP] = job->start_ns;
    stops_ns[STAGE_COUNT] = job->done_ns;
}

static int64_t between(int64_t from_ns, int64_t until_ns)
{
    return from_ns == DRIVER_JOB_NOT_SEEN || until_ns < from_ns ? -1 : until_ns - from_ns;
}

void driver_job_lengths(const struct driver_job *job, int64_t lengths_ns[SPAN_COUNT])
{
    int64_t stops_ns[STAGE_COUNT + 1], whole_ns = 0;
    bool is_finished = driver_job_is_finished(job);
    driver_job_stops(job, stops_ns);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        lengths_ns[stage] = is_finished ? between(stops_ns[stage], stops_ns[stage + 1]) : -1;
        whole_ns += MAX(lengths_ns[stage], 0);
    }
    lengths_ns[STAGE_MEMORY] = lengths_ns[STAGE_DRIVER_PREP] < 0 ? -1 : job->memory_ns;
    lengths_ns[STAGE_SUBMIT_TO_RUN] = between(job->queued_ns, job->run_ns);
    lengths_ns[STAGE_RUN_TO_DONE] = is_finished ? job->done_ns - job->run_ns : -1;
    lengths_ns[STAGE_WHOLE] = is_finished ? whole_ns : -1;
}

uint64_t ring_key(const struct ring_name *ring)
{
    return text_hash(text_hash(TEXT_HASH_SEED, ring->device) + 1, ring->name);
}

int ring_compare(const struct ring_name *a, const struct ring_name *b)
{
    int order = strcmp(a->device, b->device);
    return order ? order : strcmp(a->name, b->name);
}
