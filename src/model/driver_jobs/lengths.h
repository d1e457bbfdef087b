/* Lengths of time, for their quantiles: exact while they are few, and then within 1.6%. */
#pragma once

#include "model/signals/series.h"

enum {
    DOUBLING_COUNT = 32, /* of microseconds */
    EXACT_LENGTH_LIMIT = 1024,
};

/* Zeroed is empty. */
struct lengths {
    ARRAY(uint64_t) latest; /* all of them, while they are few */
    size_t settled;         /* of those; the rest are not yet in what follows */
    struct series bins;
    uint64_t doublings[DOUBLING_COUNT]; /* how many were under 2^i us, and not under half that */
};

struct length_figures {
    uint64_t count;
    double total_ns, min_ns, p50_ns, p95_ns, p99_ns, max_ns;
};

/* Before anything is read. Bins are far cheaper to fill many at a time. */
void lengths_settle(struct lengths *lengths);

static inline void lengths_add(struct lengths *lengths, uint64_t ns)
{
    if (lengths->latest.count == EXACT_LENGTH_LIMIT) {
        lengths_settle(lengths);
        lengths->latest.count = lengths->settled = 0;
    }
    if (lengths->latest.count < lengths->latest.capacity)
        lengths->latest.items[lengths->latest.count++] = ns;
    else
        (void)ARRAY_ADD(&lengths->latest, ns);
}

/* Takes the values of a probe's histogram in place of its own. */
void lengths_set(struct lengths *lengths, const struct series *histogram);

struct length_figures lengths_figures(const struct lengths *lengths);
void lengths_free(struct lengths *lengths);
