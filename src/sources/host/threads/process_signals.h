/* A followed process's figures, under the names that /signals gives them. */
#pragma once

#include "model/signals/signals.h"
#include "model/tick.h"
#include "sources/host/threads/process.h"

void process_signals_update(struct signals *signals, struct process *process,
                            const struct tick *tick, int cpu_count, bool is_in_gvisor);
