/* What to try about a loss, in the words of those who meet it. */
#pragma once

#include "analysis/finding.h"

/* Translated. */
const char *advice_for(const struct finding *finding);
