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

struct channel_index {
    ARRAY(struct channel_holder) holders; /* by channel */
    struct idmap missing;                 /* looked for in vain */
    bool is_fresh;
    int64_t backoff_until_ns;
};

/* Zeroed, with `procfs` set. */
struct channels {
    const char *procfs;
    bool wants_only_kinds; /* of waits, and so searches for no peer */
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
