/* The kernel's side of the freeze probe: freeze.bpf.c, attached no more than it has to be. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "sources/kernel/freeze/registers.h"
#include "sources/kernel/loader.h"

/* Runs an eBPF program on every busy CPU, at a steady rate. */

/* Zeroed is stopped. */
typedef ARRAY(int) sampler;

/* Does nothing if it is running. */
bool sampler_start(sampler *events, int program, int per_second, struct error *error);
void sampler_stop(sampler *events);

typedef void record_handler(void *context, const struct record *record);

/* Zeroed, with the first two set. It must not move once it is open. */
struct freeze_hooks {
    record_handler *handle;
    void *context;

    struct loader loader;
    struct freeze_shared *shared;
    struct ring_buffer *records, *looks;
    struct bpf_link *on_switch, *on_waking, *on_call, *on_return;
    sampler sampler;
    struct record *look;
};

enum hook_level {
    HOOKS_NONE,
    HOOKS_SCHEDULER,
    HOOKS_SAMPLES, /* and wakers */
    HOOKS_CALLS,
};

bool freeze_hooks_open(struct freeze_hooks *hooks, struct error *error);

/* Does what it can, and tells of the last thing that it could not. */
bool freeze_hooks_set(struct freeze_hooks *hooks, enum hook_level level, struct error *error);

/* Readable when there are records for freeze_hooks_read() to hand on. */
int freeze_hooks_fd(const struct freeze_hooks *hooks);
void freeze_hooks_read(struct freeze_hooks *hooks);

/* A thread as it is now, valid until the next look; NULL if it has gone. The last two may be 0. */
const struct record *freeze_hooks_look(struct freeze_hooks *hooks, int tid, uint64_t stack_end,
                                       uint64_t peek_address);

bool freeze_hooks_adopt(struct freeze_hooks *hooks, size_t watch, int tid);
void freeze_hooks_release(struct freeze_hooks *hooks, size_t watch);

/* Adds the calls that were counted for a watch, and with `empties` forgets them. */
void freeze_hooks_count_calls(const struct freeze_hooks *hooks, size_t watch, int pid,
                              bool is_32_bit, bool empties, struct stack_tally *calls);

void freeze_hooks_close(struct freeze_hooks *hooks);
