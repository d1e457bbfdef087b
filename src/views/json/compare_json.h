#pragma once

#include "views/comparison_words.h"

void compare_json(struct buffer *out, const struct comparison *comparison);
