/* A board as one document. docs/reference/top.md describes it. */
#pragma once

#include "analysis/live/board.h"
#include "base/buffer.h"

void board_json(struct buffer *out, const struct board *board);

/* The same, with the panels, histories and words that the dashboard draws. Other users are told no
 * paths. */
void board_json_for_dashboard(struct buffer *out, const struct board *board, bool is_public);
