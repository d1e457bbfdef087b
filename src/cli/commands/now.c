/* gpuwhy now */
#include "base/file.h"
#include "base/translate.h"
#include "cli/fail_on.h"
#include "cli/record/recorder.h"
#include "cli/system/console.h"
#include "cli/system/result_file.h"
#include "cli/system/stop_signals.h"
#include "procfs/task_files.h"
#include "sources/host/job_search.h"
#include "views/code_words.h"
#include "views/json/explain_json.h"
#include "views/terminal.h"
#include "views/text/explain_text.h"
#include "views/text/stack_times_text.h"
#include "views/verdict.h"

enum {
    LINES_LISTED = 5
};

static struct now {
    struct record_settings record;
    bool wants_json;
    struct stack_times times;
    struct fail_on fail_on;
    int exit_code;
    ranked_list ranks;
    bool sees_foreign_pids; /* on a GPU, and of another PID namespace */
} now;

static bool watch(struct recorder *recorder, struct error *error)
{
    struct feed *feed = recorder->feed;
    bool is_written = true;
    recorder_keep_account(recorder);
    for (const struct tick *tick; is_written && (tick = feed->next(feed));) {
        is_written = recorder_add(recorder, tick, error);
        stack_times_add(&now.times, tick);
        ARRAY_EACH (row, &tick->processes)
            now.sees_foreign_pids |= !row->name[0];
    }
    return recorder_close_files(recorder, error) && is_written;
}

static void append_answer(struct buffer *text, const struct recorder *recorder,
                          const struct explanation *explanation)
{
    const struct finding *culprit = verdict_culprit(explanation);
    explain_text_verdict(text, explanation);
    stack_times_finish(&now.times, explanation);
    bool has_stack = culprit && finding_stack(culprit);
    if (has_stack)
        explain_text_stack(text, culprit);
    /* Python's locks do not say who holds them, so the other threads' lines are the clue. */
    if (!has_stack ||
        (explanation->status == STATUS_HUNG && !explanation_troubled_job(explanation)))
        stack_times_table(text, &now.times, false, LINES_LISTED);
    if (recorder->prefix[0]) {
        buffer_format(text, "\n%s gpuwhy explain ", _("in full:"));
        terminal_text(text, recorder->prefix);
        buffer_char(text, '\n');
    }
}

static bool answer(const struct recorder *recorder, struct error *error)
{
    struct explained explained = {recorder->prefix, recorder->feed->info,
                                  .explanation = engine_explain(recorder->engine)};
    struct buffer text = {0};
    if (now.sees_foreign_pids && filter_is_empty(&now.record.filter) &&
        explained.explanation.stack_reads == 0) {
        error_set(error, "the GPU's processes are outside this container; give the PID that the "
                         "program has here, or start the container with --pid=host");
        console_notice(error);
    }
    if (now.wants_json) {
        translate_use_catalogue(NULL);
        explained_list_kernels(&explained);
        explain_json(&text, &explained, NULL, 0);
    } else {
        append_answer(&text, recorder, &explained.explanation);
    }
    bool is_shown = result_print(&text, error);
    buffer_free(&text);
    now.exit_code = fail_on_judge(&now.fail_on, &explained.explanation);
    explained_free(&explained);
    return is_shown;
}

static bool look(struct error *error)
{
    struct recorder recorder = {.settings = &now.record};
    now.record.live.stop_fd = stop_signals_catch(error);
    if (now.record.live.stop_fd < 0 || !(recorder.feed = live_open(&now.record.live, error)))
        return false;
    recorder_show_notices(&recorder);
    bool is_shown = (!now.record.output || recorder_open_files(&recorder, false, error)) &&
                    watch(&recorder, error) && answer(&recorder, error);
    recorder_free(&recorder);
    stack_times_free(&now.times);
    recorder.feed->close(recorder.feed);
    return is_shown;
}

static bool take_process(const struct invocation *invocation, struct error *error)
{
    struct filter *filter = &now.record.filter;
    char folder[PATH_MAX];
    int pid = 0;
    if (invocation->words.count > 1)
        return error_usage(error, "now takes one process; --filter takes several");
    if (invocation->words.count == 1 && !options_set_pid(&pid, invocation->words.items[0], error))
        return error_usage(error, "'%s' is no process's number; for a name, use --filter",
                           invocation->words.items[0]);
    if (invocation->words.count == 1 && !filter_add_pid(filter, pid, error))
        return false;
    ARRAY_EACH (named, &filter->pids) {
        char text[1024];
        struct task_stat stat;
        path_format(folder, "%s/%d", invocation->roots.procfs, *named);
        if (file_read(folder, "stat", text, sizeof text) <= 0 || !task_stat_parse(text, &stat))
            return error_set(error, "there is no process %d", *named);
        if (stat.state == 'Z' && stat.thread_count <= 1)
            return error_set(error, "process %d has ended", *named);
    }
    now.record.live.follows_gpus = filter->pids.count == 0;
    now.ranks = job_search(invocation->roots.procfs, pid);
    now.record.live.ranks = filter_is_empty(filter) ? &now.ranks : NULL;
    for (size_t i = 0; i < now.ranks.count && invocation->words.count == 1; i++)
        if (now.ranks.items[i].pid != pid && !filter_add_pid(filter, now.ranks.items[i].pid, error))
            return false;
    return true;
}

static bool run_now(struct invocation *invocation, struct error *error)
{
    now.record.live.command.rank = rank_id_of_self();
    bool succeeded = take_process(invocation, error) &&
                     record_settings_resolve(&now.record, invocation, error) && look(error);
    record_settings_free(&now.record);
    ARRAY_FREE(&now.ranks);
    invocation->exit_code = now.exit_code;
    return succeeded;
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {'d', "duration", N_("SEC"), N_("seconds to watch (3; 0: until Ctrl+C)"),
         .offset = offsetof(struct now, record.live.duration_ns), .apply = record_set_duration},
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct now, wants_json)},
        {'o', "output", N_("FILE"), N_("also keep a recording, in the folder FILE.gpuwhy"),
         .offset = offsetof(struct now, record.output)},
    };
    record_settings_init(&now.record);
    now.record.live.duration_ns = 3 * NS_PER_S;
    now.record.live.interval_ns = 250 * NS_PER_MS;
    now.record.live.stacks = STACKS_FOR_A_LOOK;
    now.record.makes_folder = true;
    OPTIONS_ADD(options, specs, &now);
    fail_on_option(options, &now.fail_on);
    record_watching_options(options, &now.record);
}

const struct command now_command = {
    .name = "now",
    .summary = N_("watch for three seconds, and say what holds the GPUs up"),
    .synopsis = N_("[PID] [OPTION]..."),
    .description =
        N_("Watches whatever uses the GPUs, or that process and its descendants, and prints the\n"
           "verdict with the line of code behind each loss. It changes nothing in the program,\n"
           "and leaves no file. Here, -i is 250 unless it is given."),
    .examples = "gpuwhy now\n"
                "gpuwhy now 4242 -d 10 --json",
    .operands = RECORDINGS,
    .common_options = {"duration", "filter", "output", "json", "fail-on"},
    .declare = declare,
    .run = run_now,
};
