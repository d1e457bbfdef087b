/* Anyone names a probe, but Prometheus has rules for names, and promtool checks them. */
#pragma once

#include "base/buffer.h"
#include "model/signals/series.h"

/*
 * Appends the name in snake case and base units, without the endings that Prometheus reserves.
 * A value in the old unit is `multiplier / divisor` of the new one.
 */
struct unit_change {
    double multiplier, divisor;
};

struct unit_change prometheus_metric_name(struct buffer *out, const char *name,
                                          enum series_type type);

/* Appends a tag's key as a label's name. */
void prometheus_label_name(struct buffer *out, const char *key);
