/* From what someone typed to the recordings of one run: a folder may hold runs, ranks and parts. */
#pragma once

#include "base/array.h"
#include "recording/read/locate.h"

enum {
    RANK_LIMIT = 16384,
    LATEST_RUN = -1, /* runs count from 1, and back from here */
    EVERY_RUN = 0,
};

/* Enough to find its files again, whose paths would be too large to keep for thousands. */
struct found_recording {
    char *name;
    bool is_widened; /* to all the parts of its rolling recording */
};

struct found_run {
    ARRAY(struct found_recording) ranks; /* in their order; one where there was no launcher */
    int number, count;                   /* among the runs that have files of their own */
    bool was_picked;                     /* from a folder */
};

/*
 * With one run to choose from, `wanted` is left for those that are appended in its files. In a
 * folder that the user has named, what several hosts recorded at one time is one run.
 */
bool catalogue_find(const char *name, bool is_named, int wanted, struct found_run *found,
                    struct error *error);
void found_run_free(struct found_run *found);

bool catalogue_locate(const struct found_recording *found, struct recording_files *files,
                      struct error *error);

/* Gives false, and why, unless `wanted` is one of so many runs. Else it is made positive. */
bool catalogue_settle_run(const char *name, int count, int *wanted, struct error *error);

typedef ARRAY(char *) prefix_list;

/* All the parts of the rolling recording that has this one, oldest first. */
prefix_list catalogue_parts(const char *prefix);
void prefix_list_free(prefix_list *prefixes);

/* If the files are a part of a rolling recording, makes them stand for all of it. */
void catalogue_widen(struct recording_files *files);
