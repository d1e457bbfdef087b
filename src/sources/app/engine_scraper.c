#include "sources/app/engine_scraper.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/worker.h"
#include "sources/app/listener.h"
#include "sources/app/prometheus_text.h"

enum {
    BODY_LIMIT = 16 << 20,
    HEADER_LIMIT = 64 << 10,
    TIMEOUT_S = 2,
};

/* Every second even if a tick is early, and less often while it fails. */
static const int64_t period_ns = NS_PER_S - 50 * NS_PER_MS;
static const int64_t longest_period_ns = 4 * NS_PER_S;

struct scrape {
    struct engine_endpoint endpoint;
    followed_list processes;
    struct listener listener;
    enum listener_owner owner;
    struct event_base *base;
    int status; /* of HTTP; 0 without a whole answer */
    size_t skipped_lines;
    struct signals signals;
};

struct engine_scraper {
    struct worker *worker;
    struct scrape *scrape;
    bool is_asked;
    int64_t asked_ns, wait_ns;

    bool was_ever_up, is_up, has_warned;
    int64_t counted_ns;
    uint64_t startup_ns, up_ns, down_ns, falls;
};

static void take_answer(struct evhttp_request *request, void *state)
{
    struct scrape *scrape = state;
    scrape->status = request ? evhttp_request_get_response_code(request) : 0;
    if (scrape->status == HTTP_OK) {
        struct evbuffer *body = evhttp_request_get_input_buffer(request);
        const char *text = (const char *)evbuffer_pullup(body, -1);
        scrape->skipped_lines =
            prometheus_text_read(text, text ? evbuffer_get_length(body) : 0, &scrape->signals);
    }
    event_base_loopbreak(scrape->base);
}

static void fetch(void *state)
{
    struct scrape *scrape = state;
    scrape->status = 0;
    scrape->skipped_lines = 0;
    scrape->owner = listener_find(&scrape->listener, scrape->endpoint.port, &scrape->processes);
    if (scrape->owner != LISTENER_FOLLOWED && !scrape->endpoint.is_named)
        return;
    const char *address =
        scrape->owner == LISTENER_FOLLOWED ? scrape->listener.address : "127.0.0.1";
    scrape->base = event_base_new();
    if (!scrape->base)
        return;
    struct evhttp_connection *connection =
        evhttp_connection_base_new(scrape->base, NULL, address, (uint16_t)scrape->endpoint.port);
    struct evhttp_request *request = connection ? evhttp_request_new(take_answer, scrape) : NULL;
    if (request) {
        char host[64];
        snprintf(host, sizeof host, strchr(address, ':') ? "[%s]:%d" : "%s:%d", address,
                 scrape->endpoint.port);
        evhttp_add_header(evhttp_request_get_output_headers(request), "Host", host);
        evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
        evhttp_connection_set_max_body_size(connection, BODY_LIMIT);
        evhttp_connection_set_max_headers_size(connection, HEADER_LIMIT);
        /* For the whole exchange: the connection's own timeout restarts with every byte. */
        event_base_loopexit(scrape->base, &(struct timeval){TIMEOUT_S, 0});
        if (evhttp_make_request(connection, request, EVHTTP_REQ_GET, scrape->endpoint.path) == 0)
            event_base_dispatch(scrape->base);
    }
    if (connection)
        evhttp_connection_free(connection);
    event_base_free(scrape->base);
}

static void free_scrape(void *state)
{
    struct scrape *scrape = state;
    signals_free(&scrape->signals);
    ARRAY_FREE(&scrape->processes);
    free(scrape);
}

struct engine_scraper *engine_scraper_open(struct engine_endpoint endpoint)
{
    struct engine_scraper *scraper = calloc(1, sizeof *scraper);
    struct scrape *scrape = scraper ? calloc(1, sizeof *scrape) : NULL;
    if (scrape) {
        scrape->endpoint = endpoint;
        signals_init(&scrape->signals);
        scraper->scrape = scrape;
        scraper->worker = worker_start(fetch, free_scrape, scrape);
        if (scraper->worker)
            return scraper;
        free_scrape(scrape);
    }
    free(scraper);
    return NULL;
}

void engine_scraper_close(struct engine_scraper *scraper)
{
    if (scraper)
        worker_stop(scraper->worker, clock_now() + NS_PER_S / 10);
    free(scraper);
}

static void warn_once(struct engine_scraper *scraper, struct signals *signals)
{
    const struct scrape *scrape = scraper->scrape;
    int port = scrape->endpoint.port;
    struct error text;
    if (scrape->owner == LISTENER_NEIGHBOUR && !scrape->endpoint.is_named)
        error_set(&text, "the server on port %d is not the command's, and is not scraped", port);
    else if (scrape->status == 0 && scraper->was_ever_up)
        error_set(&text, "the engine on port %d no longer answers", port);
    else if (scrape->status != 0 && scrape->status != HTTP_OK)
        error_set(&text, "the engine on port %d answers %s with status %d", port,
                  scrape->endpoint.path, scrape->status);
    else if (scrape->skipped_lines > 0)
        error_set(&text, "lines of the engine's metrics that are damaged or past a limit: %zu",
                  scrape->skipped_lines);
    else {
        scraper->has_warned = false;
        return;
    }
    if (!scraper->has_warned)
        signals_warn(signals, &text);
    scraper->has_warned = true;
}

/* A gauge that was not in this scrape has no value now, whatever it had before. */
static void clear_missing_gauges(const struct signals *signals)
{
    ARRAY_EACH (slot, &signals->series) {
        struct series *series = *slot;
        if (series->origin == ORIGIN_ENGINE && series->type == SERIES_GAUGE && series->has_value &&
            series->taken_ns != signals->now_ns) {
            series->has_value = false;
            series->updated_ns = signals->now_ns;
        }
    }
}

static void take_result(struct engine_scraper *scraper, struct signals *signals)
{
    bool is_up = scraper->scrape->status == HTTP_OK;
    signals_take(signals, &scraper->scrape->signals);
    if (is_up)
        clear_missing_gauges(signals);
    warn_once(scraper, signals);
    scraper->falls += scraper->is_up && !is_up;
    scraper->is_up = is_up;
    scraper->was_ever_up |= is_up;
    scraper->wait_ns =
        is_up ? period_ns : MIN(scraper->wait_ns + scraper->wait_ns / 4, longest_period_ns);
    scraper->is_asked = false;
}

static void count_time(struct engine_scraper *scraper, struct signals *signals)
{
    uint64_t *total = scraper->was_ever_up ? &scraper->down_ns : &scraper->startup_ns;
    if (scraper->counted_ns)
        *(scraper->is_up ? &scraper->up_ns : total) +=
            (uint64_t)(signals->now_ns - scraper->counted_ns);
    scraper->counted_ns = signals->now_ns;

    const struct {
        const char *name;
        uint64_t total;
        const char *help;
    } counters[] = {
        {"engine_startup_nanoseconds", scraper->startup_ns,
         "Time until the engine first served its metrics"},
        {"engine_uptime_nanoseconds", scraper->up_ns, "Time in which it served them"},
        {"engine_downtime_nanoseconds", scraper->down_ns, "Time in which it no longer did"},
        {"engine_down_events", scraper->falls, "Times that it stopped serving them"},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        struct series_key key = {.name = counters[i].name, .type = SERIES_COUNTER};
        signals_set_whole(signals, signals_machine_series(signals, &key, counters[i].help),
                          counters[i].total);
    }
}

void engine_scraper_sample(struct engine_scraper *scraper, const followed_list *processes,
                           struct signals *signals)
{
    if (scraper->is_asked && worker_is_idle(scraper->worker))
        take_result(scraper, signals);
    count_time(scraper, signals);
    if (!scraper->is_asked && signals->now_ns - scraper->asked_ns >= scraper->wait_ns) {
        scraper->is_asked = true;
        scraper->asked_ns = signals->now_ns;
        scraper->wait_ns = MAX(scraper->wait_ns, NS_PER_S / 4);
        scraper->scrape->processes.count = 0;
        ARRAY_EACH (process, processes)
            (void)ARRAY_ADD(&scraper->scrape->processes, *process);
        worker_ask(scraper->worker);
    }
}
