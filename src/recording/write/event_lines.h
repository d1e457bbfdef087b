/* The lines of X-events.ndjson. docs/reference/format.md describes them. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "model/feed.h"

void event_line_header(struct buffer *out, const struct run_info *info);
void event_line(struct buffer *out, int64_t epoch_ns, const struct tick_event *event);

/* The exact form of a name that a CSV cell could not hold. */
void event_line_name(struct buffer *out, int64_t epoch_ns, const struct table *table,
                     const struct metric *column, const void *row);

/* The line that ends at `offset` was cut short before this run, and its last cell may be too. */
void event_line_mended(struct buffer *out, int64_t epoch_ns, const char *file_name, int64_t offset);

void event_line_warning(struct buffer *out, int64_t epoch_ns, const char *message, bool is_of_loss);
void event_line_limit(struct buffer *out, int64_t epoch_ns, const char *keeps, const char *message);
void event_line_end(struct buffer *out, int64_t epoch_ns, int64_t ticks, int64_t own_cpu_ns);
