/* Which processes hold each GPU, and whether they are the ones that the account is of. */
#pragma once

#include "analysis/samples/program.h"

struct card_holding {
    enum holding holding; /* in the last sample */
    struct holders holders;
    bool has_partial_list;
    double unlisted_busy_s; /* for which it worked with no process in sight */
    double unloaded_s;      /* since it last had a real load */
    bool has_had_load;
    bool has_served; /* its present holders have given it work */
    bool is_stray;   /* they only have a context on it, and work on another */
};

/* Zeroed. */
struct holdings {
    struct card_holding cards[GPU_LIMIT];
    ARRAY(struct process_sample) filtered_out; /* on a GPU, and known only from events */
    ARRAY(struct process_sample) listed;       /* in the last tick that had any */
    int64_t listed_ns;
    bool lists_program; /* some card has, at some time */
};

/* Adds the processes on GPUs to the sample, and fills in who holds each of its GPUs. */
void holdings_take(struct holdings *holdings, struct sample *sample, const struct program *program,
                   const struct run_info *info, const struct tick *tick);
void holdings_free(struct holdings *holdings);

/*
 * Whether what that process counts or traces tells of this GPU: it holds it, or it holds none and
 * is of the same program.
 */
bool holdings_cover(const struct sample *sample, const struct program *program,
                    const struct gpu_sample *gpu, int pid);
