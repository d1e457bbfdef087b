/* The names in an imported trace, each kept once, with what it means and its totals. */
#pragma once

#include <stdint.h>

#include "base/idmap.h"
#include "base/text_pool.h"
#include "sweep/sweep.h"

/* Of host spans with the same times, an earlier kind holds a later one. */
enum span_kind {
    SPAN_KERNEL, /* or a whole graph */
    SPAN_COPY,
    SPAN_FILL,
    SPAN_WAIT,       /* starts where a wait for the device ended, and ends where that began */
    SPAN_STEP,       /* from here on, they are the host's */
    SPAN_CALL_STACK, /* all the Python frames of an operator, as PyTorch wrote them in 2021 */
    SPAN_FRAME,
    SPAN_ANNOTATION,
    SPAN_OPERATOR,
    SPAN_CALL, /* into the runtime or the driver */
    SPAN_KIND_COUNT,
};

/* What a name shows of a copy, or of what a thread does. */
enum role {
    ROLE_NONE,
    ROLE_TO_DEVICE,
    ROLE_TO_DEVICE_PAGEABLE,
    ROLE_TO_HOST,
    ROLE_TO_HOST_PAGEABLE,
    ROLE_WITHIN_DEVICE,
    ROLE_TO_PEER,

    ROLE_COPY_CALL,
    ROLE_GPU_WAIT,
    ROLE_ALLOCATION,
    ROLE_SLEEP,
    ROLE_RUNTIME, /* any other call into it */
    ROLE_COLLECTIVE,
    ROLE_LOCK,
    ROLE_DISK,
    ROLE_NETWORK,
    ROLE_SYSTEM_CALL, /* that may wait for anything */
    ROLE_PROFILER,    /* from here on, a role holds for all that is called beneath it */
    ROLE_LOADER,
    ROLE_LOADER_WORKERS,
    ROLE_COUNT,
};

struct trace_name {
    const char *text;
    enum span_kind kind;
    enum role role;
    enum traced_use use; /* of an activity */
    uint64_t count;
    double total_ns, bytes;
    double exposed_ns; /* of a copy or a collective, once the trace has been swept */
};

/* Zeroed is empty. */
struct trace_names {
    ARRAY(struct trace_name) list;
    struct idmap by_hash;
    struct text_pool pool;
    uint32_t others[SPAN_KIND_COUNT][ROLE_COUNT][BUSY_USE_COUNT]; /* positions, plus one */
    bool is_full;
};

/*
 * Finds or adds, and gives the position; or IDMAP_NONE without memory. Past the limit, names that
 * mean the same share one called "(other)".
 */
size_t trace_names_take(struct trace_names *names, enum span_kind kind, const char *text,
                        size_t length);
void trace_names_free(struct trace_names *names);

/* NVTX and the profiler of 2021 give steps, annotations and operators as one kind. */
enum span_kind span_kind_of_range(const char *name);
