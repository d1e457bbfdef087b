/* The /metrics document, in version 0.0.4 of the Prometheus text format. */
#pragma once

#include "base/buffer.h"
#include "model/signals.h"

void prometheus_text(struct buffer *out, const struct signals *signals);
