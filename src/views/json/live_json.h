/* A live state as one document. docs/reference/top.md describes it. */
#pragma once

#include "analysis/live/live_state.h"
#include "base/buffer.h"

void live_json(struct buffer *out, const struct live_state *live);

/*
 * The same, with the panels, histories and words that the dashboard draws. Other users are told no
 * paths.
 */
void live_json_for_dashboard(struct buffer *out, const struct live_state *live, bool is_public);
