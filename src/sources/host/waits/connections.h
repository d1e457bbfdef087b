/*
 * What a TCP socket is for, and who is at its other end. It may block, so it belongs on a worker.
 */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "base/tcp_table.h"

/* Zeroed. */
struct connections {
    ARRAY(struct tcp_socket) sockets;
    struct idmap by_inode, listening_ports, missing;
    int64_t backoff_until_ns;
};

/* NULL if it is no TCP socket, or if it is too soon to read the kernel's list again. */
const struct tcp_socket *connections_find(struct connections *connections, const char *procfs,
                                          int pid, uint64_t inode);

/* Whether a client made it. */
bool connections_is_inbound(const struct connections *connections, const struct tcp_socket *socket);

/* As "10.0.0.7:443" or "[2001:db8::7]:443". */
void connection_end_format(const struct tcp_end *end, char *text, size_t size);

void connections_close(struct connections *connections);
