/* The native stacks of threads that are not stopped for it. It reads files, and so may block. */
#pragma once

#include "model/stacks/stack.h"
#include "sources/stacks/perf_snapshot.h"

enum {
    SPACE_LIMIT = 32,   /* processes whose files are kept open */
    SNAPSHOT_LIMIT = 6, /* threads whose rings are; a user may lock 516 KiB for those */
    BLOCKED_STACK_BYTES = 64 << 10,
};

/* Zeroed, with `procfs` set. */
struct native_stacks {
    const char *procfs;
    struct kept_space {
        struct address_space space;
        uint64_t used;
    } spaces[SPACE_LIMIT];
    struct kept_snapshot {
        struct perf_snapshot snapshot;
        int tid;
        uint64_t used;
    } snapshots[SNAPSHOT_LIMIT];
    uint64_t uses;
    bool is_perf_refused;

    /* The stack that was read last, from the innermost frame out. */
    struct code_frame frames[STACK_DEPTH_LIMIT + 1];
    size_t depth;
    bool ends_in_unknown_code; /* a JIT's, or loaded since the process's map was read */
    char symbols[STACK_DEPTH_LIMIT][FUNCTION_NAME_SIZE];
    uint8_t bytes[BLOCKED_STACK_BYTES];
};

struct native_thread {
    int pid, tid;
    uint64_t stack_pointer, instruction; /* of one that is blocked; else 0 */
    /*
     * In a Python process, the interpreter's code. Only the frames that it has called are wanted.
     */
    uint64_t python_start, python_end;
};

/* Quick. The copy lasts until the next is made. */
bool native_stacks_copy(struct native_stacks *stacks, struct native_thread thread,
                        struct stack_copy *copy);

/* Gives `frames`. It takes milliseconds when it first meets a process. */
bool native_stacks_unwind(struct native_stacks *stacks, struct native_thread thread,
                          struct stack_copy *copy);

bool native_stacks_are_open(const struct native_stacks *stacks, int pid);

/* For a process that has ended, or become another program. */
void native_stacks_forget(struct native_stacks *stacks, int pid);
void native_stacks_close(struct native_stacks *stacks);
