/* A file that only ever grows, by whole lines. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    LINE_LIMIT = 65536
};

/* Zeroed is closed. */
struct line_file {
    char path[PATH_MAX];
    int fd;
    bool is_open;
    bool is_regular;
    bool was_created;
    bool is_alone; /* no other recorder has it open */
    bool is_shared, had_name;
    bool is_taken; /* another program has changed or removed it, so it is left alone */
    off_t size_at_open, size;
};

/*
 * Opens or creates the file, and changes nothing in it. Unless shared, a second writer is refused.
 */
bool line_file_open(struct line_file *file, const char *path, bool is_shared, struct error *error);

/* The first line, with its line end if it has one; and what follows the last line end. */
bool line_file_read_first(const struct line_file *file, struct buffer *line, struct error *error);
bool line_file_read_unfinished(const struct line_file *file, struct buffer *line,
                               struct error *error);

/* Whether it is as we left it. Once it is not, `is_taken` is set. */
bool line_file_is_ours(struct line_file *file);

/* Writes and empties `lines`. If only some fit, the file is left ending in a whole line. */
bool line_file_append(struct line_file *file, struct buffer *lines, struct error *error);

/* Network file systems may report a full disk only here. */
bool line_file_close(struct line_file *file, struct error *error);

/* Whether it was created by line_file_open(), and is still empty. */
bool line_file_is_unused(const struct line_file *file);

/* Closes, and removes the file if it is unused. */
void line_file_abandon(struct line_file *file);
