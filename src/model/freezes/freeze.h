/* One stop of a watched thread, with the fields that docs/reference/freeze.md lists. */
#pragma once

#include "base/buffer.h"
#include "model/freezes/stacks.h"
#include "model/wait.h"

enum freeze_kind {
    FREEZE_FUTEX,
    FREEZE_EPOLL,
    FREEZE_CALL,
    FREEZE_PAGE_FAULT,
    FREEZE_STOPPED,
    FREEZE_RUNNING, /* without blocking */
    FREEZE_NO_CALL, /* the same where all system calls were watched: without making one */
    FREEZE_KIND_COUNT,
};

enum waker_kind {
    WAKER_NONE,
    WAKER_THREAD,
    WAKER_KERNEL, /* one of its threads */
    WAKER_INTERRUPT,
    WAKER_TIMEOUT,
    WAKER_KIND_COUNT,
};

enum {
    TIMEOUT_NONE = -1,
    TIMEOUT_UNKNOWN = -3, /* -2 is taken: in the text of `monitor` it is a deadline */
    FREEZE_LIST_LIMIT = 8,
    CALL_NAME_SIZE = 32,
};

/* Times are from the start of the freeze. */
struct futex_wake {
    struct thread_id who;
    int64_t after_ns;
};

struct ready_descriptor {
    int fd; /* -1 if it could not be told */
    uint32_t events;
    uint64_t data;
    char file[96];
};

/* Zeroed is empty. It owns its stacks, any of which may be NULL. */
struct freeze {
    struct thread_id who;
    int64_t start_ns, length_ns; /* since the epoch, in an event */
    int64_t queued_ns;           /* of that, without a CPU */
    bool began_earlier, has_ended;
    bool is_final; /* else there will be another account of it */
    enum freeze_kind kind;
    enum wait_kind wait;
    char *stack;
    char wchan[64];

    char call[CALL_NAME_SIZE], operation[CALL_NAME_SIZE];
    uint64_t address; /* of the futex */
    int fd;           /* or -1 */
    char file[96];
    int64_t timeout_ns;
    bool is_deadline, has_result;
    int64_t result;

    struct thread_id holder; /* of the lock, or the other end of the pipe */
    char *holder_stack;
    enum wait_kind holder_wait;

    enum waker_kind waker_kind;
    struct thread_id waker;
    char waker_call[CALL_NAME_SIZE];
    char *waker_stack;
    enum wait_kind waker_wait; /* what it was doing at half the threshold */
    struct futex_wake wakes[FREEZE_LIST_LIMIT];
    struct ready_descriptor ready[FREEZE_LIST_LIMIT];
    size_t wake_count, ready_count;

    /* Each covers the time from..until, which is empty if there was none. */
    struct freeze_cover {
        int64_t from_ns, until_ns;
    } sampled, hooked;
    struct stack_tally samples;
    struct stack_tally calls; /* with a call's name for a stack */
    uint64_t lost;            /* records and runs, meanwhile */
};

enum {
    FREEZE_SAMPLES_PER_S = 99
};

extern const char *const freeze_kind_names[FREEZE_KIND_COUNT];
extern const char *const waker_kind_names[WAKER_KIND_COUNT];

static inline bool freeze_is_running(const struct freeze *freeze)
{
    return freeze->kind == FREEZE_RUNNING || freeze->kind == FREEZE_NO_CALL;
}

/* With at most that many stacks of samples, sorted. NULL without memory. */
struct freeze *freeze_copy(const struct freeze *freeze, size_t stack_limit);

/* The share of the sampled time for which that thread ran. */
double freeze_cpu_share(const struct freeze *freeze, int tid);

/* Where that thread was most often, or NULL. */
const char *freeze_hottest_stack(const struct freeze *freeze, int tid);

/* As members of a JSON object. */
void freeze_json_members(struct buffer *out, const struct freeze *freeze);

void freeze_clear(struct freeze *freeze);
void freeze_free(struct freeze *freeze);
