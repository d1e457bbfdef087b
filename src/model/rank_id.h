/* What a launcher, such as torchrun, srun or mpirun, tells a process of its place in a job. */
#pragma once

#include <stdbool.h>

#include "model/event.h"
#include "model/rows.h"

enum launcher {
    LAUNCHER_NONE,
    LAUNCHER_TORCH, /* or whatever else sets RANK and WORLD_SIZE, as DeepSpeed does */
    LAUNCHER_MPI,
    LAUNCHER_SLURM, /* whose tasks need not work together */
    LAUNCHER_COUNT,
};

/* Zeroed for a process that no launcher started. */
struct rank_id {
    enum launcher launcher;
    int number, count;             /* the second is 0 if the launcher does not say */
    int local_number, local_count; /* on its host; -1 and 0 if it does not say */
    char job[RANK_ID_SIZE];        /* the same for all its ranks, on every host */
    char launch[RANK_ID_SIZE];     /* the same, but another for each restart */
};

struct ranked_process {
    int pid;
    struct rank_id id;
};

typedef ARRAY(struct ranked_process) ranked_list;

/* NULL for none. */
const char *launcher_name(enum launcher launcher);

struct rank_id rank_id_of_self(void);

/*
 * From its environment, of which nothing else is kept. `folder` is the process's in /proc. The read
 * takes that process's memory lock, so it may block.
 */
struct rank_id rank_id_read(const char *folder);

bool rank_ids_are_same(const struct rank_id *a, const struct rank_id *b);

/* To and from the fields of a `rank` event, which has no `launch`. */
void rank_id_describe(const struct rank_id *id, struct tick_event *event);
struct rank_id rank_id_of_event(const struct tick_event *event);

/* Whether a program of that name only starts a rank, or keeps a container alive. */
bool program_is_wrapper(const char *name);
