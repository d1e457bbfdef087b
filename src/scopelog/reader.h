/* Reads a ring without writing to it, and trusts nothing in it. */
#pragma once

#define GPUWHY_NO_WRITER
#include "gpuwhy/scope.h"
#include "scopelog/event.h"

enum {
    SCOPELOG_OPEN_LIMIT = 16384 /* scopes; past it, a new one counts as lost */
};

struct scopelog_open_scope {
    uint64_t ticket, id;
    int64_t start_ns;
    int tid, depth;
    char *name; /* the tag follows it */
};

/* Zeroed, and then begun. */
struct scopelog_reader {
    const struct gpuwhy_impl_ring *ring;
    uint32_t slot_count;
    uint64_t next; /* a ticket */
    int waits;     /* drains that found that record unwritten */
    int64_t first_wait_ns;
    uint64_t lost; /* and not yet told */
    bool has_lost;
    uint64_t last_id;
    struct scopelog_open_scope *open; /* oldest first */
    size_t open_count, open_room;

    bool forgets_on_loss; /* so that a scope whose end was lost does not stay open */
    int pid;
    char app[256];
    scopelog_visitor *visit;
    void *context;
};

/* Gives false unless a ring fits in `size` bytes. Then set `pid`, `visit` and `context`. */
SCOPELOG_API bool scopelog_reader_begin(struct scopelog_reader *reader, const void *memory,
                                        size_t size);

/* Passes over all that is in the ring now. */
SCOPELOG_API void scopelog_reader_skip(struct scopelog_reader *reader);

/* Visits what is new, and gives the slots that took. The last time, nothing is waited for. */
SCOPELOG_API uint32_t scopelog_reader_drain(struct scopelog_reader *reader, int64_t now_ns,
                                            bool is_last);

/* Visits each open scope as a beginning, a sample or unfinished. */
SCOPELOG_API void scopelog_reader_visit_open(const struct scopelog_reader *reader,
                                             enum scopelog_kind kind, int64_t now_ns);

/* One that says only who and when. */
SCOPELOG_API struct scopelog_event scopelog_reader_event(const struct scopelog_reader *reader,
                                                         enum scopelog_kind kind, int64_t time_ns);

SCOPELOG_API void scopelog_reader_free(struct scopelog_reader *reader);
