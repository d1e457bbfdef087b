/* Which thread the last link of a chain was waiting for. */
#pragma once

#include "analysis/attribution/excess.h"

struct waited_for {
    const struct profiled_thread *thread; /* of a group its busiest member, or NULL for nobody */
    int members;
    struct excess excess; /* without its rest */
    bool is_seen;         /* the recorder saw the tie; else it only could be the one */
    double score;
};

/* The chain's last link is a thread of the context. */
struct waited_for waited_for_choose(const struct attribution_context *context,
                                    const struct finding *finding);

/* The one that the recorder saw it wait for most, or NULL. */
const struct peer *waited_for_peer(const struct attribution_context *context,
                                   const struct finding *finding);

/* Without the system call, a wait for the GIL is a futex that is retried all the time. */
bool waited_for_gil(const struct attribution_context *context, const struct link *link);

bool chain_has(const struct finding *finding, int tid);
