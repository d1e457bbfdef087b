#include "sources/app/listener.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tcp_table.h"

struct holding {
    char folder[PATH_MAX], wanted[40];
    bool is_held;
};

static void visit_descriptor(const char *name, void *context)
{
    struct holding *holding = context;
    char path[PATH_MAX], target[sizeof holding->wanted] = "";
    holding->is_held =
        holding->is_held || (readlink(path_format(path, "%s/%s", holding->folder, name), target,
                                      sizeof target - 1) > 0 &&
                             strcmp(target, holding->wanted) == 0);
}

static bool is_held(uint64_t inode, const followed_list *processes)
{
    struct holding holding = {0};
    snprintf(holding.wanted, sizeof holding.wanted, "socket:[%" PRIu64 "]", inode);
    ARRAY_EACH (process, processes)
        if (!holding.is_held)
            file_list(path_format(holding.folder, "/proc/%d/fd", process->pid), visit_descriptor,
                      &holding);
    return holding.is_held;
}

/* One that listens on every address is reached on the loopback. */
static void name_address(struct listener *listener, struct in6_addr address)
{
    if (!IN6_IS_ADDR_V4MAPPED(&address)) {
        inet_ntop(AF_INET6, IN6_IS_ADDR_UNSPECIFIED(&address) ? &in6addr_loopback : &address,
                  listener->address, sizeof listener->address);
        return;
    }
    struct in_addr four;
    memcpy(&four, address.s6_addr + 12, sizeof four);
    four.s_addr = four.s_addr ? four.s_addr : htonl(INADDR_LOOPBACK);
    inet_ntop(AF_INET, &four, listener->address, sizeof listener->address);
}

struct search {
    struct listener *listener;
    unsigned port;
    const followed_list *processes;
    enum listener_owner owner;
};

static bool visit_socket(const struct tcp_socket *socket, void *context)
{
    struct search *search = context;
    if (!socket->is_listening || search->owner == LISTENER_FOLLOWED)
        return false;
    if (socket->local.port != search->port)
        return true;
    search->owner = LISTENER_NEIGHBOUR;
    if (socket->inode == search->listener->inode || is_held(socket->inode, search->processes)) {
        search->owner = LISTENER_FOLLOWED;
        search->listener->inode = socket->inode;
        name_address(search->listener, socket->local.address);
    }
    return true;
}

enum listener_owner listener_find(struct listener *listener, int port,
                                  const followed_list *processes)
{
    struct search search = {listener, (unsigned)port, processes, LISTENER_NONE};
    tcp_table_visit("/proc/self", visit_socket, &search);
    return search.owner;
}
