/*
 * A recording's clock can go back, between runs or by a step. A timeline needs times that do not.
 */
#pragma once

#include "model/feed.h"

/* Zeroed, before the first tick and before any that comes ahead of the first step back. */
struct steady_time {
    int64_t last_ns, shift_ns;
    struct tick tick;
};

/* The same tick, made later by all the steps back so far. It lasts as long as the one given. */
static inline const struct tick *steady_tick(struct steady_time *steady,
                                             const struct run_info *info, const struct tick *tick)
{
    if (!tick)
        return NULL;
    int64_t time_ns = tick_epoch_ns(tick);
    /* Only a damaged file could come near the limit. */
    if (time_ns < steady->last_ns)
        steady->shift_ns += MIN(steady->last_ns - time_ns + MIN(info->interval_ns, INT32_MAX),
                                INT64_MAX / 8 - steady->shift_ns);
    steady->last_ns = time_ns;
    steady->tick = *tick;
    steady->tick.anchor_ns += steady->shift_ns;
    return &steady->tick;
}
