/* `gpuwhy compare`, for a terminal and as JSON. */
#pragma once

#include "analysis/comparison.h"
#include "views/words.h"

struct comparison {
    const struct account *before, *after;
    difference_list differences;
    struct value threshold;
    size_t failures; /* differences past it */
};

/* Lists `top` of each group, and besides them all that fail. */
void compare_text(struct buffer *out, const struct comparison *comparison, size_t top);
void compare_json(struct buffer *out, const struct comparison *comparison);
