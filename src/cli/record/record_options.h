/* The options and variables that say what to record, and where. */
#pragma once

#include <stddef.h>

#include "cli/command.h"
#include "model/filter.h"
#include "recording/write/disk_budget.h"
#include "sources/live.h"

enum {
    USUAL_FREEZE_THRESHOLD_NS = 500000000
};

struct record_settings {
    struct live_options live;
    struct filter filter;
    const char *output; /* NULL for the default place */
    uint64_t max_size;  /* 0 unless the recording rolls */
    struct disk_limits limits;
    size_t top;
    bool is_quiet, wants_perf, wants_freezes;
    bool makes_folder; /* of an output without .csv, as a command always does */
    bool uses_root;    /* under sudo, the command and the files are then the user's */
    bool procs_off, disk_off, sys_off, stacks_off;
};

/* Sets the defaults. The settings must not move afterwards. */
void record_settings_init(struct record_settings *settings);
void record_settings_free(struct record_settings *settings);

void record_options(struct option_list *options, struct record_settings *settings);

/* Those of them that choose what is watched. */
void record_watching_options(struct option_list *options, struct record_settings *settings);

/* For perf and freezes. They include the next, which `freeze` takes too. */
void record_stack_options(struct option_list *options, struct record_settings *settings);
void record_thread_options(struct option_list *options, struct freeze_options *freezes);

void record_driver_job_options(struct option_list *options, struct record_settings *settings);

/* For an option's `apply`. They set an int64_t, in nanoseconds. */
bool record_set_duration(void *field, const char *value, struct error *error);
bool record_set_threshold(void *field, const char *value, struct error *error);

/* Reads the variables, and works out from the mode and the options what is collected. */
bool record_settings_resolve(struct record_settings *settings, const struct invocation *invocation,
                             struct error *error);

/* These two come after it. */
bool record_resolve_driver_jobs(struct record_settings *settings,
                                const struct invocation *invocation, struct error *error);
bool record_resolve_stacks(struct record_settings *settings, const struct invocation *invocation,
                           struct error *error);
