/* gpuwhy stacks */
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/command.h"
#include "cli/perf/perf.h"
#include "cli/replay/study.h"
#include "cli/system/result_file.h"
#include "recording/read/json_reader.h"
#include "recording/read/timestamps.h"
#include "views/text/stacks_text.h"

static const int64_t day_ns = 86400 * NS_PER_S;

static struct settings {
    bool wants_folded;
    size_t top;
    const char *run;
} settings = {.top = 15};

/* The zone in which it was recorded; for monitor's files, which do not say, our own. */
static struct time_hint zone_of(const struct recording_files *files, int64_t start_ns)
{
    struct json_reader events = {0};
    struct time_hint hint = {0};
    struct error ignored;
    if (*files->paths[FILE_EVENTS] &&
        json_reader_open(&events, files->paths[FILE_EVENTS], &ignored) &&
        json_reader_advance(&events, &ignored))
        hint = json_reader_zone(&events);
    hint.near_ns = start_ns;
    json_reader_close(&events);
    return hint;
}

/* One without a date is taken on the day on which sampling began. */
static bool parse_time(const char *text, struct time_hint hint, int64_t *epoch_ns,
                       struct error *error)
{
    char whole[64];
    struct tm day = {0};
    time_t seconds = (time_t)(hint.near_ns / NS_PER_S + hint.utc_offset_s);
    (hint.is_known ? gmtime_r : localtime_r)(&seconds, &day);
    size_t length = strchr(text, '-') ? 0 : strftime(whole, sizeof whole, "%Y-%m-%dT", &day);
    text_copy(whole + length, sizeof whole - length, text);
    return row_clock_read(&(struct row_clock){.hint = hint}, whole, "", epoch_ns) == TIME_READ ||
           error_usage(
               error, "'%s' is no time; write 14:10:24, 14:10:24.500 or 2026-01-31T14:10:24", text);
}

static bool parse_window(const char *from, const char *to, struct time_hint hint,
                         struct stack_window *window, struct error *error)
{
    if (!parse_time(from, hint, &window->from_ns, error) ||
        !parse_time(to, hint, &window->until_ns, error))
        return false;
    /* A run may go past midnight. */
    if (!strchr(to, '-') && window->until_ns < window->from_ns - day_ns / 2)
        window->until_ns += day_ns;
    if (window->until_ns == window->from_ns)
        window->until_ns += NS_PER_S;
    if (!strchr(from, '-') && !strchr(to, '-') && window->until_ns < hint.near_ns) {
        window->from_ns += day_ns;
        window->until_ns += day_ns;
    }
    return window->from_ns < window->until_ns || error_usage(error, "%s is before %s", to, from);
}

/* The samples are perf's, so the rest of the recording is read only to say whether it is whole. */
static bool find_files(const char *name, struct recording_files *files, struct error *error)
{
    struct choice choice;
    struct study study = {0};
    if (!study_choose(name, settings.run, &choice, error))
        return false;
    *files = choice.found.ranks.items[0];
    ARRAY_FREE(&choice.found.ranks);
    if (study_open_files(&study, files, EVERY_RUN, error))
        study_run(&study, error);
    study_close(&study);
    return true;
}

static bool run_stacks(struct invocation *invocation, struct error *error)
{
    const word_list *words = &invocation->words;
    if (words->count < 3 || words->count > 4)
        return error_usage(error,
                           "stacks takes a recording, two times and perhaps a thread; see --help");
    struct recording_files files;
    struct stack_window window = {0};
    int64_t start_ns;
    const char *from = words->items[1], *to = words->items[2];
    const char *thread = words->count > 3 ? words->items[3] : NULL;
    if (!find_files(words->items[0], &files, error) ||
        !perf_find_start(files.prefix, &start_ns, error) ||
        !parse_window(from, to, zone_of(&files, start_ns), &window, error))
        return false;
    struct buffer text = {0};
    bool is_shown = perf_read(files.prefix, thread, &window, 1, error);
    if (is_shown && window.samples.total == 0)
        is_shown =
            thread
                ? error_set(error,
                            "there are no samples of '%s' from %s to %s; only running threads are "
                            "sampled",
                            thread, from, to)
                : error_set(error,
                            "there are no samples from %s to %s; only running threads are sampled",
                            from, to);
    if (settings.wants_folded)
        stacks_folded(&text, &window.samples);
    else
        stacks_text(&text, &window.samples, settings.top);
    is_shown = is_shown && result_print(&text, error);
    buffer_free(&text);
    stack_tally_free(&window.samples);
    return is_shown;
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "folded", NULL, N_("print each stack on a line, for flame graph tools"),
         .offset = offsetof(struct settings, wants_folded)},
        {'t', "top", "N", N_("rows in each table (15)"), .offset = offsetof(struct settings, top),
         .apply = options_set_top},
    };
    OPTIONS_ADD(options, specs, &settings);
    study_run_option(options, &settings.run);
}

const struct command stacks_command = {
    .name = "stacks",
    .summary = N_("say where the threads ran in part of a recording"),
    .synopsis = N_("RECORDING FROM TO [THREAD] [OPTION]..."),
    .description =
        N_("Says where the threads ran between two times, in a recording made with --perf.\n"
           "The times are as the CSVs show them, with or without the date. THREAD is part of\n"
           "a name, or an id."),
    .examples = "gpuwhy stacks game 14:10:24 14:10:26.500 AssetLoader",
    .operands = RECORDINGS,
    .declare = declare,
    .run = run_stacks,
};
