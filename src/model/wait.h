/* What a thread was doing when it was looked at. docs/reference/format.md lists the words. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum wait_kind {
    WAIT_RUNNING, /* or runnable: one look cannot tell */
    WAIT_QUEUED,  /* never seen in a look; the analysis takes it from the counters */
    WAIT_GPU,
    WAIT_VSYNC,
    WAIT_LOCK,
    WAIT_FUTEX,     /* for another thread's signal: a condition variable, a queue, a join */
    WAIT_SEMAPHORE, /* the same, but another process may give it */
    WAIT_GIL,
    WAIT_PIPE,
    WAIT_SOCKET,     /* a local one */
    WAIT_PIPE_WRITE, /* for room in either */
    WAIT_LISTEN,     /* for a client's next request */
    WAIT_CHILD,
    WAIT_NETWORK,
    WAIT_DISK,
    WAIT_MEMORY,
    WAIT_SLEEP,
    WAIT_DEADLINE,     /* asleep until a set time, as a frame cap is */
    WAIT_POLL,         /* on descriptors that could not be told */
    WAIT_POLL_NETWORK, /* the same, in a process that has a network socket */
    WAIT_TERMINAL,
    WAIT_STOPPED,
    WAIT_OTHER,
    WAIT_KIND_COUNT,
};

enum {
    WAIT_PEER_LIMIT = 8,
    LOOK_LIMIT = 4,         /* at one thread, in a tick or a late frame */
    LATE_THREAD_LIMIT = 16, /* that are looked at in one late frame */
};

struct thread_wait {
    enum wait_kind kind;
    int peer_count;
    int peers[WAIT_PEER_LIMIT]; /* the thread with the lock, or the processes at the other end */
};

/* The file, address or descriptor that a thread waits on. */
struct wait_target {
    enum wait_kind kind;
    bool writes;
    char name[192];
    char mount[96], file_system[24]; /* of a file */
};

/* How often the recorder looks at lively threads and at a GPU's load. */
int looks_per_tick(int64_t interval_ns);

const char *wait_kind_name(enum wait_kind kind);

/* From the `state` and `wchan` of a thread, either of which may be NULL. */
enum wait_kind wait_kind_of_state(const char *state, const char *wchan);

/* Leaves out a peer that is there already, or past the limit. */
void wait_add_peer(struct thread_wait *wait, int id);

/* Appends "run pipe:812+813 pipe". Peers are not repeated from one look to the next of its kind. */
void wait_append_looks(struct buffer *out, const struct thread_wait *looks, int count);

/* Reads the next word of that; one that it does not know is WAIT_OTHER. False at the end. */
bool wait_scan(const char **cursor, struct thread_wait *wait);
