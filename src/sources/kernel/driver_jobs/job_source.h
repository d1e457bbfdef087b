/* The job timer, as a source for the live feed. */
#pragma once

#include "model/driver_jobs/job_tally.h"
#include "model/tick.h"

struct driver_job_options {
    bool is_wanted;
    bool is_optional; /* without hooks, there are still the launches of CUDA and OpenCL */
    int pid;          /* these two are the tally's */
    size_t slowest;
    size_t rows_per_s; /* that have one job each; with 0, ticks get no rows at all */
};

struct driver_job_source;
struct loader;

struct driver_job_source *driver_job_source_new(const struct driver_job_options *options,
                                                int64_t interval_ns);

/* `loaded` is NULL, or has programs that were attached by other means; it is then taken over. */
bool driver_job_source_start(struct driver_job_source *source, struct loader *loaded,
                             struct error *error);

void driver_job_source_sample(struct driver_job_source *source, struct tick *tick);

/* After the last tick: the jobs that are still open count as incomplete. */
void driver_job_source_end(struct driver_job_source *source);

/* Gives series, and takes the launches. */
void driver_job_source_trade(struct driver_job_source *source, struct signals *signals,
                             const char *procfs);

/* The tally is sorted, and lasts only for the call. */
typedef void driver_job_tally_reader(const struct driver_job_tally *tally, void *context);
void driver_job_source_show(struct driver_job_source *source, driver_job_tally_reader *read,
                            void *context);

/* Accepts NULL. */
void driver_job_source_close(struct driver_job_source *source);
