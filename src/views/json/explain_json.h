/* `gpuwhy explain --json`. docs/explain.schema.json describes it. */
#pragma once

#include <stddef.h>

#include "views/words.h"

/*
 * Of several, the account is of all, and the rest the straggler's, or the first's if that is NULL.
 */
void explain_json(struct buffer *out, const struct explained *ranks, size_t count,
                  const struct explained *straggler);
