/* All the selected GPUs, each on a worker of its own, so that one that hangs delays nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "model/feed.h"
#include "model/roots.h"
#include "sources/gpu/discovery.h"

struct gpu_options {
    const struct gpu_backend *backend; /* NULL for all */
    uint64_t selected;                 /* a bit for each index; 0 for all */
    struct assigned_gpus job;          /* counts if none is selected */
    struct gpu_request request;
    bool compute_only;
    const struct filter *filter;
    const struct idmap *descendants;       /* of the filter's ids, which it covers too; or NULL */
    void (*log_refresh)(const char *line); /* may be NULL */
};

struct gpus;

/* Fills in the run's devices and adds its notices. NULL, with the reason, if there is no GPU. */
struct gpus *gpus_open(const struct gpu_options *options, const struct roots *roots,
                       struct run_info *info, struct error *why_not);
void gpus_close(struct gpus *gpus);

/* False, with the reason, if no card can say which processes use it. */
bool gpus_have_processes(const struct gpus *gpus, struct error *why_not);

/* Whether cards may yet appear, because a driver failed or none was found. Takes NULL. */
bool gpus_lack_driver(const struct gpus *gpus);

/* A tick starts the reads, does its other work, and then collects what is ready by the deadline. */
void gpus_start_reads(struct gpus *gpus, int64_t now_ns);
void gpus_collect(struct gpus *gpus, struct tick *tick, int64_t deadline_ns);

/* Has the load read at this random moment too, where that is worth it. Never waits. */
void gpus_look(struct gpus *gpus);
