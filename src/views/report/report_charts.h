/* What web/report.js draws, as JSON. */
#pragma once

#include "analysis/totals/timeline.h"
#include "views/words.h"

void report_charts_json(struct buffer *out, const struct explanation *whole,
                        const struct explained *explained, const struct timeline *timeline);
