/* A tick's jobs, summed for each process and ring. */
#pragma once

#include "model/tick.h"

enum {
    DRIVER_JOB_LINE_LIMIT = 64
};

struct driver_job_line {
    struct driver_job_row sum; /* with no state, and the holder of the row that waited longest */
    bool is_of_calls;
    double longest_wait_ms;
    double open_ms; /* for which a job has not been done, or 0 */
    enum stage open_stage;
};

/* Zeroed is empty. */
struct driver_job_lines {
    bool are_timed;
    double seconds;
    ARRAY(struct driver_job_line) lines; /* those that took longest first */
};

void driver_job_lines_update(struct driver_job_lines *jobs, const struct tick *tick);
