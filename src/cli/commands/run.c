/* gpuwhy run */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/redact.h"
#include "base/translate.h"
#include "cli/environment.h"
#include "cli/launch/child.h"
#include "cli/launch/crash_guard.h"
#include "cli/launch/injection.h"
#include "cli/record/endpoint.h"
#include "cli/record/launcher.h"
#include "cli/record/recorder.h"
#include "cli/system/console.h"
#include "cli/system/owner.h"
#include "cli/system/privilege.h"
#include "cli/system/result_file.h"
#include "sources/app/handoff.h"
#include "sources/gpu/discovery.h"
#include "views/json/signals_json.h"
#include "views/words.h"

struct run {
    struct record_settings record;
    struct endpoint endpoint;
    const char *signals_path;
    const char *metrics_port;
    bool wants_summary;
    struct injection_settings injection;

    char **argv; /* the command; the array is ours */
    struct buffer command_line;
    char own_signals_path[PATH_MAX];
    char mark[256];
    struct result_file signals_file;
    struct child child;
    int64_t duration_ns;
};

static int fail_to_start(const char *name, int failure)
{
    struct error error;
    /* It may be NAME=VALUE or a whole quoted command, and the message goes to the job's log. */
    int shown = (int)(failure == ENOENT ? redact_title_length(name) : strlen(name));
    if (name[shown] == '=' && !memchr(name, '/', (size_t)shown))
        error_set(&error, "cannot start %.*s=...: to set a variable, begin the command with env",
                  shown, name);
    else if (name[shown])
        error_system(&error, failure, "cannot start the program whose name begins with %.*s", shown,
                     name);
    else
        error_system(&error, failure, "cannot start %s", name);
    console_notice(&error);
    return child_status_for(failure);
}

static bool prepare_command(struct run *run, const word_list *words, struct error *error)
{
    struct command_options *command = &run->record.live.command;
    run->argv = calloc(words->count + 2, sizeof *run->argv);
    if (!run->argv)
        return error_out_of_memory(error);
    memcpy(run->argv, words->items, words->count * sizeof *run->argv);

    int port = -1;
    if (run->metrics_port &&
        !endpoint_parse_port(run->metrics_port, "--metrics-port", &port, error))
        return false;
    if (port != 0 && engine_recognise(run->argv, &command->engine, error) && !run->record.is_quiet)
        console_notice(error);
    if (port >= 0)
        command->engine.port = port;
    command->engine.is_named = port > 0;

    struct buffer joined = {0};
    for (char **word = run->argv; *word; word++)
        buffer_bytes(&joined, *word, strlen(*word) + 1);
    redact_command_line(&run->command_line, buffer_string(&joined), joined.length,
                        (struct redaction){"/proc/self", command->keeps_arguments});
    buffer_free(&joined);
    command->line = buffer_string(&run->command_line);
    command->rank = rank_id_of_self();
    run->signals_path = launcher_own_path(&command->rank, run->signals_path, run->own_signals_path);
    return true;
}

static bool prepare_injection(struct run *run, struct error *error)
{
    notice_list notices = {0};
    run->injection.wants_launch_stages = run->record.live.jobs.is_wanted;
    bool is_valid = injection_prepare(&run->injection, &notices, error);
    ARRAY_EACH (notice, &notices)
        if (!run->record.is_quiet)
            console_notice(notice);
    ARRAY_FREE(&notices);
    return is_valid;
}

static void write_signals(struct run *run, const struct recorder *recorder)
{
    struct explained explained = {recorder->prefix, recorder->feed->info,
                                  .explanation = engine_explain(recorder->engine)};
    struct buffer document = {0};
    struct error error;
    char other[PATH_MAX];
    explained_list_kernels(&explained);
    translate_keep_english(true);
    signals_json_final(&document, &explained);
    translate_keep_english(false);
    owner_act_as(run->record.uses_root);
    if (result_file_step_aside(&run->signals_file, other)) {
        error_set(&error, "another program has written %s, so the result is in %s",
                  run->signals_path, other);
        console_notice(&error);
    }
    if (!result_file_append(&run->signals_file, &document, &error) ||
        !result_file_commit(&run->signals_file, &error))
        console_notice(&error);
    result_file_abandon(&run->signals_file);
    owner_act_as(false);
    buffer_free(&document);
    explained_free(&explained);
}

/* --duration ends only the files: /signals and the verdict must stay true to the end. */
static void end_recording(struct recorder *recorder)
{
    struct error notice;
    if (!recorder_close_files(recorder, &notice))
        console_notice(&notice);
    error_set(&notice, "--duration has passed, so %s ends here; the command goes on",
              recorder->prefix);
    if (recorder->prefix[0] && !recorder->settings->is_quiet)
        console_notice(&notice);
    recorder->is_outlived = true;
}

/* From here on, no trouble of ours may become the command's. */
static void follow_command(struct run *run, struct recorder *recorder)
{
    struct error error;
    int64_t end_ns = 0;
    for (const struct tick *tick; (tick = recorder->feed->next(recorder->feed));) {
        if (!recorder_add(recorder, tick, &error))
            console_notice(&error);
        if (!end_ns)
            end_ns = run->duration_ns ? tick->monotonic_ns + run->duration_ns : INT64_MAX;
        if (tick->monotonic_ns >= end_ns && !child_has_ended(&run->child)) {
            end_recording(recorder);
            end_ns = INT64_MAX;
        }
    }
    if (!recorder_close_files(recorder, &error))
        console_notice(&error);
    recorder_finish(recorder, STDERR_FILENO, run->wants_summary);

    if (run->signals_path)
        write_signals(run, recorder);
}

static bool open_outputs(struct run *run, struct recorder *recorder, struct error *error)
{
    recorder_show_notices(recorder);
    if (run->endpoint.port_number >= 0 || run->signals_path)
        recorder_keep_account(recorder);
    if (!endpoint_start(&run->endpoint,
                        (struct website){recorder->feed->info, recorder->engine, NULL},
                        run->record.is_quiet, error))
        return false;
    if (recorder_open_files(recorder, false, error))
        return true;
    /* A container without a home is no reason to keep a program from starting. */
    bool goes_on = !run->record.output && !run->record.wants_perf;
    if (goes_on) {
        error_prefix(error, N_("nothing is recorded"), ": ");
        console_notice(error);
    }
    return goes_on;
}

/* Gives the exit code if the command did not start, and otherwise -1. */
static int start_and_follow(struct run *run)
{
    struct error error;
    struct recorder recorder = {.settings = &run->record};
    owner_act_as(true);
    bool can_write = result_file_open(&run->signals_file, run->signals_path,
                                      (struct result_kind){SIGNALS_JSON_MARK, true}, &error);
    owner_act_as(false);
    if (!can_write)
        return console_fail(&error);
    console_release_inherited();
    recorder.feed = live_open(&run->record.live, &error);
    if (!recorder.feed)
        return console_fail(&error);

    int exit_code = open_outputs(run, &recorder, &error) ? -1 : console_fail(&error);
    int failure = exit_code < 0 ? child_release(&run->child) : 0;
    /* That too is recorded, or the run before would stand in for it. */
    if (failure) {
        fail_to_start(run->argv[0], failure);
        run->record.is_quiet = true;
        run->wants_summary = false;
    }
    if (exit_code < 0) {
        crash_guard_arm(run->child.pid);
        owner_act_as(true);
        result_file_vacate(&run->signals_file);
        owner_act_as(false);
        follow_command(run, &recorder);
    }
    recorder_close_files(&recorder, &error);
    endpoint_stop(&run->endpoint);
    recorder_free(&recorder);
    recorder.feed->close(recorder.feed);
    return exit_code;
}

static int launch(struct run *run, const struct invocation *invocation)
{
    struct error error;
    struct live_options *live = &run->record.live;
    int failure = child_check_command(run->argv[0]);
    if (failure && !run->record.output && !run->signals_path)
        return fail_to_start(run->argv[0], failure);
    if (child_split_from_init(&run->child, invocation->whole_argv))
        return child_imitate(child_wait(&run->child));

    /* Programs log their environment, and upload it. */
    unsetenv(environment_name("GPUWHY_LISTEN_TOKEN"));
    /* Without the socket, the probes of programs that live long enough are still found. */
    struct handoff *handoff = handoff_open(&error);
    if (handoff) {
        setenv(GPUWHY_IMPL_SOCKET_VARIABLE, handoff_invitation(handoff), 1);
        snprintf(run->mark, sizeof run->mark, "%s=%s", GPUWHY_IMPL_SOCKET_VARIABLE,
                 handoff_invitation(handoff));
        live->targets.mark = run->mark;
    } else {
        console_notice(&error);
    }
    if (!child_fork(&run->child, run->argv,
                    run->record.uses_root ? privilege_invoking_user() : NULL,
                    invocation->whole_argv, &error)) {
        handoff_close(handoff);
        return console_fail(&error);
    }
    live->command.pid = run->child.pid;
    live->command.asked_ns = &run->child.asked_ns;
    live->command.handoff = handoff;
    run->duration_ns = live->duration_ns;
    live->duration_ns = 0;
    live->stop_fd = run->child.ended_fd;
    console_give_up_after(live->stop_fd);
    if (!live->gpu.selected)
        live->gpu.job = assigned_gpus_from_environment();

    int exit_code =
        handoff && !handoff_start(handoff, &error) ? console_fail(&error) : start_and_follow(run);
    handoff_close(handoff);
    int status = child_wait(&run->child);
    return exit_code < 0 ? child_imitate(status) : exit_code;
}

static int wait_after(struct crash crash, char **own_argv)
{
    struct child child;
    struct error notice;
    child_adopt(&child, crash.command, own_argv);
    console_give_up_after(child.ended_fd);
    error_set(&notice, "crashed with signal %d, and records no more; the command goes on",
              crash.signal_number);
    console_notice(&notice);
    return child_imitate(child_wait(&child));
}

static struct run session;

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "summary", NULL, N_("also sum up the GPUs, threads and probes"),
         .offset = offsetof(struct run, wants_summary)},
        {0, "signals", N_("FILE"), N_("at the end, write the /signals document to FILE"),
         .offset = offsetof(struct run, signals_path), .group = OPTIONS_OF_FILES},
        {0, "metrics-port", N_("PORT"),
         N_("scrape an engine's Prometheus metrics on this local\nport; 0 for none. vLLM, SGLang "
            "and TensorRT-LLM\nare recognised without it"),
         .offset = offsetof(struct run, metrics_port), .group = OPTIONS_OF_HTTP},
        {0, "keep-arguments", NULL,
         N_("record and serve whole command lines, with any\nsecrets that are in them"),
         .offset = offsetof(struct run, record.live.command.keeps_arguments),
         .group = OPTIONS_OF_FILES},
    };
    record_settings_init(&session.record);
    OPTIONS_ADD(options, specs, &session);
    injection_options(options, &session.injection);
    endpoint_options(options, &session.endpoint);
    record_options(options, &session.record);
    record_stack_options(options, &session.record);
    record_driver_job_options(options, &session.record);
}

static bool run_run(struct invocation *invocation, struct error *error)
{
    struct run *run = &session;
    struct crash crash;
    if (crash_guard_recall(&invocation->words, &crash)) {
        invocation->exit_code = wait_after(crash, invocation->whole_argv);
        return true;
    }
    bool is_ready =
        (invocation->words.count > 0 || error_usage(error, "no command to run; see --help")) &&
        record_settings_resolve(&run->record, invocation, error) &&
        record_resolve_stacks(&run->record, invocation, error) &&
        record_resolve_driver_jobs(&run->record, invocation, error) &&
        endpoint_resolve(&run->endpoint, error) && prepare_injection(run, error) &&
        prepare_command(run, &invocation->words, error);
    if (is_ready)
        invocation->exit_code = launch(run, invocation);
    record_settings_free(&run->record);
    buffer_free(&run->command_line);
    free(run->argv);
    return is_ready;
}

const struct command run_command = {
    .name = "run",
    .link_name = "graphsignal-run",
    .summary = N_("start a program, and record it with its probes"),
    .synopsis = N_("[OPTION]... [--] COMMAND [ARGUMENT]..."),
    .description =
        N_("Starts COMMAND, and records it and its descendants as `gpuwhy record` does, with\n"
           "their probes. Serves /explain, /signals, /metrics and /health while it runs.\n"
           "COMMAND keeps its terminal, its signals and its exit status."),
    .examples = "gpuwhy run -- python3 train.py\n"
                "gpuwhy run --signals result.json -q -- ./benchmark",
    .operands = A_PROGRAM,
    .variables = endpoint_variables,
    .common_options = {"output", "duration", "interval", "quiet", "signals"},
    .declare = declare,
    .run = run_run,
};
