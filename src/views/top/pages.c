#include "views/top/pages.h"

#include <stdio.h>

#include "base/translate.h"
#include "views/top/tables.h"

/* Takes a row for the GPU's name, driver and address. */
static void draw_gpu_title(struct area *area, const struct live_gpu *gpu)
{
    const struct device *device = &gpu->device;
    struct area row = area_take_top(area, 1);
    area_format(&row, STYLE_HEADING, "GPU %d  ", gpu->row.index);
    area_write(&row, STYLE_BOLD, gpu->row.name);
    const char *const facts[] = {device->driver, device->driver_version, device->pci_address};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*facts[i] && canvas_text_width(row.canvas, facts[i]) + 2 <= row.width)
            area_format(&row, STYLE_DIM, "  %s", facts[i]);
}

static void draw_notices(struct area *area, const struct live_state *live, enum style style)
{
    ARRAY_EACH (notice, &live->notices) {
        int rows = canvas_text_width(area->canvas, notice->message) > area->width ? 2 : 1;
        if (area->height > 12)
            area_paragraph(area_take_top(area, rows), style, notice->message);
    }
}

/* As one long page, which the state has scrolled. Frees the panels. */
static void draw_stacked(struct area area, struct top_state *state, struct panel *panels, int count)
{
    int rows = 0;
    struct panel_widths widths = {0};
    for (int i = 0; i < count; i++) {
        rows += panels[i].readouts.count ? (int)panels[i].readouts.count + 1 : 0;
        panel_measure(&widths, area.canvas, &panels[i]);
    }
    state->scroll = MAX(MIN(state->scroll, rows - area.height), 0);
    for (int i = 0, skipped = state->scroll; i < count; i++) {
        int length = (int)panels[i].readouts.count;
        if (skipped < length && area.height > 0)
            draw_panel_from(area_take_top(&area, length - skipped + 1), &panels[i], skipped,
                            widths);
        skipped = MAX(skipped - (length ? length + 1 : 0), 0);
        ARRAY_FREE(&panels[i].readouts);
    }
}

void draw_details_page(struct area area, struct top_state *state, const struct live_state *live)
{
    struct panel panels[PANEL_COUNT] = {0};
    const struct live_gpu *gpu = top_shown_gpu(state, live);
    gpu = gpu || live->gpus.count == 0 ? gpu : live->gpus.items[0];
    if (gpu) {
        draw_gpu_title(&area, gpu);
        panels_of_gpu(panels, live, gpu);
    }
    panel_of_host(&panels[PANEL_HOST], live);
    draw_notices(&area, live, STYLE_WARNING);
    draw_stacked(area, state, panels, PANEL_COUNT);
}

void draw_probes_page(struct area area, struct top_state *state, const struct live_state *live)
{
    struct panel panels[2] = {0};
    panel_of_driver_jobs(&panels[0], live);
    panel_of_probes(&panels[1], live);
    if (panels[0].readouts.count + panels[1].readouts.count == 0) {
        draw_heading(&area, panels[1].title, "");
        area_paragraph(area, STYLE_DIM,
                       _("No process on a GPU has probes. Name another with --filter PID."));
    }
    draw_stacked(area, state, panels, COUNT_OF(panels));
}

void draw_threads_page(struct area area, struct top_state *state, const struct live_state *live)
{
    struct buffer title = {0};
    const char *name = "";
    ARRAY_EACH (row, &live->processes)
        name = row->pid == state->selected_pid ? row->name : name;
    buffer_format(&title, _("Threads of %s (pid %d)"), name, state->selected_pid);
    draw_heading(&area, buffer_string(&title), "/proc/PID/task");
    draw_thread_table(area, state, live);
    buffer_free(&title);
}

void draw_help_page(struct area area, struct top_state *state)
{
    enum when {
        ALWAYS,
        LIVE,
        REPLAY
    };
    static const struct {
        enum when when;
        const char *keys, *words;
    } lines[] = {
        {ALWAYS, "q Esc", N_("quit")},
        {ALWAYS, "?", N_("this help; any key closes it")},
        {ALWAYS, "0-9 Tab", N_("pick a GPU, or the next one")},
        {ALWAYS, "o", N_("the overview of all GPUs")},
        {ALWAYS, "d", N_("details: every readout, with its source")},
        {ALWAYS, "k", N_("jobs, kernels and probes")},
        {ALWAYS, "↑ ↓ PgUp PgDn", N_("select a process, or scroll")},
        {ALWAYS, "Enter", N_("its threads, and back")},
        {ALWAYS, "s r", N_("sort by the next column; reverse")},
        {ALWAYS, "/", N_("filter by name, user, pid or container")},
        {LIVE, "w", N_("save the last five minutes as a recording")},
        {REPLAY, "Space", N_("pause, or play")},
        {REPLAY, "← → < >", N_("seek by 5 s, or by a minute")},
        {REPLAY, "Home End", N_("the start, or the end")},
        {REPLAY, "+ -", N_("speed")},
        {REPLAY, "n p", N_("the next episode, or the previous")},
        {ALWAYS, "", ""},
        {ALWAYS, N_("busy"), N_("time with any work running, not how full the chip is")},
        {ALWAYS, N_("avg"), N_("averaged by the driver or the firmware")},
        {ALWAYS, N_("estimate"), N_("worked out from other figures")},
        {ALWAYS, N_("proxy"), N_("another quantity stands in")},
        {ALWAYS, "n/a", N_("not measured; gpuwhy doctor says what would help")},
    };
    enum when left_out = state->playback.explanation ? LIVE : REPLAY;
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        count += lines[i].when != left_out;
    draw_heading(&area, _("Help"), "gpuwhy " GPUWHY_VERSION);
    state->scroll = MAX(MIN(state->scroll, count - area.height), 0);
    for (size_t i = 0, skipped = 0; i < COUNT_OF(lines); i++) {
        if (lines[i].when == left_out || skipped++ < (size_t)state->scroll)
            continue;
        struct area row = area_take_top(&area, 1);
        struct area keys = area_take_left(&row, MIN(16, row.width / 3));
        area_write(&keys, STYLE_ACCENT, *lines[i].keys ? translate(lines[i].keys) : "");
        area_write(&row, STYLE_PLAIN, *lines[i].words ? translate(lines[i].words) : "");
    }
}

enum {
    GAP = 2,
    NARROWEST_PANEL = 37,
    NARROWEST_CHART = 30,
    LOWEST_CHART = 4,
    HIGHEST_CHART = 14,
    ROOMY_HEIGHT = 28, /* from here on, the host has a panel and the bands stand apart */
};

/* A band of the page. It gets its least, then what it would like, then its most, as rows last. */
struct band {
    int least, liked, most;
    int rows;
};

/* In order of need. */
static void share_rows(struct band *bands, size_t count, int rows)
{
    for (size_t i = 0; i < count; i++) {
        int least = MIN(bands[i].least, bands[i].most);
        bands[i].rows = least <= rows ? least : i == 0 || rows >= 3 ? rows : 0;
        rows -= bands[i].rows;
    }
    for (int is_most = 0; is_most < 2; is_most++) {
        for (int before = 0; rows != before;) {
            before = rows;
            for (struct band *band = bands; band < bands + count && rows > 0; band++) {
                bool grows = band->rows > 0 &&
                             band->rows < (is_most ? band->most : MIN(band->liked, band->most));
                band->rows += grows;
                rows -= grows;
            }
        }
    }
}

static struct area take_column(struct area *area, int columns_left)
{
    struct area column =
        area_take_left(area, (area->width - GAP * (columns_left - 1)) / columns_left);
    area_take_left(area, GAP);
    return column;
}

/* Which column each panel is in. */
struct grid {
    const struct panel *panels;
    int panel_count, column_count;
    int columns[PANEL_COUNT];
};

/* With no panel higher than `limit`. */
static int column_height(const struct grid *grid, int column, int limit)
{
    int height = 0;
    for (int id = 0; id < grid->panel_count; id++)
        if (grid->columns[id] == column)
            height += MIN((int)grid->panels[id].readouts.count + 1, limit);
    return height;
}

static int grid_height(const struct grid *grid, int limit)
{
    int height = 0;
    for (int column = 0; column < grid->column_count; column++)
        height = MAX(height, column_height(grid, column, limit));
    return height;
}

/* Each panel in turn goes to the column that is shortest so far. */
static struct grid arrange(const struct panel *panels, int count, int width)
{
    struct grid grid = {.panels = panels};
    grid.column_count = CLAMP((width + GAP) / (NARROWEST_PANEL + GAP), 1, count);
    for (; grid.panel_count < count; grid.panel_count++) {
        int *best = &grid.columns[grid.panel_count];
        for (int column = 1; column < grid.column_count; column++)
            if (column_height(&grid, column, INT16_MAX) < column_height(&grid, *best, INT16_MAX))
                *best = column;
    }
    return grid;
}

static void draw_panels(struct area area, const struct grid *grid)
{
    for (int column = 0; column < grid->column_count; column++) {
        struct area place = take_column(&area, grid->column_count - column);
        struct band bands[PANEL_COUNT] = {0};
        for (int id = 0; id < grid->panel_count; id++)
            if (grid->columns[id] == column)
                bands[id] = (struct band){2, 4, (int)grid->panels[id].readouts.count + 1, 0};
        share_rows(bands, PANEL_COUNT, place.height);
        for (int id = 0; id < grid->panel_count; id++)
            if (bands[id].rows > 0)
                draw_panel(area_take_top(&place, bands[id].rows), &grid->panels[id], false);
    }
}

static void draw_gpu_chart(struct area area, const struct live_state *live,
                           const struct live_gpu *gpu, enum trend trend, enum gpu_metric metric,
                           const char *title)
{
    struct buffer source = {0};
    words_origin(&source, gpu->device.origins[metric]);
    draw_chart(area,
               (struct chart_data){live, gpu->history, trend,
                                   trend == TREND_LOAD ? STYLE_ACCENT : STYLE_SECOND_ACCENT},
               title, buffer_string(&source));
    buffer_free(&source);
}

static void draw_gpu_charts(struct area area, const struct live_state *live,
                            const struct live_gpu *gpu)
{
    if (area.width >= 2 * NARROWEST_CHART + GAP) {
        struct area second = area_take_right(&area, area.width * 2 / 5);
        area_take_right(&area, GAP);
        /* APUs do not measure the bus, and an empty chart would only take room. */
        if (gpu->device.origins[GPU_MEM_UTIL] || is_present(gpu->row.values[GPU_MEM_UTIL]) ||
            !is_present(gpu->row.values[GPU_VRAM_USED_PCT]))
            draw_gpu_chart(second, live, gpu, TREND_MEMORY_ACTIVITY, GPU_MEM_UTIL, _("Memory bus"));
        else
            draw_gpu_chart(second, live, gpu, TREND_VRAM, GPU_VRAM_USED_PCT, "VRAM");
    }
    draw_gpu_chart(area, live, gpu, TREND_LOAD, GPU_UTIL, _("GPU busy"));
}

static int charts_across(const struct live_state *live, int width)
{
    int fitting = MAX((width + GAP) / (NARROWEST_CHART + GAP), 1);
    int rows = ((int)live->gpus.count + fitting - 1) / fitting;
    return ((int)live->gpus.count + rows - 1) / rows;
}

static void draw_chart_grid(struct area area, const struct live_state *live)
{
    int across = charts_across(live, area.width);
    int down = ((int)live->gpus.count + across - 1) / across;
    for (int first = 0; down > 0 && area.height >= 2 * down; first += across, down--) {
        struct area row = area_take_top(&area, area.height / down);
        for (int i = first; i < MIN(first + across, (int)live->gpus.count); i++) {
            char title[32];
            snprintf(title, sizeof title, "GPU %d:", live->gpus.items[i]->row.index);
            draw_gpu_chart(take_column(&row, first + across - i), live, live->gpus.items[i],
                           TREND_LOAD, GPU_UTIL, title);
        }
    }
}

/* The host's first readouts, side by side. */
static void draw_host_line(struct area area, const struct panel *host)
{
    area_write(&area, STYLE_HEADING, host->title);
    ARRAY_EACH (readout, &host->readouts) {
        if (canvas_text_width(area.canvas, readout->label) +
                canvas_text_width(area.canvas, readout->text) + 4 >
            area.width)
            break;
        area_format(&area, STYLE_PLAIN, "   %s ", readout->label);
        area_write(&area, style_of_tone(readout->tone, STYLE_BOLD), readout->text);
    }
}

enum band_id {
    READOUTS,
    PROCESSES,
    CHARTS,
    HOST_LINE,
    JOBS,
    PROBES,
    BAND_COUNT
};

struct main_page {
    const struct live_state *live;
    struct panel panels[PANEL_COUNT], jobs, probes;
    struct band bands[BAND_COUNT];
    int gap; /* rows after the charts, and after the readouts */
};

static struct area take_band(struct area *area, const struct main_page *page, enum band_id id)
{
    struct area band = area_take_top(area, page->bands[id].rows);
    if (id == CHARTS || id == READOUTS)
        area_take_top(area, page->gap);
    return band;
}

static void draw_one_gpu(struct area *area, struct main_page *page, const struct live_gpu *gpu)
{
    draw_gpu_title(area, gpu);
    panels_of_gpu(page->panels, page->live, gpu);
    struct grid grid = arrange(page->panels, page->gap ? PANEL_COUNT : PANEL_HOST, area->width);
    page->bands[READOUTS] = (struct band){MIN(grid_height(&grid, 4), MAX(area->height - 11, 5)),
                                          grid_height(&grid, 7), grid_height(&grid, INT16_MAX), 0};
    page->bands[HOST_LINE].most = !page->gap;
    share_rows(page->bands, BAND_COUNT, area->height - 2 * page->gap);
    draw_gpu_charts(take_band(area, page, CHARTS), page->live, gpu);
    draw_panels(take_band(area, page, READOUTS), &grid);
}

static void draw_overview(struct area *area, struct main_page *page)
{
    struct band *bands = page->bands;
    int count = (int)page->live->gpus.count;
    int across = charts_across(page->live, area->width);
    int down = (count + across - 1) / across;
    int rows = area->height - 2 * page->gap;
    bands[READOUTS] = (struct band){count + 1, count + 1, count + 1, 0};
    bands[CHARTS] = (struct band){3 * down, 6 * down, HIGHEST_CHART * down, 0};
    if (bands[READOUTS].least + bands[PROCESSES].least + bands[CHARTS].least >= rows)
        bands[CHARTS].most = 0;
    share_rows(bands, BAND_COUNT, rows);
    draw_gpu_table(take_band(area, page, READOUTS), page->live);
    draw_chart_grid(take_band(area, page, CHARTS), page->live);
}

static void draw_host_alone(struct area *area, struct main_page *page)
{
    const struct live_state *live = page->live;
    int rows = (int)page->panels[PANEL_HOST].readouts.count + 1;
    draw_notices(area, live, STYLE_DIM);
    page->bands[READOUTS] = (struct band){3, rows, rows, 0};
    page->bands[HOST_LINE].most = 0;
    share_rows(page->bands, BAND_COUNT, area->height - 2 * page->gap);
    draw_chart(take_band(area, page, CHARTS),
               (struct chart_data){live, live->host_history, TREND_LOAD, STYLE_ACCENT}, "CPU",
               "/proc/stat");
    draw_panel(take_band(area, page, READOUTS), &page->panels[PANEL_HOST], false);
}

void draw_main_page(struct area area, const struct top_state *state, const struct live_state *live)
{
    const struct live_gpu *gpu = top_shown_gpu(state, live);
    process_listing listing = top_list_processes(state, live);
    struct main_page page = {.live = live, .gap = area.height >= ROOMY_HEIGHT};
    panel_of_host(&page.panels[PANEL_HOST], live);
    panel_of_probes(&page.probes, live);
    panel_of_driver_jobs(&page.jobs, live);
    int probe_count = (int)page.probes.readouts.count;
    page.bands[PROCESSES] = (struct band){3, 7, MAX((int)listing.count, 1) + 1, 0};
    page.bands[CHARTS] =
        (struct band){LOWEST_CHART, MAX(area.height / 4, LOWEST_CHART), HIGHEST_CHART, 0};
    page.bands[HOST_LINE] = (struct band){1, 1, 1, 0};
    /* Of a fixed height, or the page would jump as jobs come and go. */
    page.bands[JOBS] = (struct band){3, 6, live->driver_jobs.are_timed ? 6 : 0, 0};
    page.bands[PROBES] = (struct band){3, 8, probe_count ? probe_count + 1 : 0, 0};

    if (gpu)
        draw_one_gpu(&area, &page, gpu);
    else if (live->gpus.count > 0)
        draw_overview(&area, &page);
    else
        draw_host_alone(&area, &page);
    draw_host_line(take_band(&area, &page, HOST_LINE), &page.panels[PANEL_HOST]);
    draw_panel(take_band(&area, &page, JOBS), &page.jobs, true);
    draw_panel(take_band(&area, &page, PROBES), &page.probes, true);
    if (area.height >= 2)
        draw_process_table(area, state, live, &listing);

    for (int id = 0; id < PANEL_COUNT; id++)
        ARRAY_FREE(&page.panels[id].readouts);
    ARRAY_FREE(&page.jobs.readouts);
    ARRAY_FREE(&page.probes.readouts);
    ARRAY_FREE(&listing);
}
