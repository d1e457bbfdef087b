#include "cli/record/record_options.h"

#include <ctype.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/environment.h"
#include "cli/linux_only.h"
#include "cli/perf/perf.h"
#include "cli/system/console.h"
#include "cli/system/owner.h"
#include "cli/system/privilege.h"
#include "recording/write/rolling.h"

enum {
    SHORTEST_INTERVAL_MS = 100,
    SHORTEST_THRESHOLD_MS = 50,
    LONGEST_MS = 24 * 60 * 60 * 1000,
};

/* About thirty years, which keeps every sum of times far from overflow. */
static const double longest_seconds = 1e9;

void record_settings_init(struct record_settings *settings)
{
    *settings = (struct record_settings){.top = 5};
    settings->live.interval_ns = 500 * NS_PER_MS;
    settings->live.gpu.filter = &settings->filter;
    settings->live.stop_fd = -1;
    settings->live.stacks = STACKS_FOR_RECORDING;
}

void record_settings_free(struct record_settings *settings)
{
    filter_free(&settings->filter);
}

static bool parse_seconds(const char *text, int64_t *ns)
{
    double seconds;
    if (!parse_decimal(text, &seconds) || seconds > longest_seconds)
        return false;
    /* However small, a time that is not zero must not come to mean "no limit". */
    *ns = MAX((int64_t)(seconds * NS_PER_S + 0.5), seconds > 0);
    return true;
}

static bool parse_milliseconds(const char *option, int least, const char *value, int64_t *ns,
                               struct error *error)
{
    uint64_t ms;
    if (!parse_unsigned(value, &ms) || ms < (uint64_t)least || ms > LONGEST_MS)
        return error_usage(error, "%s must be whole milliseconds from %d to %d, not '%s'", option,
                           least, LONGEST_MS, value);
    *ns = (int64_t)ms * NS_PER_MS;
    return true;
}

static bool set_interval(void *state, const char *value, struct error *error)
{
    struct record_settings *settings = state;
    double seconds;
    if (strchr(value, '.') && parse_decimal(value, &seconds) && seconds >= 0.1 && seconds < 100)
        return error_usage(error, "--interval is in whole milliseconds: for %s seconds, use %.0f",
                           value, seconds * 1000);
    return parse_milliseconds("--interval", SHORTEST_INTERVAL_MS, value,
                              &settings->live.interval_ns, error);
}

bool record_set_duration(void *field, const char *value, struct error *error)
{
    return parse_seconds(value, field) ||
           error_usage(error, "--duration must be seconds, such as 60 or 2.5, not '%s'", value);
}

static bool parse_size(const char *value, uint64_t *size)
{
    static const char units[] = "KMGT";
    char digits[32];
    size_t length = strspn(value, "0123456789.");
    const char *rest = value + length;
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    double bytes;
    text_copy_span(digits, sizeof digits, value, length);
    rest += unit != NULL;
    if (!parse_decimal(digits, &bytes) ||
        (*rest && strcasecmp(rest, "B") != 0 && !(unit && strcasecmp(rest, "iB") == 0)))
        return false;
    bytes *= unit ? (double)(UINT64_C(1) << 10 * (unit - units + 1)) : 1;
    *size = (uint64_t)MIN(bytes, 0x1p60);
    return true;
}

static bool set_size(const char *option, uint64_t *size, const char *value, struct error *error)
{
    return (parse_size(value, size) && *size >= SMALLEST_ROLLING_SIZE) ||
           error_usage(error, "%s must be 64K or more, such as 500M or 2G, not '%s'", option,
                       value);
}

static bool set_max_size(void *size, const char *value, struct error *error)
{
    return set_size("--max-size", size, value, error);
}

static bool set_budget(void *size, const char *value, struct error *error)
{
    return set_size("--budget", size, value, error);
}

static bool set_reserve(void *field, const char *value, struct error *error)
{
    struct disk_limits *limits = field;
    limits->has_reserve = true;
    return parse_size(value, &limits->reserve) ||
           error_usage(error, "--reserve must be a size, such as 0, 500M or 2G, not '%s'", value);
}

static bool set_backend(void *state, const char *value, struct error *error)
{
    struct record_settings *settings = state;
    settings->live.gpu.backend = gpu_backend_named(value);
    if (settings->live.gpu.backend)
        return true;
    struct buffer names = {0};
    for (const struct gpu_backend *const *backend = gpu_backends; *backend; backend++)
        buffer_format(&names, "%s%s", names.length ? ", " : "", (*backend)->name);
    error_usage(error, "--backend: there is no backend '%s'; these exist: %s", value,
                buffer_string(&names));
    buffer_free(&names);
    return false;
}

static bool set_procs(void *state, const char *value, struct error *error)
{
    struct record_settings *settings = state;
    uint64_t pid;
    if (parse_unsigned(value, &pid))
        return error_usage(
            error, "--procs must be all, compute or off; for a process, use --pid %s", value);
    settings->procs_off = strcmp(value, "off") == 0;
    settings->live.gpu.compute_only = strcmp(value, "compute") == 0;
    return settings->procs_off || settings->live.gpu.compute_only || strcmp(value, "all") == 0 ||
           error_usage(error, "--procs must be all, compute or off, not '%s'", value);
}

static bool add_filter(void *state, const char *value, struct error *error)
{
    struct record_settings *settings = state;
    return filter_add(&settings->filter, value, error);
}

static bool add_pid(void *state, const char *value, struct error *error)
{
    struct record_settings *settings = state;
    int pid;
    return options_set_pid(&pid, value, error) && filter_add_pid(&settings->filter, pid, error);
}

static bool set_disk(void *state, const char *value, struct error *error)
{
    struct record_settings *settings = state;
    settings->disk_off = strcmp(value, "off") == 0;
    settings->live.disk_list = strcmp(value, "all") == 0 ? NULL : value;
    return value[strspn(value, ", \t\r\n")] != '\0' ||
           error_usage(error, "--disk must be all, off or a list of disks, not '%s'", value);
}

static bool set_sys(void *state, const char *value, struct error *error)
{
    struct record_settings *settings = state;
    settings->sys_off = strcmp(value, "off") == 0;
    return settings->sys_off || strcmp(value, "all") == 0 ||
           error_usage(error, "--sys must be all or off, not '%s'", value);
}

bool record_set_threshold(void *field, const char *value, struct error *error)
{
    return parse_milliseconds("--freeze-threshold", SHORTEST_THRESHOLD_MS, value, field, error);
}

void record_thread_options(struct option_list *options, struct freeze_options *freezes)
{
    static const struct option_spec specs[] = {
        {0, "thread", N_("NAME"),
         N_("watch the thread with this name or id for\nfreezes, in place of the main one"),
         .offset = offsetof(struct freeze_options, thread), .group = OPTIONS_OF_KERNEL},
        {0, "syscalls", NULL,
         N_("watch system calls even between freezes, which\nslows every one on the machine"),
         .offset = offsetof(struct freeze_options, watches_all_calls), .group = OPTIONS_OF_KERNEL},
    };
    OPTIONS_ADD(options, specs, freezes);
}

void record_stack_options(struct option_list *options, struct record_settings *settings)
{
    static const struct option_spec specs[] = {
        {'P', "perf", NULL, N_("sample the targets' stacks with perf"),
         .offset = offsetof(struct record_settings, wants_perf), .group = OPTIONS_OF_KERNEL},
        {0, "freeze", NULL,
         N_("record what the targets wait for when they\nfreeze, and who wakes them; needs root"),
         .offset = offsetof(struct record_settings, wants_freezes), .group = OPTIONS_OF_KERNEL},
        {0, "freeze-threshold", "MS", N_("the shortest freeze (500; at least 50)"),
         .offset = offsetof(struct record_settings, live.freezes.threshold_ns),
         .apply = record_set_threshold, .group = OPTIONS_OF_KERNEL},
    };
    OPTIONS_ADD(options, specs, settings);
    record_thread_options(options, &settings->live.freezes);
}

bool record_resolve_stacks(struct record_settings *settings, const struct invocation *invocation,
                           struct error *error)
{
    bool has_command = invocation->command->operands == A_PROGRAM;
    struct freeze_options *freezes = &settings->live.freezes;
    if ((settings->wants_perf || settings->wants_freezes) &&
        !linux_only(settings->wants_perf ? "--perf" : "--freeze", error))
        return false;
    if (!settings->wants_freezes &&
        (freezes->threshold_ns || freezes->thread || freezes->watches_all_calls))
        return error_usage(error, "--freeze-threshold, --thread and --syscalls go with --freeze");
    if ((settings->wants_perf || settings->wants_freezes) && !has_command &&
        settings->filter.pids.count == 0)
        return error_usage(error, "--%s needs a process: add -f pid:N",
                           settings->wants_perf ? "perf" : "freeze");
    if (settings->wants_perf &&
        (settings->max_size || (settings->output && strcmp(settings->output, "/dev/null") == 0)))
        return error_usage(error,
                           "--perf needs files that are kept, so no --max-size or /dev/null");
    if (settings->wants_perf && !perf_check(error))
        return false;
    if (!settings->wants_freezes)
        return true;
    if (!settings->live.wants_system)
        return error_usage(error, "--freeze needs the threads, which only 'all' and 'sys' record");
    freezes->threshold_ns =
        freezes->threshold_ns ? freezes->threshold_ns : USUAL_FREEZE_THRESHOLD_NS;
    freezes->passes_over_launchers = true;
    settings->uses_root = true;
    owner_takes_all();
    return privilege_check_ebpf(invocation, error);
}

void record_driver_job_options(struct option_list *options, struct record_settings *settings)
{
    static const struct option_spec specs[] = {
        {0, "jobs", NULL, N_("time each GPU job's stages in the driver; needs root"),
         .offset = offsetof(struct record_settings, live.jobs.is_wanted),
         .group = OPTIONS_OF_KERNEL},
    };
    OPTIONS_ADD(options, specs, settings);
}

bool record_resolve_driver_jobs(struct record_settings *settings,
                                const struct invocation *invocation, struct error *error)
{
    struct driver_job_options *jobs = &settings->live.jobs;
    if (!jobs->is_wanted)
        return true;
    if (!linux_only("--jobs", error))
        return false;
    /* A command's own launches are timed on any driver, and without root. */
    jobs->is_optional = invocation->command->operands == A_PROGRAM;
    jobs->slowest = settings->top;
    /* One program's jobs must not crowd all else out of a recording of limited size. */
    jobs->rows_per_s = settings->live.follows_gpus || settings->max_size ? 100 : 500;
    settings->uses_root = true;
    owner_takes_all();
    return jobs->is_optional || privilege_check_ebpf(invocation, error);
}

void record_options(struct option_list *options, struct record_settings *settings)
{
    static const struct option_spec specs[] = {
        {'i', "interval", "MS",
         N_("milliseconds between samples (at least 100):\n500, or 250 in gpuwhy now"),
         .apply = set_interval},
        {'d', "duration", N_("SEC"), N_("seconds to record (0: no limit)"),
         .offset = offsetof(struct record_settings, live.duration_ns),
         .apply = record_set_duration},
        {'o', "output", N_("FILE"),
         N_("the GPU file, after which the others are named;\nfiles that exist are appended to. "
            "With run, a\nname without .csv makes the folder NAME.gpuwhy"),
         .offset = offsetof(struct record_settings, output), .group = OPTIONS_OF_FILES},
        {0, "max-size", N_("SIZE"),
         N_("keep a rolling recording of at most SIZE (500M, 2G)\nin the folder that --output "
            "names"),
         .offset = offsetof(struct record_settings, max_size), .apply = set_max_size,
         .group = OPTIONS_OF_FILES},
        {0, "budget", N_("SIZE"), N_("write at most SIZE (4G), leaving out detail first"),
         .offset = offsetof(struct record_settings, limits.budget), .apply = set_budget,
         .group = OPTIONS_OF_FILES},
        {0, "reserve", N_("SIZE"),
         N_("pause while the disk has less free space\n(1G, or a twentieth of a smaller disk)"),
         .offset = offsetof(struct record_settings, limits), .apply = set_reserve,
         .group = OPTIONS_OF_FILES},
        {'g', "gpu", "IDX", N_("only the GPU with this index, or these: 0,2"),
         .offset = offsetof(struct record_settings, live.gpu.selected), .apply = options_set_gpus,
         .group = OPTIONS_OF_SUBJECTS},
        {'b', "backend", N_("NAME"),
         N_("only one backend's cards: nvidia, nouveau, amd, intel,\nembedded, mac_linuxgpu or "
            "macamdgpu"),
         .apply = set_backend,
         .choices = "nvidia nouveau amd intel embedded mac_linuxgpu macamdgpu",
         .group = OPTIONS_OF_SUBJECTS},
        {0, "grbm", NULL,
         N_("AMD: sample the load from a register, which keeps\nthe idle chip from powering down"),
         .offset = offsetof(struct record_settings, live.gpu.request.grbm),
         .group = OPTIONS_OF_SUBJECTS},
        {'p', "procs", N_("MODE"), N_("VRAM by process: all (default), compute or off"),
         .apply = set_procs, .choices = "all compute off", .group = OPTIONS_OF_SUBJECTS},
        {'f', "filter", N_("TARGET"),
         N_("only these processes: PIDs or names, separated by\ncommas; repeatable. A PID's "
            "threads are recorded,\nand those of its descendants"),
         .apply = add_filter, .group = OPTIONS_OF_SUBJECTS},
        {0, "pid", "PID", N_("the same as --filter pid:PID"), .apply = add_pid,
         .group = OPTIONS_OF_SUBJECTS},
        {'D', "disk", N_("MODE"), N_("all (default), off, or a list: nvme0n1,sda"),
         .apply = set_disk, .choices = "all off", .group = OPTIONS_OF_SUBJECTS},
        {'S', "sys", N_("MODE"), N_("CPU, memory, pressure, threads: all (default) or off"),
         .apply = set_sys, .choices = "all off", .group = OPTIONS_OF_SUBJECTS},
        {0, "progress", N_("NAME"), N_("the probe that counts the program's progress"),
         .offset = offsetof(struct record_settings, live.progress), .group = OPTIONS_OF_SUBJECTS},
        {0, "no-stacks", NULL, N_("do not read the targets' stacks"),
         .offset = offsetof(struct record_settings, stacks_off), .group = OPTIONS_OF_SUBJECTS},
        {'t', "top", "N", N_("processes and threads in the summary (5; 0: none)"),
         .offset = offsetof(struct record_settings, top), .apply = options_set_top},
        {'q', "quiet", NULL, N_("write the files, and print only what went wrong"),
         .offset = offsetof(struct record_settings, is_quiet)},
    };
    OPTIONS_ADD(options, specs, settings);
}

void record_watching_options(struct option_list *options, struct record_settings *settings)
{
    static const char *const names[] = {"interval", "gpu",      "backend",  "filter",
                                        "pid",      "progress", "no-stacks"};
    struct option_list all = {0};
    record_options(&all, settings);
    for (size_t i = 0; i < all.count; i++)
        for (size_t place = 0; place < COUNT_OF(names); place++)
            if (strcmp(all.specs[i]->name, names[place]) == 0)
                options_add(options, all.specs[i], 1, settings);
}

static bool read_variables(struct target_options *targets, struct error *error)
{
    const char *least_name = environment_name("GPUWHY_THREADS_MIN_PCT");
    const char *hold_name = environment_name("GPUWHY_THREADS_HOLD_S");
    const char *least = environment_or(least_name, "1");
    const char *hold = environment_or(hold_name, "10");
    if (!parse_decimal(least, &targets->least_cpu_pct))
        return error_usage(error, "%s must be a percentage, such as 0.5, not '%s'", least_name,
                           least);
    return parse_seconds(hold, &targets->hold_ns) ||
           error_usage(error, "%s must be seconds, such as 10, not '%s'", hold_name, hold);
}

bool record_settings_resolve(struct record_settings *settings, const struct invocation *invocation,
                             struct error *error)
{
    if (!command_check_roots(invocation, error))
        return false;
    const char *mode = invocation->mode ? invocation->mode : "all";
    struct live_options *live = &settings->live;
    live->roots = invocation->roots;
    live->is_all = strcmp(mode, "all") == 0;
    live->gpu.request.metrics = live->is_all || strcmp(mode, "gpu") == 0;
    live->gpu.request.processes =
        !settings->procs_off && (live->is_all || strcmp(mode, "proc") == 0);
    live->gpu.request.grbm &= environment_allows_grbm();
    live->gpu.log_refresh = environment_switches_on("GPUWHY_DEBUG") ? console_say : NULL;
    live->stacks = settings->stacks_off ? STACKS_OFF : live->stacks;
    live->wants_disks = !settings->disk_off && (live->is_all || strcmp(mode, "disk") == 0);
    live->wants_system = !settings->sys_off && (live->is_all || strcmp(mode, "sys") == 0);

    char typed[32];
    snprintf(typed, sizeof typed, "record %s", mode);
    if (!live->gpu.request.metrics && !linux_only(typed, error))
        return false;
    if (!live->gpu.request.metrics && !live->gpu.request.processes && !live->wants_disks &&
        !live->wants_system)
        return error_usage(error, "'%s' with --%s off would record nothing", mode,
                           strcmp(mode, "proc") == 0 ? "procs" : mode);
    if (!filter_is_empty(&settings->filter) && !live->gpu.request.processes && !live->wants_system)
        return error_usage(error,
                           "--filter has no effect unless processes or the system are recorded");
    const char *reserve = environment_or("GPUWHY_RESERVE", NULL);
    if (reserve && !settings->limits.has_reserve && !set_reserve(&settings->limits, reserve, error))
        return error_usage(error, "GPUWHY_RESERVE must be a size, such as 500M, not '%s'", reserve);
    if (settings->max_size && !settings->output)
        return error_usage(error, "--max-size needs --output to name a folder");
    return read_variables(&live->targets, error);
}
