/* Linux's lists of the TCP sockets of a network namespace, which say whose each one is. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* An IPv4 address is mapped into IPv6. */
struct tcp_end {
    struct in6_addr address;
    unsigned port;
};

struct tcp_socket {
    struct tcp_end local, remote;
    bool is_listening;
    uid_t owner;
    uint64_t inode; /* 0 once it has been closed */
};

struct in6_addr tcp_map_ipv4(struct in_addr address);

/*
 * `process` is a folder of procfs. In each list, those that listen come first. A visitor gives
 * false to skip the rest of a list.
 */
typedef bool tcp_visitor(const struct tcp_socket *socket, void *context);
void tcp_table_visit(const char *process, tcp_visitor *visit, void *context);
