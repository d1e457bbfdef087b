/* What only an imported trace shows, as the member `trace`. It is null for anything else. */
#pragma once

#include "analysis/explanation.h"
#include "base/buffer.h"

void trace_summary_json(struct buffer *out, const struct explanation *explanation);
