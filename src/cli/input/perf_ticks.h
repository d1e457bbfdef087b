/* Gives the ticks of a recording without stacks those that perf sampled while a GPU waited. */
#pragma once

#include "analysis/explanation.h"

/* Zeroed has none. */
struct perf_ticks {
    ARRAY(struct stack_window) windows;
    size_t next;
    struct stack_table table;
    struct tick tick;
};

/* Unwinding is slow, so it reads only around that explanation's losses. False if it has nothing. */
bool perf_ticks_read(struct perf_ticks *ticks, const char *prefix,
                     const struct explanation *explanation);

/* The same tick with stacks. It lasts until the next call, and no longer than the one given. */
const struct tick *perf_ticks_add(struct perf_ticks *ticks, const struct tick *tick);
void perf_ticks_free(struct perf_ticks *ticks);
