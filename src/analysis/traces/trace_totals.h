/* What recordings have beside their account, from an explained trace: series, stacks and charts. */
#pragma once

#include "analysis/comparing/history.h"
#include "analysis/totals/stack_times.h"
#include "analysis/totals/timeline.h"
#include "analysis/traces/trace_account.h"

/* The kernels, the devices' time and the steps, under the names that `run` gives them. */
void trace_add_signals(const struct trace *trace, const struct trace_account *account,
                       struct signals *signals);

/* Needs a walk that has kept its times. */
void trace_add_stack_times(const struct trace *trace, struct trace_account *account,
                           struct stack_times *times);

void trace_add_charts(const struct trace *trace, const struct trace_account *account,
                      struct timeline *timeline);

/* How the work of its first device was spread, by which the noise of a comparison is judged. */
void trace_add_history(const struct swept_trace *swept, struct history *history);
