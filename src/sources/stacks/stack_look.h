/* One look at where a thread is, and at what it does there. It may block. */
#pragma once

#include "model/rows.h"
#include "model/stacks/stack_rows.h"
#include "sources/host/waits/wait_look.h"
#include "sources/python/python_stacks.h"
#include "sources/stacks/native_stacks.h"

/* Zeroed, with the ids of `wait` set. */
struct stack_subject {
    struct wait_subject wait;
    int64_t native_due_ns; /* or 0 */
    int inner_tid;         /* as its own namespace has it; 0 until that is needed */
    int schedstat_fd_plus_one, stat_fd_plus_one;
    struct python_thread python;
    int64_t named_ns;

    /* Of the last look. */
    bool is_blocked;
    char schedstat[64]; /* from before it, or "" */
};

/* Zeroed, with `pid` set. */
struct stack_process {
    int pid;
    ARRAY(struct stack_subject *) subjects; /* its owner's */
    struct python_runtime runtime;
    struct python_process python;
    enum stack_obstacle obstacle;
    int64_t search_ns, search_delay_ns; /* when to look for an interpreter next */
    uint64_t searched_code;             /* a hash of the sizes of its code then, or 0 */
    int64_t listed_ns;                  /* when its Python threads were; 0 if that is due */
    bool embeds_python;                 /* its main thread runs none */
};

/* What all looks share. Zeroed, and then begun. */
struct stack_lens {
    struct wait_lens waits;
    struct native_stacks native;
    struct python_stack python;
    bool wants_native;
    double native_share; /* of a core, for looking beneath Python's frames */
    int64_t native_backoff_until_ns, opening_backoff_until_ns;
    struct idmap kind_by_call, hits_by_frame;
    int64_t kinds_cleared_ns;
    struct code_frame frames[STACK_DEPTH_LIMIT + PYTHON_DEPTH_LIMIT + 3];
};

struct stack_look {
    enum {
        LOOK_FAILED,
        LOOK_UNMOVED, /* the thread has not run since the last */
        LOOK_TORN,
        LOOK_TAKEN,
    } outcome;
    int64_t time_ns;
    enum wait_kind kind;
    const struct code_frame *frames; /* innermost first; they last until the next look */
    size_t depth;
    char name[THREAD_NAME_SIZE]; /* Python's for the thread, now and then */
};

void stack_lens_begin(struct stack_lens *lens, const char *procfs, double native_share);
void stack_lens_close(struct stack_lens *lens);

/* Finds out what kind of program it is, if that is due. False if its threads are not looked at. */
bool stack_process_prepare(struct stack_lens *lens, struct stack_process *process, int64_t now_ns);

/* For one that has become another program, or is no longer followed. */
void stack_process_reset(struct stack_lens *lens, struct stack_process *process);

struct stack_look stack_look_at(struct stack_lens *lens, struct stack_process *process,
                                struct stack_subject *subject);
void stack_subject_close(struct stack_subject *subject);
