/*
 * Kernel files that are read every tick. Opening one costs more than reading it, so descriptors
 * are kept while there are enough. A file in a plain-folder copy is opened each time, since it
 * may have been replaced. For the sampling thread only.
 */
#pragma once

#include <stdbool.h>

/* Zeroed is closed. */
struct kept_file {
    int fd_plus_one;
};

/* Raises this process's soft limit on descriptors as far as is useful. */
void kept_files_raise_limit(void);

/*
 * The whole contents, valid until the next read of any kept file; or NULL, with errno set.
 * The path is formatted only if it has to be opened. With a NULL `file`, nothing is kept.
 */
const char *kept_read(struct kept_file *file, const char *path_format, ...)
    __attribute__((format(printf, 2, 3)));

void kept_close(struct kept_file *file);

/* Whether this procfs is the kernel's own and numbers processes as our system calls do. */
bool procfs_is_ours(const char *procfs);

/* That sandbox lacks many files, and gives 0 for some figures that it does not keep. */
bool procfs_is_gvisors(const char *procfs);

/* Whether we have CAP_SYS_PTRACE, as root in a container often has not. Any thread may ask. */
bool procfs_may_trace_all(const char *procfs);
