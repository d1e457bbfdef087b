/*
 * libevent carries the connections. Its HTTP layer is not used, because in version 2.1 that can
 * limit neither their number nor a client that sends one byte at a time. Each connection here
 * serves one request.
 */
#include "server/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/platform.h"
#include "base/worker.h"
#include "server/http_listener.h"
#include "server/http_request.h"

static const char json_type[] = "application/json";

/* Made at most once a tick and shared by all clients, so that no number of them delays one. */
struct cached_page {
    struct buffer text;
    int64_t version;
    int holders; /* connections, and the server while it is the latest */
};

struct connection {
    struct http_server *server;
    struct bufferevent *stream;
    struct event *deadline;
    struct cached_page *page; /* until it is sent */
    bool is_answered;
};

struct http_server {
    struct website website;
    const char *token;
    bool is_loopback;
    pthread_t thread;
    int stop_pipe[2];
    struct event_base *base;
    struct evconnlistener *listener;
    struct event *stop, *resume;
    struct connection *connections[HTTP_CONNECTION_LIMIT]; /* oldest first */
    size_t connection_count;
    struct cached_page *pages[PAGE_COUNT];
};

static void let_go(struct cached_page **page)
{
    if (*page && --(*page)->holders == 0) {
        buffer_free(&(*page)->text);
        free(*page);
    }
    *page = NULL;
}

static void disconnect(struct connection *connection)
{
    struct http_server *server = connection->server;
    size_t kept = 0;
    for (size_t i = 0; i < server->connection_count; i++)
        if (server->connections[i] != connection)
            server->connections[kept++] = server->connections[i];
    server->connection_count = kept;
    if (connection->deadline)
        event_free(connection->deadline);
    bufferevent_free(connection->stream);
    let_go(&connection->page);
    free(connection);
}

/* Each stalled client could keep another tick's page alive. The oldest of them are dropped. */
static void limit_held_pages(struct http_server *server)
{
    const struct cached_page *held[HTTP_CONNECTION_LIMIT];
    size_t count = 0, bytes = 0;
    for (size_t i = server->connection_count; i-- > 0;) {
        const struct cached_page *page = server->connections[i]->page;
        bool is_counted = !page;
        for (size_t j = 0; j < count; j++)
            is_counted |= held[j] == page;
        if (is_counted)
            continue;
        if (count >= ROUTE_COUNT && bytes + page->text.length > HTTP_HELD_BYTES) {
            disconnect(server->connections[i]);
        } else {
            held[count++] = page;
            bytes += page->text.length;
        }
    }
}

static struct cached_page *current_page(struct http_server *server, const struct route *route,
                                        bool is_public)
{
    struct cached_page **page = &server->pages[2 * (route - routes) + is_public];
    pthread_mutex_lock(&server->website.info->signals->lock);
    int64_t version = website_version(&server->website);
    bool is_old = !*page || (*page)->version != version;
    bool is_replaced = is_old && (!*page || (*page)->holders > 1);
    if (is_replaced) {
        let_go(page);
        *page = calloc(1, sizeof **page);
    }
    if (is_old && *page) {
        (*page)->holders = 1;
        (*page)->version = version;
        buffer_clear(&(*page)->text);
        (is_public ? route->render_public : route->render)(&(*page)->text, &server->website);
    }
    pthread_mutex_unlock(&server->website.info->signals->lock);
    if (*page && (*page)->text.failed)
        let_go(page);
    if (is_replaced)
        limit_held_pages(server);
    return *page;
}

static struct evbuffer *begin_answer(struct connection *connection, const char *status,
                                     const char *type, size_t length, const char *more_headers)
{
    struct evbuffer *out = bufferevent_get_output(connection->stream);
    evbuffer_add_printf(
        out,
        "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nCache-Control: no-store\r\n"
        "X-Content-Type-Options: nosniff\r\nConnection: close\r\n%s\r\n",
        status, type, length, more_headers);
    connection->is_answered = true;
    evtimer_add(connection->deadline, &((struct timeval){HTTP_LIFETIME_S, 0}));
    return out;
}

struct short_answer {
    const char *status, *body, *more_headers;
};

static void answer_briefly(struct connection *connection, struct short_answer answer,
                           bool with_body)
{
    struct evbuffer *out = begin_answer(connection, answer.status, json_type, strlen(answer.body),
                                        answer.more_headers);
    if (with_body)
        evbuffer_add(out, answer.body, strlen(answer.body));
}

static struct short_answer health_of(const struct website *website)
{
    pthread_mutex_lock(&website->info->signals->lock);
    bool is_stale = website_is_stale(website);
    pthread_mutex_unlock(&website->info->signals->lock);
    return is_stale ? (struct short_answer){"503 Service Unavailable",
                                            "{\"status\":\"not sampling\"}", ""}
                    : (struct short_answer){"200 OK", "{\"status\":\"ok\"}", ""};
}

/*
 * A browser that is asked for a password keeps a script's request waiting, so only the page asks.
 */
static struct short_answer refusal_of(const struct route *route)
{
    if (!route || strcmp(route->path, "/") != 0)
        return (struct short_answer){"401 Unauthorized", "{\"error\":\"unauthorized\"}",
                                     "WWW-Authenticate: Bearer\r\n"};
    return (struct short_answer){"401 Unauthorized",
                                 "{\"error\":\"the token was refused; give it as the password\"}",
                                 "WWW-Authenticate: Basic realm=\"gpuwhy\"\r\n"};
}

/* Gives the route if the request gets a page, and otherwise the answer. */
static const struct route *judge(const struct http_server *server,
                                 const struct http_request *request, struct short_answer *answer)
{
    const struct route *route = NULL;
    for (size_t i = 0; i < ROUTE_COUNT; i++)
        if (strcmp(request->path, routes[i].path) == 0 &&
            (server->website.live || !routes[i].is_for_browsers))
            route = &routes[i];

    if (server->is_loopback && request->host && !http_host_is_loopback(request->host))
        *answer = (struct short_answer){"403 Forbidden",
                                        "{\"error\":\"the Host must be a loopback name\"}", ""};
    else if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        *answer = (struct short_answer){
            "405 Method Not Allowed", "{\"error\":\"method not allowed\"}", "Allow: GET, HEAD\r\n"};
    else if (strcmp(request->path, "/health") == 0)
        *answer = health_of(&server->website);
    else if (server->token && !http_request_has_token(request, server->token))
        *answer = refusal_of(route);
    else if (!route)
        *answer = (struct short_answer){"404 Not Found", "{\"error\":\"not found\"}", ""};
    else
        return route;
    return NULL;
}

static void answer(struct connection *connection, char *head)
{
    struct http_request request;
    struct short_answer brief = {"400 Bad Request", "{\"error\":\"bad request\"}", ""};
    const struct route *route =
        http_request_parse(head, &request) ? judge(connection->server, &request, &brief) : NULL;
    struct http_server *server = connection->server;
    /* Where there is a token, whoever has come this far has it. */
    bool is_public = route && route->render_public != route->render && !server->token &&
                     !http_caller_is_trusted(bufferevent_getfd(connection->stream));
    if (is_public && !route->is_open && !server->website.live) {
        route = NULL;
        brief = (struct short_answer){
            "403 Forbidden",
            "{\"error\":\"only for gpuwhy's own user and root; see --listen-token-file\"}", ""};
    }
    struct cached_page *page = route ? current_page(server, route, is_public) : NULL;
    bool with_body = strcmp(request.method, "HEAD") != 0;
    if (route && !page)
        brief =
            (struct short_answer){"503 Service Unavailable", "{\"error\":\"out of memory\"}", ""};
    if (!page) {
        answer_briefly(connection, brief, with_body);
        return;
    }
    struct evbuffer *out =
        begin_answer(connection, "200 OK", route->content_type, page->text.length, "");
    if (with_body && page->text.length > 0) {
        connection->page = page;
        page->holders++;
        evbuffer_add_reference(out, page->text.data, page->text.length, NULL, NULL);
    }
}

static void on_readable(struct bufferevent *stream, void *state)
{
    struct connection *connection = state;
    struct evbuffer *in = bufferevent_get_input(stream);
    if (!connection->is_answered) {
        char head[HTTP_REQUEST_LIMIT + 1];
        ev_ssize_t length = evbuffer_copyout(in, head, HTTP_REQUEST_LIMIT);
        head[MAX(length, 0)] = '\0';
        char *end = strstr(head, "\r\n\r\n");
        if (end || (end = strstr(head, "\n\n"))) {
            *end = '\0';
            answer(connection, head);
        } else if (length == HTTP_REQUEST_LIMIT) {
            answer_briefly(connection,
                           (struct short_answer){"431 Request Header Fields Too Large",
                                                 "{\"error\":\"request too large\"}", ""},
                           true);
        }
    }
    if (connection->is_answered)
        evbuffer_drain(in, evbuffer_get_length(in));
}

/* Closing with input unread would reset the connection, and could lose the answer. */
static void on_written(struct bufferevent *stream, void *state)
{
    struct connection *connection = state;
    if (!connection->is_answered)
        return;
    let_go(&connection->page);
    shutdown(bufferevent_getfd(stream), SHUT_WR);
    bufferevent_enable(stream, EV_READ);
    evtimer_add(connection->deadline, &((struct timeval){1, 0}));
}

static void on_trouble(struct bufferevent *stream, short what, void *state)
{
    /* A client may close its side and still be waiting for the answer. */
    if (!(what & BEV_EVENT_EOF) || evbuffer_get_length(bufferevent_get_output(stream)) == 0)
        disconnect(state);
}

static void on_deadline(evutil_socket_t fd, short what, void *state)
{
    (void)fd, (void)what;
    disconnect(state);
}

static void on_caller(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int size, void *state)
{
    (void)listener, (void)address, (void)size;
    struct http_server *server = state;
    const struct timeval idle = {HTTP_IDLE_S, 0};
    if (server->connection_count == HTTP_CONNECTION_LIMIT)
        disconnect(server->connections[0]);
    struct connection *connection = calloc(1, sizeof *connection);
    struct bufferevent *stream =
        connection ? bufferevent_socket_new(server->base, fd, BEV_OPT_CLOSE_ON_FREE) : NULL;
    if (!stream) {
        free(connection);
        close(fd);
        return;
    }
    *connection = (struct connection){
        server, stream, .deadline = evtimer_new(server->base, on_deadline, connection)};
    server->connections[server->connection_count++] = connection;
    bufferevent_setcb(stream, on_readable, on_written, on_trouble, connection);
    bufferevent_set_timeouts(stream, NULL, &idle);
    if (!connection->deadline || evtimer_add(connection->deadline, &idle) != 0 ||
        bufferevent_enable(stream, EV_READ) != 0)
        disconnect(connection);
}

/* Out of descriptors, most likely. Trying again at once would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *state)
{
    struct http_server *server = state;
    if (server->connection_count > 0)
        disconnect(server->connections[0]);
    evconnlistener_disable(listener);
    evtimer_add(server->resume, &((struct timeval){0, 10000}));
}

static void on_resume(evutil_socket_t fd, short what, void *state)
{
    (void)fd, (void)what;
    evconnlistener_enable(((struct http_server *)state)->listener);
}

static void on_stop(evutil_socket_t fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

static void *serve(void *base)
{
    event_base_dispatch(base);
    return NULL;
}

static void destroy(struct http_server *server)
{
    while (server->connection_count > 0)
        disconnect(server->connections[server->connection_count - 1]);
    if (server->listener)
        evconnlistener_free(server->listener);
    if (server->stop)
        event_free(server->stop);
    if (server->resume)
        event_free(server->resume);
    if (server->base)
        event_base_free(server->base);
    for (size_t i = 0; i < COUNT_OF(server->pages); i++)
        let_go(&server->pages[i]);
    close(server->stop_pipe[0]);
    free(server);
}

static bool prepare(struct http_server *server, int fd)
{
    server->base = event_base_new();
    if (!server->base || !platform_pipe(server->stop_pipe, 0))
        return false;
    server->listener = evconnlistener_new(server->base, on_caller, server,
                                          LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    server->stop = event_new(server->base, server->stop_pipe[0], EV_READ, on_stop, server->base);
    server->resume = evtimer_new(server->base, on_resume, server);
    if (server->listener)
        evconnlistener_set_error_cb(server->listener, on_accept_failed);
    return server->listener && server->stop && server->resume && event_add(server->stop, NULL) == 0;
}

struct http_server *http_server_start(const struct http_listener *listener, const char *token,
                                      struct website website, struct error *error)
{
    struct http_server *server = malloc(sizeof *server);
    if (server) {
        *server =
            (struct http_server){website, token, listener->is_loopback, .stop_pipe = {-1, -1}};
        if (prepare(server, listener->fd) && thread_start(&server->thread, serve, server->base))
            return server;
    }
    if (!server || !server->listener)
        close(listener->fd);
    if (server) {
        close(server->stop_pipe[1]);
        destroy(server);
    }
    error_set(error, "cannot start the HTTP server");
    return NULL;
}

void http_server_stop(struct http_server *server)
{
    if (!server)
        return;
    close(server->stop_pipe[1]);
    pthread_join(server->thread, NULL);
    destroy(server);
}
