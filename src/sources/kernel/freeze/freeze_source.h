/* The freeze probe on a worker, as a source of events for the live feed. */
#pragma once

#include "sources/kernel/freeze/freeze_detector.h"

struct freeze_source;

struct freeze_source *freeze_source_open(const struct freeze_options *options, const char *procfs,
                                         struct error *error);

/*
 * Learns from the tick whom to watch: the targets, the followed processes that are on a GPU, and
 * the children of launchers. Adds what has been found; to the last tick, also what has not ended.
 */
void freeze_source_sample(struct freeze_source *source, struct tick *tick, struct signals *signals,
                          bool is_last);

/* Accepts NULL. */
void freeze_source_close(struct freeze_source *source);
