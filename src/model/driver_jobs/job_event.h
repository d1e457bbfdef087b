/* What a driver tells of a job, whether in a trace or through eBPF. */
#pragma once

#include "model/driver_jobs/driver_job.h"

enum driver_job_step {
    DRIVER_JOB_QUEUED,
    DRIVER_JOB_DEPENDS, /* on a fence, which may have been signalled long ago */
    DRIVER_JOB_BLOCKED, /* by a fence that has not */
    DRIVER_JOB_READY,   /* only i915 says so */
    DRIVER_JOB_RUN,
    DRIVER_JOB_DONE,
    DRIVER_JOB_FENCE_SIGNALLED, /* any fence */
};

/* A trace of Linux before 6.17 has only an address, which is soon used again. 0 if not known. */
struct fence_id {
    uint64_t context, number, address;
};

struct driver_job_event {
    enum driver_job_step step;
    bool is_amdgpus;    /* its own event, which the scheduler's may repeat */
    bool ends_by_fence; /* of DRIVER_JOB_QUEUED: no DRIVER_JOB_DONE will come, and DRIVER_JOB_RUN
                           may come again */
    bool has_failed;    /* of a fence */
    int64_t time_ns;
    int64_t request_ns;   /* of DRIVER_JOB_QUEUED: when the call began, or 0 */
    int64_t memory_ns;    /* the part of that call; negative if no such hook is attached */
    struct thread_id who; /* with the thread's id for a process's that is not known */
    struct ring_name ring;
    uint64_t ring_address;   /* tells rings of one name apart, as all of nouveau's are; or 0 */
    uint64_t number_on_ring; /* in a trace before 6.17; else 0 */
    struct fence_id fence, awaited;
};
