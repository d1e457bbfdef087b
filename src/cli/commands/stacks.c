/* gpuwhy stacks */
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/command.h"
#include "cli/input/trace_input.h"
#include "cli/perf/perf.h"
#include "cli/system/console.h"
#include "cli/system/result_file.h"
#include "recording/read/json_reader.h"
#include "recording/read/timestamps.h"
#include "views/text/stack_times_text.h"
#include "views/text/stacks_text.h"

static const int64_t day_ns = 86400 * NS_PER_S;

static struct settings {
    bool wants_folded, wants_lost;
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

struct request {
    const char *from, *to, *thread; /* each may be NULL */
    struct input input;
    struct stack_times times;
    struct buffer text;
};

static bool show_perfs(struct request *request, struct error *error)
{
    const struct recording_files *files = &request->input.files;
    const char *thread = request->thread;
    struct stack_window window = {.until_ns = INT64_MAX / 2};
    int64_t start_ns;
    /* The rest of the recording is read only to say whether it is whole. */
    request->input.is_without_perf = true;
    if (request->input.feed)
        input_explain(&request->input, error);
    bool is_read = perf_find_start(files->prefix, &start_ns, error) &&
                   (!request->from || parse_window(request->from, request->to,
                                                   zone_of(files, start_ns), &window, error)) &&
                   perf_read(files->prefix, thread, &window, 1, error);
    const char *from = request->from ? request->from : _("the start");
    const char *to = request->to ? request->to : _("the end");
    if (is_read && window.samples.total == 0)
        is_read =
            thread
                ? error_set(error,
                            "there are no samples of '%s' from %s to %s; only running threads are "
                            "sampled",
                            thread, from, to)
                : error_set(error,
                            "there are no samples from %s to %s; only running threads are sampled",
                            from, to);
    if (settings.wants_folded)
        stacks_folded(&request->text, &window.samples);
    else
        stacks_text(&request->text, &window.samples, settings.top);
    stack_tally_free(&window.samples);
    return is_read;
}

static bool set_window(void *context, int64_t start_ns, struct error *error)
{
    struct request *request = context;
    struct stack_window window = {0};
    if (!request->from || request->times.until_ns)
        return true;
    if (!parse_window(request->from, request->to, zone_of(&request->input.files, start_ns), &window,
                      error))
        return false;
    request->times.from_ns = window.from_ns;
    request->times.until_ns = window.until_ns;
    return true;
}

static bool add_tick(void *context, const struct run_info *info, const struct tick *tick,
                     struct error *error)
{
    struct request *request = context;
    (void)info;
    if (!set_window(request, tick_epoch_ns(tick), error))
        return false;
    stack_times_add(&request->times, tick);
    return true;
}

static bool show_times(struct request *request, const char *name, struct error *error)
{
    const struct stack_times *times = &request->times;
    if (times->list.count == 0)
        return error_set(error, "%s has no stacks of that thread at that time", name);
    if (settings.wants_folded)
        stack_times_folded(&request->text, times, settings.wants_lost);
    else
        stack_times_table(&request->text, times, true, settings.top);
    if (!settings.wants_folded && !settings.wants_lost)
        stack_times_table(&request->text, times, false, settings.top);
    if (request->text.length == 0 && settings.wants_lost) {
        error_set(error, "no GPU time was lost there");
        console_notice(error);
    }
    return true;
}

static bool show_own(struct request *request, struct error *error)
{
    struct input *input = &request->input;
    struct stack_times *times = &request->times;
    input->visit = add_tick;
    input->context = request;
    if (!input_explain(input, error))
        return false;
    bool has_any = times->list.count > 0;
    stack_times_finish(times, &input->explained.explanation);
    const char *path = input->files.paths[FILE_STACKS];
    struct stat status;
    if (!has_any && stat(path, &status) == 0 && status.st_size > 0)
        return error_set(
            error, "%s has no stack that can be read: its first line is damaged or missing", path);
    if (!has_any && input->feed->info->format)
        return error_set(error, "%s is another tool's log, which has no stacks",
                         input->files.prefix);
    if (!has_any)
        return error_set(error,
                         "%s has no stacks; gpuwhy explain says why, if anything kept them from us",
                         input->files.prefix);
    return show_times(request, input->files.prefix, error);
}

static bool show(struct request *request, const char *name, struct error *error)
{
    struct choice choice;
    if (!input_choose_first(name, settings.run, &choice, error))
        return false;
    const struct recording_files *files = &choice.first;
    /*
     * Whoever gives times for a recording with perf's samples wants those, with the kernel's
     * frames.
     */
    bool lacks_own = !*files->paths[FILE_STACKS], has_perfs = perf_has_samples(files->prefix);
    bool is_perfs =
        !settings.wants_lost && (request->from ? has_perfs || lacks_own : has_perfs && lacks_own);
    bool is_open =
        input_open_files(&request->input, files, is_perfs ? EVERY_RUN : choice.appended_run, error);
    return is_perfs ? show_perfs(request, error) : is_open && show_own(request, error);
}

static bool run_stacks(struct invocation *invocation, struct error *error)
{
    const word_list *words = &invocation->words;
    bool has_times = words->count >= 3;
    if (words->count > 4 ||
        (words->count == 2 && is_digit(*words->items[1]) && strchr(words->items[1], ':')))
        return error_usage(
            error, "stacks takes a recording, and perhaps two times and a thread; see --help");
    struct request request = {
        has_times ? words->items[1] : NULL, has_times ? words->items[2] : NULL,
        .thread = words->count == 2 || words->count == 4 ? words->items[words->count - 1] : NULL};
    struct trace_input traces = {.options.run = settings.run,
                                 .stack_times = &request.times,
                                 .set_window = set_window,
                                 .context = &request};
    request.times.thread = request.thread;
    bool is_shown =
        (trace_input_find(&traces, words->items, MIN(words->count, 1))
             ? trace_input_explain(&traces, error) && show_times(&request, *words->items, error)
             : show(&request, words->count ? words->items[0] : NULL, error)) &&
        result_print(&request.text, error);
    trace_input_close(&traces);
    buffer_free(&request.text);
    stack_times_free(&request.times);
    input_close(&request.input);
    return is_shown;
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "folded", NULL, N_("print each stack on a line, for flame graph tools"),
         .offset = offsetof(struct settings, wants_folded)},
        {0, "lost", NULL, N_("weigh stacks by the GPU time that they lost"),
         .offset = offsetof(struct settings, wants_lost)},
        {'t', "top", "N", N_("rows in each table (15)"), .offset = offsetof(struct settings, top),
         .apply = options_set_top},
    };
    OPTIONS_ADD(options, specs, &settings);
    input_run_option(options, &settings.run);
}

const struct command stacks_command = {
    .name = "stacks",
    .summary = N_("list the lines of a recording by their time and their cost"),
    .synopsis = N_("[RECORDING [FROM TO] [THREAD]] [OPTION]..."),
    .description =
        N_("Lists the lines of code at which the threads were, by the GPU time that was lost\n"
           "there and by wall time. The times are as the CSVs show them, with or without the\n"
           "date; with them, a recording made with --perf gives perf's samples. THREAD is part\n"
           "of a name, or an id."),
    .examples = "gpuwhy stacks train\n"
                "gpuwhy stacks train --folded --lost\n"
                "gpuwhy stacks game 14:10:24 14:10:26.500 AssetLoader",
    .operands = RECORDINGS,
    .common_options = {"lost", "folded", "top", "run"},
    .declare = declare,
    .run = run_stacks,
};
