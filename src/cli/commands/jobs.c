/* gpuwhy jobs */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/translate.h"
#include "cli/linux_only.h"
#include "cli/record/record_options.h"
#include "cli/system/console.h"
#include "cli/system/privilege.h"
#include "cli/system/result_file.h"
#include "cli/system/stop_signals.h"
#include "cli/top/screen.h"
#include "recording/foreign/driver_job_trace.h"
#include "views/driver_job_views.h"

struct jobs {
    const char *path;
    bool wants_json;
    int pid;
    size_t top;
    struct record_settings record;
    struct buffer text;
    bool has_launches;
};

static bool set_pid(void *state, const char *value, struct error *error)
{
    struct jobs *jobs = state;
    if (jobs->pid)
        return error_usage(error, "--pid can be given only once");
    return options_set_pid(&jobs->pid, value, error) &&
           filter_add_pid(&jobs->record.filter, jobs->pid, error);
}

static struct driver_jobs_layout layout_of(const struct jobs *jobs)
{
    return (struct driver_jobs_layout){jobs->top, console_columns(STDOUT_FILENO)};
}

static void write_result(const struct driver_job_tally *tally, void *context)
{
    struct jobs *jobs = context;
    if (jobs->wants_json)
        driver_jobs_json(&jobs->text, tally);
    else
        driver_jobs_text(&jobs->text, tally, layout_of(jobs));
}

static bool show_trace(struct jobs *jobs, struct error *error)
{
    if (jobs->record.live.duration_ns)
        return error_usage(error, "--duration does not go with --from");
    struct driver_job_tally tally = {.pid = jobs->pid, .slowest_wanted = jobs->top};
    notice_list notices = {0};
    bool is_read =
        driver_job_trace_read(jobs->path, &tally, &notices, error) &&
        (tally.all.finished + tally.all.incomplete > 0 ||
         error_usage(error, "--pid: %s has no job of process %d", jobs->path, jobs->pid));
    for (size_t i = 0; is_read && i < notices.count; i++)
        console_notice(&notices.items[i]);
    if (is_read)
        write_result(&tally, jobs);
    ARRAY_FREE(&notices);
    driver_job_tally_free(&tally);
    return is_read && result_print(&jobs->text, error);
}

static void write_table(const struct driver_job_tally *tally, void *context)
{
    struct jobs *jobs = context;
    jobs->has_launches = tally->launches.list.count > 0;
    buffer_clear(&jobs->text);
    driver_jobs_table(&jobs->text, tally, layout_of(jobs));
}

static bool has_target_ended(const struct jobs *jobs, const struct tick *tick)
{
    ARRAY_EACH (event, &tick->events)
        if (event->type == EVENT_PROCESS_EXIT && event_get(event, "pid").number == jobs->pid)
            return true;
    return false;
}

/* Without hooks, there is something to show only for a process that `run` has started. */
static bool begin(struct jobs *jobs, struct feed *feed, const struct invocation *invocation,
                  struct error *error)
{
    const struct run_info *info = feed->info;
    live_show_driver_jobs(feed, write_table, jobs);
    if (!info->has_table[TABLE_JOBS] && !jobs->has_launches) {
        *error = info->notices.items[info->notices.count - 1];
        privilege_check_ebpf(invocation, error);
        return false;
    }
    ARRAY_EACH (notice, &info->notices)
        console_notice(notice);
    if (info->duration_ns)
        error_set(error, "timing jobs for %g s", (double)info->duration_ns / NS_PER_S);
    else
        error_set(error, "timing jobs until Ctrl+C");
    console_notice(error);
    return true;
}

static bool follow(struct jobs *jobs, struct feed *feed, const struct invocation *invocation,
                   struct error *error)
{
    bool is_on_screen = !jobs->wants_json && screen_is_possible();
    int lines_shown = 0;
    for (const struct tick *tick; (tick = feed->next(feed)) && !has_target_ended(jobs, tick);) {
        if (tick->starts_run && !begin(jobs, feed, invocation, error))
            return false;
        if (is_on_screen) {
            live_show_driver_jobs(feed, write_table, jobs);
            console_replace(&jobs->text, &lines_shown);
        }
    }
    buffer_clear(&jobs->text);
    if (is_on_screen)
        console_replace(&jobs->text, &lines_shown);
    live_end_driver_jobs(feed);
    live_show_driver_jobs(feed, write_result, jobs);
    return result_print(&jobs->text, error);
}

static bool show_live(struct jobs *jobs, const struct invocation *invocation, struct error *error)
{
    struct live_options *live = &jobs->record.live;
    char path[PATH_MAX];
    if (!linux_only(_("jobs without --from"), error))
        return false;
    if (jobs->pid && access(path_format(path, "%s/%d", live->roots.procfs, jobs->pid), F_OK) != 0)
        return error_set(error, "there is no process %d", jobs->pid);
    if (!jobs->pid && !privilege_check_ebpf(invocation, error))
        return false;
    live->interval_ns = live->duration_ns ? MIN(live->duration_ns, NS_PER_S) : NS_PER_S;
    live->interval_ns = MAX(live->interval_ns, 100 * NS_PER_MS);
    live->wants_system = jobs->pid != 0;
    live->jobs = (struct driver_job_options){true, jobs->pid != 0, jobs->pid, jobs->top, 0};
    live->stop_fd = stop_signals_catch(error);
    struct feed *feed = live->stop_fd < 0 ? NULL : live_open(live, error);
    bool is_shown = feed && follow(jobs, feed, invocation, error);
    if (feed)
        feed->close(feed);
    return is_shown;
}

static struct jobs session = {.top = 10};

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {'p', "pid", "PID", N_("only this process's jobs, until it ends"), .apply = set_pid},
        {'d', "duration", N_("SEC"), N_("seconds to time them for (0: no limit)"),
         .offset = offsetof(struct jobs, record.live.duration_ns), .apply = record_set_duration},
        {0, "from", N_("FILE"), N_("the text of ftrace, or of trace-cmd report"),
         .offset = offsetof(struct jobs, path)},
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct jobs, wants_json)},
        {'t', "top", "N", N_("processes and slow jobs to list (10)"),
         .offset = offsetof(struct jobs, top), .apply = options_set_top},
    };
    record_settings_init(&session.record);
    OPTIONS_ADD(options, specs, &session);
}

static bool run_jobs(struct invocation *invocation, struct error *error)
{
    session.record.live.roots = invocation->roots;
    bool succeeded = session.path ? show_trace(&session, error)
                                  : command_check_roots(invocation, error) &&
                                        show_live(&session, invocation, error);
    record_settings_free(&session.record);
    buffer_free(&session.text);
    return succeeded;
}

const struct command jobs_command = {
    .name = "jobs",
    .summary = N_("time each stage of the GPU jobs in the driver"),
    .synopsis = N_("[OPTION]..."),
    .description =
        N_("Times each stage of every GPU job in the driver: its preparation, the wait for\n"
           "fences, the queue, the ring and the chip. It needs root, except with --from."),
    .examples = "sudo gpuwhy jobs -d 10\n"
                "trace-cmd report > trace.txt; gpuwhy jobs --from trace.txt",
    .common_options = {"pid", "duration", "from", "json", "top"},
    .declare = declare,
    .run = run_jobs,
};
