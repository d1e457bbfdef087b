#include "views/http/http_listener.h"

#include <errno.h>
#include <event2/util.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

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
