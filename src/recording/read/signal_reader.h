/* Lines of X-signals.ndjson, back as series. A histogram keeps its quantiles, but not its bins. */
#pragma once

#include "model/signals/signals.h"
#include "recording/read/json_reader.h"

/* Gives the series, or NULL. It gets the tag `process.run`, since a later run may reuse a pid. */
struct series *signal_line_take(struct signals *signals, const struct json_value *line,
                                const char *run);
