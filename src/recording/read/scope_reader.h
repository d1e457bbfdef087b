/* The lines of a scope log, as events again. */
#pragma once

#include "model/scopes/scope_events.h"
#include "recording/read/json_reader.h"

/* Adds the event of a line, unless its type is unknown. */
void scope_line_take(struct scope_events *events, const struct json_value *line, int64_t time_ns);
