/* From the feeding thread to whoever it waits for, and on, until the evidence ends. */
#pragma once

#include "analysis/attribution/context.h"

/*
 * Splits the loss of `like` among the feeder's waits, and each of those among the waits of the next
 * link. It adds a finding for each, and one without a cause for what they leave.
 */
void chains_follow(const struct attribution_context *context, const struct finding *like,
                   finding_list *findings);
