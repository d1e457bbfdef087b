/*
 * A job's flight-recorder dumps: a file for each rank, whose name is a prefix and the rank's
 * number.
 */
#pragma once

#include "model/feed.h"
#include "model/flight_dump.h"

struct flight_file {
    char *path;
    uint64_t family;
    int rank;
    bool is_dump, is_json;
    int64_t changed_s;
};

/* Zeroed is empty. */
struct flight_files {
    ARRAY(struct flight_file) list;
};

/* Adds one file, or those of a folder. Gives whether any of those is a dump. */
bool flight_files_add(struct flight_files *files, const char *path);

/* Those with the prefix of the newest, by rising rank. One that cannot be read gets a notice. */
bool flight_files_read(struct flight_files *files, flight_dump_list *dumps, notice_list *notices,
                       struct error *error);

void flight_files_free(struct flight_files *files);
