/* Each sampled thread has a track of its stacks: in each tick, the one that it was at most. */
#pragma once

#include "analysis/samples/sample.h"
#include "model/tick.h"
#include "views/export/trace_writer.h"

/* The frames of a thread that have begun, and not ended. */
struct trace_stack {
    int pid, tid;
    int64_t until_ns;
    size_t depth;
    uint64_t hashes[STACK_DEPTH_LIMIT];
};

/* Zeroed, with the writer set. */
struct stack_tracks {
    struct trace_writer *writer;
    ARRAY(struct trace_stack) open;
};

void stack_tracks_add(struct stack_tracks *tracks, struct buffer *out, const struct sample *sample,
                      const struct tick *tick);

/* Ends the frames of threads that were last seen before that moment. */
void stack_tracks_end(struct stack_tracks *tracks, struct buffer *out, int64_t before_ns);
