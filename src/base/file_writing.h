/*
 * Makes files and folders, never through a symbolic link that another user may have planted.
 * Failures come back as a negative errno, which for such a link is ERROR_FOREIGN_LINK.
 */
#pragma once

#include <sys/types.h>

/* As open(), with O_CLOEXEC. */
int file_open_to_write(const char *path, int flags, mode_t mode);

/* Like mkdir -p. What it makes is private, since recordings name processes and files. */
int file_make_folders(const char *folder);
