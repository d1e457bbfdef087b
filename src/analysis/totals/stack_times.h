/* The time at each stack of each thread, and the part of the GPUs' lost time that goes with it. */
#pragma once

#include "analysis/explanation.h"

struct stack_time {
    struct task who;
    const struct stack *stack; /* NULL if that is not known */
    double seconds;            /* within the window */
    double all_s, gap_s;       /* of the whole run; the second as a stack_row has it */
    double lost_s;
};

/* Zeroed takes all threads at all times. */
struct stack_times {
    int64_t from_ns, until_ns; /* since the epoch */
    const char *thread;        /* part of a name, or an id */

    ARRAY(struct stack_time) list;
    bool is_exact;     /* from a trace, and not from samples */
    double unplaced_s; /* lost time that has no stack */
    struct stack_table table;
    struct idmap by_hash;
};

void stack_times_add(struct stack_times *times, const struct tick *tick);

/* Shares each loss out among the stacks at its lines, and drops the threads that are not wanted. */
void stack_times_finish(struct stack_times *times, const struct explanation *explanation);

/* In place of those two, where a trace shows what each stack lost. */
void stack_times_add_known(struct stack_times *times, const struct task *who,
                           const struct stack *stack, double seconds, double lost_s);
void stack_times_free(struct stack_times *times);
