/* Reads the stacks of a CPython process's threads from outside, without stopping it. */
#pragma once

#include "sources/python/code_cache.h"
#include "sources/python/runtime.h"
#include "sources/stacks/remote.h"

enum {
    PYTHON_DEPTH_LIMIT = 1100, /* above Python's own limit on recursion */
    PYTHON_THREAD_LIMIT = 4096,
};

/* Zeroed, with the heap's first two and `runtime` set. */
struct python_process {
    struct python_heap heap;
    uint64_t runtime;
    struct code_cache codes;
};

/* Zeroed is a thread that Python does not know. */
struct python_thread {
    uint64_t state, interpreter;
    uint64_t id; /* its pthread_t */
    struct page_list pages;
};

/*
 * `tid` is a guess, as the process's own namespace has it. A thread may be offered under several.
 */
typedef bool python_thread_taker(void *context, int tid, struct python_thread thread);

/* Offers each thread under its likely ids, until one is taken. */
void python_list_threads(const struct python_process *process, python_thread_taker *take,
                         void *context);

enum python_outcome {
    PYTHON_STACK_READ, /* with no frames if the thread runs no Python now */
    PYTHON_STACK_TORN,
    PYTHON_THREAD_GONE,
};

/* Large, and so shared by all threads. */
struct python_stack {
    struct code_frame frames[PYTHON_DEPTH_LIMIT + 2]; /* from the innermost out */
    size_t depth;
    uint64_t outermost_frame;
    struct remote_copy copy;
};

/* The names in it last until the next call for this process. */
enum python_outcome python_read_stack(struct python_process *process, struct python_thread *thread,
                                      bool is_running, int64_t now_ns, struct python_stack *stack);

/* The name of the threading.Thread whose stack has just been read. False if it is none. */
bool python_thread_name(struct python_process *process, const struct python_stack *stack,
                        char *name, size_t size);
