/* Serves a website and /health on a thread of its own. It only reads. */
#pragma once

#include "base/error.h"
#include "server/http_listener.h"
#include "server/website.h"

enum {
    HTTP_CONNECTION_LIMIT = 256, /* past it, the oldest connection is closed */
    HTTP_REQUEST_LIMIT = 8192,   /* bytes */
    HTTP_HELD_BYTES = 2 << 20,   /* of pages that clients are still reading, or four of any size */
    HTTP_IDLE_S = 5, /* for the whole request, and for each pause in reading the answer */
    HTTP_LIFETIME_S = 60,
};

struct http_server;

/*
 * Takes the socket over. `token` may be NULL; it and what the website points to must outlive the
 * server.
 */
struct http_server *http_server_start(const struct http_listener *listener, const char *token,
                                      struct website website, struct error *error);
void http_server_stop(struct http_server *server);
