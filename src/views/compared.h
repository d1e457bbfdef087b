/* Two recordings side by side, for the views of `gpuwhy compare`. */
#pragma once

#include "analysis/totals/comparison.h"
#include "views/words.h"

struct comparison {
    const struct explained *before, *after;
    difference_list differences;
    struct value threshold;
    size_t failures; /* differences past it */
};

/* Marked with N_. */
extern const char *const difference_groups[GROUP_COUNT];
extern const char *const difference_outcomes[];

bool comparison_fails(const struct comparison *comparison, const struct difference *difference);

/* Whether both recordings have all of their runs, without which it cannot pass. */
bool comparison_is_whole(const struct comparison *comparison);
