/* gpuwhy top */
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/platform.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/environment.h"
#include "cli/input/input.h"
#include "cli/record/record_options.h"
#include "cli/system/console.h"
#include "cli/system/result_file.h"
#include "cli/system/stop_signals.h"
#include "cli/top/screen.h"
#include "cli/top/top_live.h"
#include "cli/top/top_player.h"
#include "views/json/live_json.h"
#include "views/terminal.h"
#include "views/text/live_text.h"
#include "views/top/layout.h"
#include "views/verdict.h"

/* Long enough for every rate, and short enough to go unnoticed. */
static const int64_t once_interval_ns = 250 * NS_PER_MS;

struct top {
    struct record_settings record;
    const char *run; /* of a recording */
    bool is_once, wants_json;
    int stop_fd;
    struct top_state state;
    struct canvas canvas;
    struct top_live live;
    struct top_player player;
};

static void draw(struct top *top, const struct live_state *live)
{
    int width, height;
    screen_size(&width, &height);
    top_draw(&top->canvas, width, height, &top->state, live);
}

/* Gives false to quit. */
static bool take_keys(struct top *top, const struct live_state *live)
{
    for (uint32_t key; (key = screen_key()) != NO_KEY;) {
        enum top_action action =
            key == REDRAW_KEY ? ACTION_NONE : top_press(&top->state, live, key);
        if (action == ACTION_QUIT)
            return false;
        if (action == ACTION_SAVE) {
            top->live.wants_save = true;
            TEXT_COPY(top->state.message, _("saving"));
        }
    }
    return true;
}

/* Until there is a key, news or a change of size. Gives false on a signal or a hang-up. */
static bool wait_for_news(const struct top *top, int news_fd, int timeout_ms)
{
    struct pollfd fds[] = {
        {STDIN_FILENO, POLLIN, 0}, {top->stop_fd, POLLIN, 0}, {news_fd, POLLIN, 0}};
    char news[64];
    /* A change of size just before the call does not end it. */
    platform_poll(fds, COUNT_OF(fds),
                  screen_suspend_if_asked() ? 0
                  : timeout_ms < 0          ? 2000
                                            : timeout_ms);
    if (screen_suspend_if_asked())
        platform_poll(fds, COUNT_OF(fds), 0);
    while (fds[2].revents && read(news_fd, news, sizeof news) == sizeof news)
        continue;
    return !fds[1].revents && !(fds[0].revents & ~POLLIN);
}

static bool show_live(struct top *top, struct error *error)
{
    struct top_live *live = &top->live;
    if (!top_live_start(live, &top->record.live, error))
        return false;
    for (bool goes_on = true; goes_on;) {
        pthread_mutex_lock(&live->lock);
        goes_on = take_keys(top, &live->live) && !live->has_ended;
        if (live->news.message[0])
            TEXT_COPY(top->state.message, live->news.message);
        live->news.message[0] = '\0';
        live->shown_pid = top->state.page == PAGE_THREADS ? top->state.selected_pid : 0;
        draw(top, &live->live);
        pthread_mutex_unlock(&live->lock);
        /* A slow terminal must not hold up the sampler. */
        screen_show(&top->canvas);
        goes_on = goes_on && wait_for_news(top, live->ticked[0], -1);
    }
    screen_close();
    top_live_stop(live);

    pthread_mutex_lock(&live->lock);
    ARRAY_EACH (outcome, &live->saves)
        console_notice(outcome);
    *error = live->failure;
    pthread_mutex_unlock(&live->lock);
    return !error->message[0];
}

static bool show_recording(struct top *top, struct error *error)
{
    struct top_player *player = &top->player;
    struct playback *playback = &top->state.playback;
    do {
        if (!take_keys(top, &player->live))
            break;
        if (!top_player_follow(player, playback, error))
            return false;
        draw(top, &player->live);
        screen_show(&top->canvas);
    } while (wait_for_news(top, -1, top_player_wait_ms(player, playback)));
    return true;
}

/* `whole` is NULL when live. */
static bool print(const struct top *top, const struct live_state *live,
                  const struct explanation *whole, struct error *error)
{
    struct buffer text = {0};
    if (top->wants_json) {
        translate_use_catalogue(NULL);
        live_json(&text, live);
    } else {
        live_text(&text, live);
    }
    if (whole && !top->wants_json) {
        struct buffer verdict = {0};
        words_verdict(&verdict, whole);
        buffer_char(&text, '\n');
        terminal_wrapped(&text, buffer_string(&verdict), 0, 100);
        buffer_free(&verdict);
    }
    bool is_printed = result_print(&text, error);
    buffer_free(&text);
    return is_printed;
}

static bool print_live(struct top *top, struct error *error)
{
    struct live_options *options = &top->record.live;
    struct live_state *live = &top->live.live;
    options->interval_ns = MIN(options->interval_ns, once_interval_ns);
    options->duration_ns = once_interval_ns;
    struct feed *feed = live_open(options, error);
    if (!feed)
        return false;
    ARRAY_EACH (notice, &feed->info->notices)
        console_notice(notice);
    for (const struct tick *tick; (tick = feed->next(feed));)
        live_state_add(live, feed->info, tick);
    live_state_judge(live);
    feed->close(feed);
    return print(top, live, NULL, error);
}

/* Gives false if one table is to be printed instead. */
static bool open_screen(struct top *top)
{
    struct error ignored;
    return !top->is_once && !top->wants_json && screen_is_possible() &&
           (top->stop_fd = stop_signals_catch(&ignored)) >= 0 && screen_open(&top->canvas.is_ascii);
}

static bool replay(struct top *top, const char *name, struct error *error)
{
    struct live_options *live = &top->record.live;
    struct input input = {
        .options = {{.progress = live->progress, .gpus = live->gpu.selected}, top->run},
        .wants_all_series = true,
        .is_for_viewing = true};
    const struct explanation *whole = &input.explained.explanation;
    bool succeeded = input_open(&input, name, error) && input_explain(&input, error);
    struct playback *playback = &top->state.playback;
    *playback = (struct playback){whole, whole->start_ns, 1, false};
    top->player.feed = input.feed;
    top->player.wanted_gpus = live->gpu.selected;
    if (succeeded && open_screen(top)) {
        succeeded = show_recording(top, error);
    } else if (succeeded) {
        playback->position_ns = whole->end_ns;
        succeeded = top_player_follow(&top->player, playback, error) &&
                    print(top, &top->player.live, whole, error);
    }
    screen_close();
    live_state_free(&top->player.live);
    input_close(&input);
    return succeeded;
}

static bool watch(struct top *top, const struct invocation *invocation, struct error *error)
{
    struct live_options *live = &top->record.live;
    live->follows_gpus = true;
    live->stacks = STACKS_FOR_WATCHING;
    if (!record_settings_resolve(&top->record, invocation, error) ||
        !record_resolve_driver_jobs(&top->record, invocation, error))
        return false;
    if (!open_screen(top))
        return print_live(top, error);
    live->gpu.request.grbm = environment_allows_grbm();
    live->gpu.request.is_sparing = true;
    /* Its lines would land in the middle of the screen. */
    if (console_columns(STDERR_FILENO) > 0)
        live->gpu.log_refresh = NULL;
    bool succeeded = show_live(top, error);
    screen_close();
    return succeeded;
}

/* A sampler that is stuck goes on using it, so it is never freed. */
static struct top session = {.state.gpu = ALL_GPUS};

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "once", NULL, N_("print one table, as into a pipe"),
         .offset = offsetof(struct top, is_once)},
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct top, wants_json)},
        {0, "ascii", NULL, N_("draw with ASCII characters only"),
         .offset = offsetof(struct top, canvas.is_ascii)},
    };
    record_settings_init(&session.record);
    OPTIONS_ADD(options, specs, &session);
    record_watching_options(options, &session.record);
    record_driver_job_options(options, &session.record);
    input_run_option(options, &session.run);
}

static bool run_top(struct invocation *invocation, struct error *error)
{
    const char *recording = invocation->words.items[0];
    if (session.run && !recording)
        return error_usage(error, "--run needs a recording");
    return recording ? replay(&session, recording, error) : watch(&session, invocation, error);
}

static const struct help_entry variables[] = {
    {"NO_COLOR", N_("use no colours")},
    {"GPUWHY_NO_GRBM", N_("AMD: do not sample the load from a register")},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = N_("watch the GPUs live, or replay a recording"),
    .synopsis = N_("[RECORDING] [OPTION]..."),
    .description =
        N_("Shows the GPUs, their processes and threads, and why a GPU is idle. With a\n"
           "RECORDING, replays it. ? lists the keys, w saves the last minutes, q quits."),
    .examples = "gpuwhy top -i 100\n"
                "gpuwhy top --once --json\n"
                "gpuwhy top train.csv",
    .operands = ONE_RECORDING,
    .variables = variables,
    .common_options = {"gpu", "filter", "interval", "once", "json"},
    .declare = declare,
    .run = run_top,
};
