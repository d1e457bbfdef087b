/* Bars, charts and panels. Each fits itself to any area, however small. */
#pragma once

#include "views/top/canvas.h"

void draw_bar(struct area area, double share, enum style style);

/* Takes a row for a title, and for a note at its right end if there is room. */
void draw_heading(struct area *area, const char *title, const char *note);

struct chart_data {
    const struct live_state *live;
    const struct point *history;
    enum trend trend; /* a percentage */
    enum style style; /* stalls are drawn as bad */
};

/* With a heading and a scale. */
void draw_chart(struct area area, struct chart_data data, const char *title, const char *source);

/* With its heading. */
void draw_panel(struct area area, const struct panel *panel, bool with_sources);

/* For panels that line up, and scroll. Measuring only ever widens. */
struct panel_widths {
    int labels, values, sources;
};
void panel_measure(struct panel_widths *widths, const struct canvas *canvas,
                   const struct panel *panel);
void draw_panel_from(struct area area, const struct panel *panel, int first,
                     struct panel_widths widths);
