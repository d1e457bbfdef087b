/* In place of sources/host. Nothing opens, so the rest is never reached. */
#include <errno.h>

#include "sources/host/clock_watch.h"
#include "sources/host/disks.h"
#include "sources/host/kept_file.h"
#include "sources/host/system.h"
#include "sources/host/threads/targets.h"

bool system_open(struct system_source *system, const char *procfs, struct error *error)
{
    (void)system, (void)procfs;
    return error_needs_linux(error, NULL);
}

void system_sample(struct system_source *system, struct tick *tick)
{
    (void)system, (void)tick;
}

void system_close(struct system_source *system)
{
    (void)system;
}

struct disks *disks_open(const struct roots *roots, const char *list, struct run_info *info,
                         struct error *error)
{
    (void)roots, (void)list, (void)info;
    error_needs_linux(error, NULL);
    return NULL;
}

void disks_sample(struct disks *disks, struct tick *tick)
{
    (void)disks, (void)tick;
}

void disks_add_temperatures(struct disks *disks, struct tick *tick, int64_t deadline_ns)
{
    (void)disks, (void)tick, (void)deadline_ns;
}

void disks_close(struct disks *disks)
{
    (void)disks;
}

struct clock_watch *clock_watch_open(const char *sysfs)
{
    (void)sysfs;
    return NULL;
}

void clock_watch_sample(struct clock_watch *watch, struct tick *tick)
{
    (void)watch, (void)tick;
}

void clock_watch_close(struct clock_watch *watch)
{
    (void)watch;
}

struct targets *targets_open(const struct roots *roots, struct target_options options,
                             struct run_info *info)
{
    (void)roots, (void)options, (void)info;
    return NULL;
}

void targets_choose(struct targets *targets, const int *pids, size_t count, int shown_pid)
{
    (void)targets, (void)pids, (void)count, (void)shown_pid;
}

void targets_add_descendant(struct targets *targets, int pid)
{
    (void)targets, (void)pid;
}

int targets_plan_looks(struct targets *targets, int64_t interval_ns, bool looks_closely)
{
    (void)targets, (void)interval_ns, (void)looks_closely;
    return 0;
}

void targets_look(struct targets *targets)
{
    (void)targets;
}

void targets_sample(struct targets *targets, struct tick *tick)
{
    (void)targets, (void)tick;
}

void targets_add_waits(struct targets *targets, struct tick *tick, int64_t deadline_ns)
{
    (void)targets, (void)tick, (void)deadline_ns;
}

const struct idmap *targets_by_pid(const struct targets *targets)
{
    (void)targets;
    return NULL;
}

void targets_list(const struct targets *targets, followed_list *list)
{
    (void)targets, (void)list;
}

void targets_update_signals(struct targets *targets, struct signals *signals,
                            const struct tick *tick, int root_pid)
{
    (void)targets, (void)signals, (void)tick, (void)root_pid;
}

void targets_close(struct targets *targets)
{
    (void)targets;
}

const char *kept_read(struct kept_file *file, const char *path_format, ...)
{
    (void)file, (void)path_format;
    errno = ENOENT;
    return NULL;
}
