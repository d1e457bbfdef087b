/* Where a rank's thread is, as plain data that can be held against another rank's. */
#pragma once

#include "analysis/code/sites.h"
#include "base/idmap.h"
#include "model/stacks/collective.h"
#include "model/stacks/stack_rows.h"

/* Whether a thread that is there waits for other ranks. */
enum stance {
    STANCE_OWN,
    STANCE_SETTING_UP,
    STANCE_BLOCKED, /* in a way in which it could, but nothing names it so */
    STANCE_POINT_TO_POINT,
    STANCE_COLLECTIVE,
};

/* Zeroed is not known. */
struct place {
    uint64_t key; /* the same for all of a function, but for only one line's call of a collective */
    enum stance stance;
    enum wait_kind kind;
    bool is_rendezvous; /* which is setting up, and a wait for the others too */
    site_id site;
    char collective[40];         /* its name, where that is known */
    char function[64], file[96]; /* of the user's line, with the end of its path */
    int line;
};

struct known_place {
    struct place place;
    enum meeting meeting;
};

/* Zeroed. */
struct place_cache {
    ARRAY(struct known_place) places;
    struct idmap by_stack;
};

struct place place_of_row(struct place_cache *cache, struct sites *sites,
                          const struct stack_row *row, bool has_backward_thread);

/* For a thread without a stack. */
struct place place_of_wait(enum wait_kind kind);

void place_set_frame(struct place *place, const char *function, const char *file, int line);

static inline bool place_waits_for_ranks(const struct place *place)
{
    return place->stance >= STANCE_POINT_TO_POINT || place->is_rendezvous;
}

void place_cache_free(struct place_cache *cache);
