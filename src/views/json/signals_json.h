/* The /signals document. docs/reference/run.md describes it. */
#pragma once

#include "base/buffer.h"
#include "model/signals/signals.h"

/* At the start of each. */
#define SIGNALS_JSON_MARK "{\"profiler\":"

void signals_json(struct buffer *out, const struct signals *signals);

/* For --signals: with the account of the whole run too. */
struct explained;
void signals_json_final(struct buffer *out, const struct explained *explained);
