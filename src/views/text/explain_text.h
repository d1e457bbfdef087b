/* `gpuwhy explain`, for a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "views/words.h"

enum {
    TEXT_COLUMNS = 100
};

/* The verdict as one paragraph, and any warnings. */
void explain_text_gist(struct buffer *out, const struct explanation *explanation, int indent);

/* The status, the largest losses, and what to try first, in about ten lines. */
void explain_text_verdict(struct buffer *out, const struct explanation *explanation);

/* All of it, with the longest `top` episodes. */
void explain_text(struct buffer *out, const struct explained *explained, size_t top);

/* The frames of its costliest line, if it has one. */
void explain_text_stack(struct buffer *out, const struct finding *finding);
