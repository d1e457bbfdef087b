/* A tick's GPU and host figures, and its faults, under the names that /signals gives them. */
#pragma once

#include "model/feed.h"
#include "model/signals.h"

void tick_signals_update(struct signals *signals, const struct run_info *info,
                         const struct tick *tick);
