/* Where the threads were during one tick. docs/reference/format.md has the file. */
#pragma once

#include "model/stacks/stack.h"
#include "model/wait.h"

/* The time for which one thread was seen at one stack, doing one thing. */
struct stack_row {
    int pid, tid;
    const char *name; /* Python's for the thread, or else the kernel's */
    const struct stack *stack;
    enum wait_kind kind;
    int ms;

    /* A device tells of its time late, so these are of samples in earlier ticks too. */
    int joined_ms; /* for which it is known what the traced device did meanwhile */
    int gap_ms;    /* the part of that in which the device waited for the host */
    int late_ms;   /* the part of `ms` in which nearly all other ranks waited in a collective */
};

/* Its names and stacks last until the next tick. */
struct tick_stacks {
    ARRAY(struct stack_row) rows; /* a thread's follow each other */
    int taken, torn;              /* reads of a stack, and those of them that were dropped */
};

/* Why a process has no stacks. */
enum stack_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OTHER_USER,
    OBSTACLE_YAMA,         /* ptrace_scope 1: only descendants */
    OBSTACLE_YAMA_ADMIN,   /* 2 */
    OBSTACLE_YAMA_FOREVER, /* 3 */
    OBSTACLE_CONTAINER,
    OBSTACLE_PROTECTED,
    OBSTACLE_PYTHON_VERSION,
    OBSTACLE_NO_PERF, /* only its running native threads have none */
    OBSTACLE_COUNT,
};

static inline const char *stack_obstacle_name(enum stack_obstacle obstacle)
{
    return (const char *[]){"",          "other_user", "yama_1",         "yama_2", "yama_3",
                            "container", "protected",  "python_version", "perf"}[obstacle];
}
