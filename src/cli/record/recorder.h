/* What `record`, `run` and `serve` do with a feed: write it, sum it up, and say so. */
#pragma once

#include <limits.h>

#include "analysis/engine.h"
#include "analysis/totals/summary.h"
#include "cli/perf/perf.h"
#include "cli/record/record_options.h"
#include "recording/write/rolling.h"

/* Zeroed, with the first two set. */
struct recorder {
    const struct record_settings *settings;
    struct feed *feed;
    struct writer *writer;   /* NULL while there are no files, or once they have failed */
    struct rolling *rolling; /* in its place, with --max-size */
    struct perf_recorder perf;
    off_t perf_bytes;
    char prefix[PATH_MAX];
    uint64_t last_news; /* a hash, since each part of a rolling recording has the same to tell */
    bool has_gaps;      /* some rows were not written */
    bool is_outlived;   /* the ticks went on after the files had been closed */
    struct summary summary;
    struct engine *engine; /* NULL where nobody will ask for a verdict */
};

bool recorder_open_files(struct recorder *recorder, bool as_monitor, struct error *error);
void recorder_show_notices(const struct recorder *recorder);

/* Has the ticks explained from now on, with the signals locked, if the feed has any. */
void recorder_keep_account(struct recorder *recorder);

/* After a failure, later ticks are not written, unless the recording rolls. */
bool recorder_write(struct recorder *recorder, const struct tick *tick, struct error *error);

/* Also sums the tick up. */
bool recorder_add(struct recorder *recorder, const struct tick *tick, struct error *error);

bool recorder_close_files(struct recorder *recorder, struct error *error);

/* Prints the verdict, after the long summary if that is wanted. */
void recorder_finish(struct recorder *recorder, int fd, bool wants_summary);

/* The feed stays open. */
void recorder_free(struct recorder *recorder);
