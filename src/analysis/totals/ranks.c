#include "analysis/totals/ranks.h"

/*
 * A rank that waits in a collective keeps its GPU busy, or else waits on a socket. The straggler's
 * GPU is idle, and for a cause of its own, so it counts on both scores.
 */
static double delay_of(const struct explanation *rank)
{
    double delay_s = 0;
    ARRAY_EACH (loss, &rank->losses) {
        enum cause cause = loss->finding.root_cause;
        bool is_own = cause != CAUSE_UNKNOWN && cause != CAUSE_NETWORK_WAIT &&
                      cause != CAUSE_PEER_WAIT && cause != CAUSE_LOCK_WAIT &&
                      cause != CAUSE_COMMUNICATION_BOUND;
        if (loss_counts(loss))
            delay_s += loss->finding.lost_s * (is_own + (loss->finding.use == USE_IDLE));
    }
    return explanation_share(rank, delay_s);
}

/* A straggler loses this many times as much as any other, and this much more of its time. */
static const double clear_factor = 1.4, clear_margin = 0.08;

int ranks_find_straggler(const struct explanation *const *ranks, size_t count)
{
    int first = 0;
    double second = 0;
    for (size_t i = 1; i < count; i++) {
        second = MAX(second, MIN(delay_of(ranks[i]), delay_of(ranks[first])));
        first = delay_of(ranks[i]) > delay_of(ranks[first]) ? (int)i : first;
    }
    return delay_of(ranks[first]) >= MAX(clear_factor * second, second + clear_margin) ? first : -1;
}
