#include "sources/stacks/obstacle.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scan.h"
#include "sources/host/kept_file.h"
#include "sources/stacks/remote.h"

/* The kernel asks for the right before it looks at the address. */
static bool is_refused(int pid)
{
    char byte;
    return !remote_read(pid, 0, &byte, 1) && (errno == EPERM || errno == EACCES || errno == ENOSYS);
}

static bool has_our_ids(const char *status, const char *key, uint64_t own)
{
    const char *at = scan_find_key(status, key);
    uint64_t id = own;
    for (int i = 0; i < 3 && at && id == own; i++)
        scan_unsigned(&at, &id);
    return id == own;
}

enum stack_obstacle obstacle_to(const char *procfs, int pid)
{
    char folder[PATH_MAX], status[4096] = "", scope[8] = "0";
    if (!is_refused(pid))
        return OBSTACLE_NONE;
    /* Only a filter on system calls keeps a process from itself. */
    if (is_refused(getpid()))
        return OBSTACLE_CONTAINER;
    file_read(path_format(folder, "%s/%d", procfs, pid), "status", status, sizeof status);
    file_read_line(procfs, "sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (*scope == '3')
        return OBSTACLE_YAMA_FOREVER;
    if (procfs_may_trace_all(procfs))
        return OBSTACLE_PROTECTED;
    if (getuid() == 0)
        return OBSTACLE_CONTAINER;
    if (!has_our_ids(status, "Uid:", getuid()) || !has_our_ids(status, "Gid:", getgid()))
        return OBSTACLE_OTHER_USER;
    return *scope == '1' ? OBSTACLE_YAMA : *scope == '2' ? OBSTACLE_YAMA_ADMIN : OBSTACLE_PROTECTED;
}
