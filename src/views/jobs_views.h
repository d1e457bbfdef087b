/* A sorted tally of jobs, for people and for programs. */
#pragma once

#include "base/buffer.h"
#include "model/driver_jobs/job_tally.h"

struct jobs_layout {
    size_t top;
    int columns; /* of the terminal, or 0 */
};

/* The part of the text that is kept up to date on a screen. */
void jobs_table(struct buffer *out, const struct driver_job_tally *tally,
                struct jobs_layout layout);

void jobs_text(struct buffer *out, const struct driver_job_tally *tally, struct jobs_layout layout);
void jobs_json(struct buffer *out, const struct driver_job_tally *tally);
