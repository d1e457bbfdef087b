#include "views/top/tables.h"

#include <math.h>
#include <stdio.h>

#include "base/translate.h"
#include "views/code_words.h"
#include "views/process_words.h"
#include "views/top/canvas.h"
#include "views/why_words.h"

/* How a table shares out its width. */

struct column {
    const char *title;
    int width;      /* the least; 0 leaves it out */
    int most_width; /* if it takes a share of what is left over */
    int worth;      /* the lowest goes first */
    bool is_left;
};

static int total_width(const struct column *columns, int count)
{
    int total = -1;
    for (int i = 0; i < count; i++)
        total += columns[i].width + (columns[i].width > 0);
    return total;
}

static void drop_until_they_fit(struct column *columns, int count, int width)
{
    while (total_width(columns, count) > width) {
        struct column *least = NULL;
        int left = 0;
        for (struct column *column = columns; column < columns + count; column++) {
            left += column->width > 0;
            least = column->width && (!least || column->worth < least->worth) ? column : least;
        }
        if (!least || left == 1)
            return;
        least->width = 0;
    }
}

/* Takes the next cell off a row. */
static struct area column_cell(struct area *row, const struct column *column)
{
    struct area cell = area_take_left(row, column->width);
    area_take_left(row, column->width > 0);
    return cell;
}

static void column_text(struct area *row, const struct column *column, enum style style,
                        const char *text)
{
    struct area cell = column_cell(row, column);
    if (column->is_left)
        area_write(&cell, style, text);
    else
        area_write_right(&cell, style, text);
}

/* Changes the widths to fit, and draws the head, with a mark on the column `sorted` or on none. */
static void columns_fit(struct area head, struct column *columns, int count, int sorted,
                        bool is_rising)
{
    drop_until_they_fit(columns, count, head.width);
    int spare = head.width - total_width(columns, count);
    for (int before = 0; spare != before;) {
        before = spare;
        for (int i = 0; i < count && spare > 0; i++) {
            bool grows = columns[i].width > 0 && columns[i].width < columns[i].most_width;
            columns[i].width += grows;
            spare -= grows;
        }
    }
    area_fill(head, ' ', STYLE_BAND);
    for (int i = 0; i < count; i++) {
        char title[64];
        snprintf(title, sizeof title, "%s%s", columns[i].title,
                 i != sorted ? ""
                 : is_rising ? "▴"
                             : "▾");
        column_text(&head, &columns[i], STYLE_BAND, title);
    }
}

/* An absent one is "-". */
static void column_number(struct area *row, const struct column *column, enum style style,
                          struct value value, const char *unit)
{
    char text[48] = "-";
    if (is_present(value))
        snprintf(text, sizeof text, "%.0f%s", CLAMP(value.number, -1e15, 1e15), unit);
    column_text(row, column, is_present(value) || style == STYLE_SELECTED ? style : STYLE_DIM,
                text);
}

static void draw_share(struct area *row, const struct column *column, struct value percent,
                       enum style style)
{
    struct area cell = column_cell(row, column);
    if (is_present(percent))
        draw_bar(cell, percent.number / 100, style);
}

static void note_hidden_rows(struct area head, int count)
{
    char note[16];
    snprintf(note, sizeof note, " +%d", count);
    if (count > 0)
        area_write_right(&head, STYLE_BAND, note);
}

static void draw_gpu_row(struct area row, const struct column *column,
                         const struct live_state *live, const struct live_gpu *gpu)
{
    const struct value *values = gpu->row.values;
    struct buffer text = {0};
    column_number(&row, column++, STYLE_HEADING, measured(gpu->row.index), "");
    column_text(&row, column++, STYLE_PLAIN, gpu->row.name);
    column_number(&row, column++, STYLE_BOLD, values[GPU_UTIL], "%");
    draw_share(&row, column++, values[GPU_UTIL], STYLE_ACCENT);
    if (is_present(values[GPU_VRAM_USED]) && is_present(values[GPU_VRAM_TOTAL]))
        buffer_format(&text, "%.0f/%.0f", values[GPU_VRAM_USED].number,
                      values[GPU_VRAM_TOTAL].number);
    column_text(&row, column++, STYLE_PLAIN, text.length ? buffer_string(&text) : "-");
    draw_share(&row, column++, values[GPU_VRAM_USED_PCT], STYLE_SECOND_ACCENT);
    int reasons = throttle_reasons(values[GPU_THROTTLE]);
    column_number(&row, column++, reasons & ~THROTTLE_POWER ? STYLE_BAD : STYLE_PLAIN,
                  values[GPU_TEMP], " C");
    column_number(&row, column++, reasons & THROTTLE_POWER ? STYLE_WARNING : STYLE_PLAIN,
                  values[GPU_POWER], " W");
    column_number(&row, column++, STYLE_PLAIN, values[GPU_SM_CLOCK], "");
    buffer_clear(&text);
    enum tone tone = why_brief(&text, live, &gpu->why);
    column_text(&row, column, style_of_tone(tone, STYLE_PLAIN), buffer_string(&text));
    buffer_free(&text);
}

void draw_gpu_table(struct area area, const struct live_state *live)
{
    int longest_name = 8;
    ARRAY_EACH (gpu, &live->gpus)
        longest_name = MAX(longest_name, canvas_text_width(area.canvas, (*gpu)->row.name));
    struct column columns[] = {
        {"GPU", 3, 0, 9, false},
        {_("NAME"), MIN(longest_name, area.width / 4), longest_name, 6, true},
        {_("BUSY"), 4, 0, 8, false},
        {"", 6, 30, 2, true},
        {"VRAM MiB", 13, 0, 5, false},
        {"", 6, 20, 1, true},
        {"TEMP", 5, 0, 4, false},
        {_("POWER"), 6, 0, 3, false},
        {"MHz", 4, 0, 0, false},
        {_("WHY"), 12, 16, 7, true},
    };
    struct area head = area_take_top(&area, 1);
    columns_fit(head, columns, COUNT_OF(columns), -1, false);
    note_hidden_rows(head, (int)live->gpus.count - area.height);
    ARRAY_EACH (gpu, &live->gpus)
        if (area.height > 0)
            draw_gpu_row(area_take_top(&area, 1), columns, live, *gpu);
}

enum process_column {
    PID,
    USER,
    CARD,
    RANK,
    TYPE,
    LOAD,
    VRAM,
    GTT,
    CPU,
    RSS,
    NAME,
    LINE,
    ENGINES,
    CONTAINER,
    PROCESS_COLUMNS
};

static void draw_line(struct area *row, const struct column *column, enum style style,
                      const struct live_state *live, int tid)
{
    const struct site *site = engine_site(live->engine, tid);
    struct buffer text = {0};
    if (site)
        words_frame(&text, &site->line->frame);
    column_text(row, column, style, buffer_string(&text));
    buffer_free(&text);
}

struct title {
    char text[2 * PROCESS_NAME_SIZE];
};

static struct title title_of(const struct live_state *live, const struct process_row *process)
{
    struct title title;
    const char *name = process_name_of(live, process), *script = process->script;
    snprintf(title.text, sizeof title.text, "%s%s%s", *name ? name : _("(unresolved)"),
             *script ? " " : "", script);
    return title;
}

static void draw_process_row(struct area row, const struct column *column,
                             const struct live_state *live, const struct process_row *process,
                             bool is_selected)
{
    enum style style = is_selected              ? STYLE_SELECTED
                       : process->gpu_index < 0 ? STYLE_DIM
                                                : STYLE_PLAIN;
    if (is_selected)
        area_fill(row, ' ', style);
    column_number(&row, column++, style, measured(process->pid), "");
    column_text(&row, column++, style, process->user);
    column_number(
        &row, column++, style,
        process->gpu_index < 0 ? absent(ABSENT_UNSUPPORTED) : measured(process->gpu_index), "");
    column_number(&row, column++, style, process->rank, "");
    column_text(&row, column++, style, process->type ? process->type : "-");
    column_number(&row, column++, style, process->util_pct, "%");
    column_number(&row, column++, style, process->vram_mib, " MiB");
    column_number(&row, column++, style, process->gtt_mib, " MiB");
    column_number(&row, column++, style, process->cpu_pct, "%");
    column_number(&row, column++, style, process->rss_mib, " MiB");
    column_text(&row, column++, style == STYLE_PLAIN && process->name[0] ? STYLE_BOLD : style,
                title_of(live, process).text);
    draw_line(&row, column++, style, live, process->pid);
    column_text(&row, column++, style, process->engines);
    column_text(&row, column, style, process->container);
}

void draw_process_table(struct area area, const struct top_state *state,
                        const struct live_state *live, const process_listing *listing)
{
    static const int sorted_columns[ORDER_COUNT] = {VRAM, LOAD, CPU, PID, NAME};
    bool has_gtt = false, has_engines = false, has_containers = false, has_users = false;
    bool has_lines = false, has_ranks = false;
    int longest_name = 12;
    ARRAY_EACH (row, listing) {
        has_lines |= engine_site(live->engine, (*row)->pid) != NULL;
        has_ranks |= is_present((*row)->rank);
        has_gtt |= is_present((*row)->gtt_mib);
        has_engines |= is_present((*row)->util_pct);
        has_containers |= (*row)->container[0] != '\0';
        has_users |= (*row)->user[0] != '\0';
        longest_name = MAX(longest_name, canvas_text_width(area.canvas, title_of(live, *row).text));
    }
    struct column columns[PROCESS_COLUMNS] = {
        [PID] = {"PID", 7, 0, 10, false},
        [USER] = {_("USER"), 8 * has_users, 0, 4, true},
        [CARD] = {"GPU", 3 * (live->gpus.count > 1), 0, 7, false},
        [RANK] = {"RANK", 4 * has_ranks, 0, 7, false},
        [TYPE] = {_("TYPE"), 4, 0, 3, false},
        [LOAD] = {_("BUSY"), 5, 0, 8, false},
        [VRAM] = {"VRAM", 10, 0, 9, false},
        [GTT] = {"GTT", 9 * has_gtt, 0, 5, false},
        [CPU] = {"CPU", 5, 0, 6, false},
        [RSS] = {"RSS", 10, 0, 1, false},
        [NAME] = {_("PROCESS"), MIN(longest_name, MAX(area.width / 4, 12)), MAX(longest_name, 20),
                  11, true},
        [LINE] = {_("LINE"), 22 * has_lines, 48, 5, true},
        [ENGINES] = {_("ENGINES"), 12 * has_engines, 24, 0, true},
        [CONTAINER] = {_("CONTAINER"), 12 * has_containers, 0, 2, true},
    };
    struct area head = area_take_top(&area, 1);
    columns_fit(head, columns, PROCESS_COLUMNS, sorted_columns[state->order],
                (state->order >= BY_PID) != state->is_reversed);
    if (listing->count == 0)
        area_write(&area, STYLE_DIM,
                   state->filter[0] ? _("No process matches the filter.")
                                    : _("No process is in sight."));
    int selected = top_selected_row(state, listing);
    note_hidden_rows(head, (int)listing->count - area.height);
    for (int i = MAX(selected - area.height + 1, 0); i < (int)listing->count && area.height > 0;
         i++)
        draw_process_row(area_take_top(&area, 1), columns, live, listing->items[i], i == selected);
}

static int compare_threads(const void *left, const void *right)
{
    const struct live_thread *a = *(const struct live_thread *const *)left;
    const struct live_thread *b = *(const struct live_thread *const *)right;
    /* Whole percents, or idle threads would keep changing places. */
    int order = COMPARE(round(b->cpu_pct.number), round(a->cpu_pct.number));
    return order ? order : COMPARE(a->tid, b->tid);
}

static void draw_thread_row(struct area row, const struct column *column,
                            const struct live_state *live, const struct live_thread *thread)
{
    enum style state_style = thread->state == 'D'   ? STYLE_BAD
                             : thread->state == 'R' ? STYLE_GOOD
                                                    : STYLE_DIM;
    column_number(&row, column++, STYLE_PLAIN, measured(thread->tid), "");
    column_text(&row, column++, STYLE_BOLD, thread->name);
    column_text(&row, column++, state_style, (char[]){thread->state, '\0'});
    column_number(&row, column++, STYLE_PLAIN, thread->cpu_pct, "%");
    draw_share(&row, column++, thread->cpu_pct, STYLE_ACCENT);
    column_number(&row, column++, thread->queued_pct.number >= 20 ? STYLE_WARNING : STYLE_PLAIN,
                  thread->queued_pct, "%");
    struct buffer waits = {0};
    words_waits(&waits, thread);
    column_text(&row, column++, STYLE_PLAIN, buffer_string(&waits));
    buffer_free(&waits);
    draw_line(&row, column++, STYLE_PLAIN, live, thread->tid);
    column_text(&row, column, STYLE_DIM, thread->wchan);
}

void draw_thread_table(struct area area, struct top_state *state, const struct live_state *live)
{
    bool has_lines = false;
    ARRAY_EACH (thread, &live->threads)
        has_lines |= thread->pid == state->selected_pid && engine_site(live->engine, thread->tid);
    struct column columns[] = {
        {"TID", 7, 0, 6, false},       {"THREAD", 15, 0, 7, true},
        {"S", 1, 0, 3, true},          {"CPU", 4, 0, 5, false},
        {"", 6, 20, 1, true},          {_("QUEUED"), 7, 0, 2, false},
        {_("WAITS"), 14, 32, 4, true}, {_("LINE"), 22 * has_lines, 48, 4, true},
        {"WCHAN", 14, 32, 0, true},
    };
    ARRAY(const struct live_thread *) threads = {0};
    ARRAY_EACH (thread, &live->threads)
        if (thread->pid == state->selected_pid)
            (void)ARRAY_ADD(&threads, thread);
    ARRAY_SORT(&threads, compare_threads);
    columns_fit(area_take_top(&area, 1), columns, COUNT_OF(columns), 3, false);
    if (threads.count == 0)
        area_write(&area, STYLE_DIM,
                   state->playback.explanation ? _("Its threads were not recorded.")
                                               : _("No thread is in sight yet."));
    state->scroll = MAX(MIN(state->scroll, (int)threads.count - area.height), 0);
    for (size_t i = (size_t)state->scroll; i < threads.count && area.height > 0; i++)
        draw_thread_row(area_take_top(&area, 1), columns, live, threads.items[i]);
    ARRAY_FREE(&threads);
}
