/* A running thread's registers and stack, which the kernel copies when a timer interrupts it. */
#pragma once

#include "sources/stacks/unwind.h"

enum {
    SNAPSHOT_BYTES = 28 << 10
};

/* Zeroed is closed. Between snapshots it takes no samples. */
struct perf_snapshot {
    int fd;
    struct perf_event_mmap_page *ring;
    bool is_armed;
};

/* Gives 0, or an errno value. */
int perf_snapshot_open(struct perf_snapshot *snapshot, int tid);
void perf_snapshot_close(struct perf_snapshot *snapshot);

/* Waits a moment for it. False if the thread did not run meanwhile. */
bool perf_snapshot_take(struct perf_snapshot *snapshot, struct stack_copy *copy,
                        uint8_t bytes[SNAPSHOT_BYTES]);

/* Sets a copy's stack pointer and program counter, which is all that a blocked thread shows. */
void stack_copy_begin(struct stack_copy *copy, uint64_t stack_pointer, uint64_t instruction);
