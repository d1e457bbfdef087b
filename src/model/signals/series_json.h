/* The one JSON form of a series, which /signals and X-signals.ndjson share. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "model/signals/series.h"

/* False for a histogram that has never been recorded in. */
bool series_is_shown(const struct series *series);

/*
 * Adds name, type, tags and stats to an open object. Frames not updated since `since_ns` are left
 * out.
 */
void series_json_members(struct buffer *out, const struct series *series, int64_t since_ns);

void series_json_tags(struct buffer *out, const char *key, const struct tag *tags, size_t count);

/* The same, but a histogram has no bins, and a profile only the sum of its `samples`. */
void series_json_brief_members(struct buffer *out, const struct series *series);
