/* This machine, as a feed of ticks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "model/feed.h"
#include "model/roots.h"
#include "sources/app/apps.h"
#include "sources/gpu/gpus.h"
#include "sources/host/threads/targets.h"
#include "sources/kernel/driver_jobs/job_source.h"
#include "sources/kernel/freeze/freeze_detector.h"
#include "sources/stacks/stack_source.h"

struct live_options {
    struct roots roots;
    int64_t interval_ns;
    int64_t duration_ns;    /* 0 for no limit */
    struct gpu_options gpu; /* its filter also names the targets, and must outlive the feed */
    const char *disk_list;  /* NULL for every physical disk */
    const char *progress;   /* only passed on */
    bool wants_disks;
    bool wants_system;
    struct target_options targets;
    struct command_options command;
    struct freeze_options freezes; /* with a threshold of 0 for none */
    struct driver_job_options jobs;
    enum stack_effort stacks;
    bool follows_gpus; /* also each GPU's lead process, and the probes of all that are on one */
    const ranked_list
        *ranks;  /* with that, those whose job uses a GPU, or all if nothing does; or NULL */
    bool is_all; /* a source that is unavailable is a notice rather than an error */
    int stop_fd; /* once this is readable, the feed gives one last tick and ends */
};

struct feed *live_open(const struct live_options *options, struct error *error);

/*
 * With `follows_gpus`: from the next tick on, every thread of this process has a row. 0 for none.
 */
void live_show_threads(struct feed *feed, int pid);

/* These do nothing unless jobs are wanted. job_source.h has the rest. */
void live_show_driver_jobs(struct feed *feed, driver_job_tally_reader *read, void *context);
void live_end_driver_jobs(struct feed *feed);

/* Whether a feed that was opened now would have cards that this one lacks. */
bool live_finds_more_gpus(struct feed *feed, const struct live_options *options);
