#include "sources/live.h"

#include <ctype.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/platform.h"
#include "base/random.h"
#include "base/text.h"
#include "base/translate.h"
#include "model/signals/tick_signals.h"
#include "sources/gpu/driver_watch.h"
#include "sources/host/clock_watch.h"
#include "sources/host/disks.h"
#include "sources/host/system.h"
#include "sources/kernel/freeze/freeze_source.h"
#include "sources/primary_processes.h"
#include "sources/schedule.h"

enum {
    WATCHED_SCOPES_PER_TICK = 100
};

struct live {
    struct feed feed; /* first, so that the two pointers convert */
    struct run_info info;
    struct schedule schedule;
    struct tick tick;
    int stop_fd;
    bool is_stopped;
    struct gpus *gpus;
    struct driver_watch driver_watch;
    struct disks *disks;
    struct system_source system;
    struct clock_watch *clocks;
    struct targets *targets;
    struct freeze_source *freezes;
    struct driver_job_source *jobs;
    struct stack_source *stacks;
    const char *procfs;

    bool follows_gpus;
    size_t named_targets; /* the first of info.targets */
    struct primaries primaries;
    const ranked_list *ranks;
    pid_list chosen_ranks;
    pid_list chosen;
    int shown_pid;

    struct apps *apps; /* NULL without targets, and then the rest is unused */
    struct signals signals;
    followed_list followed;
    int command_pid;
    const _Atomic int64_t *asked_ns;
    bool has_scopes;
    char instance_id[17];
    char *context_keys[TAG_LIMIT];
};

/* Close looks serve to explain stalls, and without a GPU or a probe none can be found. */
static bool can_stall(const struct live *live)
{
    return live->info.has_table[TABLE_GPU] || signals_have_probes(&live->signals);
}

/* Gives false if the run was told to stop meanwhile. */
static bool wait_for_tick(struct live *live)
{
    int64_t due_ns = schedule_next_due(&live->schedule);
    int64_t start_ns = clock_now();
    int looks = live->targets
                    ? targets_plan_looks(live->targets, live->info.interval_ns, can_stall(live))
                    : 0;
    int64_t part_ns = MAX(due_ns - start_ns, 0) / MAX(looks, 1);
    for (int look = 0; look < looks; look++) {
        /* At the tick itself, work that repeats with the interval would always look the same. */
        int64_t moment_ns =
            random_moment(&live->schedule.random, start_ns + look * part_ns, part_ns);
        if (!clock_sleep_until(moment_ns, live->stop_fd))
            return false;
        if (live->gpus)
            gpus_look(live->gpus);
        targets_look(live->targets);
    }
    return clock_sleep_until(due_ns, live->stop_fd);
}

/* A probe of a process that has ended, and whose last value a tick has had. */
static bool is_left_behind(const struct series *series, const struct signals *signals)
{
    return series->origin == ORIGIN_PROBE && series->holders == 0 &&
           series->updated_ns < signals->now_ns;
}

static void choose_ranks(struct live *live)
{
    ARRAY_EACH (rank, live->ranks) {
        bool is_any_on_gpu = false, is_its_job_on_gpu = false;
        ARRAY_EACH (row, &live->tick.processes) {
            is_any_on_gpu |= row->name[0] && strchr(row->type, 'C');
            is_its_job_on_gpu |= strcmp(row->job, rank->id.job) == 0;
        }
        if (is_its_job_on_gpu || !is_any_on_gpu)
            (void)ARRAY_ADD(&live->chosen_ranks, rank->pid);
    }
    live->ranks = NULL;
}

static void choose_targets(struct live *live)
{
    if (live->ranks)
        choose_ranks(live);
    live->chosen.count = 0;
    ARRAY_COPY(&live->chosen, &live->chosen_ranks);
    if (live->named_targets == 0)
        primary_processes_update(&live->primaries, &live->tick, &live->chosen);
    /* A header that is written later names these. */
    live->info.targets.count = live->named_targets;
    ARRAY_EACH (pid, &live->chosen)
        (void)ARRAY_ADD(&live->info.targets, *pid);
    if (live->shown_pid)
        (void)ARRAY_ADD(&live->chosen, live->shown_pid);
    targets_choose(live->targets, live->chosen.items, live->chosen.count, live->shown_pid);
}

void live_show_threads(struct feed *feed, int pid)
{
    ((struct live *)feed)->shown_pid = pid;
}

void live_show_driver_jobs(struct feed *feed, driver_job_tally_reader *read, void *context)
{
    if (((struct live *)feed)->jobs)
        driver_job_source_show(((struct live *)feed)->jobs, read, context);
}

bool live_finds_more_gpus(struct feed *feed, const struct live_options *options)
{
    struct live *live = (struct live *)feed;
    return (options->gpu.request.metrics || options->gpu.request.processes) &&
           gpus_lack_driver(live->gpus) &&
           driver_watch_finds_cards(&live->driver_watch, &options->roots);
}

void live_end_driver_jobs(struct feed *feed)
{
    if (((struct live *)feed)->jobs)
        driver_job_source_end(((struct live *)feed)->jobs);
}

/* For a header that is written later. */
static void renew_devices(struct live *live)
{
    ARRAY_EACH (event, &live->tick.events)
        ARRAY_EACH (device, &live->info.devices)
            if (event->device && event->device->index == device->index)
                *device = *event->device;
}

static void sample_apps(struct live *live, int64_t deadline_ns)
{
    struct tick *tick = &live->tick;
    struct signals *signals = &live->signals;
    live->followed.count = 0;
    if (live->targets)
        targets_list(live->targets, &live->followed);
    else if (live->command_pid)
        (void)ARRAY_ADD(&live->followed, (struct followed){live->command_pid, true, 0});
    if (live->follows_gpus)
        ARRAY_EACH (row, &tick->processes)
            if (row->name[0])
                (void)ARRAY_ADD(
                    &live->followed,
                    (struct followed){row->pid,
                                      !is_present(row->cpu_pct) || row->cpu_pct.number > 0, 0});
    apps_search(live->apps, &live->followed, tick->monotonic_ns, deadline_ns);

    pthread_mutex_lock(&signals->lock);
    signals->now_ns = tick->monotonic_ns;
    signals->anchor_ns = tick->anchor_ns;
    apps_sample(live->apps, &live->followed, tick,
                (struct scope_harvest){signals, &tick->scopes, &tick->events,
                                       live->command_pid ? 0 : live->info.start_ns,
                                       live->is_stopped || schedule_is_over(&live->schedule)});
    if (live->command_pid) {
        resource_describe(signals_process(signals, live->command_pid, live->command_pid),
                          "process.command_line", live->info.command_line);
        tick_signals_update(signals, &live->info, tick);
        if (live->targets)
            targets_update_signals(live->targets, signals, tick, live->command_pid);
    }
    if (live->follows_gpus)
        signals_remove(signals, is_left_behind);
    signals_forget_old(signals);
    pthread_mutex_unlock(&signals->lock);
    /* They know the socket's secret, even if a title has overwritten their environment. */
    for (int pid; live->targets && (pid = apps_take_sender(live->apps));)
        targets_add_descendant(live->targets, pid);
    tick->signals = signals;
    live->has_scopes |= tick->scopes.list.count > 0;
    /* One program's scopes must not crowd all else out of a recording of limited size. */
    if (live->follows_gpus)
        scope_events_thin(&tick->scopes, WATCHED_SCOPES_PER_TICK);
}

/* It is left a zombie, for whoever started it. The status is a shell's. */
static void note_command_exit(int pid, int64_t asked_ns, struct tick *tick)
{
    siginfo_t news = {0};
    if (waitid(P_PID, (id_t)pid, &news, WEXITED | WNOHANG | WNOWAIT) != 0 || news.si_pid != pid)
        return;
    bool was_killed = news.si_code != CLD_EXITED;
    struct tick_event *event = event_list_add(&tick->events, EVENT_COMMAND_EXIT);
    event_set_number(event, "pid", pid);
    event_set_number(event, "exit_status", news.si_status + (was_killed ? 128 : 0));
    if (was_killed)
        event_set_number(event, "signal", news.si_status);
    if (asked_ns)
        event_set_number(event, "asked_ms_ago", MAX(tick->monotonic_ns - asked_ns, 0) / NS_PER_MS);
}

static void sample(struct live *live)
{
    struct tick *tick = &live->tick;
    tick_clear(tick);
    schedule_stamp(&live->schedule, tick);

    /* Counters first, as close to the tick's time as can be; drivers work meanwhile. */
    if (live->gpus)
        gpus_start_reads(live->gpus, tick->monotonic_ns);
    if (live->info.has_table[TABLE_SYSTEM])
        system_sample(&live->system, tick);
    if (live->disks)
        disks_sample(live->disks, tick);
    if (live->targets)
        targets_sample(live->targets, tick);
    if (live->jobs)
        driver_job_source_sample(live->jobs, tick);

    int64_t deadline_ns = tick->monotonic_ns + MIN(live->info.interval_ns / 2, 2 * NS_PER_S);
    if (live->targets)
        targets_add_waits(live->targets, tick, deadline_ns);
    if (live->clocks)
        clock_watch_sample(live->clocks, tick);
    if (live->disks)
        disks_add_temperatures(live->disks, tick, deadline_ns);
    if (live->gpus)
        gpus_collect(live->gpus, tick, deadline_ns);
    renew_devices(live);
    if (live->apps)
        sample_apps(live, deadline_ns);
    if (live->stacks)
        stack_source_sample(live->stacks, tick, live->apps, &live->followed,
                            live->command_pid || can_stall(live),
                            live->is_stopped || schedule_is_over(&live->schedule));
    if (live->apps && live->jobs)
        driver_job_source_trade(live->jobs, &live->signals, live->procfs);
    if (live->freezes)
        freeze_source_sample(live->freezes, tick, &live->signals,
                             live->is_stopped || schedule_is_over(&live->schedule));
    if (live->follows_gpus && live->targets)
        choose_targets(live);
    if (live->is_stopped && live->command_pid)
        note_command_exit(live->command_pid, *live->asked_ns, tick);
}

static const struct tick *live_next(struct feed *feed)
{
    struct live *live = (struct live *)feed;
    if (live->is_stopped || schedule_is_over(&live->schedule))
        return NULL;
    if (live->schedule.last_ns) {
        live->is_stopped = !wait_for_tick(live);
        /* A command's last values are wanted however soon it ended, and so are the last scopes. */
        if (live->is_stopped &&
            (live->command_pid || live->has_scopes || live->freezes || live->jobs))
            clock_sleep_until(schedule_earliest_tick(&live->schedule), -1);
        if (clock_now() < schedule_earliest_tick(&live->schedule))
            return NULL;
    }
    sample(live);
    return &live->tick;
}

static void live_close(struct feed *feed)
{
    struct live *live = (struct live *)feed;
    freeze_source_close(live->freezes);
    driver_job_source_close(live->jobs);
    stack_source_close(live->stacks);
    apps_close(live->apps);
    signals_free(&live->signals);
    for (size_t i = 0; i < COUNT_OF(live->context_keys); i++)
        free(live->context_keys[i]);
    ARRAY_FREE(&live->followed);
    ARRAY_FREE(&live->chosen);
    ARRAY_FREE(&live->chosen_ranks);
    ARRAY_FREE(&live->info.targets);
    targets_close(live->targets);
    clock_watch_close(live->clocks);
    system_close(&live->system);
    disks_close(live->disks);
    gpus_close(live->gpus);
    driver_watch_free(&live->driver_watch);
    tick_free(&live->tick);
    ARRAY_FREE(&live->info.devices);
    ARRAY_FREE(&live->info.disks);
    ARRAY_FREE(&live->info.notices);
    free(live);
}

/* Gives true if the run can go on without a source. */
static bool go_without(struct live *live, const struct live_options *options, const char *what,
                       struct error *why)
{
    error_prefix(why, what, ": ");
    if (!options->is_all || why->is_usage)
        return false;
    notice_add(&live->info.notices, why);
    return true;
}

static bool open_gpus(struct live *live, const struct live_options *options, struct error *error)
{
    struct gpu_request request = options->gpu.request;
    if (!request.metrics && !request.processes)
        return true;
    struct gpu_options gpu = options->gpu;
    if (live->targets && gpu.filter->pids.count > 0)
        gpu.descendants = targets_by_pid(live->targets);
    live->gpus = gpus_open(&gpu, &options->roots, &live->info, error);
    if (!live->gpus) {
        /* Someone who names a card or a backend does not want a recording without it. */
        bool was_named = options->gpu.backend || options->gpu.selected;
        return !error->is_usage && go_without(live, options, N_("no GPU to record"), error) &&
               !was_named;
    }
    live->info.has_table[TABLE_GPU] = live->info.has_table[TABLE_SENSORS] = request.metrics;
    if (request.processes && !gpus_have_processes(live->gpus, error))
        return go_without(live, options, N_("no VRAM by process"), error);
    live->info.has_table[TABLE_PROCESSES] = request.processes;
    return true;
}

static bool open_disks(struct live *live, const struct live_options *options, struct error *error)
{
    if (!options->wants_disks)
        return true;
    live->disks = disks_open(&options->roots, options->disk_list, &live->info, error);
    live->info.has_table[TABLE_DISK] = live->disks != NULL;
    return live->disks ||
           (!error->is_usage && go_without(live, options, N_("no disks to record"), error));
}

static bool open_system(struct live *live, const struct live_options *options, struct error *error)
{
    if (!options->wants_system)
        return true;
    if (!system_open(&live->system, options->roots.procfs, error))
        return go_without(live, options, N_("no system figures to record"), error);
    live->info.has_table[TABLE_SYSTEM] = true;
    live->clocks = clock_watch_open(options->roots.sysfs);
    if (live->info.targets.count == 0 && !live->follows_gpus)
        return true;
    live->targets = targets_open(&options->roots, options->targets, &live->info);
    live->info.has_table[TABLE_THREADS] = live->info.has_table[TABLE_WAITS] = true;
    live->stacks = stack_source_open(options->roots.procfs, options->stacks);
    live->info.has_stacks = live->stacks != NULL;
    return live->targets || error_out_of_memory(error);
}

/* GRAPHSIGNAL_TAG_TEAM=a becomes the tag team=a. */
static void fill_context(struct live *live)
{
    static const char prefix[] = "GRAPHSIGNAL_TAG_";
    struct series_key *context = &live->signals.context;
    size_t count = 0;
    random_hex(live->instance_id, sizeof live->instance_id);
    series_key_tag(context, "instance.id", live->instance_id);
    series_key_tag(context, "host.name", live->info.host);
    for (char **variable = platform_environment();
         *variable && count < COUNT_OF(live->context_keys); variable++) {
        char *value =
            text_starts_with(*variable, prefix) ? strdup(*variable + strlen(prefix)) : NULL;
        if (!value)
            continue;
        char *key = live->context_keys[count++] = strsep(&value, "=");
        for (char *at = key; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        series_key_tag(context, key, value ? value : "");
    }
}

static bool open_apps(struct live *live, const struct live_options *options, struct error *error)
{
    if (!live->targets && !live->command_pid && !live->follows_gpus)
        return true;
    fill_context(live);
    live->info.signals = &live->signals;
    live->apps = apps_open(options->roots.procfs, &options->command, error);
    return live->apps != NULL;
}

static bool open_freezes(struct live *live, const struct live_options *options, struct error *error)
{
    return !options->freezes.threshold_ns ||
           (live->freezes = freeze_source_open(&options->freezes, options->roots.procfs, error));
}

static bool open_jobs(struct live *live, const struct live_options *options, struct error *error)
{
    if (!options->jobs.is_wanted)
        return true;
    if (!(live->jobs = driver_job_source_new(&options->jobs, options->interval_ns)))
        return error_out_of_memory(error);
    live->info.has_table[TABLE_JOBS] = driver_job_source_start(live->jobs, NULL, error);
    if (live->info.has_table[TABLE_JOBS] || !options->jobs.is_optional)
        return live->info.has_table[TABLE_JOBS];
    error_prefix(error, N_("the driver is not timed"), ": ");
    notice_add(&live->info.notices, error);
    return true;
}

static void add_target(struct run_info *info, int pid)
{
    int *target = pid ? ARRAY_PUSH(&info->targets) : NULL;
    if (target)
        *target = pid;
}

static void describe_run(struct run_info *info, const struct live_options *options)
{
    struct utsname system = {0};
    uname(&system);
    TEXT_COPY(info->host, system.nodename);
    TEXT_COPY(info->kernel, system.release);
    info->cpu_count = (int)sysconf(_SC_NPROCESSORS_ONLN);
    info->interval_ns = options->interval_ns;
    info->duration_ns = options->duration_ns;
    info->filter = options->gpu.filter;
    info->progress = options->progress;
    info->command_line = options->command.line;
    info->rank = options->command.rank;
    add_target(info, options->command.pid);
    ARRAY_EACH (pid, &info->filter->pids)
        add_target(info, *pid);
    info->compute_only = options->gpu.compute_only;
}

static bool has_any_table(const struct run_info *info)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        if (info->has_table[table])
            return true;
    return false;
}

struct feed *live_open(const struct live_options *options, struct error *error)
{
    struct live *live = calloc(1, sizeof *live);
    if (!live) {
        error_out_of_memory(error);
        return NULL;
    }
    live->feed = (struct feed){.info = &live->info, .next = live_next, .close = live_close};
    live->procfs = options->roots.procfs;
    live->stop_fd = options->stop_fd;
    live->command_pid = options->command.pid;
    live->asked_ns = options->command.asked_ns;
    signals_init(&live->signals);
    describe_run(&live->info, options);
    live->follows_gpus = options->follows_gpus;
    live->ranks = options->ranks;
    live->named_targets = live->info.targets.count;
    live->info.watches_machine = live->follows_gpus && live->named_targets == 0;

    /* With no table at all, `error` holds the reason for the last one that was tried. */
    if (!open_disks(live, options, error) || !open_system(live, options, error) ||
        !open_gpus(live, options, error) || !open_jobs(live, options, error) ||
        !(live->command_pid || has_any_table(&live->info)) || !open_apps(live, options, error) ||
        !open_freezes(live, options, error)) {
        live_close(&live->feed);
        return NULL;
    }
    if (live->info.filter->names.count > 0 && !live->info.has_table[TABLE_PROCESSES]) {
        error_usage(error,
                    "a name in --filter matches only processes on a GPU; threads need a PID");
        notice_add(&live->info.notices, error);
    } else if (live->info.filter->names.count > 0 && live->info.has_table[TABLE_SYSTEM] &&
               !live->targets) {
        error_set(error, "threads are recorded only for a PID; to explain a stall, use --pid");
        notice_add(&live->info.notices, error);
    }
    schedule_start(&live->schedule, options->interval_ns, options->duration_ns);
    live->info.start_ns = clock_now();
    live->info.anchor_ns = live->schedule.anchor_ns;
    live->signals.now_ns = live->info.start_ns;
    live->signals.anchor_ns = live->info.anchor_ns;
    live->signals.start_epoch_ns = live->info.start_ns + live->info.anchor_ns;
    return &live->feed;
}
