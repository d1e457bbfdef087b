#include "sources/host/waits/snapshot.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/redact.h"
#include "base/scan.h"
#include "model/filter.h"
#include "procfs/task_files.h"

enum {
    SEARCHED_LIMIT = 512
};

/* A running thread's time is brought up to date only at the scheduler's ticks. */
static const int64_t shortest_span_ns = 8 * NS_PER_MS;

struct search {
    struct snapshot *snapshot;
    struct wait_lens *lens;
    snapshot_condition *goes_on;
    void *context;
    size_t searched;
    bool is_over, is_stopped;
};

static bool read_line(const struct search *search, int tid, const char *file, char *line,
                      size_t size)
{
    char folder[PATH_MAX];
    path_format(folder, "%s/%d/task/%d", search->lens->channels.procfs, search->snapshot->pid, tid);
    return file_read_line(folder, file, line, size);
}

/* A look cannot tell running from waiting for a CPU, but the time that it has got since can. */
static void tell_queueing(const struct search *search, struct snapshot_thread *thread)
{
    char line[96];
    uint64_t ran_ns;
    const char *at = line;
    if (!read_line(search, thread->tid, "schedstat", line, sizeof line) ||
        !scan_unsigned(&at, &ran_ns) || ran_ns == 0)
        return;
    if (!thread->runnable_since_ns) {
        thread->runnable_since_ns = clock_now();
        thread->ran_ns = ran_ns;
    }
    int64_t span_ns = clock_now() - thread->runnable_since_ns;
    bool is_queued =
        span_ns >= shortest_span_ns && 3 * (ran_ns - thread->ran_ns) < (uint64_t)span_ns;
    for (int i = thread->look_count - 1; i >= 0 && thread->looks[i].kind <= WAIT_QUEUED; i--)
        thread->looks[i].kind = is_queued ? WAIT_QUEUED : WAIT_RUNNING;
}

static void add_look(const struct search *search, struct snapshot_thread *thread,
                     struct thread_wait wait)
{
    if (thread->look_count == LOOK_LIMIT)
        memmove(thread->looks, thread->looks + 1, (size_t)--thread->look_count * sizeof wait);
    thread->looks[thread->look_count++] = wait;
    if (wait.kind == WAIT_RUNNING)
        tell_queueing(search, thread);
    else
        thread->runnable_since_ns = 0;
}

/* A stopped thread still shows the call that it was in. Threads are stopped all together. */
static bool is_stopped(const struct search *search, int tid)
{
    char stat[256];
    if (!read_line(search, tid, "stat", stat, sizeof stat))
        return false;
    return wait_kind_of_state((char[]){task_stat_state(stat), '\0'}, NULL) == WAIT_STOPPED;
}

static bool look(struct search *search, int tid, struct thread_wait *wait)
{
    struct wait_subject subject = {.pid = search->snapshot->pid, .tid = tid};
    *wait = (struct thread_wait){.kind = WAIT_STOPPED};
    bool is_seen =
        !search->is_over && (search->is_stopped || wait_look(search->lens, &subject, wait));
    wait_subject_close(&subject);
    search->is_over = search->is_over || !search->goes_on(search->context);
    return is_seen && !search->is_over;
}

static bool is_listed(const struct snapshot *snapshot, int tid)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->threads[i].tid == tid)
            return true;
    return false;
}

/* NULL if it is there already, or is no thread of this process. */
static struct snapshot_thread *enlist(const struct search *search, int tid)
{
    struct snapshot *snapshot = search->snapshot;
    struct snapshot_thread thread = {.tid = tid};
    if (snapshot->count == LATE_THREAD_LIMIT || is_listed(snapshot, tid) ||
        !read_line(search, tid, "comm", thread.name, sizeof thread.name))
        return NULL;
    redact_name(thread.name);
    snapshot->threads[snapshot->count] = thread;
    return &snapshot->threads[snapshot->count++];
}

static bool is_resting(enum wait_kind kind)
{
    return kind == WAIT_FUTEX || kind == WAIT_SEMAPHORE || kind == WAIT_POLL ||
           kind == WAIT_POLL_NETWORK || kind == WAIT_OTHER;
}

static void consider(const char *name, void *context)
{
    struct search *search = context;
    uint64_t tid;
    struct thread_wait wait;
    if (++search->searched > SEARCHED_LIMIT || !parse_unsigned(name, &tid) || tid > PID_LIMIT ||
        is_listed(search->snapshot, (int)tid) || !look(search, (int)tid, &wait) ||
        is_resting(wait.kind))
        return;
    /* Those that work come before the many that sleep. */
    bool has_room = wait.kind == WAIT_RUNNING || wait.kind == WAIT_DISK ||
                    search->snapshot->count < LATE_THREAD_LIMIT / 2;
    struct snapshot_thread *thread = has_room ? enlist(search, (int)tid) : NULL;
    if (thread)
        add_look(search, thread, wait);
}

void snapshot_look(struct snapshot *snapshot, struct wait_lens *lens, snapshot_condition *goes_on,
                   void *context)
{
    struct search search = {snapshot, lens, goes_on, context, 0, false, false};
    search.is_stopped = is_stopped(&search, snapshot->tid);
    enlist(&search, snapshot->tid);
    for (size_t i = 0; i < snapshot->count; i++) {
        struct thread_wait wait;
        if (!look(&search, snapshot->threads[i].tid, &wait))
            continue;
        add_look(&search, &snapshot->threads[i], wait);
        for (int peer = 0; peer < wait.peer_count; peer++)
            enlist(&search, wait.peers[peer]);
    }
    char folder[PATH_MAX];
    if (!search.is_stopped)
        file_list(path_format(folder, "%s/%d/task", lens->channels.procfs, snapshot->pid), consider,
                  &search);
}
