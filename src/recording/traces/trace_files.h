/* Finds the traces among what the user has named, and reads each by its format. */
#pragma once

#include "model/traces/trace.h"

struct trace_file {
    char *path;
    enum format format;
    int64_t size;
    uint64_t inode;
    uint64_t stamp;    /* the time that tensorboard_trace_handler() has put in its name, or 0 */
    bool is_of_folder; /* and not named itself */
};

/* Zeroed is empty. */
typedef ARRAY(struct trace_file) trace_file_list;

/*
 * Adds the file, or those of a folder, and gives whether there was any. An empty one, or one that
 * has to be converted, counts only in a folder, where it may be a rank's.
 */
bool trace_files_add(trace_file_list *files, const char *path);

/* Puts the newest last, where their names tell. A file that has several names is kept once. */
void trace_files_sort(trace_file_list *files);

bool trace_file_read(const struct trace_file *file, struct trace *trace, struct error *error);
void trace_files_free(trace_file_list *files);
