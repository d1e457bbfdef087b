#include "cli/record/endpoint.h"

#include <errno.h>
#include <stdio.h>

#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/environment.h"
#include "cli/system/console.h"

enum {
    NEIGHBOURING_PORTS = 16
};

const struct help_entry endpoint_variables[] = {
    {"GPUWHY_LISTEN_HOST", N_("as --listen-host")},
    {"GPUWHY_LISTEN_PORT", N_("as --listen-port")},
    {"GPUWHY_LISTEN_TOKEN", N_("the bearer token itself")},
    {0},
};

void endpoint_options(struct option_list *options, struct endpoint *endpoint)
{
    static const struct option_spec specs[] = {
        {0, "listen-host", "HOST", N_("the address to serve HTTP on (127.0.0.1)"),
         .offset = offsetof(struct endpoint, host), .group = OPTIONS_OF_HTTP},
        {0, "listen-port", N_("PORT"),
         N_("the port (18259), 0 for any, or off for no HTTP.\nrun takes another port if this one "
            "is in use"),
         .offset = offsetof(struct endpoint, port), .group = OPTIONS_OF_HTTP},
        {0, "listen-token-file", N_("FILE"), N_("require the bearer token that FILE holds"),
         .offset = offsetof(struct endpoint, token_file), .group = OPTIONS_OF_HTTP},
    };
    OPTIONS_ADD(options, specs, endpoint);
}

bool endpoint_parse_port(const char *text, const char *what, int *port, struct error *error)
{
    uint64_t number;
    if (!parse_unsigned(text, &number) || number > UINT16_MAX)
        return error_usage(error, "%s must be a port from 0 to 65535, not '%s'", what, text);
    *port = (int)number;
    return true;
}

static bool read_token(struct endpoint *endpoint, struct error *error)
{
    char *token = endpoint->token;
    const char *source =
        endpoint->token_file ? endpoint->token_file : environment_name("GPUWHY_LISTEN_TOKEN");
    size_t length;
    if (endpoint->token_file) {
        FILE *file = fopen(source, "re");
        if (!file)
            return error_system(error, errno, "cannot read %s", source);
        length = fread(token, 1, sizeof endpoint->token - 1, file);
        fclose(file);
    } else if (environment_or(source, NULL)) {
        TEXT_COPY(endpoint->token, environment_or(source, ""));
        length = strlen(token);
    } else {
        return true;
    }
    bool is_fit = length < sizeof endpoint->token - 1 && strlen(token) == length;
    TEXT_COPY(endpoint->token, text_trim(token));
    for (const char *at = token; *at; at++)
        is_fit &= *at > ' ' && *at <= '~';
    return (is_fit && *token) ||
           error_usage(error, "%s must hold one token: up to 1000 printable ASCII characters",
                       source);
}

bool endpoint_resolve(struct endpoint *endpoint, struct error *error)
{
    const char *what = endpoint->port ? "--listen-port" : environment_name("GPUWHY_LISTEN_PORT");
    if (!endpoint->port)
        endpoint->port = environment_or(what, NULL);
    if (!endpoint->host)
        endpoint->host = environment_or("GPUWHY_LISTEN_HOST", NULL);
    endpoint->port_number = DEFAULT_PORT;
    if (endpoint->port && strcmp(endpoint->port, "off") == 0)
        endpoint->port_number = -1;
    else if (endpoint->port &&
             !endpoint_parse_port(endpoint->port, what, &endpoint->port_number, error))
        return false;
    return read_token(endpoint, error);
}

bool endpoint_start(struct endpoint *endpoint, struct website website, bool is_quiet,
                    struct error *error)
{
    if (endpoint->port_number < 0)
        return true;
    struct http_listener *listener = &endpoint->listener;
    const char *host = endpoint->host ? endpoint->host : "127.0.0.1";
    bool is_listening = http_listen(listener, host, endpoint->port_number, error);

    /* The ranks of one job then get ports that can be guessed. A fleet's port must not move. */
    bool is_chosen = endpoint->port || website.live;
    int tries = 0;
    while (!is_listening && !is_chosen && error->number == EADDRINUSE &&
           tries++ < NEIGHBOURING_PORTS)
        is_listening = http_listen(listener, host,
                                   tries < NEIGHBOURING_PORTS ? DEFAULT_PORT + tries : 0, error);
    if (is_listening)
        endpoint->server = http_server_start(listener, endpoint->token[0] ? endpoint->token : NULL,
                                             website, error);
    if (!endpoint->server) {
        if (!endpoint->host && !is_chosen)
            console_notice(error);
        return !endpoint->host && !is_chosen;
    }

    if (tries > 0)
        error_set(error, "port %d is taken; serving %s/signals", DEFAULT_PORT, listener->url);
    else if (website.live)
        error_set(error, "serving %s/", listener->url);
    else
        error_set(error, "serving %s/signals", listener->url);
    if (!is_quiet || tries > 0 || endpoint->port_number == 0)
        console_notice(error);
    endpoint->port_number = listener->port; /* for when it starts again */
    if (!is_quiet && !listener->is_loopback && !endpoint->token[0]) {
        error_set(
            error,
            "anyone who can reach that address can read its metrics; see --listen-token-file");
        console_notice(error);
    }
    return true;
}

void endpoint_stop(struct endpoint *endpoint)
{
    http_server_stop(endpoint->server);
    endpoint->server = NULL;
}
