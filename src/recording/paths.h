/* A recording is the files that share a prefix. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "model/metric.h"

/* The folder that `run -o NAME` makes is NAME with this. */
#define RUN_FOLDER_ENDING ".gpuwhy"

/* The names that gpuwhy chooses start with one of the first four, and a rank's have the last. */
#define DEFAULT_STEM "gpuwhy"
#define MONITOR_STEM "monitor"
#define RUN_STEM "run"
#define ROLLING_STEM "rolling"
#define RANK_STEM "rank"

/* The files are numbered as the tables, and then the others. */
enum {
    FILE_EVENTS = TABLE_COUNT,
    FILE_SIGNALS,
    FILE_STACKS,
    FILE_SCOPE_LOG, /* these three in the scope writer's order */
    FILE_KERNEL_LOG,
    FILE_SYSTEM_LOG,
    FILE_COUNT,
};

const char *recording_path(const char *prefix, int file, char path[PATH_MAX]);

/* Whether it is named as a part of a rolling recording: rolling-YYYYMMDD-HHMMSS[-N]. */
bool recording_is_part(const char *prefix);

/* Whether gpuwhy chose this name for a whole run. Only one that a user chose is appended to. */
bool recording_is_one_run(const char *prefix);

/* Such as /dev/null or /dev/stdout, to whose name nothing can be added. */
bool output_is_device(const char *output);

/* The prefix that --output names: itself, less ".csv". Makes its folder. */
bool recording_prefix_of(const char *output, char prefix[PATH_MAX], struct error *error);

/*
 * Takes folder/stem-YYYYMMDD-HHMMSS, with -2, -3 and so on if that is in use. The events file is
 * created here, exclusively, so that hosts which share the folder never share a prefix.
 */
bool recording_claim_prefix(const char *folder, const char *stem, int64_t epoch_ns,
                            char prefix[PATH_MAX], struct error *error);
