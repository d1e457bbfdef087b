/* Preloaded, it blocks calls on the files in $HUNG_DISK while "$HUNG_DISK.hangs" exists. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static void hang_at(const char *path)
{
    char mark[PATH_MAX];
    const char *folder = getenv("HUNG_DISK");
    if (!folder || strncmp(path, folder, strlen(folder)) != 0)
        return;
    snprintf(mark, sizeof mark, "%s.hangs", folder);
    while (access(mark, F_OK) == 0)
        usleep(10000);
}

static void hang_on(int fd)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) >= 0)
        hang_at(path);
}

ssize_t write(int fd, const void *bytes, size_t length)
{
    hang_on(fd);
    return syscall(SYS_write, fd, bytes, length);
}

int fstatvfs64(int fd, struct statvfs64 *disk)
{
    hang_on(fd);
    return fstatvfs(fd, (struct statvfs *)disk);
}

int unlink(const char *path)
{
    hang_at(path);
    return unlinkat(AT_FDCWD, path, 0);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
