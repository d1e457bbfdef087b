/* gpuwhy explain */
#include "analysis/ranks.h"
#include "base/translate.h"
#include "cli/console.h"
#include "cli/result_file.h"
#include "cli/study.h"
#include "views/explain_json.h"
#include "views/explain_text.h"

enum {
    RANK_LIMIT = 1024
};

struct settings {
    bool wants_json;
    size_t top;
};

static bool set_top(void *state, const char *value, struct error *error)
{
    return options_parse_top(value, &((struct settings *)state)->top, error);
}

static void append_help(struct buffer *out, const struct invocation *invocation,
                        const struct option_group *groups, size_t group_count)
{
    buffer_format(out, _("Usage: %s [RECORDING]... [OPTION]..."), invocation->usage);
    buffer_format(
        out, "\n\n%s\n",
        _("Says when the GPU fell idle or the program stopped making progress, and why.\n"
          "RECORDING is a prefix, any one of its files, or a folder; without it, the newest\n"
          "is taken. Several are taken as the ranks of one job, and the straggler is named."));
    options_help(out, groups, group_count);
    buffer_format(out,
                  "\n%s\n  %s\n  %s train.csv --progress steps --json\n  %s rank0 rank1 rank2\n",
                  _("Examples:"), invocation->usage, invocation->usage, invocation->usage);
}

static bool show(const struct account *ranks, size_t count, const struct settings *settings,
                 struct error *error)
{
    const struct explanation *explanations[RANK_LIMIT];
    for (size_t i = 0; i < count; i++)
        explanations[i] = &ranks[i].explanation;
    int position = count > 1 ? ranks_find_straggler(explanations, count) : -1;
    const struct account *straggler = position >= 0 ? &ranks[position] : NULL;

    struct buffer text = {0};
    if (settings->wants_json) {
        translate_use_catalogue(NULL);
        explain_json(&text, ranks, count, straggler);
    } else if (count == 1) {
        explain_text(&text, &ranks->explanation, settings->top);
    } else {
        explain_text_ranks(&text, ranks, count, straggler);
        buffer_text(&text, straggler ? "\n" : "");
        if (straggler)
            explain_text(&text, &straggler->explanation, settings->top);
    }
    bool is_written = result_print(&text, error);
    buffer_free(&text);
    return is_written;
}

static bool explain(const struct study_request *request, const struct settings *settings,
                    struct error *error)
{
    size_t count = MAX(request->recordings.count, 1);
    if (count > RANK_LIMIT)
        return error_usage(error, "at most %d recordings can be explained together", RANK_LIMIT);
    struct study *studies = calloc(count, sizeof *studies);
    struct account *ranks = calloc(count, sizeof *ranks);
    bool is_read = studies && ranks;
    if (!is_read)
        error_out_of_memory(error);
    for (size_t i = 0; is_read && i < count; i++) {
        studies[i].options = request->explain;
        is_read =
            study_open(&studies[i], request->recordings.count ? request->recordings.items[i] : NULL,
                       error) &&
            study_run(&studies[i], error);
        ranks[i] = studies[i].account;
    }
    bool is_shown = is_read && show(ranks, count, settings, error);
    for (size_t i = 0; studies && i < count; i++)
        study_close(&studies[i]);
    free(studies);
    free(ranks);
    return is_shown;
}

static int run_explain(struct invocation *invocation)
{
    static const struct option_spec specs[] = {
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct settings, wants_json)},
        {'t', "top", "N", N_("episodes to describe, the longest (10)"), .apply = set_top},
    };
    struct settings settings = {.top = 10};
    struct study_request request = {0};
    struct error error;
    int exit_code;
    if (study_parse(&request, invocation, (struct option_group){specs, COUNT_OF(specs), &settings},
                    append_help, &exit_code) &&
        !explain(&request, &settings, &error))
        exit_code = console_fail(&error);
    ARRAY_FREE(&request.recordings);
    return exit_code;
}

const struct command explain_command = {
    .name = "explain",
    .summary = N_("name the cause of every idle stretch in a recording"),
    .run = run_explain,
};
