/* gpuwhy freeze */
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/translate.h"
#include "cli/record/freeze_files.h"
#include "cli/record/record_options.h"
#include "cli/system/console.h"
#include "cli/system/owner.h"
#include "cli/system/privilege.h"
#include "cli/system/stop_signals.h"
#include "sources/host/process_search.h"
#include "views/freeze_words.h"
#include "views/terminal.h"
#include "views/text/freeze_text.h"

static struct settings {
    const char *name, *pattern, *output;
    int pid;
    bool only_checks, is_quiet, as_monitor;
    struct freeze_options detector;
    const char *procfs;
} settings = {.detector.threshold_ns = USUAL_FREEZE_THRESHOLD_NS};

struct session {
    struct freeze_detector *detector;
    int stop_fd, pid, tid;
    struct freeze_files files;
    struct freeze_news news;
    struct buffer text;
    uint64_t count;
};

static void tell(const struct error *notice)
{
    if (!settings.is_quiet)
        console_notice(notice);
}

/* Gives 0 if it was told to stop first. */
static int await_process(const struct session *session)
{
    const char *wanted = settings.name ? settings.name : settings.pattern;
    int pid = settings.pid;
    for (bool has_told = false;
         !pid && !(pid = process_search(settings.procfs, wanted, !settings.name));
         has_told = true) {
        struct error notice;
        error_set(&notice, "waiting for a process that matches '%s'", wanted);
        if (!has_told)
            tell(&notice);
        if (!clock_sleep_until(clock_now() + NS_PER_S / 10, session->stop_fd))
            break;
    }
    return pid;
}

static bool write_line(struct session *session, const struct error *line, struct error *error)
{
    terminal_text(&session->text, line->message);
    buffer_text(&session->text, "\n\n");
    return freeze_files_add(&session->files, &session->text, true, error);
}

static bool write_news(struct session *session, struct error *error)
{
    bool is_written = true;
    ARRAY_EACH (notice, &session->news.notices) {
        console_notice(notice);
        is_written = is_written && write_line(session, notice, error);
    }
    ARRAY_EACH (found, &session->news.freezes) {
        struct freeze *freeze = *found;
        freeze->start_ns += clock_offsets().wall_ns;
        session->count += freeze->is_final;
        freeze_text(&session->text, freeze);
        is_written = is_written &&
                     freeze_files_add(&session->files, &session->text, freeze->is_final, error);
        buffer_clear(&session->text);
        if (!settings.is_quiet)
            freeze_text_heading(&session->text, freeze);
        if (!settings.is_quiet && freeze->is_final)
            freeze_words_wait(freeze, freeze_text_brief_fact, &session->text);
        console_write_if_ready(STDOUT_FILENO, &session->text);
    }
    freeze_news_clear(&session->news);
    return is_written;
}

static bool open_files(struct session *session, const char *folder, struct error *error)
{
    char path[PATH_MAX], name[32] = "";
    struct error line;
    file_read_line(path_format(path, "%s/%d", settings.procfs, session->pid), "comm", name,
                   sizeof name);
    if (!freeze_files_open(&session->files, folder, name, error))
        return false;
    error_set(&line, "watching %s (pid %d) for stops of %d ms or more, in %s", name, session->pid,
              (int)(settings.detector.threshold_ns / NS_PER_MS), session->files.text_path);
    tell(&line);
    return write_line(session, &line, error);
}

/* Gives false once the process has ended. */
static bool follow_thread(struct session *session)
{
    struct error notice;
    int tid = freeze_detector_thread(session->detector, session->pid);
    const char *wanted = settings.detector.thread;
    if (wanted && tid >= 0 && tid != session->tid) {
        if (tid)
            error_set(&notice, "watching its thread %d", tid);
        else
            error_set(&notice, "waiting for a thread '%s'", wanted);
        tell(&notice);
    }
    session->tid = tid;
    return tid >= 0;
}

static bool follow(struct session *session, struct error *error)
{
    bool is_written =
        freeze_files_set_maps(&session->files, freeze_detector_maps(session->detector), error);
    while (is_written && follow_thread(session) &&
           freeze_detector_step(session->detector, session->stop_fd, &session->news))
        is_written = (session->news.freezes.count == 0 ||
                      freeze_files_set_maps(&session->files,
                                            freeze_detector_maps(session->detector), error)) &&
                     write_news(session, error);
    is_written = is_written && freeze_files_set_maps(
                                   &session->files, freeze_detector_maps(session->detector), error);
    freeze_detector_close(session->detector, &session->news);
    session->detector = NULL;
    struct error line;
    is_written = is_written && write_news(session, error);
    error_set(&line, "freezes: %llu", (unsigned long long)session->count);
    tell(&line);
    is_written = is_written && write_line(session, &line, error);
    error_set(&line, "they are told in full in %s", session->files.text_path);
    if (is_written && session->count > 0)
        tell(&line);
    freeze_files_close(&session->files);
    return is_written;
}

static bool watch(struct session *session, struct error *error)
{
    char folder[PATH_MAX];
    if (settings.only_checks) {
        if (!freeze_detector_check(session->detector, error))
            return false;
        buffer_format(&session->text, "%s\n",
                      _("ok: the freeze probe loads, and all its hooks attach"));
        console_write(STDOUT_FILENO, &session->text);
        return true;
    }
    if (!freeze_files_prepare(settings.output, settings.as_monitor, folder, error))
        return false;
    session->pid = await_process(session);
    return !session->pid || (freeze_detector_watch(session->detector, session->pid, error) &&
                             open_files(session, folder, error) && follow(session, error));
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {'n', "name", N_("NAME"), N_("the process with this name; it is waited for"),
         .offset = offsetof(struct settings, name)},
        {'f', "cmdline", N_("PATTERN"), N_("the same by a piece of its command line"),
         .offset = offsetof(struct settings, pattern)},
        {'p', "pid", "PID", N_("this process"), .offset = offsetof(struct settings, pid),
         .apply = options_set_pid},
        {'t', "freeze-threshold", "MS", N_("the shortest freeze (500; at least 50)"),
         .offset = offsetof(struct settings, detector.threshold_ns), .apply = record_set_threshold},
        {0, "threshold", "MS", NULL, .offset = offsetof(struct settings, detector.threshold_ns),
         .apply = record_set_threshold},
        {'o', "output", N_("DIR"), N_("where to write, if not with the recordings"),
         .offset = offsetof(struct settings, output)},
        {0, "check", NULL, N_("only try whether it works on this kernel"),
         .offset = offsetof(struct settings, only_checks)},
        {'q', "quiet", NULL, N_("write the files, and print only what went wrong"),
         .offset = offsetof(struct settings, is_quiet)},
    };
    OPTIONS_ADD(options, specs, &settings);
    record_thread_options(options, &settings.detector);
}

static bool run_freeze(struct invocation *invocation, struct error *error)
{
    if (!settings.only_checks && !!settings.name + !!settings.pattern + !!settings.pid != 1)
        return error_usage(error, "name the process with exactly one of -n, -f and -p; see --help");
    if (!command_check_procfs(invocation, error))
        return false;
    settings.procfs = invocation->roots.procfs;
    settings.as_monitor = invocation->is_link;
    struct session session = {.stop_fd = stop_signals_catch(error), .tid = -1};
    owner_takes_all();
    bool succeeded =
        session.stop_fd >= 0 && privilege_check_ebpf(invocation, error) &&
        (session.detector = freeze_detector_open(&settings.detector, settings.procfs, error)) &&
        watch(&session, error);
    if (session.detector)
        freeze_detector_close(session.detector, &session.news);
    freeze_news_clear(&session.news);
    buffer_free(&session.text);
    return succeeded;
}

const struct command freeze_command = {
    .name = "freeze",
    .link_name = "freeze-probe",
    .summary = N_("say what a frozen thread waited for, and who woke it"),
    .synopsis = N_("-n NAME | -f PATTERN | -p PID [OPTION]..."),
    .description =
        N_("Whenever a program's main thread stops for long, says what it waited for, who\n"
           "woke it and what the other threads did, with their stacks. It ends with the\n"
           "program, and needs root, or CAP_BPF and CAP_PERFMON."),
    .examples = "sudo gpuwhy freeze -n dota2\n"
                "sudo gpuwhy freeze -p 4242 --thread Render -t 100",
    .common_options = {"name", "pid", "freeze-threshold", "output", "check"},
    .declare = declare,
    .run = run_freeze,
};
