/* When a program's work begins. A load before that is of setting up, such as copying weights. */
#pragma once

#include "analysis/account/measure.h"

/* So many seconds tell a blip from work. */
#define ONSET_LOOKAHEAD_S 2

/* Of the first entry. `early_busy_s` is the GPU's busy time before it. */
bool work_begins(const struct entry *entries, size_t count, double early_busy_s);

/* Whether next to nothing got done in a tick before that. */
bool nothing_stirs(const struct slice *slice);
