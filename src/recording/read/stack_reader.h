/* Turns the lines of X-stacks.ndjson back into a tick's stacks. */
#pragma once

#include "base/json_parser.h"
#include "model/tick.h"

/* Zeroed knows no number. */
struct stack_reader {
    bool has_begun;
    struct stack_table table;
    struct text_pool names;
    ARRAY(struct code_frame) frames;
    ARRAY(const struct stack *) stacks;
    ARRAY(struct stack_row) threads;
    struct idmap frame_by_number, stack_by_number, thread_by_tid;
};

/* Whether the line needs none of those before it. */
bool stack_line_is_anew(const struct json_value *line);

/* What refers to a number that was never given is left out. */
void stack_reader_take(struct stack_reader *reader, const struct json_value *line,
                       struct tick_stacks *stacks);
void stack_reader_free(struct stack_reader *reader);
