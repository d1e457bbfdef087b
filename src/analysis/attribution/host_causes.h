/* What the machine's figures and the program's history add to a chain of threads. */
#pragma once

#include "analysis/attribution/context.h"

/* The first that fits has the last word on the root cause, the culprit or the detail. */
void host_causes_apply(const struct attribution_context *context, struct finding *finding);
