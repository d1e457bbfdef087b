/* From a prefix, or any one file, to the files of a recording. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "recording/paths.h"

struct recording_files {
    char prefix[PATH_MAX];
    char paths[FILE_COUNT][PATH_MAX]; /* "" for one that is not there */
    bool is_rolling; /* these are its oldest part, and the others of the folder follow */
};

/* Gives the file that a name ends as, or -1, and the prefix before that ending. */
int recording_split_name(const char *name, char prefix[PATH_MAX]);

/* Fills in the paths from the prefix. False if there is none. */
bool recording_gather(struct recording_files *files);

/* False if no recording has that prefix or file. */
bool recording_locate(const char *name, struct recording_files *files);

/* Whether there is a file at that path which, by its contents, belongs to some recording. */
bool recording_has_file(const char *path);
