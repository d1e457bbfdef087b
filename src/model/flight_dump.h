/* What one rank's dump of PyTorch's flight recorder says of its last collectives. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct flight_group {
    char name[48], description[48];
    ARRAY(int) ranks; /* none where the dump does not say, as gloo's do not */
    int64_t reached; /* the number of the last collective that this rank entered, or -1 if it is not
                        known */
    int64_t finished; /* the same, of those that are known to have succeeded */
};

struct flight_entry {
    size_t group;     /* its position in the dump */
    int64_t sequence; /* of a collective, within its group */
    enum flight_state {
        FLIGHT_OPEN,
        FLIGHT_RETIRED, /* which gloo says of one that failed too */
        FLIGHT_COMPLETED,
    } state;
    bool is_pairwise, is_usual; /* the second, if the rank had made that call before */
    int peer;                   /* of a send or a receive, counted within the group; or -1 */
    char operation[40];         /* "all_reduce", "send" */
    char operands[96];          /* where all ranks must pass the same */
    char function[64], file[192];
    int line;
};

/* Zeroed is empty. */
struct flight_dump {
    int rank;
    int least_size; /* of the job, by the groups that it lists */
    ARRAY(struct flight_group) groups;
    ARRAY(struct flight_entry)
    entries;                     /* the first open one of each group, and the last few; in order */
    ARRAY(int64_t) loose_counts; /* how far it got in groups that no entry names */
};

typedef ARRAY(struct flight_dump) flight_dump_list;

static inline void flight_dump_free(struct flight_dump *dump)
{
    ARRAY_EACH (group, &dump->groups)
        ARRAY_FREE(&group->ranks);
    ARRAY_FREE(&dump->groups);
    ARRAY_FREE(&dump->entries);
    ARRAY_FREE(&dump->loose_counts);
}
