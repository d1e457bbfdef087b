/* What the HTTP server has to offer. */
#pragma once

#include "analysis/live/live_state.h"
#include "base/buffer.h"

enum {
    ROUTE_COUNT = 5,
    PAGE_COUNT = 2 * ROUTE_COUNT, /* each may have a form for other users */
};

/* The signals' lock covers the engine and the live state too. */
struct website {
    const struct run_info *info; /* with signals */
    const struct engine *engine;
    const struct live_state *live; /* NULL for no dashboard */
};

struct route {
    const char *path;
    const char *content_type;
    void (*render)(struct buffer *out, const struct website *website);

    /* For other users; the same where it has nothing private. */
    void (*render_public)(struct buffer *out, const struct website *website);
    bool is_open;         /* to other users even where there is no dashboard */
    bool is_for_browsers; /* so it needs the live state */
};

extern const struct route routes[ROUTE_COUNT];

/* Whether sampling has stopped. With the lock held, as for the next. */
bool website_is_stale(const struct website *website);

/* Changes when a page may have. */
int64_t website_version(const struct website *website);
