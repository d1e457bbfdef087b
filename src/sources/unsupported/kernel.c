/* In place of sources/kernel. Nothing opens, so the rest is never reached. */
#include "sources/kernel/driver_jobs/job_source.h"
#include "sources/kernel/freeze/freeze_source.h"
#include "sources/kernel/loader.h"

bool loader_check(struct error *error)
{
    return error_needs_linux(error, "eBPF");
}

struct freeze_source *freeze_source_open(const struct freeze_options *options, const char *procfs,
                                         struct error *error)
{
    (void)options, (void)procfs;
    error_needs_linux(error, NULL);
    return NULL;
}

void freeze_source_sample(struct freeze_source *source, struct tick *tick, struct signals *signals,
                          bool is_last)
{
    (void)source, (void)tick, (void)signals, (void)is_last;
}

void freeze_source_close(struct freeze_source *source)
{
    (void)source;
}

struct driver_job_source *driver_job_source_new(const struct driver_job_options *options,
                                                int64_t interval_ns)
{
    (void)options, (void)interval_ns;
    return NULL;
}

bool driver_job_source_start(struct driver_job_source *source, struct loader *loaded,
                             struct error *error)
{
    (void)source, (void)loaded;
    return error_needs_linux(error, NULL);
}

void driver_job_source_sample(struct driver_job_source *source, struct tick *tick)
{
    (void)source, (void)tick;
}

void driver_job_source_end(struct driver_job_source *source)
{
    (void)source;
}

void driver_job_source_trade(struct driver_job_source *source, struct signals *signals,
                             const char *procfs)
{
    (void)source, (void)signals, (void)procfs;
}

void driver_job_source_show(struct driver_job_source *source, driver_job_tally_reader *read,
                            void *context)
{
    (void)source, (void)read, (void)context;
}

void driver_job_source_close(struct driver_job_source *source)
{
    (void)source;
}
