/* Who is at the other end of a pipe or a local socket. It may block, so it belongs on a worker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/idmap.h"
#include "model/wait.h"
#include "sources/host/waits/connections.h"

struct channel_holder {
    uint64_t channel;
    int pid;
    bool reads, writes;
    bool is_network;
};

typedef ARRAY(struct channel_holder) channel_holder_list;

struct channel_index {
    channel_holder_list holders; /* by channel */
    struct idmap sought;         /* the channels that a search was made for */
    bool is_fresh;
    int64_t backoff_until_ns;

    /* The search that is under way, if any process is left. */
    uint64_t channel;
    bool was_outdated;
    ARRAY(int) pids;
    size_t next;
    channel_holder_list found;
    int descriptors_left;
    int64_t cpu_ns;
};

/* Zeroed, with `procfs` set. */
struct channels {
    const char *procfs;
    bool wants_only_kinds; /* of waits, and so searches for no peer */
    int64_t slice_ns;      /* unless 0, a search that takes longer goes on at later looks */
    ARRAY(int) followed;
    struct channel_index family, neighbours;
    struct connections connections;
    int diagnostics_fd_plus_one;
};

/* Call after changing `followed`. */
void channels_outdate(struct channels *channels);

/* What waiting on that descriptor means, and for whom. */
struct thread_wait channels_describe(struct channels *channels, int pid, int fd);

/* That of the descriptor, or NULL. */
const struct tcp_socket *channels_tcp_socket(struct channels *channels, int pid, int fd);

bool channels_has_network_socket(struct channels *channels, int pid);
void channels_close(struct channels *channels);
