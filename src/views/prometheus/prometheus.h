/* The /metrics document, in version 0.0.4 of the Prometheus text format. */
#pragma once

#include "base/buffer.h"
#include "model/signals/signals.h"

/* It leaves notes in the series, so only one thread may call it. */
void prometheus_text(struct buffer *out, const struct signals *signals);
