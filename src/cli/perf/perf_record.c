/* Has perf sample a recording's targets. */
#include "cli/perf/perf.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_writing.h"
#include "base/scan.h"
#include "base/translate.h"
#include "cli/environment.h"
#include "cli/launch/child.h"
#include "cli/perf/perf_tool.h"
#include "cli/system/owner.h"

enum {
    RUN_LIMIT = 1000,
    START_PATIENCE_S = 10,
    STOP_PATIENCE_S = 60,
};

static const char *frequency(void)
{
    return environment_or("GPUWHY_PERF_FREQ", "49");
}

static const char *call_graph(void)
{
    return environment_or("GPUWHY_PERF_CALL_GRAPH", "dwarf");
}

bool perf_check(struct error *error)
{
    uint64_t hertz;
    if (!parse_unsigned(frequency(), &hertz) || hertz < 1 || hertz > 10000)
        return error_usage(error, "%s must be from 1 to 10000, not '%s'",
                           environment_name("GPUWHY_PERF_FREQ"), frequency());
    return perf_is_installed(error);
}

static bool ends_within(pid_t pid, int64_t ns, int *status)
{
    for (int64_t deadline_ns = clock_now() + ns; waitpid(pid, status, WNOHANG) == 0;) {
        if (clock_now() >= deadline_ns)
            return false;
        clock_sleep_until(clock_now() + 5 * NS_PER_MS, -1);
    }
    return true;
}

/* It writes its header once its events are open. */
static bool try_to_start(struct perf_recorder *perf, const char *pids, bool compresses, int data,
                         int log)
{
    char output[PATH_MAX];
    struct stat written = {0};
    /* It must not follow a name that another user can change. */
    path_format(output, "/proc/self/fd/%d", data);
    const char *words[] = {"perf",
                           "record",
                           "-F",
                           frequency(),
                           "-g",
                           "--call-graph",
                           call_graph(),
                           "-k",
                           "CLOCK_MONOTONIC",
                           "-p",
                           pids,
                           "-o",
                           output,
                           "--no-buildid-cache",
                           "--no-bpf-event",
                           compresses ? "-z" : NULL,
                           NULL};
    pid_t pid = perf_spawn(words, log, log, data);
    perf->pid = MAX(pid, 0);
    for (int64_t deadline_ns = clock_now() + START_PATIENCE_S * NS_PER_S;
         perf->pid && written.st_size == 0 && clock_now() < deadline_ns; fstat(data, &written))
        if (ends_within(perf->pid, 5 * NS_PER_MS, NULL))
            perf->pid = 0;
    return perf->pid != 0;
}

/* As far as it binds this user. */
static int paranoia(void)
{
    char text[16] = "";
    int64_t level;
    const char *at = text;
    file_read_line("/proc/sys/kernel", "perf_event_paranoid", text, sizeof text);
    return geteuid() != 0 && scan_signed(&at, &level) ? (int)level : 0;
}

void perf_checkup(struct checkup *checkup)
{
    struct check *check = checkup_add(checkup, CHECK_HOST, "stacks", "perf");
    if (child_check_command("perf") != 0) {
        check->status = ABSENT_UNSUPPORTED;
        check_explain(check, N_("perf is not installed"), "sudo apt install linux-perf");
    } else if (paranoia() > 2) {
        check->status = ABSENT_DENIED;
        check_explain(check, N_("the kernel lets only root use perf"),
                      "sudo sysctl kernel.perf_event_paranoid=1");
    } else {
        check->status = PRESENT;
        check_gives(check, "stacks");
    }
}

static bool explain_failure(const struct perf_recorder *perf, struct error *error)
{
    if (paranoia() > 1)
        return error_set(error,
                         "perf could not sample; %s has why. kernel.perf_event_paranoid is %d: for "
                         "your own processes, try sudo sysctl kernel.perf_event_paranoid=1",
                         perf->log, paranoia());
    return error_set(error, "perf could not sample; %s has why", perf->log);
}

bool perf_start(struct perf_recorder *perf, const char *prefix, const struct run_info *info,
                struct error *error)
{
    const int flags = O_WRONLY | O_CREAT | O_NONBLOCK;
    owner_act_as(true);
    int log =
        file_open_to_write(path_format(perf->log, "%s-perf.log", prefix), flags | O_APPEND, 0666);
    int data = log < 0 ? log : -EEXIST;
    for (int run = 1; data == -EEXIST && run <= RUN_LIMIT; run++)
        data = file_open_to_write(perf_data_path(prefix, run, perf->data), flags | O_EXCL, 0600);
    owner_act_as(false);
    struct buffer pids = {0};
    ARRAY_EACH (pid, &info->targets)
        buffer_format(&pids, "%s%d", pids.length ? "," : "", *pid);
    /* Some distributions build it without compression. */
    bool has_started =
        data < 0 ? error_system(error, -data, "cannot write %s", log < 0 ? perf->log : perf->data)
                 : try_to_start(perf, buffer_string(&pids), true, data, log) ||
                       try_to_start(perf, buffer_string(&pids), false, data, log) ||
                       explain_failure(perf, error);
    buffer_free(&pids);
    owner_act_as(true);
    if (!has_started && data >= 0)
        unlink(perf->data);
    owner_act_as(false);
    if (data >= 0)
        close(data);
    if (log >= 0)
        close(log);
    return has_started;
}

bool perf_stop(struct perf_recorder *perf, struct error *error)
{
    int status = 0;
    pid_t pid = perf->pid;
    perf->pid = 0;
    if (pid && kill(pid, SIGINT) == 0 && !ends_within(pid, STOP_PATIENCE_S * NS_PER_S, &status)) {
        kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
    }
    /* It ends itself with the signal that it got, or with TERM once its targets have gone. */
    return status == 0 ||
           (WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM)) ||
           (WIFEXITED(status) && WEXITSTATUS(status) == 128 + SIGINT) ||
           error_set(error, "perf did not end well, so %s may be damaged; see %s", perf->data,
                     perf->log);
}
