/* A freeze, from its line in the events. */
#pragma once

#include "model/freezes/freeze.h"
#include "recording/read/json_reader.h"

/* NULL if it cannot have been, or without memory. */
struct freeze *freeze_from_json(const struct json_value *line);
