/*
 * A rank's time in buckets of one length, which doubles as the run grows, so that they are
 * bounded.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct rank_bucket {
    float seconds;   /* 0 where the rank was not seen at work */
    float named_s;   /* in a collective, or in a send or a receive */
    float blocked_s; /* in other waits that could be for a rank */
    float busy_s, slowed_s;
};

/* Zeroed is empty. */
struct rank_buckets {
    ARRAY(struct rank_bucket) list;
    int64_t length_ns; /* a power of two times the shortest */
    int64_t first;     /* the number of the first, counted from the epoch */
};

/* A tick goes to the bucket that has its middle. */
void rank_buckets_add(struct rank_buckets *buckets, int64_t middle_ns, int64_t interval_ns,
                      struct rank_bucket tick);

/* Keeps only the last of them, which cover that much time. */
void rank_buckets_forget(struct rank_buckets *buckets, int64_t kept_ns);

/* Until they are at least that long. */
void rank_buckets_widen(struct rank_buckets *buckets, int64_t length_ns);

/* Empties those that begin before the first time, or end after the second. */
void rank_buckets_keep(struct rank_buckets *buckets, int64_t from_ns, int64_t until_ns);

/* An empty one outside the run. */
static inline struct rank_bucket rank_buckets_at(const struct rank_buckets *buckets, int64_t number)
{
    uint64_t position = (uint64_t)(number - buckets->first);
    return position < buckets->list.count ? buckets->list.items[position] : (struct rank_bucket){0};
}
