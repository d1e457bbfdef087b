/* Follows a trace's threads through their spans, as time goes on. */
#pragma once

#include "analysis/traces/call_paths.h"
#include "model/traces/trace.h"

struct open_span {
    int64_t end_ns, earliest_end_ns; /* the second of it and of those that hold it */
    uint32_t name;
    path_id path;
};

/* Spans need not nest: an annotation begins within one Python frame, and ends within another. */
struct walked_thread {
    ARRAY(struct open_span) spans;
    size_t known_paths; /* of the first so many */
    int64_t since_ns;
};

struct path_time {
    uint16_t thread;
    path_id path;
    double ns, lost_ns;
};

/* Zeroed, with the first four set. */
struct thread_walk {
    struct call_paths paths;
    bool keeps_times;
    int64_t from_ns, until_ns; /* between which they are kept */

    struct walked_thread *threads;
    size_t thread_count, open_spans;
    ARRAY(struct path_time) times;
    struct idmap time_by_path;
};

/* False without memory. */
bool thread_walk_begin(struct thread_walk *walk, size_t thread_count);

/* The time that these two are given never goes back. */
void thread_walk_enter(struct thread_walk *walk, const struct trace_span *span);

/*
 * Lowers `*until_ns` to the end of that path, unless a span begins before. NO_THREAD is in nothing.
 */
path_id thread_walk_path(struct thread_walk *walk, uint16_t thread, int64_t now_ns,
                         int64_t *until_ns);

void thread_walk_count_loss(struct thread_walk *walk, uint16_t thread, path_id path,
                            int64_t from_ns, int64_t until_ns);
void thread_walk_free(struct thread_walk *walk);
