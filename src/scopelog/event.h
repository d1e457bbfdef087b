/*
 * The scope writer turns a ring of scopes into logs. The recorder and libgpuwhy link it, and the
 * build joins it into <gpuwhy/writer.h>. So it is C that is also C++, needs only libc, and starts
 * every name with "scopelog", which the build makes private.
 */
#pragma once

#include "gpuwhy/detail/kernel.h"

#ifndef SCOPELOG_API
#define SCOPELOG_API
#endif

enum scopelog_kind {
    SCOPELOG_INIT,
    SCOPELOG_BEGIN,
    SCOPELOG_SAMPLE,
    SCOPELOG_END,
    SCOPELOG_UNFINISHED, /* its end is when the process or the log ended */
    SCOPELOG_KERNEL,
    SCOPELOG_SYSTEM_SAMPLE,
    SCOPELOG_OVERFLOW,
    SCOPELOG_SHUTDOWN,
    SCOPELOG_KIND_COUNT
};

/* One line of a log. Times are monotonic, and no text is NULL. */
struct scopelog_event {
    enum scopelog_kind kind;
    int pid, tid;
    int depth;   /* of scopes that its thread had open when it began */
    uint64_t id; /* the same for a scope's beginning, samples and end */
    int64_t start_ns, time_ns;
    uint64_t amount; /* the events that an overflow lost, or init's sample interval */
    const char *app;
    const char *name; /* of init, the log path */
    const char *tag;
    const gpuwhy_kernel *kernel; /* or NULL */
};

/* The event lasts only for the call. */
typedef void scopelog_visitor(const struct scopelog_event *event, void *context);
