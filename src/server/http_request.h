/* The head of an HTTP/1 request, and who may be answered. */
#pragma once

#include <stdbool.h>

struct http_request {
    const char *method;
    const char *path; /* without the query */
    const char *host; /* these two are NULL if not given */
    const char *authorization;
};

/* Cuts `head` up in place. */
bool http_request_parse(char *head, struct http_request *request);

/*
 * A web page can make a browser call a loopback port under the page's own name, but not under
 * these.
 */
bool http_host_is_loopback(const char *host);

bool http_request_has_token(const struct http_request *request, const char *token);
