/* Turns a trace's charges into findings, and books them to their devices' accounts. */
#pragma once

#include "analysis/account/gpu_account.h"
#include "analysis/traces/gap_charges.h"

/* `accounts` are by index, and NULL for a device that was not swept. False without memory. */
bool trace_rows_book(const struct trace *trace, const struct swept_trace *swept,
                     struct gap_charges *charges, struct sites *sites,
                     struct gpu_account *const accounts[GPU_LIMIT]);

struct task trace_task(const struct trace *trace, uint16_t thread);
