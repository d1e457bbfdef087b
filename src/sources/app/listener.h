/* Who listens on a port, so that a neighbour's server is not taken for the command's. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#include "sources/followed.h"

enum listener_owner {
    LISTENER_NONE,
    LISTENER_NEIGHBOUR,
    LISTENER_FOLLOWED,
};

/* Zeroed at first. */
struct listener {
    uint64_t inode;
    char address[INET6_ADDRSTRLEN]; /* of this machine, at which it is reached */
};

/* Fills in the listener if one of the processes holds it. */
enum listener_owner listener_find(struct listener *listener, int port,
                                  const followed_list *processes);
