/* A file that appears whole or not at all. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

struct result_file {
    const char *path; /* NULL if none is wanted */
    int fd;           /* a pipe, a device or "-" is opened at once, and a draft when it is needed */
    char draft[PATH_MAX]; /* "" while there is none */
    const char *mark;
    struct stat replaced; /* zeroed if there was no such file */
};

struct result_kind {
    const char *mark; /* which every result of this kind has near its start */
    bool is_named;    /* by the user, who may then have meant to replace another kind of file */
};

/* Finds out now, rather than after hours, whether it can be written. */
bool result_file_open(struct result_file *file, const char *path, struct result_kind kind,
                      struct error *error);

/* For a result that comes much later: removes the last one, which must not pass for it. */
void result_file_vacate(struct result_file *file);

/* Then, before the first text: if a file has come since, takes the name `other` and gives true. */
bool result_file_step_aside(struct result_file *file, char other[PATH_MAX]);

/* Writes the text and empties it. */
bool result_file_append(struct result_file *file, struct buffer *text, struct error *error);
bool result_file_commit(struct result_file *file, struct error *error);
void result_file_abandon(struct result_file *file);

/* To standard output, where a full disk is an error. */
bool result_print(struct buffer *text, struct error *error);
