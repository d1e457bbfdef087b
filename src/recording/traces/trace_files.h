/* Finds the traces among what the user has named, and reads each by its format. */
#pragma once

#include "model/traces/trace.h"

struct trace_file {
    char *path;
    enum format format;
    int64_t size;
};

/* Zeroed is empty. */
typedef ARRAY(struct trace_file) trace_file_list;

/* Adds the file, or those of a folder in the order of their names. Gives whether there was any. */
bool trace_files_add(trace_file_list *files, const char *path);

bool trace_file_read(const struct trace_file *file, struct trace *trace, struct error *error);
void trace_files_free(trace_file_list *files);
