/* A sorted tally of jobs, for people and for programs. */
#pragma once

#include "base/buffer.h"
#include "model/driver_jobs/job_tally.h"

struct driver_jobs_layout {
    size_t top;
    int columns; /* of the terminal, or 0 */
};

/* The part of the text that is kept up to date on a screen. */
void driver_jobs_table(struct buffer *out, const struct driver_job_tally *tally,
                       struct driver_jobs_layout layout);

void driver_jobs_text(struct buffer *out, const struct driver_job_tally *tally,
                      struct driver_jobs_layout layout);
void driver_jobs_json(struct buffer *out, const struct driver_job_tally *tally);
