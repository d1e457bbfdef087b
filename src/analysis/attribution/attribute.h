/* Splits a loss among the causes that threads, the machine and the card can show. */
#pragma once

#include "analysis/attribution/context.h"

/* The context is then ready. Its windows must outlive it. */
void attribution_begin(struct attribution_context *context);

/* Adds findings that are like `like`, and whose lost time adds up to its own. */
void attribute(const struct attribution_context *context, const struct finding *like,
               finding_list *findings);

/* For a loss that a trace has named, and whose culprit is the thread that launches the work. */
struct finding attribute_to_launcher(const struct attribution_context *context,
                                     const struct finding *like, enum cause cause);

/* From 0 to 1. It is absent if there is no feeder, or nothing to compare it with. */
struct value attribution_feeder_change(const struct attribution_context *context);

/* Whether it goes round its loop as in the reference, so that work cannot have slowed much. */
bool attribution_feeder_keeps_rhythm(const struct attribution_context *context);

void attribution_end(struct attribution_context *context);
