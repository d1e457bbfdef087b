/* Inference servers that are known by their command line. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct engine_endpoint {
    const char *name; /* NULL if the command is no known engine */
    int port;         /* 0 if there is nothing to scrape */
    const char *path;
    bool is_named; /* by the user, so that it need not be the command's own */
};

/*
 * Says where the command will serve its metrics, and changes its arguments so that it does. It
 * gives true if the user should be told `change`. `argv` is ended by NULL, and has room for one
 * more.
 */
bool engine_recognise(char **argv, struct engine_endpoint *endpoint, struct error *change);
