/* Preloaded, it blocks writes to the files in $HUNG_DISK while "$HUNG_DISK.hangs" exists. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static void hang(int fd)
{
    char link[64], path[PATH_MAX] = "", mark[PATH_MAX];
    const char *folder = getenv("HUNG_DISK");
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (!folder || readlink(link, path, sizeof path - 1) < 0 ||
        strncmp(path, folder, strlen(folder)) != 0)
        return;
    snprintf(mark, sizeof mark, "%s.hangs", folder);
    while (access(mark, F_OK) == 0)
        poll(NULL, 0, 10);
}

ssize_t write(int fd, const void *bytes, size_t length)
{
    hang(fd);
    return syscall(SYS_write, fd, bytes, length);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
