#include "views/top/widgets.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"

enum {
    SHORTEST_SPAN_S = 40,
    SHORTEST_BAR = 4,
    LONGEST_BAR = 60,
    SCALE_COLUMNS = 4,
};

void draw_bar(struct area area, double share, enum style style)
{
    int halves = (int)lround(CLAMP(share, 0, 1) * 2 * area.width);
    for (int x = 0; x < area.width; x++, halves -= 2)
        area_put(area, x, 0,
                 halves > 1   ? U'━'
                 : halves > 0 ? U'╸'
                              : U'─',
                 halves > 0 ? style : STYLE_DIM);
}

void draw_heading(struct area *area, const char *title, const char *note)
{
    struct area row = area_take_top(area, 1);
    area_write(&row, STYLE_HEADING, title);
    area_take_left(&row, 1);
    if (*note && row.width >= 12) {
        struct area place =
            area_take_right(&row, MIN(canvas_text_width(row.canvas, note), row.width - 2));
        area_write(&place, STYLE_DIM, note);
        area_take_right(&row, 1);
    }
    area_fill(row, U'─', STYLE_DIM);
}

static int ticks_per_column(const struct live_state *live, int width)
{
    int64_t wanted = SHORTEST_SPAN_S * NS_PER_S / MAX(live->interval_ns * width, 1);
    return (int)MAX(MIN(wanted + 1, HISTORY_TICKS / MAX(width, 1)), 1);
}

/* Columns keep their ticks as the chart moves on, or it would shimmer. */
static struct point column_of(struct chart_data data, int columns_back, int ticks)
{
    const struct live_state *live = data.live;
    struct point column = {0};
    int64_t first = ((live->tick_count - 1) / ticks - columns_back) * ticks;
    int count = 0;
    for (int64_t tick = MAX(first, MAX(live->tick_count - HISTORY_TICKS, 0));
         tick < MIN(first + ticks, live->tick_count); tick++) {
        const struct point *point = &data.history[tick % HISTORY_TICKS];
        column.is_stalled |= point->is_stalled;
        count += !isnan(point->values[data.trend]);
        column.values[0] += isnan(point->values[data.trend]) ? 0 : point->values[data.trend];
    }
    column.values[0] = count ? column.values[0] / (float)count : NAN;
    return column;
}

/* The newest is on the right. */
static void draw_trend(struct area area, struct chart_data data)
{
    int ticks = ticks_per_column(data.live, area.width);
    for (int back = 0; back < area.width && area.height > 0; back++) {
        struct point column = column_of(data, back, ticks);
        int x = area.width - 1 - back;
        enum style style = column.is_stalled ? STYLE_BAD : data.style;
        /* Zero still has a line, which sets it apart from a gap. */
        int eighths =
            isnan(column.values[0])
                ? 0
                : MAX((int)lroundf(MIN(column.values[0], 100) / 100 * 8 * (float)area.height), 1);
        for (int y = area.height - 1; y >= 0; y--, eighths -= 8) {
            if (eighths > 0)
                area_put(area, x, y, U'▁' + (uint32_t)MIN(eighths, 8) - 1, style);
            else if (column.is_stalled)
                area_put(area, x, y, U'·', STYLE_BAD);
        }
    }
}

void draw_chart(struct area area, struct chart_data data, const char *title, const char *source)
{
    char heading[160], note[200];
    int columns = area.width - (area.width >= 24 && area.height >= 3 ? SCALE_COLUMNS : 0);
    double span_s = (double)data.live->interval_ns / NS_PER_S *
                    MIN(columns * ticks_per_column(data.live, columns), HISTORY_TICKS);
    /* The first few letters of a source would say nothing. */
    snprintf(note, sizeof note, *source && area.width >= 40 ? "%.0f s · %s" : "%.0f s", span_s,
             source);
    float now =
        data.live->tick_count ? data.history[live_slot(data.live, 0)].values[data.trend] : NAN;
    snprintf(heading, sizeof heading, isnan(now) ? "%s n/a" : "%s %.0f%%", title, (double)now);
    draw_heading(&area, heading, note);
    struct area scale = area_take_left(&area, area.width - columns);
    struct area top = area_take_top(&scale, 1);
    struct area bottom = area_take_bottom(&scale, 1);
    area_write(&top, STYLE_DIM, "100");
    area_write(&bottom, STYLE_DIM, "  0");
    if (scale.height >= 3) {
        area_take_top(&scale, scale.height / 2);
        area_write(&scale, STYLE_DIM, " 50");
    }
    draw_trend(area, data);
}

static void draw_readout(struct area row, const struct readout *readout, struct panel_widths widths)
{
    enum style style = style_of_tone(readout->tone, STYLE_BOLD);
    struct area label = area_take_left(&row, widths.labels);
    struct area source = area_take_right(&row, widths.sources);
    area_write(&label, STYLE_PLAIN, readout->label);
    area_take_left(&source, 2);
    area_write(&source, STYLE_DIM, readout->source);
    area_take_left(&row, 1);

    struct area whole = row;
    if (*readout->tag) {
        area_write_right(&row, STYLE_DIM, readout->tag);
        area_take_right(&row, 1);
    }
    area_write_right(&row, style, readout->text);
    struct area bar = area_take_left(&whole, MIN(whole.width - widths.values, row.width) - 1);
    if (readout->share >= 0 && bar.width >= SHORTEST_BAR)
        draw_bar(bar, readout->share, style_of_tone(readout->tone, STYLE_ACCENT));
}

void panel_measure(struct panel_widths *widths, const struct canvas *canvas,
                   const struct panel *panel)
{
    ARRAY_EACH (readout, &panel->readouts) {
        int tag = *readout->tag ? canvas_text_width(canvas, readout->tag) + 1 : 0;
        widths->labels = MAX(widths->labels, canvas_text_width(canvas, readout->label));
        widths->sources = MAX(widths->sources, canvas_text_width(canvas, readout->source) + 2);
        if (readout->share >= 0)
            widths->values = MAX(widths->values, canvas_text_width(canvas, readout->text) + tag);
    }
}

void draw_panel_from(struct area area, const struct panel *panel, int first,
                     struct panel_widths widths)
{
    int end = MIN((int)panel->readouts.count, first + MAX(area.height - 1, 0));
    char note[32] = "";
    if (end < (int)panel->readouts.count)
        snprintf(note, sizeof note, "+%d", (int)panel->readouts.count - end);
    draw_heading(&area, panel->title, note);
    area.width = MIN(area.width, widths.labels + LONGEST_BAR + widths.values + widths.sources);
    widths.sources = MIN(widths.sources, area.width / 2);
    widths.labels = MIN(widths.labels, (area.width - widths.sources) * 9 / 20);
    for (int i = first; i < end; i++)
        draw_readout(area_take_top(&area, 1), &panel->readouts.items[i], widths);
}

void draw_panel(struct area area, const struct panel *panel, bool with_sources)
{
    struct panel_widths widths = {0};
    struct panel shown = *panel;
    shown.readouts.count = MIN(shown.readouts.count, (size_t)MAX(area.height - 1, 0));
    panel_measure(&widths, area.canvas, &shown);
    widths.sources *= with_sources;
    draw_panel_from(area, panel, 0, widths);
}
