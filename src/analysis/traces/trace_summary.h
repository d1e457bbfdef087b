/* What only an imported trace shows, beside its account: plain data, for the views. */
#pragma once

#include <stdint.h>

#include "base/array.h"

enum {
    TRACE_LABEL_SIZE = 96,
    NAMED_TIMES_KEPT = 20,
};

struct named_time {
    char name[TRACE_LABEL_SIZE];
    double seconds;
    double count, bytes, exposed_s; /* of copies and collectives */
};

typedef ARRAY(struct named_time) named_time_list;

/* A collective that several ranks were seen in. */
struct arrival {
    int64_t time_ns; /* at which the last came, by the clock of the first rank */
    int rank, ranks; /* the last, and how many there were */
    double lag_s;    /* after the one before it */
    double waited_s; /* by the others, while they had no work */
    uint32_t name;   /* among the summary's `collective_names` */
};

/* Zeroed is empty. */
struct trace_summary {
    uint64_t activities, step_count;
    bool has_frames, has_calls;
    double outside_s; /* of the steps, before the first activity or after the last */

    named_time_list steps;     /* in time order */
    named_time_list idle;      /* by the outermost operator, or else the annotation */
    named_time_list transfers; /* collectives and copies. These two are the largest first. */

    int ranks, world_size;
    bool has_more_collectives;
    uint64_t collectives, matched_collectives;
    ARRAY(struct arrival) arrivals; /* in time order */
    named_time_list collective_names;
};

/* Adds to the one of that name, or else appends. Gives its position. */
size_t named_times_add(named_time_list *list, struct named_time time);

/* Puts the largest first, and keeps so many. */
void named_times_rank(named_time_list *list, size_t kept);

/* The steps are the first's. */
void trace_summary_merge(struct trace_summary *summary, const struct trace_summary *more);

static inline const char *trace_summary_collective(const struct trace_summary *summary,
                                                   const struct arrival *arrival)
{
    return arrival->name < summary->collective_names.count
               ? summary->collective_names.items[arrival->name].name
               : "";
}

/* Gives false without steps. */
bool trace_summary_step_lengths(const struct trace_summary *summary, double *shortest_s,
                                double *median_s, double *longest_s);
void trace_summary_free(struct trace_summary *summary);
