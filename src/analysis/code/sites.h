/*
 * A site is a line of the user's code, by way of the user's lines that called it, with what it was
 * doing. Thousands of stacks come down to a few dozen sites. Their number is bounded.
 */
#pragma once

#include "analysis/code/routine.h"

/* 0 is none. An id is not given to another site, although its own may be forgotten. */
typedef uint32_t site_id;

struct site {
    site_id id, caller;
    const struct stack *line;    /* a frame alone. Without any of the user's, it is a package's. */
    const struct stack *example; /* the commonest of its stacks */
    enum routine routine;
    bool is_in_loader;
    uint64_t function; /* the same for the other lines of that call, with that routine */

    uint64_t key;
    enum routine native_routine; /* by the few samples that have native frames beneath */
    double native_margin, example_margin, seconds;
    uint64_t used;
};

struct sites;

/* NULL without memory. The others accept that, and then know no site. */
struct sites *sites_new(void);

/* They are freed when the last who shares them lets go. */
struct sites *sites_share(struct sites *sites);
void sites_release(struct sites *sites);

/* Notes a sample. What sites_get() gave before is then no longer valid. */
site_id sites_take(struct sites *sites, const struct stack *stack, double seconds);

/* NULL for one that is forgotten. */
const struct site *sites_get(const struct sites *sites, site_id id);

/* 0 for one that is forgotten. */
static inline uint64_t sites_function(const struct sites *sites, site_id id)
{
    const struct site *site = sites_get(sites, id);
    return site ? site->function : 0;
}

static inline enum routine site_routine(const struct site *site)
{
    return !site ? ROUTINE_NONE : site->routine ? site->routine : site->native_routine;
}

/* In the order in which a loop that has both would come to them. */
int sites_compare(const struct sites *sites, site_id a, site_id b);
