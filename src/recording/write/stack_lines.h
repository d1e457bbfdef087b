/*
 * The lines of X-stacks.ndjson. A frame or a stack is spelt out once, and then goes by its number.
 */
#pragma once

#include "base/buffer.h"
#include "model/tick.h"

/* Zeroed, and then begun. */
struct stack_lines {
    struct idmap frame_numbers, stack_numbers; /* by hash */
    struct idmap named_threads;
    int64_t now_ns, begun_ns;   /* the second is 0 until a line has said that numbers start anew */
    double credit, most_credit; /* in bytes */
    struct buffer threads, frames, stacks, samples;
};

/* With a budget of 0, no tick is thinned. */
void stack_lines_begin(struct stack_lines *lines, uint64_t budget);
void stack_lines_add(struct stack_lines *lines, struct buffer *out, const struct tick *tick);

/*
 * After a line that was not written, or may not be kept. The next needs none of the earlier ones.
 */
void stack_lines_forget(struct stack_lines *lines);
void stack_lines_free(struct stack_lines *lines);
