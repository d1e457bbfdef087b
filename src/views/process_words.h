/* The live state's processes and threads in words, as top and the dashboard both have them. */
#pragma once

#include "analysis/live/live_state.h"
#include "base/buffer.h"

/* As a verdict calls it: by the name of its main thread, where that is known. */
const char *process_name_of(const struct live_state *live, const struct process_row *process);

/* "train.py, rank 2", or either, or nothing. */
void words_process_role(struct buffer *out, const struct live_state *live, int pid);

/* "running 75%, on a lock of 515 25%", or nothing. */
void words_waits(struct buffer *out, const struct live_thread *thread);
