/*
 * Calls on a disk that may hang, for a program that must go on regardless. Until
 * timed_io_set_limit() is called they are plain calls. After it, one that takes too long is left to
 * finish by itself, and the next ones fail with ETIMEDOUT until it has. They are for one thread.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/types.h>

void timed_io_set_limit(int64_t longest_ns);

/* One that is left to finish counts as written. */
ssize_t timed_write(int fd, const void *bytes, size_t length);
int timed_fstat(int fd, struct stat *status);
int timed_fstatvfs(int fd, struct statvfs *disk);
