/* A listening TCP socket. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct http_listener {
    int fd, port;
    bool is_loopback;
    char url[128]; /* "http://127.0.0.1:18259" */
};

/* Port 0 takes any that is free. If the port is taken, the error's number is EADDRINUSE. */
bool http_listen(struct http_listener *listener, const char *host, int port, struct error *error);

/* Who is at the other end of a connection. */

/* Whether that is a process of this machine whose user is trusted. False where it is not known. */
bool http_caller_is_trusted(int fd);
