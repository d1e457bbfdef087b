/* Whether a stack is in a call that waits for other ranks. */
#pragma once

#include "model/stacks/stack.h"
#include "model/wait.h"

enum meeting {
    MEETING_NONE,
    MEETING_RENDEZVOUS, /* with which a job begins and ends */
    MEETING_POINT_TO_POINT,
    MEETING_COLLECTIVE,
    MEETING_BACKWARD, /* in which DistributedDataParallel waits for its all-reduce, if the thread
                         blocks */
};

struct collective_call {
    enum meeting meeting;
    const struct stack *call;   /* the outermost frame that has such a name, or NULL */
    const struct stack *caller; /* the telling frame outside that, or of the whole stack */
};

struct collective_call collective_call_of(const struct stack *stack);

/*
 * What a thread that is doing that is in. One that has a thread for its backward pass waits for
 * that.
 */
enum meeting meeting_while(enum meeting meeting, enum wait_kind kind, bool has_backward_thread);
