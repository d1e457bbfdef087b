/* The scopes and kernel launches in one region's ring, as a tick's events and as series. */
#pragma once

#include "model/scopes/scope_events.h"
#include "model/scopes/scope_times.h"
#include "model/signals/signals.h"
#include "scopelog/reader.h"
#include "sources/app/probe_region.h"
#include "sources/app/scope_harvest.h"

enum {
    SCOPE_NAME_LIMIT = 256 /* that have series of their own, in one process */
};

struct scope_tally {
    struct series *durations, *open;
    int open_count;
};

/* Zeroed. */
struct scope_source {
    bool is_begun;
    struct scopelog_reader reader;
    struct scope_events gathered; /* since the last read */
    uint64_t unkept;
    bool wants_samples, has_warned;
    ARRAY(struct scope_tally) tallies;
    struct idmap tally_by_name;
    struct series *kernels;

    bool is_totalled, is_unlogged; /* as its ring's flags say */
    scope_time_list times;         /* of unlogged scopes, since `read_ns` */
    open_scope_list open;
    int64_t read_ns;
};

/* Whether the program has made a ring by now. */
bool scope_source_find(struct scope_source *source, struct probe_region *region);

/* Between reads, so that the ring does not overflow. */
void scope_source_gather(struct scope_source *source, int64_t now_ns);

/* `owner` has the tags of the process. */
void scope_source_read(struct scope_source *source, const struct series_key *owner,
                       struct scope_harvest harvest);

/* Its series stay in the signals. */
void scope_source_close(struct scope_source *source);
