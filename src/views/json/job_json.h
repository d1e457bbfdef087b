/* Jobs of many ranks, as docs/explain.schema.json describes them. */
#pragma once

#include "analysis/explanation.h"
#include "base/buffer.h"

/* `culprit_ranks` and `jobs`. */
void job_json_members(struct buffer *out, const struct explanation *explanation);
