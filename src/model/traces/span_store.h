/*
 * Takes spans in any order, and gives them back by time. Past a few MiB they go to a temporary file
 * in sorted runs, so that memory does not grow with a trace.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

struct trace_span {
    int64_t start_ns, end_ns;
    uint32_t
        correlation; /* ties an activity to its launch; other spans have their place in the file */
    uint32_t name;
    uint16_t row; /* its device or its thread */
    uint16_t process;
    uint16_t group; /* of a collective, or 0 */
    uint16_t kind;
};

struct span_run {
    struct trace_span *start, *next, *end; /* its window */
    uint64_t position, end_position;       /* in the file */
};

/* Zeroed is empty. The order is by start, the longer first, and then by kind and correlation. */
struct span_store {
    ARRAY(struct trace_span)
    spans; /* not yet written; or while it is read, a window for each run */
    uint64_t count, given;
    int failure; /* an errno */

    bool has_file, is_sorted;
    int fd;
    size_t run_count, window;
    ARRAY(struct span_run) heap;
};

void span_store_add(struct span_store *store, const struct trace_span *span);

/* Once all are added, and again for each pass. */
void span_store_rewind(struct span_store *store);

/* The next, which lasts until it is dropped; or NULL. */
static inline const struct trace_span *span_store_peek(const struct span_store *store)
{
    return store->heap.count ? store->heap.items->next : NULL;
}

void span_store_drop(struct span_store *store);

/* False if any span was lost. */
bool span_store_check(const struct span_store *store, struct error *error);

/* Frees all that it holds. It can still be checked. */
void span_store_free(struct span_store *store);
