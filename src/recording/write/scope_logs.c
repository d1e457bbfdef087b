#include "recording/write/scope_logs.h"

#include <sys/stat.h>

#include "base/file.h"
#include "model/scopes/scope_devices.h"
#include "recording/paths.h"

static bool is_same_log(const char *prefix, const char *other_prefix)
{
    char path[PATH_MAX];
    struct stat ours, theirs;
    /* A program's path may be on a disk that hangs, so it is only looked at if it could be. */
    return strcmp(path_last_part(prefix), path_last_part(other_prefix)) == 0 &&
           stat(recording_path(prefix, FILE_SCOPE_LOG, path), &ours) == 0 &&
           stat(recording_path(other_prefix, FILE_SCOPE_LOG, path), &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* Whoever wrote a scope's beginning writes the rest, unless the program dies first. */
static bool is_own_scope(struct scope_log_writer *logs, const struct scopelog_event *event)
{
    for (size_t after = logs->own_scopes.count; after > 0; after--) {
        struct own_scope *scope = &logs->own_scopes.items[after - 1];
        if (scope->id != event->id || scope->pid != event->pid)
            continue;
        bool is_written = event->kind != SCOPELOG_UNFINISHED || scope->is_written_off;
        if (event->kind != SCOPELOG_SAMPLE)
            memmove(scope, scope + 1, (logs->own_scopes.count-- - after) * sizeof *scope);
        return is_written;
    }
    return false;
}

/* `run -o train` beside a log path of "train" must not give every line twice. */
static bool is_written_already(struct scope_log_writer *logs, const char *prefix,
                               const struct scopelog_event *event)
{
    uint64_t pid = (uint64_t)event->pid;
    if (event->kind == SCOPELOG_SAMPLE || event->kind == SCOPELOG_END ||
        event->kind == SCOPELOG_UNFINISHED)
        return is_own_scope(logs, event);
    if (event->kind == SCOPELOG_INIT && is_same_log(prefix, event->name))
        idmap_put(&logs->writes_there, pid, 1);
    if (idmap_get(&logs->writes_there, pid) != 1)
        return false;
    if (event->kind == SCOPELOG_BEGIN)
        (void)ARRAY_ADD(&logs->own_scopes, ((struct own_scope){event->pid, event->id, false}));
    if (event->kind == SCOPELOG_SHUTDOWN) {
        idmap_put(&logs->writes_there, pid, 0);
        ARRAY_EACH (scope, &logs->own_scopes)
            scope->is_written_off |= scope->pid == event->pid;
    }
    return true;
}

size_t scope_logs_format(struct scope_log_writer *logs, const char *prefix, const struct tick *tick,
                         size_t first)
{
    gpuwhy_device devices[GPU_LIMIT];
    scopelog_write_devices(&logs->devices, devices, scope_devices_of(tick, devices, GPU_LIMIT));
    for (int log = 0; log < SCOPELOG_LOG_COUNT; log++)
        logs->lines[log].length = 0;
    size_t next = first;
    for (size_t longest = 0; next < tick->scopes.list.count && longest < WRITE_SIZE; next++) {
        const struct scopelog_event *event = &tick->scopes.list.items[next];
        if (is_written_already(logs, prefix, event))
            continue;
        for (int log = 0; log < SCOPELOG_LOG_COUNT; log++) {
            if (scopelog_belongs_in(event->kind, log))
                scopelog_write_line(&logs->lines[log], event, tick->anchor_ns, &logs->devices);
            longest = MAX(longest, logs->lines[log].length);
        }
    }
    return next;
}

void scope_logs_free(struct scope_log_writer *logs)
{
    for (int log = 0; log < SCOPELOG_LOG_COUNT; log++)
        free(logs->lines[log].data);
    free(logs->devices.data);
    idmap_free(&logs->writes_there);
    ARRAY_FREE(&logs->own_scopes);
}
