/* Finds the stops of one thread in each watched process. docs/reference/freeze.md says how. */
#pragma once

#include "model/feed.h"
#include "model/freezes/freeze.h"

struct freeze_options {
    int64_t threshold_ns;
    const char *thread; /* its name or id; NULL for the main one */
    bool watches_all_calls;
    bool passes_over_launchers; /* whose waits for a child are told of, and are no freezes */
};

struct freeze_detector;

/* What has been found. Zeroed is empty; the caller takes from it what it wants. */
struct freeze_news {
    ARRAY(struct freeze *) freezes; /* with monotonic times */
    notice_list notices;
    ARRAY(int) launchers;
};

/* Without the privilege, the error's number is EPERM. */
struct freeze_detector *freeze_detector_open(const struct freeze_options *options,
                                             const char *procfs, struct error *error);

/* Whether every hook can be attached. */
bool freeze_detector_check(struct freeze_detector *detector, struct error *error);

bool freeze_detector_watch(struct freeze_detector *detector, int pid, struct error *error);

/* Its thread's id; 0 while it has no such thread, and -1 once it has ended. */
int freeze_detector_thread(const struct freeze_detector *detector, int pid);

/* The executable mappings of the first process that was watched, as last read. */
const char *freeze_detector_maps(struct freeze_detector *detector);

/*
 * Sleeps until there is something to do, and does it. A stop that goes on is told of again each
 * time that its length has doubled. False, at once, when `stop_fd` is readable.
 */
bool freeze_detector_step(struct freeze_detector *detector, int stop_fd, struct freeze_news *news);

/* Adds the stops that have not ended, and what was lost. */
void freeze_detector_close(struct freeze_detector *detector, struct freeze_news *news);

void freeze_news_clear(struct freeze_news *news);
