/* A comparison as a comment for a pull request. */
#pragma once

#include "views/comparison_words.h"

/* Lists `top` of each group that are not the same, and besides them all that fail. */
void compare_markdown(struct buffer *out, const struct comparison *comparison, size_t top);
