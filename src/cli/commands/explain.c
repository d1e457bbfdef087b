/* gpuwhy explain */
#include "base/translate.h"
#include "cli/command.h"
#include "cli/fail_on.h"
#include "cli/input/job_input.h"
#include "cli/input/trace_input.h"
#include "cli/system/result_file.h"
#include "views/json/explain_json.h"
#include "views/text/explain_text.h"

static struct settings {
    bool wants_json;
    size_t top;
    struct input_options input;
    struct fail_on fail_on;
    int exit_code;
} settings = {.top = 10};

static bool show(const struct explained *whole, const struct explained *parts, size_t count,
                 struct error *error)
{
    struct buffer text = {0};
    if (settings.wants_json) {
        translate_use_catalogue(NULL);
        explain_json(&text, whole, parts, count);
    } else {
        explain_text(&text, whole, settings.top);
    }
    bool is_written = result_print(&text, error);
    buffer_free(&text);
    settings.exit_code = fail_on_judge(&settings.fail_on, &whole->explanation);
    return is_written;
}

static bool explain_recordings(const word_list *names, struct error *error)
{
    struct job_input job = {settings.input, .keeps_parts = settings.wants_json};
    bool are_dumps;
    bool is_read =
        job_input_dumps(&job, names, &are_dumps, error) ||
        (!are_dumps && job_input_choose(&job, names, error) && job_input_explain(&job, error));
    bool is_shown = is_read && show(&job.whole, job.parts.items, job.parts.count, error);
    job_input_close(&job);
    return is_shown;
}

static bool run_explain(struct invocation *invocation, struct error *error)
{
    const word_list *names = &invocation->words;
    struct trace_input traces = {settings.input, .keeps_parts = settings.wants_json};
    bool is_shown = trace_input_find(&traces, names->items, names->count)
                        ? trace_input_explain(&traces, error) &&
                              show(&traces.whole, traces.parts.items, traces.parts.count, error)
                        : explain_recordings(names, error);
    trace_input_close(&traces);
    invocation->exit_code = settings.exit_code;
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
    fail_on_option(options, &settings.fail_on);
    input_options(options, &settings.input);
}

const struct command explain_command = {
    .name = "explain",
    .summary = N_("say where the GPU time of a recording went, and why"),
    .synopsis = N_("[RECORDING]... [OPTION]..."),
    .description = N_(
        "Gives a status, the share of the GPU time that worked, and the cause of each loss.\n"
        "RECORDING is a name that -o gave, any one of its files, or a folder; without it,\n"
        "the newest is taken. Several are taken as the ranks of one job, and the rank that\n"
        "hung, lagged or died is named. It also reads traces of PyTorch's profiler and of Nsight\n"
        "Systems, logs of nvidia-smi and MangoHud, and PyTorch's flight-recorder dumps."),
    .examples = "gpuwhy explain\n"
                "gpuwhy explain train.csv --progress steps --json\n"
                "gpuwhy explain rank0 rank1 rank2\n"
                "gpuwhy explain trace.json.gz",
    .operands = RECORDINGS,
    .common_options = {"json", "fail-on", "run", "gpu", "top"},
    .declare = declare,
    .run = run_explain,
};
