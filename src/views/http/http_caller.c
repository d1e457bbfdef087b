/* TCP tells nothing of its peer, but Linux lists every socket with its owner. */
#include "views/http/http_caller.h"

#include <string.h>
#include <sys/socket.h>

#include "base/tcp_table.h"
#include "base/user.h"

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
