/* All that has been booked for one GPU. */
#pragma once

#include "analysis/account/heat_row.h"
#include "analysis/account/ledger.h"

/* These only ever grow, and take a loss as soon as it is posted, whatever its phase will be. */
struct counters {
    double uses[USE_COUNT];
    double idle_s[CAUSE_COUNT], busy_lost_s[CAUSE_COUNT]; /* by root cause */
    uint64_t stalls;
};

enum card_warning {
    WARNING_HELD_DOWN,
    WARNING_SLOW_LINK,
    WARNING_VRAM_FULL,
    WARNING_XID,
    WARNING_DEATH,
    WARNING_COUNT,
};

/* The last few seconds that were posted, for the live views. */
struct latest {
    double seconds, lost_s;
    struct value util;
    struct finding largest; /* with no seconds if nothing was lost */
};

/* Zeroed, with the first two set. */
struct gpu_account {
    int index;            /* or STAND_IN */
    size_t episode_limit; /* past it, the shortest are left out */

    double working_s, unused_s, unmeasured_s; /* all other time is in the ledger */
    loss_list ledger;
    double phase_s[PHASE_COUNT]; /* of start-up and shut-down */
    finding_list episodes;
    uint64_t episode_count;
    struct counters counters;
    struct heat_row heat;
    struct gauge_sums gauges;
    struct latest latest;
    struct finding last_episode;
    struct finding warnings[WARNING_COUNT]; /* with no seconds where there is none */

    int64_t held_until_ns;
    double unread_s; /* since it was last measured */
    bool was_listed, has_worked;
    bool is_exact;       /* from spans, so that no time is too short to judge */
    bool never_began;    /* the work of its last program */
    bool shows_progress; /* there is more than a full load to say that it worked */
    bool misses_counts;  /* at its end, the load is full and the count of progress stands still */
    bool has_stopped;    /* in the running phase, and not by design */
    struct ending crash; /* of the last process that held it; without a status if none crashed */
    struct finding hang; /* in which its last program ended; with no seconds if there was none */
    loss_list unjudged;  /* what a program did while there was no load or progress to go by */
};

/* `use` is one that is no loss. */
void gpu_account_add_time(struct gpu_account *account, enum use use, double seconds);

/* Adds to the time for which that has been so. */
void gpu_account_warn(struct gpu_account *account, enum card_warning warning,
                      const struct finding *finding);

void gpu_account_add_heat(struct gpu_account *account, const struct finding *finding,
                          int64_t start_ns, int64_t end_ns);

/* Only to the counters, since the ledger has to wait for its phase. */
void gpu_account_count_loss(struct gpu_account *account, const struct finding *finding);
void gpu_account_add_episode(struct gpu_account *account, const struct finding *episode);
void gpu_account_uses(const struct gpu_account *account, double uses[USE_COUNT]);

/* Whether the program held it, as far as that was measured. */
static inline bool gpu_account_is_in_play(const struct gpu_account *account)
{
    return account->working_s > 0 || account->ledger.count > 0 || account->episode_count > 0;
}

/* For a GPU that turns out not to have been the program's. */
void gpu_account_void(struct gpu_account *account);

/* Without `with_history`, the copy has no losses or episodes. */
struct gpu_account gpu_account_copy(const struct gpu_account *account, bool with_history);
void gpu_account_free(struct gpu_account *account);
