/* gpuwhy compare */
#include "base/text.h"
#include "base/translate.h"
#include "cli/command.h"
#include "cli/input/side_input.h"
#include "cli/system/console.h"
#include "cli/system/result_file.h"
#include "views/json/compare_json.h"
#include "views/text/compare_markdown.h"
#include "views/text/compare_text.h"

static struct settings {
    bool wants_json, wants_markdown;
    size_t top;
    struct gate gate;
    struct input_options input;
} settings = {.top = 15};

static bool set_threshold(void *field, const char *value, struct error *error)
{
    struct value *threshold = field;
    *threshold = measured(0);
    return options_parse_percent(value, &threshold->number) ||
           error_usage(error, "--threshold must be a percentage, such as 5 or 2.5, not '%s'",
                       value);
}

static bool add_gate(void *field, const char *value, struct error *error)
{
    return ARRAY_ADD(&((struct gate *)field)->names, value) || error_out_of_memory(error);
}

static bool show(const struct comparison *comparison, struct error *error)
{
    struct buffer text = {0};
    if (settings.wants_json) {
        translate_use_catalogue(NULL);
        compare_json(&text, comparison);
    } else {
        (settings.wants_markdown ? compare_markdown : compare_text)(&text, comparison,
                                                                    settings.top);
    }
    bool is_shown = result_print(&text, error);
    buffer_free(&text);
    return is_shown;
}

static void warn_of_one_run(const struct comparison *comparison)
{
    const struct trial *a = comparison->sides[SIDE_A].items, *b = comparison->sides[SIDE_B].items;
    struct error notice;
    error_set(&notice, "A and B are the same run; --run -2,-1 takes the last two of one name");
    if (strcmp(a->name, b->name) == 0 && a->explanation->start_ns == b->explanation->start_ns)
        console_notice(&notice);
}

static bool judge(const struct side_input sides[SIDE_COUNT], int *exit_code, struct error *error)
{
    struct comparison comparison = {.gate = settings.gate};
    const char *unknown_name = NULL;
    bool is_shown = true;
    for (enum side side = 0; is_shown && side < SIDE_COUNT; side++)
        is_shown =
            side_input_give(&sides[side], &comparison.sides[side], &comparison.tallies[side]) ||
            error_out_of_memory(error);
    tallies_match_device(&comparison.tallies[SIDE_B], &comparison.tallies[SIDE_A]);
    /* A job that compared nothing must not pass. */
    if (is_shown && !comparison_judge(&comparison, &unknown_name))
        is_shown =
            unknown_name
                ? error_usage(error, "--gate: no kernel, scope, probe or cause is named '%s'",
                              unknown_name)
                : error_set(
                      error, "%s and %s have no GPU load, progress or probe in common to compare",
                      comparison.sides[SIDE_A].items->name, comparison.sides[SIDE_B].items->name);
    if (is_shown)
        warn_of_one_run(&comparison);
    is_shown = is_shown && show(&comparison, error);
    bool may_pass =
        (comparison.is_whole && !comparison.gone_name) || !is_present(settings.gate.threshold);
    *exit_code = comparison.failures > 0 ? EXIT_WORSE : may_pass ? EXIT_OK : EXIT_FAILED;
    comparison_free(&comparison);
    return is_shown;
}

/* Gives where A's names end and B's begin. */
static bool divide_names(const word_list *words, size_t *end_of_a, size_t *first_of_b,
                         struct error *error)
{
    *end_of_a = *first_of_b = 1;
    while (words->count > 2 && *end_of_a < words->count &&
           strcmp(words->items[*end_of_a], "vs") != 0)
        ++*end_of_a;
    *first_of_b = *end_of_a + (words->count > 2);
    if (*first_of_b >= words->count)
        return error_usage(
            error, "compare takes two recordings, or several on each side of vs; see --help");
    if (settings.wants_json && settings.wants_markdown)
        return error_usage(error, "--json and --markdown do not go together");
    return settings.gate.names.count == 0 || is_present(settings.gate.threshold) ||
           error_usage(error, "--gate needs --threshold");
}

static bool run_compare(struct invocation *invocation, struct error *error)
{
    const word_list *words = &invocation->words;
    struct side_input sides[SIDE_COUNT] = {{.options = settings.input},
                                           {.options = settings.input}};
    size_t end_of_a, first_of_b;
    bool is_read = divide_names(words, &end_of_a, &first_of_b, error);
    /* --run 1,2 has one for each. */
    char runs[64];
    TEXT_COPY(runs, settings.input.run ? settings.input.run : "");
    char *second = runs, *first = strsep(&second, ",");
    if (second) {
        sides[SIDE_A].options.run = first;
        sides[SIDE_B].options.run = second;
    }
    for (size_t i = 0; is_read && i < words->count; i++)
        if (i < end_of_a || i >= first_of_b)
            is_read = side_input_add(&sides[i >= first_of_b], words->items[i], error);
    bool is_shown = is_read && judge(sides, &invocation->exit_code, error);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        side_input_close(&sides[side]);
    ARRAY_FREE(&settings.gate.names);
    return is_shown;
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "threshold", "PCT",
         N_("exit with 3 if B is slower by more than PCT\npercent, and by more than the noise"),
         .offset = offsetof(struct settings, gate.threshold), .apply = set_threshold},
        {0, "gate", N_("NAME"),
         N_("let this kernel, scope, probe or cause fail too;\nmay be a pattern, and be repeated"),
         .offset = offsetof(struct settings, gate), .apply = add_gate},
        {0, "markdown", NULL, N_("print a comment for a pull request"),
         .offset = offsetof(struct settings, wants_markdown)},
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct settings, wants_json)},
        {'t', "top", "N", N_("rows of each group (15)"), .offset = offsetof(struct settings, top),
         .apply = options_set_top},
    };
    OPTIONS_ADD(options, specs, &settings);
    input_options(options, &settings.input);
}

const struct command compare_command = {
    .name = "compare",
    .summary = N_("say whether a change made a program slower, and why"),
    .synopsis = N_("A... [vs] B... [OPTION]..."),
    .description =
        N_("Says by how much a step, a frame or a token got slower or faster from A to B, within\n"
           "what noise, and which function or kernel that comes from. A and B are recordings or\n"
           "traces. Several runs of each, with vs between them or with --run all, also show how\n"
           "much runs differ by chance."),
    .examples = "gpuwhy compare main branch --threshold 5\n"
                "gpuwhy compare train train --run -2,-1\n"
                "gpuwhy compare main1 main2 vs branch1 branch2 --markdown",
    .operands = RECORDINGS,
    .common_options = {"threshold", "gate", "markdown", "json", "run"},
    .declare = declare,
    .run = run_compare,
};
