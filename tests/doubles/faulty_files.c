/*
 * Preloaded, it gives plain files the faults of a driver's: one that holds "!errno N" fails to
 * read with that error, and one that holds "!fault" or "!abort" crashes its reader. With
 * OPENED_FILES_LOG, it also lists every path that is opened. FAKE_KMSG stands for /dev/kmsg.
 */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static ssize_t fail_if_marked(const char *contents, ssize_t length)
{
    static const char mark[] = "!errno ";
    if (length >= 6 && memcmp(contents, "!fault", 6) == 0)
        *(volatile char *)mark = 0;
    if (length >= 6 && memcmp(contents, "!abort", 6) == 0)
        abort();
    if (length <= (ssize_t)strlen(mark) || memcmp(contents, mark, strlen(mark)) != 0)
        return length;
    char number[8];
    snprintf(number, sizeof number, "%.*s", (int)(length - strlen(mark)), contents + strlen(mark));
    errno = (int)strtol(number, NULL, 10);
    return -1;
}

ssize_t read(int fd, void *contents, size_t size)
{
    return fail_if_marked(contents, syscall(SYS_read, fd, contents, size));
}

ssize_t pread64(int fd, void *contents, size_t size, off64_t offset)
{
    return fail_if_marked(contents, syscall(SYS_pread64, fd, contents, size, offset));
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);

    const char *log_path = getenv("OPENED_FILES_LOG");
    if (log_path) {
        int log = (int)syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CREAT, 0644);
        dprintf(log, "%s\n", path);
        close(log);
    }
    if (strcmp(path, "/dev/kmsg") == 0 && getenv("FAKE_KMSG"))
        path = getenv("FAKE_KMSG");
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
