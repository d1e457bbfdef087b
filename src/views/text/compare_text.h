#pragma once

#include "views/comparison_words.h"

/* Lists `top` of each group, and besides them all that fail. */
void compare_text(struct buffer *out, const struct comparison *comparison, size_t top);
