/* What a line was doing, as far as the well-known frames beneath it tell. */
#pragma once

#include "model/stacks/stack.h"

/* Where a stack has several, the first of these is taken. */
enum routine {
    ROUTINE_NONE,
    ROUTINE_COLLECTOR,
    ROUTINE_COMPILE,
    ROUTINE_IMPORT,
    ROUTINE_CHECKPOINT,
    ROUTINE_COLLECTIVE,
    ROUTINE_GPU_WAIT,
    ROUTINE_LOGGING,
    ROUTINE_HTTP,
    ROUTINE_DECODE,
    ROUTINE_COLLATE,
    ROUTINE_TOKENIZER,
    ROUTINE_DATA_LOADER,
    ROUTINE_EVENT_LOOP,
    ROUTINE_COUNT,
};

/* NULL for none. */
const char *routine_name(enum routine routine);

/* Of the frames from `innermost` out to `outermost`, or to the end if that is NULL. */
enum routine routine_between(const struct stack *innermost, const struct stack *outermost);

/* Whether a DataLoader has called it, in a worker or not. */
bool stack_is_in_loader(const struct stack *stack);
