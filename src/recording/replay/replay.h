/* A recording, as a feed of ticks. Its times are since the epoch, and its anchor is 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/feed.h"
#include "recording/read/catalogue.h"

struct replay_options {
    /* Parsing every series is slow, and finding stalls needs only those that count progress. */
    bool only_progress;
    const char *progress; /* or NULL */
    bool is_for_viewing;  /* so it has every sensor, and notes where it can seek to */
    int run;              /* of those that are appended: its number, LATEST_RUN or EVERY_RUN */
};

struct feed *replay_open(const struct recording_files *files, struct replay_options options,
                         struct error *error);

/* Which of how many runs it gives. The number is 0 for all of them. */
void replay_run(const struct feed *feed, int *number, int *count);
