/* Lost time, summed by phase, use, cause, culprit and scope. It is bounded, and can be merged. */
#pragma once

#include "analysis/finding.h"

/* Some ranks of one job, whose numbers are in the explanation. Zeroed is none. */
struct rank_span {
    size_t first, count;
    size_t of_job; /* as many as that has */
    int host;      /* a recording of the host that they are all on, or -1 */
};

struct loss {
    struct finding finding; /* its largest part, but with the times and the lost time of all */
    double largest_part_s;
    uint64_t gpus; /* a bit for each index; none for the stand-in */

    double steady_s; /* the lost time that was in no episode */
    uint64_t episode_count;
    double episodes_s; /* their length */
    int64_t first_episode_ns, last_episode_ns;

    double reach_s; /* the most that would be won without its code; 0 until that is known */

    /* These are the job's to fill in. */
    struct rank_span ranks;
    int gpu_count;              /* where `gpus` are of several recordings; else 0 */
    int waiters;                /* ranks that waited because of it */
    double waited_s[USE_COUNT]; /* their time, which is part of its lost time */
};

/* Zeroed is empty. */
typedef ARRAY(struct loss) loss_list;

void ledger_add(loss_list *ledger, const struct finding *finding, bool is_steady);
void ledger_add_loss(loss_list *ledger, const struct loss *loss);
void ledger_merge(loss_list *ledger, const loss_list *other);

/* The row keeps its finding, unless the other has a larger part. */
void loss_merge(struct loss *row, const struct loss *more);

/* Counts it on its row, which has its time already. */
void ledger_count_episode(loss_list *ledger, const struct finding *episode);

/* Gives an episode's time, as far as its row has it, to the row of a better finding. */
void ledger_move_episode(loss_list *ledger, const struct finding *from, const struct finding *to);

double ledger_total_s(const loss_list *ledger);

/* NULL if it is empty. */
const struct loss *ledger_largest(const loss_list *ledger);

/* Largest first. */
void ledger_sort(loss_list *ledger);

/* Lost in the running phase, and not by design. */
static inline bool loss_counts(const struct loss *loss)
{
    return loss->finding.phase == PHASE_RUNNING && !cause_is_by_design(loss->finding.root_cause);
}

static inline int loss_gpu_count(const struct loss *loss)
{
    return loss->gpu_count ? loss->gpu_count : MAX(__builtin_popcountll(loss->gpus), 1);
}

static inline double loss_waited_s(const struct loss *loss)
{
    return uses_total_s(loss->waited_s);
}
