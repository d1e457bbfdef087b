#include "server/http_listener.h"

#include <errno.h>
#include <event2/util.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/tcp_table.h"
#include "base/text.h"
#include "base/user.h"

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM, 0);
    if (fd >= 0 &&
        (evutil_make_socket_closeonexec(fd) != 0 || evutil_make_socket_nonblocking(fd) != 0 ||
         evutil_make_listen_socket_reuseable(fd) != 0 ||
         bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)) {
        int failure = errno;
        close(fd);
        errno = failure;
        return -1;
    }
    return fd;
}

static void describe(struct http_listener *listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[64] = "";
    char port[8] = "";
    if (getsockname(listener->fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_v6 = strchr(host, ':') != NULL;
    listener->port = (int)strtol(port, NULL, 10);
    snprintf(listener->url, sizeof listener->url, "http://%s%s%s:%s", is_v6 ? "[" : "", host,
             is_v6 ? "]" : "", port);
    listener->is_loopback = text_starts_with(host, "127.") ||
                            text_starts_with(host, "::ffff:127.") || strcmp(host, "::1") == 0;
}

bool http_listen(struct http_listener *listener, const char *host, int port, struct error *error)
{
    char service[8];
    struct addrinfo *addresses;
    snprintf(service, sizeof service, "%d", port);
    /* Of the two addresses of this name, every client tries this one. */
    const char *name = strcmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    if (getaddrinfo(name, service,
                    &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV},
                    &addresses) != 0)
        return error_usage(error, "--listen-host: '%s' is not an address or a known name", host);
    listener->fd = -1;
    int failure = 0;
    for (const struct addrinfo *address = addresses;
         address && listener->fd < 0 && failure != EADDRINUSE; address = address->ai_next) {
        listener->fd = listen_at(address);
        failure = errno;
    }
    freeaddrinfo(addresses);
    if (listener->fd < 0)
        return error_system(error, failure, "cannot listen on %s port %d", host, port);
    describe(listener);
    return true;
}

/* TCP tells nothing of its peer, but Linux lists every socket with its owner. */

enum {
    /* The list is made a page at a time, and can skip a socket while others come and go. */
    TRIES = 3,
};

union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

struct search {
    struct tcp_end own, caller;
    bool is_found;
    uid_t owner;
};

static struct tcp_end end_of(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return (struct tcp_end){tcp_map_ipv4(address->four.sin_addr),
                                ntohs(address->four.sin_port)};
    return (struct tcp_end){address->six.sin6_addr, ntohs(address->six.sin6_port)};
}

static bool has_same_address(const struct tcp_end *left, const struct tcp_end *right)
{
    return memcmp(left->address.s6_addr, right->address.s6_addr, sizeof left->address) == 0;
}

static bool visit_socket(const struct tcp_socket *socket, void *context)
{
    struct search *search = context;
    /* One that was closed is listed as root's. */
    if (socket->inode && socket->local.port == search->caller.port &&
        socket->remote.port == search->own.port &&
        has_same_address(&socket->local, &search->caller) &&
        has_same_address(&socket->remote, &search->own)) {
        search->is_found = true;
        search->owner = socket->owner;
    }
    return !search->is_found;
}

bool http_caller_is_trusted(int fd)
{
    union address own = {0}, caller = {0};
    if (getsockname(fd, &own.any, &(socklen_t){sizeof own}) != 0 ||
        getpeername(fd, &caller.any, &(socklen_t){sizeof caller}) != 0)
        return false;
    struct search search = {.own = end_of(&own), .caller = end_of(&caller)};
    const struct in6_addr *from = &search.caller.address;
    bool is_local = has_same_address(&search.own, &search.caller) ||
                    (IN6_IS_ADDR_V4MAPPED(from) && from->s6_addr[12] == IN_LOOPBACKNET);
    for (int tries = 0; is_local && !search.is_found && tries < TRIES; tries++)
        tcp_table_visit("/proc/self", visit_socket, &search);
    return search.is_found && user_is_trusted(search.owner);
}
