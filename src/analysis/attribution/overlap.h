/*
 * Without a trace, which of a steady feeder's time overlaps the GPU's work, and so costs nothing.
 * The GPU runs dry when a wait for it ends, so it is the lines after that wait which leave it idle.
 */
#pragma once

#include "analysis/attribution/context.h"

/* Sets the costs of the feeder's sites, if it can tell where that waits for the GPU. */
void overlap_discount(struct attribution_context *context);
