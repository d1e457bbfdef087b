/* Makes a tick's rows of jobs. Where there are too many, the short ones share rows. */
#pragma once

#include "model/driver_jobs/driver_job.h"
#include "model/tick.h"

typedef ARRAY(struct timed_row) timed_row_list;

/* Zeroed, with the first set. */
struct driver_job_rows {
    size_t limit; /* of those in a tick that have one job each */
    timed_row_list single, shared;
    struct idmap shared_by_key, open_by_key;
    int64_t short_ns;            /* what is no longer is known to miss the limit */
    struct idmap settled_by_pid; /* until when each process's time is accounted for */
};

void driver_job_rows_add(struct driver_job_rows *rows, const struct driver_job *job);
void driver_job_rows_add_call(struct driver_job_rows *rows, const struct driver_call *call);

/* Oldest first, and after all the finished ones. One for each process and ring gets a row. */
void driver_job_rows_add_open(struct driver_job_rows *rows, const struct driver_job *job);

void driver_job_rows_move(struct driver_job_rows *rows, struct tick *tick);
void driver_job_rows_free(struct driver_job_rows *rows);
