/*
 * Samples, summed for one GPU: the time that is to be explained, or its reference. It is bounded.
 */
#pragma once

#include "analysis/samples/sample.h"

enum {
    THREAD_PEER_LIMIT = 12
};

struct peer {
    int id;
    enum wait_kind kind;
    double seconds;
};

/* The rate of wakes that most of the time had, found by a running vote. */
struct rhythm {
    double rate, lead_s;
};

/* A thread; or several of one name and parent that came and went, such as an epoch's workers. */
struct thread_sums {
    struct task who; /* of several, the busiest */
    enum thread_role role;
    bool is_group;
    int allowed_cpus;
    double busiest_run_s;
    double usage[USAGE_COUNT];
    double seen_s[WAIT_KIND_COUNT];
    double looks;
    struct rhythm rhythm;
    uint64_t cores;
    int64_t last_seen_ns;
    struct peer peers[THREAD_PEER_LIMIT];
};

struct process_sums {
    struct process_sample process; /* its amount and load are sums over `seconds` */
    double seconds;
};

struct gauge_sums {
    double sums[GAUGE_COUNT], known_s[GAUGE_COUNT];
};

/* Zeroed is empty. */
struct window {
    int64_t start_ns, end_ns;
    double seconds;
    struct gauge_sums gauges;
    struct faults faults;
    ARRAY(struct thread_sums) threads;
    struct idmap thread_by_key;
    ARRAY(struct site_time) sites;
    struct idmap site_by_key;
    ARRAY(struct process_sums) processes;
    scope_time_list scopes;
};

void gauge_sums_add(struct gauge_sums *gauges, const struct sample *sample,
                    const struct gpu_sample *gpu);
void gauge_sums_merge(struct gauge_sums *gauges, const struct gauge_sums *more);
struct value gauge_mean(const struct gauge_sums *gauges, enum gauge gauge);

void window_add(struct window *window, const struct sample *sample, const struct gpu_sample *gpu);

/* Into an empty window, this makes a copy. */
void window_merge(struct window *window, const struct window *other);

/* Gathers the short-lived threads that have gone into groups. */
void window_fold(struct window *window);

/* These three accept NULL for the window. */
struct value window_mean(const struct window *window, enum gauge gauge);
const struct process_sums *window_find_process(const struct window *window,
                                               const struct process_sample *like);

/* The same thread, or else the group that it would have been in; or NULL. */
const struct thread_sums *window_find_thread(const struct window *window,
                                             const struct thread_sums *like);

void window_clear(struct window *window);
void window_free(struct window *window);
