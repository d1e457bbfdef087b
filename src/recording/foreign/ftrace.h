/* Lines of tracefs's `trace`, and of `trace-cmd report`. */
#pragma once

#include "model/driver_jobs/job_event.h"

enum ftrace_line {
    FTRACE_JOB_EVENT,
    FTRACE_OTHER_EVENT,
    FTRACE_LOSS,
    FTRACE_TICKS,   /* an event whose time is not in seconds */
    FTRACE_DAMAGED, /* one of ours that lacks a field */
    FTRACE_NO_EVENT,
};

/* An event of either kind sets the time. A loss sets `lost`, to 1 if it does not say. */
enum ftrace_line ftrace_parse(const char *line, struct driver_job_event *event, uint64_t *lost);
