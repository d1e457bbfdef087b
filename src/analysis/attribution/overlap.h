/*
 * Without a trace, which of a steady feeder's time overlaps the GPU's work, and so costs nothing.
 * The GPU runs dry when a wait for it ends, so it is the lines after that wait which leave it idle.
 */
#pragma once

#include "analysis/attribution/scene.h"

/* Sets the costs of the feeder's sightings, if it can tell where that waits for the GPU. */
void overlap_discount(struct scene *scene);
