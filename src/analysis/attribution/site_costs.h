/*
 * Where one thread was in a window, and which of that time a trace or the reference shows to cost.
 */
#pragma once

#include "analysis/attribution/context.h"

/* With `is_pool`, those of the workers that are like it too. The caller frees the list. */
struct site_costs site_costs_of(const struct attribution_context *context, const struct task *who,
                                bool is_pool);

/*
 * In a candidate stall: how much more of its time than usual the feeder spent in one function; or
 * 0.
 */
double site_costs_feeder_move(const struct attribution_context *context);
