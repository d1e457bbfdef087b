/* Gathers what is seen of one stop. Its times are monotonic. */
#pragma once

#include "sources/host/waits/wait_look.h"
#include "sources/kernel/freeze/call_details.h"
#include "sources/kernel/freeze/freeze_hooks.h"
#include "sources/stacks/address_space.h"

/* What all cases use. */
struct freeze_tools {
    const char *procfs;
    struct freeze_hooks hooks;
    struct wait_lens lens;
    struct address_space neighbour; /* the last other process that had a part in one */
};

/* Zeroed, with the first two set. */
struct freeze_case {
    struct freeze_tools *tools;
    struct address_space *space;
    struct freeze freeze; /* with no start while there is no stop */
    struct system_call call;
    descriptor_list polled;
    int peer;
    int64_t
        runnable_ns; /* since when it is known to have wanted a CPU, if no hook saw that begin */
    struct idmap wait_by_tid; /* of the other threads, one of which may prove to be the waker */
};

/* From any record of the thread that was made during the stop, or at its end. */
void freeze_case_begin(struct freeze_case *c, const struct record *record, uint64_t since_ns,
                       enum phase phase);

/* Takes the stack, the time limit and what is waited for, while the thread is still there. */
void freeze_case_examine(struct freeze_case *c, const struct record *look);

/* Forgets what that found. */
void freeze_case_doubt(struct freeze_case *c);

/* What the holder of the lock and the other threads are doing. */
void freeze_case_examine_others(struct freeze_case *c);

/* Any record but a look. */
void freeze_case_take(struct freeze_case *c, const struct record *record);

/* As it stands, for the caller to free. */
struct freeze *freeze_case_report(const struct freeze_case *c);

void freeze_case_clear(struct freeze_case *c);
