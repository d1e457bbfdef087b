/* What a recording shows while it runs. */
#pragma once

#include "base/buffer.h"
#include "model/feed.h"

/* `paths` has a file name for each table of the run. */
void record_text_banner(struct buffer *out, const struct run_info *info,
                        const char *const paths[TABLE_COUNT]);

/*
 * The events that matter to someone watching, then a line for each GPU, or for what else there is.
 */
void record_text_tick(struct buffer *out, const struct run_info *info, const struct tick *tick);
