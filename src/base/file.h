/* Small files and folders. Failures come back as a negative errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Formats a path into PATH_MAX bytes. One that is too long becomes "", which nothing opens. */
const char *path_format(char path[PATH_MAX], const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* What follows the last slash. */
const char *path_last_part(const char *path);

/*
 * Reads folder/name in a single call, since a driver may make the contents anew for each one.
 * The result is terminated, and its length is returned.
 */
ssize_t file_read(const char *folder, const char *name, char *contents, size_t size);

/* The same as file_read() for a one-line file, without the line end. */
bool file_read_line(const char *folder, const char *name, char *line, size_t size);

/* From now on, on any thread, this is told of each file that file_read() has read. */
typedef void file_observer(const char *path, const char *contents, size_t length);
void file_observe_reads(file_observer *observer);

bool file_exists(const char *folder, const char *name);

/* Calls `visit` with each name in the folder, except those that start with a dot. */
typedef void file_visitor(const char *name, void *context);
int file_list(const char *folder, file_visitor *visit, void *context);
