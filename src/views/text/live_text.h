/* A live state as plain text, for --once and for pipes. No name is cut short. */
#pragma once

#include "analysis/live/live_state.h"
#include "base/buffer.h"

void live_text(struct buffer *out, const struct live_state *live);
