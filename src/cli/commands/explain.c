/* gpuwhy explain */
#include <sys/stat.h>

#include "analysis/totals/ranks.h"
#include "base/file.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/command.h"
#include "cli/replay/study.h"
#include "cli/system/console.h"
#include "cli/system/result_file.h"
#include "views/json/explain_json.h"
#include "views/text/explain_text.h"

static struct settings {
    bool wants_json;
    size_t top;
    struct study_options study;
} settings = {.top = 10};

/* Only one host's times can be held against each other. */
static void check_overlap(const struct explained *ranks, size_t count)
{
    for (const struct explained *rank = ranks + 1; rank < ranks + count; rank++) {
        const struct explanation *a = &rank[-1].explanation, *b = &rank->explanation;
        if (!rank->info->host[0] || strcmp(rank->info->host, rank[-1].info->host) != 0 ||
            (a->start_ns <= b->end_ns && b->start_ns <= a->end_ns))
            continue;
        struct error notice;
        error_set(&notice,
                  "%s and %s did not run at the same time, so they are no ranks of one job; "
                  "did you mean compare?",
                  rank[-1].name, rank->name);
        console_notice(&notice);
        return;
    }
}

static bool show(const struct explained *ranks, size_t count, struct error *error)
{
    const struct explanation *explanations[RANK_LIMIT];
    for (size_t i = 0; i < count; i++)
        explanations[i] = &ranks[i].explanation;
    check_overlap(ranks, count);
    int position = count > 1 ? ranks_find_straggler(explanations, count) : -1;
    const struct explained *straggler = position >= 0 ? &ranks[position] : NULL;

    struct buffer text = {0};
    if (settings.wants_json) {
        translate_use_catalogue(NULL);
        explain_json(&text, ranks, count, straggler);
    } else if (count == 1) {
        explain_text(&text, ranks, settings.top);
    } else {
        explain_text_ranks(&text, ranks, count, straggler);
        buffer_text(&text, straggler ? "\n" : "");
        if (straggler)
            explain_text(&text, straggler, settings.top);
    }
    bool is_written = result_print(&text, error);
    buffer_free(&text);
    return is_written;
}

struct chosen {
    struct recording_files files;
    int run;
    struct stat first_file;
};

typedef ARRAY(struct chosen) chosen_list;

/* A pattern such as rank* names each recording once for every file that it has. */
static bool add_once(chosen_list *list, const struct recording_files *files, int run,
                     struct error *error)
{
    struct stat first = {0};
    for (int file = 0; file < FILE_COUNT && !first.st_ino; file++)
        stat(files->paths[file], &first);
    ARRAY_EACH (known, list)
        if (known->first_file.st_ino == first.st_ino && known->first_file.st_dev == first.st_dev)
            return true;
    if (list->count == RANK_LIMIT)
        return error_usage(error, "at most %d recordings can be explained together", RANK_LIMIT);
    struct chosen *chosen = ARRAY_PUSH(list);
    if (chosen)
        *chosen = (struct chosen){*files, run, first};
    return chosen || error_out_of_memory(error);
}

/* Such a pattern also takes in the report and the trace that were written beside a recording. */
static bool is_made_from_recording(const char *name)
{
    struct recording_files beside;
    TEXT_COPY(beside.prefix, name);
    for (char *dot; (text_ends_with(name, ".html") || text_ends_with(name, ".json")) &&
                    (dot = strrchr(path_last_part(beside.prefix), '.'));) {
        *dot = '\0';
        if (recording_gather(&beside))
            return true;
    }
    return false;
}

static bool choose_all(const word_list *names, chosen_list *list, struct error *error)
{
    bool is_found = true;
    for (size_t i = 0; is_found && i < MAX(names->count, 1); i++) {
        struct choice choice;
        if (names->count > 1 && is_made_from_recording(names->items[i]))
            continue;
        if (!study_choose(names->count ? names->items[i] : NULL, settings.study.run, &choice,
                          error))
            return false;
        ARRAY_EACH (files, &choice.found.ranks) {
            if (names->count > 1)
                catalogue_widen(files);
            is_found = is_found && add_once(list, files, choice.appended_run, error);
        }
        ARRAY_FREE(&choice.found.ranks);
    }
    return is_found &&
           (list->count > 0 || error_set(error, "there is no recording %s", names->items[0]));
}

static bool run_explain(struct invocation *invocation, struct error *error)
{
    chosen_list list = {0};
    bool is_read = choose_all(&invocation->words, &list, error);
    struct study *studies = calloc(list.count + 1, sizeof *studies);
    struct explained *ranks = calloc(list.count + 1, sizeof *ranks);
    if (is_read && !(is_read = studies && ranks))
        error_out_of_memory(error);
    for (size_t i = 0; is_read && i < list.count; i++) {
        studies[i].options = settings.study;
        is_read = study_open_files(&studies[i], &list.items[i].files, list.items[i].run, error) &&
                  study_run(&studies[i], error);
        ranks[i] = studies[i].explained;
    }
    bool is_shown = is_read && show(ranks, list.count, error);
    for (size_t i = 0; studies && i < list.count; i++)
        study_close(&studies[i]);
    free(studies);
    free(ranks);
    ARRAY_FREE(&list);
    return is_shown;
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct settings, wants_json)},
        {'t', "top", "N", N_("episodes to describe, the longest (10)"),
         .offset = offsetof(struct settings, top), .apply = options_set_top},
    };
    OPTIONS_ADD(options, specs, &settings);
    study_options(options, &settings.study);
}

const struct command explain_command = {
    .name = "explain",
    .summary = N_("say where the GPU time of a recording went, and why"),
    .synopsis = N_("[RECORDING]... [OPTION]..."),
    .description =
        N_("Gives a status, the share of the GPU time that worked, and the cause of each loss.\n"
           "RECORDING is a name that -o gave, any one of its files, or a folder; without it,\n"
           "the newest is taken. Several are taken as the ranks of one job, and the\nstraggler is "
           "named."),
    .examples = "gpuwhy explain\n"
                "gpuwhy explain train.csv --progress steps --json\n"
                "gpuwhy explain rank0 rank1 rank2",
    .operands = RECORDINGS,
    .declare = declare,
    .run = run_explain,
};
