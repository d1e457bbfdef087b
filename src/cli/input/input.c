#include "cli/input/input.h"

#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/input/perf_ticks.h"
#include "cli/input/steady_time.h"
#include "cli/perf/perf.h"
#include "cli/record/destination.h"
#include "cli/system/console.h"
#include "cli/system/progress_bar.h"
#include "recording/foreign/recognition.h"
#include "recording/logs/mangohud_log.h"
#include "recording/logs/smi_log.h"

static bool parse_run(const char *text, int *run, struct error *error)
{
    uint64_t number;
    *run = !text ? LATEST_RUN : EVERY_RUN;
    if (!text || strcmp(text, "all") == 0)
        return true;
    if (!parse_unsigned(text + (*text == '-'), &number) || number < 1 || number > INT_MAX)
        return error_usage(error, "--run must be all, or a number such as 2 or -1, not '%s'", text);
    *run = *text == '-' ? -(int)number : (int)number;
    return true;
}

/* compare takes two, with a comma. */
static bool set_run(void *target, const char *text, struct error *error)
{
    char first[32];
    int run;
    size_t length = strcspn(text, ",");
    text_copy_span(first, sizeof first, text, length);
    *(const char **)target = text;
    return parse_run(first, &run, error) &&
           (!text[length] || parse_run(text + length + 1, &run, error));
}

void input_run_option(struct option_list *options, const char **run)
{
    static const struct option_spec spec = {0,
                                            "run",
                                            "N",
                                            N_("take run N, counting from 1 or back from -1, "
                                               "the\nlatest; all takes every appended run"),
                                            .apply = set_run,
                                            .choices = "all"};
    options_add(options, &spec, 1, (void *)run);
}

void input_options(struct option_list *options, struct input_options *settings)
{
    static const struct option_spec specs[] = {
        {0, "progress", N_("NAME"), N_("the probe that counts the program's progress"),
         .offset = offsetof(struct explain_options, progress)},
        {0, "thread", N_("NAME"), N_("the name or id of the thread that feeds the GPU"),
         .offset = offsetof(struct explain_options, thread)},
        {'g', "gpu", "IDX", N_("only the GPU with this index, or these: 0,2"),
         .offset = offsetof(struct explain_options, gpus), .apply = options_set_gpus},
    };
    input_run_option(options, &settings->run);
    OPTIONS_ADD(options, specs, &settings->explain);
}

bool input_choose(const char *name, const char *run, struct choice *choice, struct error *error)
{
    char folder[PATH_MAX];
    struct found_run *found = &choice->found;
    if (name && !*name)
        return error_usage(error, "the name of a recording is empty");
    if (!parse_run(run, &choice->appended_run, error) ||
        (!name && !destination_folder_to_read(folder, error)) ||
        !catalogue_find(name ? name : folder, name != NULL, choice->appended_run, found, error))
        return false;
    const struct recording_files *first = &choice->first;
    if (!catalogue_locate(found->ranks.items, &choice->first, error)) {
        found_run_free(found);
        return false;
    }
    if (found->count > 1)
        choice->appended_run = LATEST_RUN;
    if (found->count > 1 && found->number == found->count)
        error_set(error, "the newest recording is %s, the latest of %d runs; --run picks another",
                  first->prefix, found->count);
    else if (found->count > 1)
        error_set(error, "run %d of %d is %s", found->number, found->count, first->prefix);
    else if (found->was_picked && !first->is_rolling && found->ranks.count == 1)
        error_set(error, "the newest recording is %s", first->prefix);
    else
        return true;
    console_notice(error);
    return true;
}

bool input_refuse_format(const char *path, struct error *error)
{
    enum other_format other = recognise(path).other;
    return !other || other_format_refuse(other, path, error);
}

static struct feed *open_foreign(const char *path, struct recognition found, struct error *error)
{
    if (format_is_log(found.format))
        return found.format == FORMAT_MANGOHUD ? mangohud_log_open(path, error)
                                               : smi_log_open(path, found.format, error);
    if (found.other)
        other_format_refuse(found.other, path, error);
    else
        error_set(error, "%s is a trace, which only explain, report, compare and stacks read",
                  path);
    return NULL;
}

bool input_open_files(struct input *input, const struct recording_files *files, int appended_run,
                      struct error *error)
{
    int number, count;
    input->files = *files;
    input->appended_run = appended_run;
    input->explained.name = input->files.prefix;
    struct recognition found =
        *files->paths[FILE_EVENTS] ? (struct recognition){0} : recognise(files->paths[TABLE_GPU]);
    if (found.format || found.other)
        return (input->feed = open_foreign(files->paths[TABLE_GPU], found, error)) != NULL;
    input->feed = replay_open(files,
                              (struct replay_options){.only_progress = !input->wants_all_series,
                                                      .progress = input->options.explain.progress,
                                                      .is_for_viewing = input->is_for_viewing,
                                                      .run = appended_run},
                              error);
    if (!input->feed)
        return false;
    replay_run(input->feed, &number, &count);
    input->explained.run_count = number ? count : 0;
    input->explained.run = number < count ? number : 0;
    if (count > 1 && number == count) {
        error_set(error, "%s has %d runs, and this is the latest; --run picks another",
                  files->prefix, count);
        console_notice(error);
    }
    return true;
}

bool input_choose_first(const char *name, const char *run, struct choice *choice,
                        struct error *error)
{
    if (!input_choose(name, run, choice, error))
        return false;
    if (choice->found.ranks.count > 1) {
        error_set(error, "the run has %zu ranks, and this is only the first: %s",
                  choice->found.ranks.count, choice->first.prefix);
        console_notice(error);
    }
    found_run_free(&choice->found);
    return true;
}

bool input_open(struct input *input, const char *name, struct error *error)
{
    struct choice choice = {0};
    return input_choose_first(name, input->options.run, &choice, error) &&
           input_open_files(input, &choice.first, choice.appended_run, error);
}

static void draw(struct progress_bar *bar, const struct feed *feed)
{
    int64_t done, total;
    if (!progress_bar_is_due(bar))
        return;
    feed->position(feed, &done, &total);
    progress_bar_draw(bar, total > 0 ? (double)done / (double)total : 1);
}

bool input_check_gpus(const struct explained *explained, uint64_t gpus, struct error *error)
{
    uint64_t missing = gpus & ~explained->explanation.recorded_gpus;
    return !missing ||
           error_usage(error, "--gpu: %s has no GPU %d", explained->name, __builtin_ctzll(missing));
}

/* A name that matches nothing is more likely a slip than a wish for no answer. */
static bool check_options(const struct input *input, struct error *error)
{
    const struct explanation *explanation = &input->explained.explanation;
    if (!input_check_gpus(&input->explained, input->options.explain.gpus, error))
        return false;
    if (input->options.explain.progress && explanation->lacks_named_progress)
        return error_usage(error, "--progress: %s has no probe named '%s'", input->explained.name,
                           input->options.explain.progress);
    return !explanation->lacks_named_thread ||
           error_usage(error, "--thread: %s has no thread '%s'", input->explained.name,
                       input->options.explain.thread);
}

/* A recording that has only perf's stacks is read again, once it is known which of those matter. */
static void explain_with_perf(struct input *input)
{
    struct explanation *explanation = &input->explained.explanation;
    struct perf_ticks ticks = {0};
    struct error ignored;
    struct replay_options options = {true, input->options.explain.progress,
                                     .run = input->appended_run};
    struct feed *feed = perf_ticks_read(&ticks, input->files.prefix, explanation)
                            ? replay_open(&input->files, options, &ignored)
                            : NULL;
    struct engine *engine = feed ? engine_new(input->options.explain) : NULL;
    for (const struct tick *tick; engine && (tick = feed->next(feed));)
        engine_add(engine, feed->info, perf_ticks_add(&ticks, tick));
    if (engine) {
        explanation_free(explanation);
        *explanation = engine_explain(engine);
    }
    engine_free(engine);
    if (feed)
        feed->close(feed);
    perf_ticks_free(&ticks);
}

/* That of the first run which is read. */
static void adopt_zone(const struct run_info *info)
{
    if (!clock_zone_name() && is_present(info->utc_offset_s) &&
        fabs(info->utc_offset_s.number) < 86400)
        clock_use_zone((int64_t)info->utc_offset_s.number);
}

bool input_explain(struct input *input, struct error *error)
{
    struct feed *feed = input->feed;
    struct engine *engine = engine_new(input->options.explain);
    struct progress_bar bar = progress_bar_begin();
    bool goes_on = engine || error_out_of_memory(error);
    struct steady_time steady = {0};
    for (const struct tick *tick; goes_on && (tick = feed->next(feed));) {
        if (input->is_for_viewing)
            tick = steady_tick(&steady, feed->info, tick);
        adopt_zone(feed->info);
        engine_add(engine, feed->info, tick);
        if (input->wants_all_series)
            head_start_add(&input->explained.head_start, feed->info, tick);
        if (input->history)
            history_add(input->history, feed->info, tick, engine_sample(engine));
        goes_on = !input->visit || input->visit(input->context, feed->info, tick, error);
        draw(&bar, feed);
    }
    progress_bar_erase(&bar);
    adopt_zone(feed->info);
    input->explained.info = feed->info;
    input->explained.explanation = engine_explain(engine);
    engine_free(engine);
    enum wholeness wholeness = RUN_WHOLE;
    if (!goes_on || !feed->finish(feed, &input->explained.skipped_lines, &wholeness, error))
        return false;
    if (!feed->info->format && !feed->info->has_stacks && !input->is_for_viewing &&
        !input->is_without_perf && perf_has_samples(input->files.prefix))
        explain_with_perf(input);
    explanation_set_wholeness(&input->explained.explanation, wholeness);
    explained_list_kernels(&input->explained);
    ARRAY_EACH (notice, &feed->info->notices)
        console_notice(notice);
    /* With a header, it is a recording that has only just begun. */
    if (input->explained.explanation.runs == 0 && !feed->info->host[0])
        return error_set(error, "%s has no samples", input->explained.name);
    return check_options(input, error);
}

void input_close(struct input *input)
{
    explained_free(&input->explained);
    if (input->feed)
        input->feed->close(input->feed);
}
