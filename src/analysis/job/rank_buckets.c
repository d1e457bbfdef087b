#include "analysis/job/rank_buckets.h"

#include "base/clock.h"

enum {
    BUCKET_LIMIT = 1024
};

static const int64_t shortest_ns = 250 * NS_PER_MS;

static void add_to(struct rank_bucket *sum, struct rank_bucket more)
{
    sum->seconds += more.seconds;
    sum->named_s += more.named_s;
    sum->blocked_s += more.blocked_s;
    sum->busy_s += more.busy_s;
    sum->slowed_s += more.slowed_s;
}

void rank_buckets_widen(struct rank_buckets *buckets, int64_t length_ns)
{
    buckets->length_ns = MAX(buckets->length_ns, shortest_ns);
    for (; buckets->length_ns < length_ns; buckets->length_ns *= 2) {
        size_t odd = (size_t)(buckets->first & 1), count = buckets->list.count;
        for (size_t i = 0; i < count; i++) {
            struct rank_bucket moved = buckets->list.items[i];
            buckets->list.items[i] = (struct rank_bucket){0};
            add_to(&buckets->list.items[(i + odd) / 2], moved);
        }
        buckets->list.count = count ? (count + odd + 1) / 2 : 0;
        buckets->first /= 2;
    }
}

void rank_buckets_add(struct rank_buckets *buckets, int64_t middle_ns, int64_t interval_ns,
                      struct rank_bucket tick)
{
    if (middle_ns <= 0)
        return;
    rank_buckets_widen(buckets, interval_ns);
    if (buckets->list.count == 0)
        buckets->first = middle_ns / buckets->length_ns;
    while (middle_ns / buckets->length_ns - buckets->first >= BUCKET_LIMIT)
        rank_buckets_widen(buckets, 2 * buckets->length_ns);
    int64_t position = middle_ns / buckets->length_ns - buckets->first;
    while ((int64_t)buckets->list.count <= position)
        if (!ARRAY_PUSH(&buckets->list))
            return;
    if (position >= 0)
        add_to(&buckets->list.items[position], tick);
}

void rank_buckets_keep(struct rank_buckets *buckets, int64_t from_ns, int64_t until_ns)
{
    for (size_t i = 0; i < buckets->list.count; i++) {
        int64_t start_ns = (buckets->first + (int64_t)i) * buckets->length_ns;
        if (start_ns < from_ns || start_ns > until_ns - buckets->length_ns)
            buckets->list.items[i] = (struct rank_bucket){0};
    }
}

void rank_buckets_forget(struct rank_buckets *buckets, int64_t kept_ns)
{
    size_t kept = buckets->length_ns ? (size_t)(kept_ns / buckets->length_ns) + 1 : 0;
    if (buckets->list.count <= kept)
        return;
    size_t dropped = buckets->list.count - kept;
    memmove(buckets->list.items, buckets->list.items + dropped, kept * sizeof *buckets->list.items);
    buckets->list.count = kept;
    buckets->first += (int64_t)dropped;
}
