#include "sources/host/threads/process.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "model/filter.h"

/* A thread that ran this recently is likely to run again, and is read before the others. */
static const int64_t recent_ns = 2 * NS_PER_S;

/* Counters are read a little after the tick's own time. */
static const uint64_t lateness_ns = 50 * NS_PER_MS;

static const char *read_stat(struct process *process)
{
    return kept_read(&process->stat_file, "%s/%d/stat", process->owner.procfs, process->owner.pid);
}

bool process_open(struct process *process, const char *procfs, bool procfs_is_ours, int pid)
{
    *process = (struct process){.owner = {.procfs = procfs, .pid = pid}, .is_new = true};
    if (!task_stat_parse(read_stat(process), &process->stat)) {
        kept_close(&process->stat_file);
        return false;
    }
    process->owner.ppid = process->stat.ppid;
    process->owner.has_schedstat =
        kept_read(NULL, "%s/%d/task/%d/schedstat", procfs, pid, pid) != NULL;
    process->has_clock = procfs_is_ours && process->owner.has_schedstat &&
                         clock_getcpuclockid(pid, &process->clock) == 0;
    if (process->has_clock)
        process->pidfd_plus_one = (int)syscall(SYS_pidfd_open, pid, 0) + 1;
    return true;
}

/* A zombie has it in stat. From Linux 6.15, a pidfd keeps that of a process that was reaped. */
int process_wait_status(const struct process *process)
{
    enum {
        INFO_EXIT = 1 << 3
    };
    struct {
        uint64_t mask, cgroup;
        uint32_t ids[11];
        int32_t exit_code;
    } info = {.mask = INFO_EXIT};
    if (process->stat.state == 'Z' && process->stat.thread_count <= 1)
        return process->stat.wait_status == 0 && process->owner.is_denied
                   ? -1
                   : process->stat.wait_status;
    return process->pidfd_plus_one &&
                   ioctl(process->pidfd_plus_one - 1, _IOWR(0xff, 11, info), &info) == 0 &&
                   (info.mask & INFO_EXIT)
               ? info.exit_code
               : -1;
}

void process_drop_threads(struct process *process)
{
    ARRAY_EACH (thread, &process->threads)
        thread_close(thread);
    ARRAY_FREE(&process->threads);
}

void process_close(struct process *process)
{
    process_drop_threads(process);
    if (process->pidfd_plus_one)
        close(process->pidfd_plus_one - 1);
    kept_close(&process->stat_file);
    cpu_limits_close(&process->limits);
}

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const struct thread *)left)->tid, ((const struct thread *)right)->tid);
}

static bool drop_gone_threads(struct process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct thread *thread = &process->threads.items[i];
        if (thread->is_gone)
            thread_close(thread);
        else if (kept++ != i)
            process->threads.items[kept - 1] = *thread;
    }
    bool dropped = kept < process->threads.count;
    process->threads.count = kept;
    return dropped;
}

struct listing {
    struct process *process;
    size_t known_count; /* these come first, and are sorted */
    int64_t elapsed_ns;
};

static void visit_thread(const char *name, void *context)
{
    const struct listing *listing = context;
    struct process *process = listing->process;
    uint64_t tid;
    if (!parse_unsigned(name, &tid) || tid > PID_LIMIT)
        return;
    struct thread key = {.tid = (int)tid};
    if (listing->known_count &&
        bsearch(&key, process->threads.items, listing->known_count, sizeof key, compare_threads))
        return;
    struct thread *thread = ARRAY_PUSH(&process->threads);
    if (!thread)
        return;
    thread->tid = key.tid;
    thread_read_run_time(thread, &process->owner);

    /* Workers may live for less than two ticks, so one born in this interval counts from zero. */
    if (listing->elapsed_ns && thread->ran_ns <= (uint64_t)listing->elapsed_ns + lateness_ns) {
        thread->counters = (struct thread_counters){.has_switches = true, .has_io = true};
        thread->has_baseline = true;
    } else {
        thread->ran_ns = thread->waited_ns = thread->new_slices = 0;
    }
}

/* `elapsed_ns` is 0 if the threads that are found may be older than the interval. */
static void list_threads(struct process *process, int64_t elapsed_ns)
{
    char folder[PATH_MAX];
    struct listing listing = {process, process->threads.count, elapsed_ns};
    path_format(folder, "%s/%d/task", process->owner.procfs, process->owner.pid);
    file_list(folder, visit_thread, &listing);
    if (process->threads.count > listing.known_count)
        ARRAY_SORT(&process->threads, compare_threads);
}

static int64_t unexplained_ns(const struct process *process)
{
    uint64_t explained_ns = process->departed_ns;
    ARRAY_EACH (thread, &process->threads)
        explained_ns += thread->is_gone ? 0 : thread->run_ns;
    return (int64_t)(process->cpu_ns - explained_ns);
}

/*
 * The clock was read first, so threads can only be ahead of it: what is left unexplained is never
 * too much, and an excess that one tick misses is still there for the next.
 */
static void find_threads_that_ran(struct process *process, const struct tick *tick)
{
    ARRAY_EACH (thread, &process->threads)
        if (!process->has_clock || !thread->is_settled ||
            (thread->last_ran_ns && tick->monotonic_ns - thread->last_ran_ns < recent_ns))
            thread_read_run_time(thread, &process->owner);

    int64_t left_ns = unexplained_ns(process);
    bool any_ended = false;
    ARRAY_EACH (thread, &process->threads) {
        if (left_ns > 0 && !thread->is_timed && !thread->is_gone) {
            uint64_t before_ns = thread->run_ns;
            thread_read_run_time(thread, &process->owner);
            left_ns -= (int64_t)(thread->run_ns - before_ns);
        }
        any_ended |= thread->is_gone;
    }
    if (process->has_clock && left_ns <= 0 && !any_ended &&
        process->threads.count == process->stat.thread_count)
        return;

    /* Threads have come or gone. Once all are read, what is left over belongs to ended ones. */
    ARRAY_EACH (thread, &process->threads)
        if (!thread->is_timed && !thread->is_gone)
            thread_read_run_time(thread, &process->owner);
    if (drop_gone_threads(process))
        process->departed_ns = 0;
    list_threads(process, process->is_measured ? tick->elapsed_ns : 0);
    drop_gone_threads(process);
    left_ns = unexplained_ns(process);
    process->departed_ns += (uint64_t)MAX(left_ns, 0);
}

static uint64_t increase(uint64_t before, uint64_t now)
{
    return now > before ? now - before : 0;
}

/* Gives false if the process has ended, or its id has passed to another. */
static bool read_totals(struct process *process)
{
    struct timespec time = {0};
    if (process->has_clock && clock_gettime(process->clock, &time) != 0)
        return false;
    uint64_t cpu_ns = (uint64_t)(time.tv_sec * NS_PER_S + time.tv_nsec);
    /* Nothing in stat changes while no thread runs, and making it walks all of them. */
    if (process->has_clock && cpu_ns == process->cpu_ns && !process->is_new)
        return true;

    struct task_stat stat;
    if (!task_stat_parse(read_stat(process), &stat) ||
        stat.start_ticks != process->stat.start_ticks)
        return false;
    process->stat = stat;
    process->owner.ppid = stat.ppid;
    process->cpu_ns = process->has_clock ? cpu_ns : stat.user_ns + stat.system_ns;
    return true;
}

void process_count(struct process *process, const struct tick *tick)
{
    uint64_t cpu_before_ns = process->cpu_ns;
    struct task_stat before = process->is_new ? (struct task_stat){0} : process->stat;
    process->has_just_ended = false;
    process->ran_ns = process->reaped_ns = process->major_faults = 0;
    if (!read_totals(process)) {
        process->has_ended = process->is_gone = true;
        process->is_measured = false;
        return;
    }

    /* One that is new to us counts from zero, if all that it has used fits in this interval. */
    uint64_t possible_ns = ((uint64_t)tick->elapsed_ns + lateness_ns) * process->stat.thread_count;
    process->is_measured = !process->is_new || (tick->elapsed_ns && process->cpu_ns <= possible_ns);
    if (process->is_measured) {
        process->ran_ns = increase(cpu_before_ns, process->cpu_ns);
        process->reaped_ns = increase(before.reaped_ns, process->stat.reaped_ns);
        process->major_faults = increase(before.major_faults, process->stat.major_faults);
    }
    process->is_new = false;

    /* A main thread that has ended is a zombie too, while the others live on. */
    process->has_ended = process->stat.state == 'Z' && process->stat.thread_count <= 1;
    if (!process->has_ended)
        find_threads_that_ran(process, tick);
}
