/* Has perf sample a recording's targets. */

#include "cli/perf/perf.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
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
#include "cli/system/owner.h"
#include "recording/foreign/perf_script.h"

const char *perf_data_path(const char *prefix, int run, char path[PATH_MAX])
{
    return run == 1 ? path_format(path, "%s-perf.data", prefix)
                    : path_format(path, "%s-perf-%d.data", prefix, run);
}

bool perf_is_installed(struct error *error)
{
    return child_check_command("perf") == 0 ||
           error_set(error,
                     "there is no perf; install it with: sudo apt install linux-perf (on Ubuntu, "
                     "linux-tools-$(uname -r); on Fedora, dnf install perf)");
}

pid_t perf_spawn(const char *const *words, int out, int err, int kept)
{
    sigset_t none;
    sigemptyset(&none);
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    setpgid(0, 0);
    signal(SIGINT, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGINT);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    fcntl(kept, F_SETFD, 0);
    execvp(words[0], (char *const *)words);
    _exit(127);
}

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

bool perf_ask_to_stop(struct perf_recorder *perf)
{
    bool is_news = perf->pid && !perf->was_asked;
    if (is_news)
        kill(perf->pid, SIGINT);
    perf->was_asked = true;
    return is_news;
}

bool perf_stop(struct perf_recorder *perf, struct error *error)
{
    int status = 0;
    pid_t pid = perf->pid;
    perf_ask_to_stop(perf);
    perf->pid = 0;
    perf->was_asked = false;
    if (pid && !ends_within(pid, STOP_PATIENCE_S * NS_PER_S, &status)) {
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

/* Reads perf's samples back, through perf script. */

bool perf_has_samples(const char *prefix)
{
    char path[PATH_MAX];
    return access(perf_data_path(prefix, 1, path), F_OK) == 0;
}

struct reading {
    const char *thread;
    struct stack_window *windows;
    size_t count;
    int64_t epoch_ns, monotonic_ns; /* of the file's start */
    struct perf_script script;
};

typedef void line_taker(struct reading *reading, const char *line);

static bool run_script(const char *const *words, const char *path, line_taker *take,
                       struct reading *reading, struct error *error)
{
    int ends[2], status = -1;
    char *line = NULL, complaint[256] = "";
    size_t size = 0;
    FILE *complaints = tmpfile();
    if (pipe2(ends, O_CLOEXEC) == 0) {
        pid_t pid = perf_spawn(words, ends[1], complaints ? fileno(complaints) : STDERR_FILENO, -1);
        close(ends[1]);
        FILE *output = fdopen(ends[0], "r");
        while (output && getline(&line, &size, output) > 0)
            take(reading, line);
        if (output)
            fclose(output);
        if (pid > 0)
            waitpid(pid, &status, 0);
    }
    free(line);
    if (complaints && pread(fileno(complaints), complaint, sizeof complaint - 1, 0) > 0)
        complaint[strcspn(complaint, "\n")] = '\0';
    if (complaints)
        fclose(complaints);
    return status == 0 ||
           error_set(error, "perf cannot read %s, which is whole only once its run has ended: %s",
                     path, complaint);
}

static void take_header_line(struct reading *reading, const char *line)
{
    perf_script_reference(line, &reading->epoch_ns, &reading->monotonic_ns);
}

static bool read_start(const char *path, struct reading *reading, struct error *error)
{
    const char *words[] = {"perf", "script", "--force", "--header-only", "-i", path, NULL};
    reading->epoch_ns = 0;
    if (access(path, R_OK) != 0)
        return error_system(error, errno, "cannot read %s, which --perf writes", path);
    return perf_is_installed(error) && run_script(words, path, take_header_line, reading, error) &&
           (reading->epoch_ns ||
            error_set(error, "%s has no time of day; it takes perf 5.9 and -k", path));
}

bool perf_find_start(const char *prefix, int64_t *epoch_ns, struct error *error)
{
    char path[PATH_MAX];
    struct reading reading = {0};
    bool is_read = read_start(perf_data_path(prefix, 1, path), &reading, error);
    *epoch_ns = reading.epoch_ns;
    return is_read;
}

static void take_sample(void *context, int64_t time_ns, const struct thread_id *who,
                        const char *stack)
{
    const struct reading *reading = context;
    char id[16];
    snprintf(id, sizeof id, "%d", who->tid);
    if (reading->thread && !strstr(who->name, reading->thread) && strcmp(id, reading->thread) != 0)
        return;
    time_ns += reading->epoch_ns - reading->monotonic_ns;
    for (struct stack_window *window = reading->windows; window < reading->windows + reading->count;
         window++)
        if (window->from_ns <= time_ns && time_ns < window->until_ns)
            stack_tally_add(&window->samples, who, stack, 1);
}

static void take_script_line(struct reading *reading, const char *line)
{
    perf_script_line(&reading->script, line);
}

/* Only these are unwound, which is most of the work. perf wants them not to touch. */
static void append_ranges(struct buffer *out, const struct reading *reading)
{
    int64_t earliest_ns = reading->monotonic_ns,
            shift_ns = reading->monotonic_ns - reading->epoch_ns;
    for (size_t i = 0; i < reading->count; i++) {
        int64_t ends[] = {MAX(reading->windows[i].from_ns + shift_ns, earliest_ns),
                          reading->windows[i].until_ns + shift_ns};
        for (int end = 0; end < 2 && ends[0] < ends[1]; end++)
            buffer_format(out, "%s%lld.%09lld",
                          end           ? ","
                          : out->length ? " "
                                        : "",
                          (long long)(ends[end] / NS_PER_S), (long long)(ends[end] % NS_PER_S));
        earliest_ns = MAX(earliest_ns, ends[1] + 1);
    }
}

bool perf_read(const char *prefix, const char *thread, struct stack_window *windows, size_t count,
               struct error *error)
{
    char path[PATH_MAX];
    struct reading reading = {thread, windows, count, .script = {take_sample, .context = &reading}};
    bool is_read = true;
    /* It would ask servers for symbols. */
    setenv("DEBUGINFOD_URLS", "", 1);
    for (int run = 1; is_read && access(perf_data_path(prefix, run, path), F_OK) == 0; run++) {
        struct buffer ranges = {0};
        is_read = read_start(path, &reading, error);
        append_ranges(&ranges, &reading);
        const char *words[] = {"perf",        "script",
                               "--force",     "--ns",
                               "--no-inline", "--no-demangle",
                               "-F",          "comm,pid,tid,time,ip,sym,dso",
                               "--time",      buffer_string(&ranges),
                               "-i",          path,
                               NULL};
        is_read = is_read && (ranges.length == 0 ||
                              run_script(words, path, take_script_line, &reading, error));
        perf_script_finish(&reading.script);
        buffer_free(&ranges);
    }
    return is_read;
}
