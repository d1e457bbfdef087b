/* Where the threads were, and what that cost the GPUs: as tables, or folded. */
#pragma once

#include "analysis/totals/stack_times.h"

/* The `top` lines by the time that they lost or took, under a title. Nothing if there are none. */
void stack_times_table(struct buffer *out, const struct stack_times *times, bool by_loss,
                       size_t top);

/* "thread;outermost;innermost MILLISECONDS", a line for each. */
void stack_times_folded(struct buffer *out, const struct stack_times *times, bool by_loss);
