/* What lies between the why line and the keys. */
#pragma once

#include "views/top/state.h"
#include "views/top/widgets.h"

/* main_page.c: one GPU, the overview of several, or the host where there is none. */
void draw_main_page(struct area area, const struct top_state *state, const struct live_state *live);

/* pages.c: those that scroll. */
void draw_details_page(struct area area, struct top_state *state, const struct live_state *live);
void draw_probes_page(struct area area, struct top_state *state, const struct live_state *live);
void draw_threads_page(struct area area, struct top_state *state, const struct live_state *live);
void draw_help_page(struct area area, struct top_state *state);
