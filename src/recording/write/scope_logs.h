/* A recording's scope logs: the scope writer's own lines, written for a tick's events. */
#pragma once

#include "base/error.h"
#include "base/idmap.h"
#include "model/tick.h"
#include "scopelog/lines.h"

enum {
    WRITE_SIZE = 256 << 10 /* lines are written once there are this many bytes of them */
};

/* An open scope whose beginning its program wrote to these files. */
struct own_scope {
    int pid;
    uint64_t id;
    bool is_written_off; /* as unfinished, at the program's shutdown */
};

/* Zeroed. */
struct scope_log_writer {
    struct scopelog_text lines[SCOPELOG_LOG_COUNT];
    struct scopelog_text devices;
    struct idmap writes_there; /* 1 for a process whose own logs are these very files */
    ARRAY(struct own_scope) own_scopes;
};

/* Fills `lines` with the events from `first` on, until they are long. Gives where it stopped. */
size_t scope_logs_format(struct scope_log_writer *logs, const char *prefix, const struct tick *tick,
                         size_t first);
void scope_logs_free(struct scope_log_writer *logs);

/*
 * The files are made with their first line, and shared as programs share them. One that holds
 * something else is left alone, and `is_taken` says so.
 */
bool scope_log_append(const char *path, const char *lines, size_t length, bool *is_taken,
                      struct error *error);
