/* Has the threads that have rows sampled, and adds where they were to each tick. */
#pragma once

#include "model/tick.h"
#include "sources/app/apps.h"

enum stack_effort {
    STACKS_OFF,
    STACKS_FOR_SERVING, /* only Python's: a daemon should not parse every user's programs */
    STACKS_FOR_WATCHING,
    STACKS_FOR_RECORDING,
    STACKS_FOR_A_LOOK, /* of a few seconds */
};

struct stack_source;

/* NULL if there is nothing to do, or no memory. */
struct stack_source *stack_source_open(const char *procfs, enum stack_effort effort);
void stack_source_close(struct stack_source *source);

/* After the tick has its threads, its waits and its probes. `apps` may be NULL. */
void stack_source_sample(struct stack_source *source, struct tick *tick, struct apps *apps,
                         const followed_list *followed, bool wants_native, bool is_last);
