/*
 * A rank's time in stretches of one length, which doubles as the run grows, so that they are
 * bounded.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct stretch {
    float seconds;   /* 0 where the rank was not seen at work */
    float named_s;   /* in a collective, or in a send or a receive */
    float blocked_s; /* in other waits that could be for a rank */
    float busy_s, slowed_s;
};

/* Zeroed is empty. */
struct stretches {
    ARRAY(struct stretch) list;
    int64_t length_ns; /* a power of two times the shortest */
    int64_t first;     /* the number of the first, counted from the epoch */
};

/* A tick goes to the stretch that has its middle. */
void stretches_add(struct stretches *stretches, int64_t middle_ns, int64_t interval_ns,
                   struct stretch tick);

/* Keeps only the last of them, which cover that much time. */
void stretches_forget(struct stretches *stretches, int64_t kept_ns);

/* Until they are at least that long. */
void stretches_widen(struct stretches *stretches, int64_t length_ns);

/* Empties those that begin before the first time, or end after the second. */
void stretches_keep(struct stretches *stretches, int64_t from_ns, int64_t until_ns);

/* An empty one outside the run. */
static inline struct stretch stretches_at(const struct stretches *stretches, int64_t number)
{
    uint64_t position = (uint64_t)(number - stretches->first);
    return position < stretches->list.count ? stretches->list.items[position] : (struct stretch){0};
}
