/* A file that is written once, at the end. It appears whole or not at all. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct result_file {
    const char *path; /* NULL if none is wanted */
    int stream_fd;    /* for a pipe, a device or "-"; else -1 */
};

/* Finds out now, rather than after hours, whether it can be written. */
bool result_file_open(struct result_file *file, const char *path, struct error *error);
bool result_file_write(const struct result_file *file, const struct buffer *contents,
                       struct error *error);
