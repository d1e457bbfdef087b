#include "sources/host/waits/connections.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    BACKOFF_FACTOR = 1000, /* a reading is followed by this many times its cost without one */
    SOCKET_LIMIT = 16384,
};

static bool keep_socket(const struct tcp_socket *socket, void *context)
{
    struct connections *connections = context;
    if (socket->is_listening)
        idmap_put(&connections->listening_ports, socket->local.port, 0);
    if (socket->inode && ARRAY_ADD(&connections->sockets, *socket))
        idmap_put(&connections->by_inode, socket->inode, connections->sockets.count - 1);
    return connections->sockets.count < SOCKET_LIMIT;
}

/* The process's own list is read, since it may be in another network namespace. */
static void renew(struct connections *connections, const char *procfs, int pid)
{
    char process[PATH_MAX];
    int64_t before_ns = clock_thread_cpu();
    connections->sockets.count = 0;
    idmap_clear(&connections->by_inode);
    idmap_clear(&connections->listening_ports);
    if (connections->missing.count > SOCKET_LIMIT)
        idmap_clear(&connections->missing);
    tcp_table_visit(path_format(process, "%s/%d", procfs, pid), keep_socket, connections);
    connections->backoff_until_ns = clock_now() + BACKOFF_FACTOR * (clock_thread_cpu() - before_ns);
}

const struct tcp_socket *connections_find(struct connections *connections, const char *procfs,
                                          int pid, uint64_t inode)
{
    if (!idmap_has(&connections->by_inode, inode) && !idmap_has(&connections->missing, inode) &&
        clock_now() >= connections->backoff_until_ns) {
        renew(connections, procfs, pid);
        if (!idmap_has(&connections->by_inode, inode))
            idmap_put(&connections->missing, inode, 0);
    }
    size_t position = idmap_get(&connections->by_inode, inode);
    return position == IDMAP_NONE ? NULL : &connections->sockets.items[position];
}

bool connections_is_inbound(const struct connections *connections, const struct tcp_socket *socket)
{
    return idmap_has(&connections->listening_ports, socket->local.port);
}

void connection_end_format(const struct tcp_end *end, char *text, size_t size)
{
    char address[INET6_ADDRSTRLEN] = "";
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&end->address);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, end->address.s6_addr + (is_ipv4 ? 12 : 0), address,
              sizeof address);
    snprintf(text, size, is_ipv4 ? "%s:%u" : "[%s]:%u", address, end->port);
}

void connections_close(struct connections *connections)
{
    ARRAY_FREE(&connections->sockets);
    idmap_free(&connections->by_inode);
    idmap_free(&connections->listening_ports);
    idmap_free(&connections->missing);
}
