/* Says at which lines a finding's time was lost. */
#pragma once

#include "analysis/attribution/context.h"

/* Once its chain is final. This also gives its threads the names that Python has for them. */
void code_choose(const struct attribution_context *context, struct finding *finding);
