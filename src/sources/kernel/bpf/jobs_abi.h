/* What jobs.bpf.c and its loader both know. */
#pragma once

#include <linux/types.h>

enum {
    DRIVER_JOB_RING_BYTES = 2 << 20,
    REQUEST_HOOK_LIMIT = 7,
};

enum driver_job_record_type {
    DRIVER_JOB_RECORD_QUEUED,     /* a struct queued_record */
    DRIVER_JOB_RECORD_DEPENDENCY, /* a struct dependency_record */
    DRIVER_JOB_RECORD_CALL,       /* a struct call_record */
    DRIVER_JOB_RECORD_READY,      /* the rest have only the head */
    DRIVER_JOB_RECORD_RUN,
    DRIVER_JOB_RECORD_DONE,
    DRIVER_JOB_RECORD_SIGNALLED,
};

enum {
    DRIVER_JOB_RECORD_ENDS_BY_FENCE = 1,
    DRIVER_JOB_RECORD_HAS_FAILED = 2,
};

struct fence_numbers {
    __u64 context, number;
};

struct driver_job_record {
    __u32 type, flags;
    __u64 time_ns;
    struct fence_numbers fence; /* that says that the job is done */
};

struct submitter {
    __u32 pid, tid;
    char name[16];
};

struct queued_record {
    struct driver_job_record head;
    struct submitter who;
    __u64 request_ns, memory_ns;
    __u64 ring_address;
    char device[24], ring[40];
};

struct dependency_record {
    struct driver_job_record head; /* its time is when the fence came, or 0 */
    struct fence_numbers awaited;
};

struct call_record {
    struct driver_job_record head;
    struct submitter who;
    __u64 length_ns;
    __u32 driver, command; /* the first is the cookie of the hook */
};

struct jobs_shared {
    __u64 lost;
    __u64 awaited_count; /* mostly 0, and then no signal need be looked up */
    __u64 our_namespace;
    __u32 our_level;
};
