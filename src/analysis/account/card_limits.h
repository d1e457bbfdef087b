/* A card's clock and link, held against what it is built for. */
#pragma once

#include "analysis/finding.h"

struct card_losses {
    double throttled;            /* a share of the busy time */
    double link_idle, link_busy; /* shares of all the time, which a slow link takes from each */
    bool is_held_down;           /* with no higher clock to tell what that costs */
    bool has_slow_link;
};

/* `best_clock` is the highest that the card has had under a load, which this keeps up to date. */
struct card_losses card_losses_of(const struct gpu_sample *gpu, double *best_clock);

/* Why the driver holds the clock down, or DETAIL_NO_REASON. */
enum detail card_clock_reason(const struct value *gauges);

/* These give the finding its cause, its reason and its evidence. `reference` may be NULL. */
void card_blame_clock(struct finding *finding, const struct window *window,
                      const struct window *reference);
void card_blame_link(struct finding *finding, const struct window *window);
