/* What one GPU is doing now, read from the open end of its account. */
#pragma once

#include "analysis/engine.h"

enum why_state {
    WHY_UNKNOWN, /* there is no load and no progress to judge by */
    WHY_VACANT,
    WHY_BUSY,
    WHY_UNDERUSED,
    WHY_STALLED,
};

struct why {
    int gpu; /* or STAND_IN */
    enum why_state state;
    bool is_hung;
    bool is_job;               /* it is held by more than a display server */
    struct value util;         /* of the last few seconds */
    double lost_share;         /* of the same */
    struct finding finding;    /* with no seconds unless it is under-used or stalled */
    struct finding last_stall; /* the longest of those that there were lately; or with no seconds */
    struct finding latest_stall;

    /* These are the live state's, and NULL unless its rank's job is in trouble. */
    const struct job *job;
    const struct rank *rank;
};

const char *why_state_name(enum why_state state);
struct why why_of(const struct engine *engine, int gpu);

/* For those who may not know which code, files and addresses a program uses. */
void why_forget_targets(struct why *why);

enum {
    STALLS_RECALLED = 8
};

/*
 * Lists the longest stalls of the last hour, the latest first, and gives their number. They last
 * until the next tick.
 */
size_t why_recall_stalls(const struct why *why, const struct engine *engine,
                         const struct finding *stalls[STALLS_RECALLED]);
