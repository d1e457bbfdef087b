/* Lines of X-signals.ndjson, back as series. A histogram keeps its quantiles, but not its bins. */
#pragma once

#include "model/signals.h"
#include "recording/json_reader.h"

void signal_line_take(struct signals *signals, const struct json_object *line);
