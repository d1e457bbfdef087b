/* Which cards can be read, by which backend, and why the others cannot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/worker.h"
#include "model/feed.h"
#include "sources/gpu/backend.h"

struct found_card {
    const struct gpu_backend *backend;
    struct card card;
};

struct assigned_gpus {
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

/* The GPUs that a job was given, as CUDA_VISIBLE_DEVICES or Slurm names them. */

struct assigned_gpus assigned_gpus_from_environment(void);

/* Copies the next entry of a comma-separated list. False at its end. */
bool assigned_gpus_next(const char **list, char entry[96]);

bool assigned_gpus_is_uuid(const char *entry);

/* A bit for each card's index. It may add a problem. */
uint64_t assigned_gpus_select(struct discovery *discovery, const struct assigned_gpus *job);
