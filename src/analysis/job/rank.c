#include "analysis/job/rank.h"

struct rank rank_copy(const struct rank *rank)
{
    struct rank copy = *rank;
    memset(&copy.buckets.list, 0, sizeof copy.buckets.list);
    memset(&copy.haunts, 0, sizeof copy.haunts);
    ARRAY_COPY(&copy.buckets.list, &rank->buckets.list);
    ARRAY_COPY(&copy.haunts, &rank->haunts);
    return copy;
}

void rank_free(struct rank *rank)
{
    ARRAY_FREE(&rank->buckets.list);
    ARRAY_FREE(&rank->haunts);
}

void ranks_free(rank_list *ranks)
{
    ARRAY_EACH (rank, ranks)
        rank_free(rank);
    ARRAY_FREE(ranks);
}

double rank_stance_s(const struct rank *rank, enum stance stance)
{
    double seconds = 0;
    ARRAY_EACH (haunt, &rank->haunts)
        seconds += haunt->place.stance == stance ? haunt->seconds : 0;
    return seconds;
}

double rank_place_s(const struct rank *rank, uint64_t key)
{
    double seconds = 0;
    ARRAY_EACH (haunt, &rank->haunts)
        seconds += haunt->place.key == key ? haunt->seconds : 0;
    return seconds;
}
