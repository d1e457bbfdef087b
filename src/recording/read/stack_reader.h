/* Turns the lines of X-stacks.ndjson back into a tick's stacks. */
#pragma once

#include "model/tick.h"

struct json_object;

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

enum {
    SAMPLE_NUMBERS = 4,
    PLAIN_SAMPLE_LIMIT = 128,
};

/* A row of `samples`, before its numbers are looked up. */
struct stack_sample {
    int tid, stack;
    enum wait_kind kind;
    int ms[SAMPLE_NUMBERS];
};

/* A line that names nothing new, as nearly all do once a program is under way. */
struct plain_stack_line {
    int reads, torn;
    size_t count;
    struct stack_sample samples[PLAIN_SAMPLE_LIMIT];
};

/* As a JSON reader's `scan`, into a plain_stack_line. It takes only the writer's own spelling. */
int64_t stack_line_scan(const char *text, void *plain_line);

/* Whether the line needs none of those before it. */
bool stack_line_is_anew(const struct json_object *line);

/* What refers to a number that was never given is left out. */
void stack_reader_take(struct stack_reader *reader, const struct json_object *line,
                       struct tick_stacks *stacks);
void stack_reader_take_plain(const struct stack_reader *reader, const struct plain_stack_line *line,
                             struct tick_stacks *stacks);
void stack_reader_free(struct stack_reader *reader);
