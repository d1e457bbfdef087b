/* Which cards can be read, by which backend, and why the others cannot. */
#pragma once

#include "base/worker.h"
#include "model/feed.h"
#include "sources/gpu/backend.h"

struct found_card {
    const struct gpu_backend *backend;
    struct card card;
};

struct job_gpus {
    const char *variable;      /* NULL if the job has them all */
    const char *list;          /* must last as long as the process */
    bool counts_whole_machine; /* also the cards that a cgroup hides */
    bool counts_fastest_first;
};

/* Zeroed, but for `gpu_list`, which may name cards by UUID. */
struct discovery {
    const char *gpu_list;
    ARRAY(struct found_card) cards; /* in index order */
    notice_list problems;
    const struct gpu_backend *failed_backend; /* whose driver had this problem, or NULL */
    struct error driver_problem;
    ARRAY(struct worker *) workers; /* they keep drivers open until the cards have taken over */
};

/*
 * With `only`, no other backend is tried. A driver that is silent at the deadline is not awaited.
 */
void discovery_run(struct discovery *discovery, const struct roots *roots,
                   const struct gpu_backend *only, int64_t deadline_ns);
void discovery_free(struct discovery *discovery);
