/* Joins events into jobs, and works out what lay between them. Its memory is bounded. */
#pragma once

#include "model/driver_jobs/job_event.h"
#include "model/driver_jobs/ring_use.h"

enum {
    OPEN_JOB_LIMIT = 65536 /* past it, the oldest are given up as incomplete */
};

/* The job lasts only for the call. */
typedef void driver_job_visitor(const struct driver_job *job, void *context);

/* Zeroed, with the first two set. */
struct driver_job_log {
    driver_job_visitor *visit; /* gets each job once, when it is done or given up */
    void *context;
    bool has_dependencies;

    ARRAY(struct driver_job_entry) entries; /* in the order in which they were first seen */
    ARRAY(struct driver_job_dependency) dependencies;
    ARRAY(struct fence_signal) signals;
    struct idmap entry_by_key, signal_by_key;
    struct ring_uses rings;
    uint64_t last_serial;
    size_t sweep_at;
};

/* Events come in the order of their causes. False without memory. */
bool driver_job_log_add(struct driver_job_log *log, const struct driver_job_event *event);

/* After events were lost, a job that seems to be open may long be done. */
void driver_job_log_doubt(struct driver_job_log *log);

/* Shows each open job that is not in doubt, oldest first, as if all its stages ended now. */
void driver_job_log_each_open(struct driver_job_log *log, int64_t now_ns,
                              driver_job_visitor *visit);

/* Gives up the open jobs. */
void driver_job_log_finish(struct driver_job_log *log);
void driver_job_log_free(struct driver_job_log *log);
