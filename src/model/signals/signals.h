/* The latest value of every series, with what they describe and what went wrong. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"
#include "model/signals/series.h"

enum {
    SERIES_LIMIT = 65536,
    /* Past this many series that no source holds any more, the older half is forgotten. */
    ENDED_SERIES_LIMIT = 16384,
    RESOURCE_LIMIT = 4096,
    WARNINGS_KEPT = 10,
};

/* A host, a process or a device. The values are its own copies, and NULL keys end each list. */
struct resource {
    const char *kind;
    struct tag tags[3];
    struct tag attributes[3];
    int64_t first_seen_ns, last_seen_ns;
};

struct warning {
    struct error text;
    int64_t at_ns;
    bool is_of_loss;
};

struct signals {
    /* The sampling thread holds this to change anything, and other threads to read. */
    pthread_mutex_t lock;
    int64_t start_epoch_ns;
    int64_t now_ns; /* monotonic, like the other times here */
    int64_t anchor_ns;
    struct series_key context; /* only its tags */

    ARRAY(struct series *) series;
    struct idmap by_identity;
    uint64_t dropped_series;
    bool has_been_full;
    ARRAY(struct resource) resources;
    struct idmap resource_by_identity;
    struct warning warnings[WARNINGS_KEPT]; /* a ring */
    size_t warning_count;
    struct idmap path_numbers; /* by which other users know paths; see public_signals.h */
    size_t last_path_number;
};

void signals_init(struct signals *signals);
void signals_free(struct signals *signals);

/* Finds or adds. Past the limit it gives NULL, and counts that. */
struct series *signals_series(struct signals *signals, const struct series_key *key,
                              enum series_origin origin);

struct series *signals_find(const struct signals *signals, const struct series_key *key,
                            enum series_origin origin);

/*
 * The same for one that gpuwhy measures itself, which counts as updated whether it changed or not.
 */
struct series *signals_machine_series(struct signals *signals, const struct series_key *key,
                                      const char *help);

/* These accept NULL, and mark the series as updated if it changed. */
void signals_set_real(const struct signals *signals, struct series *series, double value);
void signals_set_whole(const struct signals *signals, struct series *series, uint64_t value);
void signals_set_frame(const struct signals *signals, struct series *profile, size_t position,
                       uint64_t value, uint64_t samples);

/* Takes the values of every series of `from`, which a worker has filled, and empties it. */
void signals_take(struct signals *signals, struct signals *from);

bool signals_have_probes(const struct signals *signals);

/* Removes those that the test picks, which no source may hold. */
typedef bool series_test(const struct series *series, const struct signals *signals);
void signals_remove(struct signals *signals, series_test *is_unwanted);

/* Keeps memory bounded while processes come and go. Call once a tick. */
void signals_forget_old(struct signals *signals);

/* Finds or adds, by kind and tags, and marks it as seen. Keys must be static. May give NULL. */
struct resource *signals_resource(struct signals *signals, const char *kind, struct tag first,
                                  struct tag second);
struct resource *signals_process(struct signals *signals, int pid, int root_pid);
void resource_describe(struct resource *resource, const char *key, const char *value);
void resource_free(struct resource *resource);

void signals_warn(struct signals *signals, const struct error *text);

/* For one that says that some totals are short, which whoever reads the recording is told too. */
void signals_warn_of_loss(struct signals *signals, const struct error *text);

/* Warnings from this one on are still in the ring. */
static inline size_t signals_first_warning(const struct signals *signals)
{
    return signals->warning_count - MIN(signals->warning_count, WARNINGS_KEPT);
}

/* The series in order and then NULL, for the caller to free. NULL when memory is short. */
const struct series **signals_sorted(const struct signals *signals);
