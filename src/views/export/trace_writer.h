/* Events in the Chrome trace format, and the ids and names of the tracks that they go on. */
#pragma once

#include "base/buffer.h"
#include "base/idmap.h"
#include "model/filter.h"

/* What is not a process gets an id that no process can have. */
enum {
    FINDINGS_PID = PID_LIMIT + 1,
    MACHINE_PID,
    PROBES_PID,
    STEADY_TID,
    LATE_FRAMES_TID,
    RINGS_PID,
};

/* The slices of a track must nest, so each kind has a range of tracks beside the threads' own. */
enum {
    SCOPE_TIDS = 2 * PID_LIMIT,
    SUBMITTER_TIDS = 3 * PID_LIMIT,
    KERNEL_TIDS = 4 * PID_LIMIT, /* twice as wide */
    STACK_TIDS = 6 * PID_LIMIT,
    RING_TIDS = 8 * PID_LIMIT,
};

/* Zeroed. */
struct trace_writer {
    int64_t start_ns;
    struct idmap named_tracks;
    struct idmap thread_by_tid; /* those with a track of states, which also names their process */
    struct buffer name;
};

/* True only once, so that it is named once. */
bool trace_is_new_track(struct trace_writer *writer, int pid, int tid);

/* Both leave the object open. */
void trace_begin_untimed(struct buffer *out, const char *phase, const char *category,
                         const char *name, int pid, int tid);
void trace_begin_event(struct buffer *out, const char *phase, const char *category,
                       const char *name, int pid, int tid, int64_t since_start_ns);

/* `kind` is "process_name" or "thread_name". */
void trace_name(struct buffer *out, const char *kind, int pid, int tid, const char *name);
void trace_writer_free(struct trace_writer *writer);
