#include "sources/host/kept_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/scan.h"

enum {
    KEEP_LIMIT = 32768,      /* each open file holds a page of kernel memory */
    SPARE_DESCRIPTORS = 256, /* for the recording, for drivers, and for files opened in passing */
    SIZE_LIMIT = 16 << 20,
    /* The kernel fills a page before it returns a part of a file, so less than this is the end. */
    SURELY_ALL = 2048,
};

static struct buffer contents;
static long descriptors_left = 16;

void kept_files_raise_limit(void)
{
    static bool is_raised;
    struct rlimit limit;
    if (is_raised || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    is_raised = true;
    struct rlimit raised = {MIN(limit.rlim_max, KEEP_LIMIT), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    descriptors_left += MAX((long)MIN(limit.rlim_cur, KEEP_LIMIT) - SPARE_DESCRIPTORS, 0);
}

static bool is_kernel_file(int fd)
{
    struct statfs filesystem;
    if (fstatfs(fd, &filesystem) != 0)
        return false;
    return filesystem.f_type == PROC_SUPER_MAGIC || filesystem.f_type == CGROUP_SUPER_MAGIC ||
           filesystem.f_type == CGROUP2_SUPER_MAGIC || filesystem.f_type == SYSFS_MAGIC;
}

static const char *read_contents(int fd)
{
    buffer_clear(&contents);
    while (contents.length < SIZE_LIMIT && buffer_reserve(&contents, 16384)) {
        ssize_t length = pread(fd, contents.data + contents.length,
                               contents.capacity - contents.length - 1, (off_t)contents.length);
        if (length < 0)
            return NULL;
        contents.length += (size_t)length;
        if (length < SURELY_ALL)
            return buffer_string(&contents);
    }
    errno = ENOMEM;
    return NULL;
}

const char *kept_read(struct kept_file *file, const char *path_format, ...)
{
    if (file && file->fd_plus_one) {
        const char *text = read_contents(file->fd_plus_one - 1);
        int failure = errno;
        if (!text)
            kept_close(file);
        errno = failure;
        return text;
    }

    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    const char *text = read_contents(fd);
    int failure = errno;
    if (text && file && descriptors_left > 0 && is_kernel_file(fd)) {
        file->fd_plus_one = fd + 1;
        descriptors_left--;
    } else {
        close(fd);
    }
    errno = failure;
    return text;
}

void kept_close(struct kept_file *file)
{
    if (!file->fd_plus_one)
        return;
    close(file->fd_plus_one - 1);
    file->fd_plus_one = 0;
    descriptors_left++;
}

bool procfs_is_ours(const char *procfs)
{
    /* NSpid has one id for each namespace from that of this procfs down to our own. */
    struct statfs filesystem;
    if (statfs(procfs, &filesystem) != 0 || filesystem.f_type != PROC_SUPER_MAGIC)
        return false;
    const char *status = kept_read(NULL, "%s/self/status", procfs);
    const char *ids = status ? scan_find_key(status, "NSpid:") : NULL;
    uint64_t pid;
    return ids && scan_unsigned(&ids, &pid) && *ids == '\n';
}

bool procfs_may_trace_all(const char *procfs)
{
    char status[16384];
    const char *mask = file_read(procfs, "self/status", status, sizeof status) > 0
                           ? scan_find_key(status, "CapEff:")
                           : NULL;
    return mask && strtoull(mask, NULL, 16) >> CAP_SYS_PTRACE & 1;
}

/* It gives itself away by its name, or by the date that it has always claimed. */
bool procfs_is_gvisors(const char *procfs)
{
    const char *version = kept_read(NULL, "%s/version", procfs);
    return version &&
           (strstr(version, "gvisor") || strstr(version, "Sun Jan 10 15:06:54 PST 2016"));
}
