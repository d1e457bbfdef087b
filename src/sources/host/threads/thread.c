#include "sources/host/threads/thread.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"
#include "procfs/task_files.h"

static const char *read_file(const struct thread *thread, const struct thread_owner *owner,
                             struct kept_file *file, const char *name)
{
    return kept_read(file, "%s/%d/task/%d/%s", owner->procfs, owner->pid, thread->tid, name);
}

static const char *read_detail(const struct thread *thread, const struct thread_owner *owner,
                               struct kept_file *file, const char *name)
{
    return read_file(thread, owner, thread->has_row ? file : NULL, name);
}

static bool read_stat(struct thread *thread, const struct thread_owner *owner,
                      struct task_stat *stat)
{
    if (!task_stat_parse(read_file(thread, owner, &thread->stat_file, "stat"), stat) ||
        (thread->name[0] && stat->start_ticks != thread->start_ticks)) {
        thread->is_gone = true;
        return false;
    }
    thread->start_ticks = stat->start_ticks;
    thread->last_cpu = stat->last_cpu;
    TEXT_COPY(thread->name, stat->name);
    return true;
}

void thread_read_run_time(struct thread *thread, const struct thread_owner *owner)
{
    uint64_t run_ns = 0;
    uint64_t wait_ns = 0;
    uint64_t slices = 0;
    struct task_stat stat;
    if (owner->has_schedstat) {
        const char *text = read_file(thread, owner, &thread->schedstat_file, "schedstat");
        thread->is_gone |=
            !text || !scan_unsigned(&text, &run_ns) || !scan_unsigned(&text, &wait_ns);
        if (!thread->is_gone)
            scan_unsigned(&text, &slices);
    } else if (read_stat(thread, owner, &stat)) {
        run_ns = stat.user_ns + stat.system_ns;
    }
    thread->is_timed = true;
    thread->is_gone |= run_ns < thread->run_ns;
    if (thread->is_gone)
        return;
    thread->ran_ns += run_ns - thread->run_ns;
    thread->waited_ns += wait_ns > thread->wait_ns ? wait_ns - thread->wait_ns : 0;
    thread->new_slices += slices > thread->slices ? slices - thread->slices : 0;
    thread->slices = slices;
    thread->run_ns = run_ns;
    thread->wait_ns = wait_ns;
}

/* "0" is what the kernel says for a runnable thread, and also when it will not tell. */
static bool read_wchan(struct thread *thread, const struct thread_owner *owner)
{
    const char *text = read_detail(thread, owner, &thread->wchan_file, "wchan");
    if (!text || !*text || *text == '0')
        return false;
    text_copy_span(thread->wchan, sizeof thread->wchan, text, strcspn(text, "\n"));
    return true;
}

void thread_read_state(struct thread *thread, const struct thread_owner *owner, bool with_wchan)
{
    struct task_stat stat;
    thread->wchan[0] = '\0';
    /* The thread may wake between the two files. A second try usually finds them in agreement. */
    for (int tries = 0; tries < 2; tries++) {
        if (!read_stat(thread, owner, &stat))
            return;
        thread->state[0] = stat.state;
        if (stat.state == 'R' || (stat.state == 'S' && !with_wchan) || owner->is_denied ||
            read_wchan(thread, owner))
            break;
    }
    if (stat.state != 'R')
        thread->runnable_looks = 0;
    else if (!thread->is_looked_at && thread->runnable_looks < UINT8_MAX)
        thread->runnable_looks++;
    thread->is_looked_at = true;
}

static void keep_affinity(struct thread *thread, const char *list)
{
    char affinity[CPU_LIST_SIZE];
    text_copy_span(affinity, sizeof affinity, list, strcspn(list, "\n"));
    for (char *comma = affinity; (comma = strchr(comma, ','));)
        *comma = ' ';
    if (!thread->affinity || strcmp(thread->affinity, affinity) != 0) {
        free(thread->affinity);
        thread->affinity = strdup(affinity);
    }
}

void thread_read_details(struct thread *thread, struct thread_owner *owner)
{
    struct thread_counters *counters = &thread->counters;
    struct task_stat stat;
    if (!read_stat(thread, owner, &stat))
        return;
    counters->user_ns = stat.user_ns;
    counters->system_ns = stat.system_ns;
    counters->major_faults = stat.major_faults;

    const char *status = read_detail(thread, owner, &thread->status_file, "status");
    const char *allowed = status ? scan_find_key(status, "Cpus_allowed_list:") : NULL;
    if (allowed)
        keep_affinity(thread, allowed);
    counters->has_switches =
        status &&
        scan_keyed_unsigned(status, "voluntary_ctxt_switches:", &counters->voluntary_switches) &&
        scan_keyed_unsigned(status, "nonvoluntary_ctxt_switches:", &counters->involuntary_switches);

    /* A task that is exiting also refuses, but only because it has let go of its memory. */
    const char *io = read_detail(thread, owner, &thread->io_file, "io");
    if (io || stat.virtual_bytes > 0)
        owner->is_denied = !io && (errno == EACCES || errno == EPERM);
    counters->has_io = io && scan_keyed_unsigned(io, "read_bytes:", &counters->read_bytes) &&
                       scan_keyed_unsigned(io, "write_bytes:", &counters->write_bytes);
    if (io)
        scan_keyed_unsigned(io, "syscw:", &counters->write_calls);
    thread->has_baseline = true;
}

static struct value increase(bool is_known, uint64_t before, uint64_t now)
{
    return is_known && now >= before ? measured((double)(now - before))
                                     : absent(ABSENT_UNSUPPORTED);
}

/* The kernel samples user and system time in coarse ticks, so they only give the proportion. */
static double user_share(struct thread_counters before, struct thread_counters now)
{
    double user = increase(true, before.user_ns, now.user_ns).number;
    double system = increase(true, before.system_ns, now.system_ns).number;
    if (user + system <= 0) {
        user = (double)now.user_ns;
        system = (double)now.system_ns;
    }
    return user + system > 0 ? user / (user + system) : 1;
}

static void fill_counters(struct thread_row *row, struct thread_counters before,
                          struct thread_counters now, bool had_baseline)
{
    bool has_switches = had_baseline && before.has_switches && now.has_switches;
    bool has_io = had_baseline && before.has_io && now.has_io;
    row->user_pct = measured(row->cpu_pct.number * user_share(before, now));
    row->sys_pct = measured(row->cpu_pct.number - row->user_pct.number);
    row->voluntary_switches =
        increase(has_switches, before.voluntary_switches, now.voluntary_switches);
    row->involuntary_switches =
        increase(has_switches, before.involuntary_switches, now.involuntary_switches);
    row->read_bytes = increase(has_io, before.read_bytes, now.read_bytes);
    row->write_bytes = increase(has_io, before.write_bytes, now.write_bytes);
    row->write_calls = increase(has_io, before.write_calls, now.write_calls);
    row->major_faults = increase(had_baseline, before.major_faults, now.major_faults);
}

static const char *wchan_to_show(const struct thread *thread, const struct thread_owner *owner)
{
    if (owner->is_denied)
        return NULL;
    if (thread->state[0] == 'R')
        return "0";
    return thread->wchan[0] ? thread->wchan : NULL;
}

void thread_add_row(struct thread *thread, struct thread_owner *owner, struct tick *tick)
{
    struct thread_counters before = thread->counters;
    bool had_baseline = thread->has_baseline;
    if (thread->ran_ns || thread->is_looked_at || !had_baseline)
        thread_read_details(thread, owner);
    struct thread_row *row = thread->is_gone ? NULL : ARRAY_PUSH(&tick->threads);
    if (!row)
        return;

    row->pid = owner->pid;
    row->ppid = owner->ppid;
    row->tid = thread->tid;
    row->name = thread->name;
    row->state = thread->state;
    row->wchan = wchan_to_show(thread, owner);
    row->affinity = thread->affinity;
    row->cpu_pct = tick_percent(tick, MIN((double)thread->ran_ns, (double)tick->elapsed_ns));
    if (thread->last_cpu >= 0)
        row->last_cpu = measured(thread->last_cpu);
    if (owner->has_schedstat)
        row->runq_wait_ms = measured((double)thread->waited_ns / NS_PER_MS);
    /* Without a baseline, a thread that did not run has still done nothing. */
    if (!had_baseline && !thread->ran_ns)
        fill_counters(row, thread->counters, thread->counters, true);
    else
        fill_counters(row, before, thread->counters, had_baseline);
}

void thread_close_details(struct thread *thread)
{
    kept_close(&thread->status_file);
    kept_close(&thread->io_file);
    kept_close(&thread->wchan_file);
}

void thread_close(struct thread *thread)
{
    thread_close_details(thread);
    kept_close(&thread->schedstat_file);
    kept_close(&thread->stat_file);
    free(thread->affinity);
}
