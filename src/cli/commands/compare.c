/* gpuwhy compare */
#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/command.h"
#include "cli/replay/trace_study.h"
#include "cli/system/result_file.h"
#include "views/json/compare_json.h"
#include "views/text/compare_text.h"

/* Not 1, so that a CI job can tell a regression from a recording that could not be read. */
enum {
    EXIT_WORSE = 3
};

static struct settings {
    bool wants_json;
    size_t top;
    struct value threshold;
    struct study_options study;
} settings = {.top = 15};

static bool set_threshold(void *field, const char *value, struct error *error)
{
    struct value *threshold = field;
    char digits[32];
    size_t length = strlen(value) - text_ends_with(value, "%");
    text_copy_span(digits, sizeof digits, value, length);
    *threshold = measured(0);
    return (length < sizeof digits && parse_decimal(digits, &threshold->number)) ||
           error_usage(error, "--threshold must be a percentage, such as 5 or 2.5, not '%s'",
                       value);
}

static bool show(const struct explained *const explained[2], int *exit_code, struct error *error)
{
    struct comparand sides[2];
    for (int i = 0; i < 2; i++) {
        const struct run_info *info = explained[i]->info;
        const char *progress =
            settings.study.explain.progress ? settings.study.explain.progress : info->progress;
        sides[i] =
            (struct comparand){&explained[i]->explanation,
                               tallies_of(info->signals, &explained[i]->head_start, progress)};
    }
    struct comparison comparison = {explained[0], explained[1], comparison_of(&sides[0], &sides[1]),
                                    settings.threshold, 0};
    size_t compared = 0;
    ARRAY_EACH (difference, &comparison.differences) {
        comparison.failures += is_present(settings.threshold) &&
                               difference_exceeds(difference, settings.threshold.number);
        compared += is_present(difference->before) && is_present(difference->after);
    }

    struct buffer text = {0};
    bool may_pass = comparison_is_whole(&comparison) || !is_present(settings.threshold);
    *exit_code = comparison.failures > 0 ? EXIT_WORSE : may_pass ? EXIT_OK : EXIT_FAILED;
    /* A job that compared nothing must not pass. */
    if (compared == 0) {
        error_set(error, "%s and %s have no GPU load, progress or probe in common to compare",
                  explained[0]->name, explained[1]->name);
    } else if (settings.wants_json) {
        translate_use_catalogue(NULL);
        compare_json(&text, &comparison);
    } else {
        compare_text(&text, &comparison, settings.top);
    }
    bool is_shown = compared > 0 && result_print(&text, error);
    buffer_free(&text);
    ARRAY_FREE(&comparison.differences);
    tallies_free(&sides[0].tallies);
    tallies_free(&sides[1].tallies);
    return is_shown;
}

static bool run_compare(struct invocation *invocation, struct error *error)
{
    struct study studies[2] = {0};
    struct trace_study traces[2] = {0};
    const struct explained *explained[2];
    bool is_read = invocation->words.count == 2 ||
                   error_usage(error, "compare takes two recordings; see --help");
    /* --run 1,2 has one for each. */
    char runs[64];
    TEXT_COPY(runs, settings.study.run ? settings.study.run : "");
    char *second = runs, *first = strsep(&second, ",");
    for (int i = 0; is_read && i < 2; i++) {
        studies[i].options = settings.study;
        studies[i].options.run = !second ? settings.study.run : i == 0 ? first : second;
        studies[i].wants_all_series = true;
        traces[i].options = studies[i].options;
        bool are_traces = trace_study_find(&traces[i], &invocation->words.items[i], 1);
        explained[i] = are_traces ? &traces[i].whole : &studies[i].explained;
        is_read = are_traces ? trace_study_run(&traces[i], error)
                             : study_open(&studies[i], invocation->words.items[i], error) &&
                                   study_run(&studies[i], error);
    }
    bool is_shown = is_read && show(explained, &invocation->exit_code, error);
    for (int i = 0; i < 2; i++) {
        study_close(&studies[i]);
        trace_study_close(&traces[i]);
    }
    return is_shown;
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "threshold", "PCT",
         N_("exit with 3 if a time or a rate is worse by more\nthan PCT percent, or a cause takes "
            "PCT percent\nmore of the run"),
         .offset = offsetof(struct settings, threshold), .apply = set_threshold},
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct settings, wants_json)},
        {'t', "top", "N", N_("rows of each group (15)"), .offset = offsetof(struct settings, top),
         .apply = options_set_top},
    };
    OPTIONS_ADD(options, specs, &settings);
    study_options(options, &settings.study);
}

const struct command compare_command = {
    .name = "compare",
    .summary = N_("say what got better or worse between two recordings"),
    .synopsis = N_("A B [OPTION]..."),
    .description = N_("Says what got better or worse from recording A to recording B, by cause, "
                      "kernel\nand probe."),
    .examples = "gpuwhy compare main.csv branch.csv --threshold 5\n"
                "gpuwhy compare train train --run -2,-1",
    .operands = RECORDINGS,
    .declare = declare,
    .run = run_compare,
};
