/* The options that say where to serve HTTP, and the server that they start. */
#pragma once

#include "cli/command.h"
#include "server/http_server.h"

enum {
    DEFAULT_PORT = 18259
};

/* Zeroed at first. */
struct endpoint {
    const char *host, *port, *token_file; /* as typed, or NULL */
    int port_number;                      /* -1 to serve nothing */
    char token[1024];
    struct http_listener listener;
    struct http_server *server;
};

extern const struct help_entry endpoint_variables[];

void endpoint_options(struct option_list *options, struct endpoint *endpoint);

/* Reads the variables and the token. */
bool endpoint_resolve(struct endpoint *endpoint, struct error *error);

/*
 * Says where it listens. Without a live state, only an address that the user chose makes it fail.
 */
bool endpoint_start(struct endpoint *endpoint, struct website website, bool is_quiet,
                    struct error *error);
void endpoint_stop(struct endpoint *endpoint);

/* `what` is the option or variable to blame. */
bool endpoint_parse_port(const char *text, const char *what, int *port, struct error *error);
