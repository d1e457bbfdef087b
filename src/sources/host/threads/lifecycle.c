#include "sources/host/threads/lifecycle.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"

/* A new process may yet exec with other variables, and keep its name. */
static const int64_t settling_ns = NS_PER_S;
static const int64_t tick_patience_ns = 5 * NS_PER_MS;

struct tick_event *lifecycle_announce(struct tick *tick, enum event_type type,
                                      const struct process *process)
{
    struct tick_event *event = event_list_add(&tick->events, type);
    event_set_number(event, "pid", process->owner.pid);
    event_set_number(event, "ppid", process->owner.ppid);
    event_set_text(event, "name", process->stat.name);
    event_set_text(event, "role", process->is_target ? "target" : "descendant");
    return event;
}

void lifecycle_begin(struct lifecycle *lifecycle, struct process *process, struct tick *tick)
{
    struct tick_event *event = lifecycle_announce(tick, EVENT_PROCESS_START, process);
    if (!lifecycle->procfs_is_ours)
        return;
    int64_t age_ns = MAX(task_stat_age_ns(&process->stat), 0);
    event_set_number(event, "age_ms", age_ns / NS_PER_MS);
    process->settles_ns = age_ns < settling_ns ? tick->monotonic_ns + settling_ns - age_ns : 0;
    process->oom_cgroup = oom_watch_join(&lifecycle->ooms, lifecycle->roots, process->owner.pid);
    if (!lifecycle->exits && process->pidfd_plus_one)
        lifecycle->exits = exit_watch_open(lifecycle->roots->procfs);
    if (process->pidfd_plus_one)
        exit_watch_add(lifecycle->exits, process->owner.pid, process->pidfd_plus_one - 1);
}

void lifecycle_end(struct lifecycle *lifecycle, const struct process *process, struct tick *tick)
{
    struct tick_event *event = lifecycle_announce(tick, EVENT_PROCESS_EXIT, process);
    struct exit_note note = exit_watch_take(lifecycle->exits, process->owner.pid);
    int status = process_wait_status(process);
    /* To another user, a zombie's status reads 0. */
    if (status < 0 && !(note.wait_status == 0 && process->owner.is_denied))
        status = note.wait_status;
    if (status == 0 && lifecycle->is_in_gvisor)
        status = -1;
    if (status >= 0)
        event_set_number(event, "exit_status",
                         WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    if (status >= 0 && WIFSIGNALED(status))
        event_set_number(event, "signal", WTERMSIG(status));
    if (note.time_ns)
        event_set_number(event, "ended_us_ago", (tick->monotonic_ns - note.time_ns) / NS_PER_US);
    bool may_be_oom = status < 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    const char *killer = may_be_oom && lifecycle->procfs_is_ours
                             ? oom_watch_killer(&lifecycle->ooms, lifecycle->roots,
                                                process->oom_cgroup, tick->monotonic_ns)
                             : NULL;
    if (killer)
        event_set_text(event, "oom", killer);
}

static void ask_for_rank(struct lifecycle *lifecycle, struct process *process, int64_t now_ns)
{
    uint64_t program = text_hash(TEXT_HASH_SEED, process->stat.name);
    bool has_settled = process->settles_ns && now_ns >= process->settles_ns;
    if (process->has_ended || (program == process->asked_program && !has_settled) ||
        (!lifecycle->ranks && !(lifecycle->ranks = rank_watch_open(lifecycle->roots->procfs))))
        return;
    process->asked_program = program;
    process->settles_ns = has_settled ? 0 : process->settles_ns;
    rank_watch_ask(lifecycle->ranks, process->owner.pid);
}

static struct process *find(struct process *processes, const struct idmap *by_pid, int pid)
{
    size_t position = idmap_get(by_pid, (uint64_t)pid);
    return position == IDMAP_NONE ? NULL : &processes[position];
}

void lifecycle_sample(struct lifecycle *lifecycle, struct process *processes, size_t count,
                      const struct idmap *by_pid, struct tick *tick)
{
    if (count > 0 && lifecycle->procfs_is_ours)
        oom_watch_update(&lifecycle->ooms, lifecycle->roots, tick->monotonic_ns);
    for (size_t i = 0; i < count; i++)
        ask_for_rank(lifecycle, &processes[i], tick->monotonic_ns);
    if (lifecycle->ranks)
        rank_watch_take(lifecycle->ranks, &lifecycle->found, clock_now() + tick_patience_ns);
    /* A rank's workers inherit its variables, and are no news. */
    ARRAY_EACH (found, &lifecycle->found) {
        struct process *process = find(processes, by_pid, found->pid);
        if (!process || rank_ids_are_same(&process->rank, &found->id))
            continue;
        const struct process *parent = find(processes, by_pid, process->owner.ppid);
        process->rank = found->id;
        if (parent && rank_ids_are_same(&parent->rank, &found->id))
            continue;
        struct tick_event *event = event_list_add(&tick->events, EVENT_RANK);
        event_set_number(event, "pid", found->pid);
        rank_id_describe(&found->id, event);
    }
    lifecycle->found.count = 0;
}

void lifecycle_close(struct lifecycle *lifecycle)
{
    rank_watch_close(lifecycle->ranks);
    exit_watch_close(lifecycle->exits);
    oom_watch_free(&lifecycle->ooms);
    ARRAY_FREE(&lifecycle->found);
}
