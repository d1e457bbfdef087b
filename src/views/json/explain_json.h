/* `gpuwhy explain --json`. docs/explain.schema.json describes it. */
#pragma once

#include <stddef.h>

#include "views/words.h"

/* `parts` are the recordings that the whole was joined from, if it was. */
void explain_json(struct buffer *out, const struct explained *whole, const struct explained *parts,
                  size_t count);

void explain_json_members(struct buffer *out, const struct explained *whole);
