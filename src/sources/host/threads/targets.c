#include "sources/host/threads/targets.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/wait.h"
#include "sources/host/threads/cpu_neighbours.h"
#include "sources/host/threads/detached.h"
#include "sources/host/threads/lifecycle.h"
#include "sources/host/threads/new_processes.h"
#include "sources/host/threads/process.h"
#include "sources/host/threads/process_signals.h"
#include "sources/host/threads/thread_policy.h"
#include "sources/host/waits/wait_watch.h"

struct targets {
    struct roots roots;
    bool procfs_is_ours, is_in_gvisor;
    ARRAY(int) awaited; /* each id is followed once: whoever gets it next is another process */
    ARRAY(struct process) processes; /* zombies stay until they are reaped */
    ARRAY(int) chosen;
    bool has_new_choice;
    int shown_pid;
    struct idmap by_pid;
    struct lifecycle lifecycle;
    struct new_processes new_processes;
    struct detached *detached; /* may be NULL */
    detached_pids detached_found;
    uint64_t first_start_ticks;
    bool ran_before;
    struct thread_policy policy;
    struct kept_file loadavg;
    struct wait_watch *waits;
    struct cpu_neighbours *neighbours;
    int looks_before_states;
};

/* People also paste thread ids. Gives 0 if there is no such task. */
static int process_id_of(const struct targets *targets, int id)
{
    uint64_t pid = (uint64_t)id;
    const char *status = kept_read(NULL, "%s/%d/status", targets->roots.procfs, id);
    if (status)
        scan_keyed_unsigned(status, "Tgid:", &pid);
    return status || kept_read(NULL, "%s/%d/stat", targets->roots.procfs, id) ? (int)pid : 0;
}

struct targets *targets_open(const struct roots *roots, struct target_options options,
                             struct run_info *info)
{
    struct targets *targets = calloc(1, sizeof *targets);
    if (!targets || !ARRAY_RESERVE(&targets->awaited, info->targets.count + 1)) {
        free(targets);
        return NULL;
    }
    kept_files_raise_limit();
    targets->roots = *roots;
    targets->procfs_is_ours = procfs_is_ours(roots->procfs);
    targets->is_in_gvisor = procfs_is_gvisors(roots->procfs);
    targets->lifecycle = (struct lifecycle){&targets->roots, targets->procfs_is_ours,
                                            .is_in_gvisor = targets->is_in_gvisor};
    targets->new_processes.procfs = roots->procfs;
    targets->new_processes.procfs_is_ours = targets->procfs_is_ours;
    targets->policy.least_cpu_pct = options.least_cpu_pct;
    targets->policy.hold_ns = options.hold_ns;
    targets->waits = wait_watch_open(roots->procfs, targets->procfs_is_ours);
    targets->neighbours = cpu_neighbours_open(roots->procfs);
    if (options.mark)
        targets->detached = detached_open(roots->procfs, options.mark);
    if (!targets->waits || !targets->neighbours || (options.mark && !targets->detached)) {
        targets_close(targets);
        return NULL;
    }

    ARRAY_EACH (pid, &info->targets) {
        targets->awaited.items[targets->awaited.count++] = *pid;
        if (process_id_of(targets, *pid))
            continue;
        struct error notice;
        error_usage(&notice, "there is no process %d; it will be followed if it appears", *pid);
        notice_add(&info->notices, &notice);
    }
    return targets;
}

void targets_close(struct targets *targets)
{
    if (!targets)
        return;
    ARRAY_EACH (process, &targets->processes)
        process_close(process);
    ARRAY_FREE(&targets->processes);
    ARRAY_FREE(&targets->awaited);
    ARRAY_FREE(&targets->chosen);
    idmap_free(&targets->by_pid);
    lifecycle_close(&targets->lifecycle);
    new_processes_close(&targets->new_processes);
    detached_close(targets->detached);
    ARRAY_FREE(&targets->detached_found);
    kept_close(&targets->loadavg);
    wait_watch_close(targets->waits);
    cpu_neighbours_close(targets->neighbours);
    free(targets);
}

static struct process *find(const struct targets *targets, int pid)
{
    size_t position = idmap_get(&targets->by_pid, (uint64_t)pid);
    return position == IDMAP_NONE ? NULL : &targets->processes.items[position];
}

static bool adopt(struct targets *targets, int pid, bool is_target, struct tick *tick)
{
    struct process *process = ARRAY_PUSH(&targets->processes);
    if (!process)
        return false;
    if (!process_open(process, targets->roots.procfs, targets->procfs_is_ours, pid)) {
        targets->processes.count--;
        return false;
    }
    process->is_target = is_target;
    if (!targets->first_start_ticks)
        targets->first_start_ticks = process->stat.start_ticks;
    idmap_put(&targets->by_pid, (uint64_t)pid, targets->processes.count - 1);
    lifecycle_begin(&targets->lifecycle, process, tick);
    process_count(process, tick);
    return true;
}

static bool adopt_awaited(struct targets *targets, struct tick *tick)
{
    size_t left = 0;
    ARRAY_EACH (id, &targets->awaited) {
        int pid = process_id_of(targets, *id);
        struct process *known = find(targets, pid);
        if (known)
            known->is_target = true;
        else if (!pid || !adopt(targets, pid, true, tick))
            targets->awaited.items[left++] = *id;
    }
    bool any_found = left < targets->awaited.count;
    targets->awaited.count = left;
    return any_found;
}

void targets_choose(struct targets *targets, const int *pids, size_t count, int shown_pid)
{
    targets->shown_pid = shown_pid;
    if (count == targets->chosen.count &&
        (count == 0 || memcmp(pids, targets->chosen.items, count * sizeof *pids) == 0))
        return;
    targets->has_new_choice = true;
    targets->chosen.count = 0;
    for (size_t i = 0; i < count; i++)
        (void)ARRAY_ADD(&targets->chosen, pids[i]);
}

void targets_add_descendant(struct targets *targets, int pid)
{
    if (targets->procfs_is_ours && !find(targets, pid))
        (void)ARRAY_ADD(&targets->detached_found, pid);
}

static bool descends_from_target(const struct targets *targets, const struct process *process)
{
    for (size_t steps = 0; process && !process->is_target && steps < targets->processes.count;
         steps++)
        process = find(targets, process->owner.ppid);
    return process && process->is_target;
}

/* Gives whether any is new. Those that are let go have not ended, and so get no event. */
static bool adopt_chosen(struct targets *targets, struct tick *tick)
{
    size_t known = targets->processes.count;
    ARRAY_EACH (process, &targets->processes) {
        process->is_target &= !process->is_chosen;
        process->is_chosen = false;
    }
    ARRAY_EACH (pid, &targets->chosen) {
        bool is_new = !find(targets, *pid) && adopt(targets, *pid, true, tick);
        struct process *process = find(targets, *pid);
        if (process && (is_new || !process->is_target))
            process->is_target = process->is_chosen = true;
    }
    ARRAY_EACH (process, &targets->processes)
        if (!process->has_ended && !descends_from_target(targets, process))
            process->is_gone = process->exit_announced = true;
    targets->has_new_choice = false;
    return targets->processes.count > known;
}

static bool is_let_go(const struct process *process)
{
    return process->is_gone && !process->has_ended;
}

/*
 * A process group that we lead, or that a container began with, has few but the command's. The rest
 * of our pipeline has our parent, or a parent in the group.
 */
static bool is_orphan_of_our_group(const struct new_process *process, int own_pid)
{
    if (!own_pid || getpgid(process->pid) != getpgrp())
        return false;
    return getppid() == 1 && getpgrp() <= 1
               ? process->ppid == 1
               : getpgrp() == own_pid && getpgid(process->ppid) != own_pid &&
                     process->ppid != getppid();
}

static void adopt_descendants(struct targets *targets, struct tick *tick)
{
    new_processes_search(&targets->new_processes);
    int own_pid = targets->procfs_is_ours ? getpid() : 0;
    /* Ids wrap around, so a child may be listed before its parent. */
    for (bool any_adopted = true; any_adopted;) {
        any_adopted = false;
        ARRAY_EACH (new_process, &targets->new_processes.found)
            if (find(targets, new_process->ppid) && !is_let_go(find(targets, new_process->ppid)) &&
                !find(targets, new_process->pid) && new_process->pid != own_pid)
                any_adopted |= adopt(targets, new_process->pid, false, tick);
    }
    ARRAY_EACH (new_process, &targets->new_processes.found) {
        if (!targets->detached || find(targets, new_process->pid) || new_process->is_of_kernel ||
            new_process->start_ticks < targets->first_start_ticks || new_process->pid == own_pid ||
            new_process->ppid == own_pid)
            continue;
        detached_consider(targets->detached, new_process->pid,
                          is_orphan_of_our_group(new_process, own_pid));
    }
}

/* Gives whether any is new. */
static bool adopt_detached(struct targets *targets, struct tick *tick)
{
    size_t known = targets->processes.count;
    detached_take(targets->detached, &targets->detached_found);
    ARRAY_EACH (pid, &targets->detached_found)
        if (!find(targets, *pid) && adopt(targets, *pid, false, tick))
            new_processes_forget(&targets->new_processes); /* its children need not have the mark */
    targets->detached_found.count = 0;
    return targets->processes.count > known;
}

/* The nearest ancestor that is still there to have reaped it, or its reaper. */
static struct process *find_heir(const struct targets *targets, struct process *process)
{
    for (size_t steps = 0; process && process->is_gone && steps < targets->processes.count; steps++)
        process = find(targets, process->owner.ppid);
    return process;
}

/*
 * A child's CPU time passes to its parent when it is reaped. That is how children too brief to be
 * seen are counted, and what was counted while a child ran must not be counted again. A parent
 * that does not show the time within two ticks never will: the child was reaped by someone else.
 */
static struct value count_cpu(struct targets *targets)
{
    ARRAY_EACH (process, &targets->processes) {
        struct process *heir = process->is_gone ? find_heir(targets, process) : NULL;
        if (heir)
            heir->precounted_ns[0] += process->cpu_ns + process->stat.reaped_ns;
    }
    struct value total_ns = absent(ABSENT_UNSUPPORTED);
    ARRAY_EACH (process, &targets->processes) {
        uint64_t *precounted_ns = process->precounted_ns;
        uint64_t fresh_ns = process->reaped_ns - MIN(process->reaped_ns, precounted_ns[1]);
        uint64_t known_ns = MIN(fresh_ns, precounted_ns[0]);
        precounted_ns[1] = precounted_ns[0] - known_ns;
        precounted_ns[0] = 0;
        if (process->is_measured && !process->exit_announced)
            total_ns = measured(total_ns.number + (double)(process->ran_ns + fresh_ns - known_ns));
    }
    return total_ns;
}

static void drop_ended(struct targets *targets, struct tick *tick)
{
    size_t kept = 0;
    idmap_clear(&targets->by_pid);
    ARRAY_EACH (process, &targets->processes) {
        if (process->has_ended && !process->exit_announced) {
            lifecycle_end(&targets->lifecycle, process, tick);
            process->exit_announced = process->has_just_ended = true;
            process_drop_threads(process);
        }
        if (process->is_gone) {
            process_close(process);
        } else {
            idmap_put(&targets->by_pid, (uint64_t)process->owner.pid, kept);
            targets->processes.items[kept++] = *process;
        }
    }
    targets->processes.count = kept;
}

static void update_processes(struct targets *targets, struct tick *tick)
{
    /* Only a process that ran can have forked. One more search covers a fork during this tick. */
    bool ran = !targets->procfs_is_ours;
    ARRAY_EACH (process, &targets->processes) {
        process_count(process, tick);
        ran |= process->ran_ns > 0 || process->is_gone;
    }
    bool any_chosen = targets->has_new_choice && adopt_chosen(targets, tick);
    if (adopt_awaited(targets, tick) || any_chosen) {
        new_processes_forget(&targets->new_processes);
        ran = true;
    }
    if ((ran || targets->ran_before) && targets->processes.count > 0)
        adopt_descendants(targets, tick);
    targets->ran_before = (targets->detached && adopt_detached(targets, tick)) || ran;
}

int targets_plan_looks(struct targets *targets, int64_t interval_ns, bool looks_closely)
{
    /* Waking up to look at nobody would only cost. */
    if (targets->processes.count == 0 && targets->awaited.count == 0) {
        targets->looks_before_states = 0;
        return 0;
    }
    looks_closely &= wait_watch_is_lively(targets->waits);
    int count = looks_closely ? looks_per_tick(interval_ns) : 1;
    /* States are read at one of the looks, and at each in turn. */
    targets->looks_before_states = (int)(targets->policy.round % (uint64_t)count);
    return count;
}

static uint64_t count_runnable_tasks(struct targets *targets)
{
    uint64_t count;
    const char *text = kept_read(&targets->loadavg, "%s/loadavg", targets->roots.procfs);
    return text && scan_skip_words(&text, 3) && scan_unsigned(&text, &count) ? count : 0;
}

static void look_at_states(struct targets *targets, uint64_t runnable_tasks)
{
    thread_policy_look(&targets->policy, targets->processes.items, targets->processes.count,
                       runnable_tasks);
}

void targets_look(struct targets *targets)
{
    bool is_for_all = targets->looks_before_states-- == 0;
    /* Before our own worker becomes one of them. */
    uint64_t runnable_tasks = is_for_all && thread_policy_takes_turns(&targets->policy)
                                  ? count_runnable_tasks(targets)
                                  : 0;
    wait_watch_look(targets->waits, is_for_all);
    if (is_for_all)
        look_at_states(targets, runnable_tasks);
}

void targets_add_waits(struct targets *targets, struct tick *tick, int64_t deadline_ns)
{
    wait_watch_sample(targets->waits, targets->processes.items, targets->processes.count, tick,
                      deadline_ns);
    cpu_neighbours_sample(targets->neighbours, &targets->by_pid, tick, deadline_ns);
}

static void forget_what_gvisor_lacks(struct tick *tick, struct system_row *system)
{
    system->proc_majflt_s = absent(ABSENT_UNSUPPORTED);
    ARRAY_EACH (row, &tick->threads)
        row->last_cpu = row->major_faults = row->involuntary_switches = absent(ABSENT_UNSUPPORTED);
}

/* A container or a job step that the program starts has a cgroup, and so a quota, of its own. */
static bool has_own_limits(const struct targets *targets, struct process *process,
                           const struct tick *tick)
{
    struct process *parent = find(targets, process->owner.ppid);
    if (process->ran_ns == 0)
        return process->limits.found_ns != 0;
    const char *procfs = targets->roots.procfs;
    return !parent ||
           cpu_limits_cgroup(&process->limits, procfs, process->owner.pid, tick->monotonic_ns) !=
               cpu_limits_cgroup(&parent->limits, procfs, parent->owner.pid, tick->monotonic_ns);
}

void targets_sample(struct targets *targets, struct tick *tick)
{
    /* The run was stopped before their turn came. */
    if (targets->looks_before_states >= 0)
        look_at_states(targets, 0);
    update_processes(targets, tick);
    struct value cpu_ns = count_cpu(targets);
    drop_ended(targets, tick);
    lifecycle_sample(&targets->lifecycle, targets->processes.items, targets->processes.count,
                     &targets->by_pid, tick);

    struct system_row unused = {0};
    struct system_row *row = tick->system.count ? tick->system.items : &unused;
    uint64_t threads = 0;
    uint64_t major_faults = 0;
    thread_policy_begin_tick(&targets->policy);
    ARRAY_EACH (process, &targets->processes) {
        process->shows_all_threads = process->owner.pid == targets->shown_pid;
        thread_policy_add_rows(&targets->policy, process, tick);
        threads += process->threads.count;
        major_faults += process->major_faults;
        if (!process->has_ended && (process->is_target || has_own_limits(targets, process, tick)))
            cpu_limits_sample(&process->limits, &targets->roots, process->owner.pid,
                              tick->monotonic_ns, row);
        if (process->owner.is_denied && !process->denial_announced) {
            lifecycle_announce(tick, EVENT_PROCESS_DENIED, process);
            process->denial_announced = true;
        }
    }
    if (is_present(cpu_ns) && tick->elapsed_ns) {
        row->proc_cpu_pct = tick_percent(tick, cpu_ns.number);
        row->proc_majflt_s = tick_rate(tick, (double)major_faults);
    }
    if (threads > 0) {
        row->proc_threads = measured((double)threads);
        row->proc_running = measured(targets->policy.running);
        row->proc_dstate = measured(targets->policy.blocked);
    }
    if (targets->is_in_gvisor)
        forget_what_gvisor_lacks(tick, row);
}

const struct idmap *targets_by_pid(const struct targets *targets)
{
    return &targets->by_pid;
}

/* By its job, or else by its parent: a worker has its rank's variables too. */
static uint32_t team_of(const struct targets *targets, const struct process *process)
{
    const struct process *parent = find(targets, process->owner.ppid);
    bool is_inherited = parent && rank_ids_are_same(&parent->rank, &process->rank) &&
                        !program_is_wrapper(parent->stat.name);
    return process->rank.launcher && !is_inherited
               ? (uint32_t)text_hash(TEXT_HASH_SEED, process->rank.job) | 1U << 31
               : (uint32_t)process->owner.ppid;
}

void targets_list(const struct targets *targets, followed_list *list)
{
    ARRAY_EACH (process, &targets->processes) {
        struct followed *entry = process->has_ended ? NULL : ARRAY_PUSH(list);
        if (entry)
            *entry = (struct followed){process->owner.pid, process->ran_ns > 0,
                                       team_of(targets, process)};
    }
}

void targets_update_signals(struct targets *targets, struct signals *signals,
                            const struct tick *tick, int root_pid)
{
    int cpu_count = (int)sysconf(_SC_NPROCESSORS_ONLN);
    ARRAY_EACH (process, &targets->processes) {
        if (process->has_ended && !process->has_just_ended)
            continue;
        signals_process(signals, process->owner.pid, root_pid);
        process_signals_update(signals, process, tick, cpu_count, targets->is_in_gvisor);
    }
}
