/* A GPU job on its way through a driver. docs/reference/jobs.md has the stages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/freezes/stacks.h"

#define DRIVER_JOB_NOT_SEEN INT64_C(-1)

enum stage {
    STAGE_DRIVER_PREP,
    STAGE_FENCE_WAIT,
    STAGE_QUEUE_WAIT,
    STAGE_RING_WAIT,
    STAGE_ON_CHIP,
    STAGE_COUNT, /* those divide a job's time */
    STAGE_MEMORY = STAGE_COUNT,
    STAGE_SUBMIT_TO_RUN,
    STAGE_RUN_TO_DONE,
    STAGE_WHOLE,
    SPAN_COUNT,
};

extern const char *const stage_names[SPAN_COUNT];

/* Of a call that is timed in place of jobs, these are the driver and the command. */
struct ring_name {
    char device[24], name[40];
};

struct driver_job_place {
    struct thread_id who; /* that queued it; zeroed if that was not seen */
    struct ring_name ring;
};

/* Any of the times may be DRIVER_JOB_NOT_SEEN. */
struct driver_job {
    struct driver_job_place place;
    uint64_t ring_key; /* of the ring's name */
    uint64_t use_key;  /* of the ring itself */
    int64_t request_ns, queued_ns, run_ns, done_ns;
    int64_t ready_ns, start_ns; /* derived: its last fence came; the job before it was done */
    int64_t memory_ns;          /* a length */
    bool is_amdgpus;
    struct driver_job_place held_by; /* with no ring if nothing is known to have held it up */
};

/* A call into a driver whose jobs do not pass through the kernel. */
struct driver_call {
    struct driver_job_place place;
    int64_t end_ns, length_ns;
};

static inline bool driver_job_is_finished(const struct driver_job *job)
{
    return job->start_ns != DRIVER_JOB_NOT_SEEN;
}

/* When each stage began, and then when the last ended. */
void driver_job_stops(const struct driver_job *job, int64_t stops_ns[STAGE_COUNT + 1]);

/* Negative for those that are not known. */
void driver_job_lengths(const struct driver_job *job, int64_t lengths_ns[SPAN_COUNT]);

uint64_t ring_key(const struct ring_name *ring);
int ring_compare(const struct ring_name *a, const struct ring_name *b);
