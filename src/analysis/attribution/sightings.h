/*
 * Where one thread was in a window, and which of that time a trace or the reference shows to cost.
 */
#pragma once

#include "analysis/attribution/scene.h"

/* With `is_pool`, those of the workers that are like it too. The caller frees the list. */
struct sightings sightings_of(const struct scene *scene, const struct task *who, bool is_pool);

/* In a dip: how much more of its time than usual the feeder spent in one function; or 0. */
double sightings_feeder_move(const struct scene *scene);
