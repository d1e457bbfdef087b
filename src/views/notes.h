/* What the figures of an explanation can and cannot show. */
#pragma once

#include "analysis/explanation.h"
#include "base/buffer.h"

/* Each ends with a NUL byte. */
void words_notes(struct buffer *out, const struct explanation *explanation);
