/* `gpuwhy stacks` */
#pragma once

#include "model/freezes/stacks.h"

/* By thread, by the library that they landed in, and by their first frame outside the kernel. */
void stacks_text(struct buffer *out, const struct stack_tally *samples, size_t top);

/* "thread;outermost;innermost COUNT", as flame graph tools read. */
void stacks_folded(struct buffer *out, const struct stack_tally *samples);

/* The first `top` of sorted groups, which count samples or microseconds. */
void stacks_text_rows(struct buffer *out, const struct stack_tally *groups, bool counts_us,
                      size_t top);
