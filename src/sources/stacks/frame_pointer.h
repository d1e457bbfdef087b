/*
 * /proc gives a blocked thread's stack pointer and program counter, but not its frame pointer,
 * which code that was built with one needs for unwinding. So that is looked for on the stack.
 */
#pragma once

#include "sources/stacks/unwind.h"

/* Takes `unwound` further, if it stopped for want of the frame pointer and that can be found. */
void frame_pointer_recover(struct address_space *space, struct stack_copy *copy, size_t depth_limit,
                           struct unwound *unwound);
