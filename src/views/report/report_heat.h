/* The data of the report's heat map: a row for each GPU or rank, by cause. */
#pragma once

#include "analysis/explanation.h"
#include "base/buffer.h"

/* The member `heat`. Its times are seconds from `origin_ns`, by the clock of that recording. */
void report_heat_json(struct buffer *out, const struct explanation *whole, int recording,
                      int64_t origin_ns);
