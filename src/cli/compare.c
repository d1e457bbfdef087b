/* gpuwhy compare */
#include "base/scan.h"
#include "base/translate.h"
#include "cli/console.h"
#include "cli/result_file.h"
#include "cli/study.h"
#include "views/compare_views.h"

/* Not 1, so that a CI job can tell a regression from a recording that could not be read. */
enum {
    EXIT_WORSE = 3
};

struct settings {
    bool wants_json;
    size_t top;
    struct value threshold;
};

static bool set_top(void *state, const char *value, struct error *error)
{
    return options_parse_top(value, &((struct settings *)state)->top, error);
}

static bool set_threshold(void *state, const char *value, struct error *error)
{
    struct settings *settings = state;
    settings->threshold = measured(0);
    return parse_decimal(value, &settings->threshold.number) ||
           error_usage(error, "--threshold must be a percentage, such as 5 or 2.5, not '%s'",
                       value);
}

static void append_help(struct buffer *out, const struct invocation *invocation,
                        const struct option_group *groups, size_t group_count)
{
    buffer_format(out, _("Usage: %s A B [OPTION]..."), invocation->usage);
    buffer_format(out, "\n\n%s\n",
                  _("Says what got better or worse from recording A to recording B, by cause, "
                    "kernel\nand probe."));
    options_help(out, groups, group_count);
    buffer_format(out, "\n%s\n  %s main.csv branch.csv --threshold 5\n", _("Examples:"),
                  invocation->usage);
}

static int show(const struct study studies[2], const struct settings *settings)
{
    struct comparand sides[2];
    for (int i = 0; i < 2; i++) {
        const struct run_info *info = studies[i].account.info;
        const char *progress =
            studies[i].options.progress ? studies[i].options.progress : info->progress;
        sides[i] =
            (struct comparand){&studies[i].account.explanation,
                               tallies_of(info->signals, &studies[i].account.head_start, progress)};
    }
    struct comparison comparison = {&studies[0].account, &studies[1].account,
                                    comparison_of(&sides[0], &sides[1]), settings->threshold, 0};
    size_t compared = 0;
    ARRAY_EACH (difference, &comparison.differences) {
        comparison.failures += is_present(settings->threshold) &&
                               difference_exceeds(difference, settings->threshold.number);
        compared += is_present(difference->before) && is_present(difference->after);
    }

    struct buffer text = {0};
    struct error error;
    int exit_code = comparison.failures > 0 ? EXIT_WORSE : EXIT_OK;
    /* A job that compared nothing must not pass. */
    if (compared == 0) {
        error_set(&error, "%s and %s have no GPU load, progress or probe in common to compare",
                  studies[0].account.name, studies[1].account.name);
        exit_code = console_fail(&error);
    } else if (settings->wants_json) {
        translate_use_catalogue(NULL);
        compare_json(&text, &comparison);
    } else {
        compare_text(&text, &comparison, settings->top);
    }
    if (!result_print(&text, &error))
        exit_code = console_fail(&error);
    buffer_free(&text);
    ARRAY_FREE(&comparison.differences);
    tallies_free(&sides[0].tallies);
    tallies_free(&sides[1].tallies);
    return exit_code;
}

static int compare(const struct study_request *request, const struct settings *settings)
{
    struct error error;
    struct study studies[2] = {0};
    bool is_read = request->recordings.count == 2 ||
                   error_usage(&error, "compare takes two recordings; see --help");
    for (int i = 0; is_read && i < 2; i++) {
        studies[i].options = request->explain;
        studies[i].wants_all_series = true;
        is_read = study_open(&studies[i], request->recordings.items[i], &error) &&
                  study_run(&studies[i], &error);
    }
    int exit_code = is_read ? show(studies, settings) : console_fail(&error);
    study_close(&studies[0]);
    study_close(&studies[1]);
    return exit_code;
}

static int run_compare(struct invocation *invocation)
{
    static const struct option_spec specs[] = {
        {0, "threshold", "PCT",
         N_("exit with 3 if a time or a rate is worse by more\nthan PCT percent, or a cause takes "
            "PCT percent\nmore of the run"),
         .apply = set_threshold},
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct settings, wants_json)},
        {'t', "top", "N", N_("rows of each group (15)"), .apply = set_top},
    };
    struct settings settings = {.top = 15};
    struct study_request request = {0};
    int exit_code;
    if (study_parse(&request, invocation, (struct option_group){specs, COUNT_OF(specs), &settings},
                    append_help, &exit_code))
        exit_code = compare(&request, &settings);
    ARRAY_FREE(&request.recordings);
    return exit_code;
}

const struct command compare_command = {
    .name = "compare",
    .summary = N_("say what got better or worse between two recordings"),
    .run = run_compare,
};
