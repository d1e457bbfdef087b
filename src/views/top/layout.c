#include "views/top/layout.h"

#include "base/clock.h"
#include "base/translate.h"
#include "views/top/account_band.h"
#include "views/top/pages.h"
#include "views/why_words.h"
#include "views/words.h"

static void draw_gpu_tabs(struct area *row, const struct top_state *state,
                          const struct live_state *live)
{
    const struct live_gpu *shown = top_shown_gpu(state, live);
    if (live->gpus.count < 2 || row->width < 4 * (int)live->gpus.count + 8)
        return;
    area_format(row, shown ? STYLE_DIM : STYLE_BAND, " %s ", _("all"));
    ARRAY_EACH (gpu, &live->gpus) {
        enum style style = (*gpu)->why.state == WHY_STALLED ? STYLE_BAD : STYLE_DIM;
        area_format(row, *gpu == shown ? STYLE_BAND : style, " %d ", (*gpu)->row.index);
    }
}

static void draw_title(struct area row, const struct top_state *state,
                       const struct live_state *live)
{
    char time[TIMESTAMP_SIZE];
    area_write(&row, STYLE_HEADING, "gpuwhy");
    if (live->tick_count == 0)
        return;
    if (row.width >= 24) {
        clock_format_local(live_clock_ns(live), time);
        *strchr(time, '.') = '\0';
        *strchr(time, 'T') = ' ';
        area_write_right(&row, STYLE_DIM, state->playback.explanation ? time : strchr(time, ' '));
        area_take_right(&row, 1);
    }
    if (row.width >= 60 || live->gpus.count < 2)
        area_format(&row, STYLE_PLAIN, "  %.20s", live->host);
    area_take_left(&row, 2);
    draw_gpu_tabs(&row, state, live);
}

/* A recording has been explained with hindsight, which is surer than the live view. */
static bool append_episode(struct buffer *out, const struct top_state *state,
                           const struct live_state *live)
{
    const struct explanation *whole = state->playback.explanation;
    const struct live_gpu *shown = top_shown_gpu(state, live);
    int64_t now_ns = live_time_ns(live);
    ARRAY_EACH (episode, &whole->episodes) {
        if (now_ns <= episode->start_ns || now_ns > episode->end_ns ||
            (shown && episode->gpu >= 0 && episode->gpu != shown->row.index &&
             shown->why.state != WHY_STALLED))
            continue;
        struct buffer length = {0};
        words_seconds(&length, episode->seconds);
        if (live->gpus.count > 1 && episode->gpu >= 0)
            buffer_format(out, "GPU %d: ", episode->gpu);
        buffer_format(out, _("Episode %d of %zu, stalled for %s: "),
                      (int)(episode - whole->episodes.items) + 1, whole->episodes.count,
                      buffer_string(&length));
        why_finding(out, live, episode);
        buffer_char(out, '.');
        buffer_free(&length);
        return true;
    }
    return false;
}

/* It takes more than `least_rows` rather than be cut off. */
static void draw_why(struct area *page, int least_rows, const struct top_state *state,
                     const struct live_state *live)
{
    const struct live_gpu *gpu = top_shown_gpu(state, live);
    struct buffer text = {0};
    enum tone tone = TONE_BAD;
    if (live->tick_count == 0) {
        tone = TONE_ABSENT;
        buffer_text(&text, state->playback.explanation ? _("The recording has no samples.")
                                                       : _("Waiting for the drivers."));
    } else if (!state->playback.explanation || !append_episode(&text, state, live)) {
        tone = gpu ? why_words(&text, live, &gpu->why) : why_of_machine(&text, live);
    }
    enum style style = style_of_tone(tone, STYLE_PLAIN);
    int rows = area_paragraph_rows(page->canvas, page->width - 6, buffer_string(&text));
    struct area area = area_take_top(page, MAX(least_rows, MIN(rows, page->height / 4)));
    if (area.width >= 20) {
        struct area mark = area_take_left(&area, 6);
        area_fill(area_take_left(&mark, 1), U'▌', style);
        area_write(&mark, STYLE_BOLD, "why");
    }
    area_paragraph(area, style, buffer_string(&text));
    buffer_free(&text);
}

static void draw_timeline(struct area row, const struct playback *playback)
{
    const struct explanation *whole = playback->explanation;
    double length_ns = (double)MAX(whole->end_ns - whole->start_ns, 1);
    double done_ns = (double)(playback->position_ns - whole->start_ns);
    area_format(&row, STYLE_BOLD, "%s %gx ", playback->is_paused ? _("‖ paused") : _("▶ playing"),
                playback->speed);
    area_format(&row, STYLE_PLAIN, " %.1f/%.1f s ", done_ns / NS_PER_S, length_ns / NS_PER_S);
    double scale = (row.width - 1) / length_ns;
    draw_bar(row, done_ns / length_ns, STYLE_ACCENT);
    ARRAY_EACH (episode, &whole->episodes) {
        double first = MAX(scale * (double)(episode->start_ns - whole->start_ns), 0);
        double last = MIN(scale * (double)(episode->end_ns - whole->start_ns), row.width);
        for (int x = (int)MIN(first, row.width); x <= last; x++)
            area_put(row, x, 0, U'█', STYLE_BAD);
    }
    area_put(row, (int)CLAMP(scale * done_ns, 0, row.width), 0, U'●', STYLE_BOLD);
}

/* Where it does not fit, the folders of a path go before its file does. */
static void draw_message(struct area row, const char *message)
{
    const char *first = strchr(message, '/');
    if (first && canvas_text_width(row.canvas, message) > row.width)
        area_format(&row, STYLE_WARNING, "%.*s…%s", (int)(first - message), message,
                    strrchr(message, '/'));
    else
        area_write(&row, STYLE_WARNING, message);
}

static void draw_keys(struct area row, const struct top_state *state, const struct live_state *live)
{
    bool is_replay = state->playback.explanation != NULL;
    bool is_main = state->page == PAGE_MAIN;
    const struct {
        bool applies;
        const char *key, *word;
    } keys[] = {
        {true, "?", _("help")},
        {true, "q", _("quit")},
        {!is_main, "Enter", _("back")},
        {is_replay, "Space", _("pause")},
        {is_replay, "n", _("next episode")},
        {is_replay, "←→", _("seek")},
        {is_replay, "+-", _("speed")},
        {live->gpus.count > 1, "0-9", "GPU"},
        {live->gpus.count > 1 && state->gpu != ALL_GPUS, "o", _("overview")},
        {!is_replay, "w", _("save")},
        {is_main, "d", _("details")},
        {is_main, "Enter", _("threads")},
        {is_main, "s", _("sort")},
        {is_main, "/", _("filter")},
        {is_main && live->probes.lines.count > 0, "k", _("probes")},
    };
    if (state->message[0]) {
        draw_message(row, state->message);
        return;
    }
    if (state->is_typing || state->filter[0]) {
        area_format(&row, STYLE_ACCENT, "%s: ", _("filter"));
        area_format(&row, STYLE_BOLD, "%s%s  ", state->filter, state->is_typing ? "_" : "");
    }
    for (size_t i = 0; i < COUNT_OF(keys) && !state->is_typing; i++) {
        int width = canvas_text_width(row.canvas, keys[i].key) +
                    canvas_text_width(row.canvas, keys[i].word);
        if (!keys[i].applies || width + 1 > row.width)
            continue;
        area_write(&row, STYLE_ACCENT, keys[i].key);
        area_format(&row, STYLE_DIM, " %s  ", keys[i].word);
    }
}

/* The overview needs a row for each GPU first. */
static int account_rows(int height, const struct top_state *state, const struct live_state *live)
{
    height -= top_shown_gpu(state, live) ? 0 : MAX((int)live->gpus.count - 8, 0);
    return height >= 44 ? 7 : height >= 32 ? 5 : height >= 24 ? 3 : 0;
}

void top_draw(struct canvas *canvas, int width, int height, struct top_state *state,
              const struct live_state *live)
{
    struct area area = canvas_reset(canvas, width, height);
    draw_title(area_take_top(&area, height >= 8), state, live);
    draw_keys(area_take_bottom(&area, height >= 6 || state->is_typing), state, live);
    if (state->playback.explanation && height >= 10)
        draw_timeline(area_take_bottom(&area, 1), &state->playback);
    if (state->shows_help) {
        draw_help_page(area, state);
        return;
    }
    bool has_spare_row =
        state->page == PAGE_MAIN ? height >= 24 && live->gpus.count < 2 : height >= 16;
    int why_rows = 1 + (height >= 16) + (width < 110 && has_spare_row);
    draw_why(&area, why_rows, state, live);
    if (live->tick_count == 0)
        return;
    /* Of a fixed height, or the page would jump as losses come and go. */
    if (state->page == PAGE_MAIN && width >= 60)
        draw_account(area_take_top(&area, account_rows(height, state, live)),
                     &live->recent.explanation);
    if (state->page == PAGE_DETAILS)
        draw_details_page(area, state, live);
    else if (state->page == PAGE_PROBES)
        draw_probes_page(area, state, live);
    else if (state->page == PAGE_THREADS)
        draw_threads_page(area, state, live);
    else
        draw_main_page(area, state, live);
}
