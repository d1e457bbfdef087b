/* The live why line. Names are in it as they are, so each view escapes it in its own way. */
#pragma once

#include "views/panels/panels.h"

/* Appends a sentence or two, and gives their tone. */
enum tone why_words(struct buffer *out, const struct live_state *live, const struct why *why);

/* Of the GPU whose news matters most, or of all if none has any. */
enum tone why_of_machine(struct buffer *out, const struct live_state *live);

/* A word or two, for a list of GPUs. */
enum tone why_brief(struct buffer *out, const struct live_state *live, const struct why *why);

/* "train (pid 7): main thread waiting on a lock while … [lock_wait, cpu_bound]" */
void why_finding(struct buffer *out, const struct live_state *live, const struct finding *finding);
