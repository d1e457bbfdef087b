/* From what someone typed to the recordings of one run: a folder may hold runs, ranks and parts. */
#pragma once

#include "base/array.h"
#include "recording/read/locate.h"

enum {
    RANK_LIMIT = 1024,
    LATEST_RUN = -1, /* runs count from 1, and back from here */
    EVERY_RUN = 0,
};

struct found_run {
    ARRAY(struct recording_files) ranks; /* in their order; one where there was no launcher */
    int number, count;                   /* among the runs that have files of their own */
    bool was_picked;                     /* from a folder */
};

/* With one run to choose from, `wanted` is left for those that are appended in its files. */
bool catalogue_find(const char *name, int wanted, struct found_run *found, struct error *error);

/* Gives false, and why, unless `wanted` is one of so many runs. Else it is made positive. */
bool catalogue_settle_run(const char *name, int count, int *wanted, struct error *error);

typedef ARRAY(char *) prefix_list;

/* All the parts of the rolling recording that has this one, oldest first. */
prefix_list catalogue_parts(const char *prefix);
void prefix_list_free(prefix_list *prefixes);

/* If the files are a part of a rolling recording, makes them stand for all of it. */
void catalogue_widen(struct recording_files *files);
