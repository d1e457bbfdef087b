/* The tables of GPUs, processes and threads. As a screen narrows, columns go by their worth. */
#pragma once

#include "views/top/state.h"
#include "views/top/widgets.h"

/* Each has one row for its head. */
void draw_gpu_table(struct area area, const struct live_state *live);
void draw_process_table(struct area area, const struct top_state *state,
                        const struct live_state *live, const process_listing *listing);
void draw_thread_table(struct area area, struct top_state *state, const struct live_state *live);
