#include "sources/host/waits/wait_watch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/idmap.h"
#include "base/text.h"
#include "base/worker.h"
#include "sources/host/waits/wait_look.h"

/* A thread that has not run for this long is watched only if another waits for it. */
static const int64_t interest_ns = 30 * NS_PER_S;

/* No thread's wait is reported while the other end of a pipe is searched for. */
static const int64_t search_slice_ns = 50 * NS_PER_MS;

enum {
    CLOSELY_WATCHED = 12, /* the others get one look a tick */
    NAMED_PEER_LIMIT = 1024,
};

struct watched {
    struct wait_subject subject;
    bool is_close;
    int look_count;
    struct thread_wait looks[LOOK_LIMIT];
};

/* The worker's state. */
struct lookout {
    char procfs[PATH_MAX];
    struct wait_lens lens;
    struct watched threads[WATCH_LIMIT];
    size_t count;
    enum {
        LOOK_AT_ALL,
        LOOK_CLOSELY,
        LOOK_AT_UNSEEN
    } look;
};

struct candidate {
    const struct process *process;
    const struct thread *thread;
    double rank;
    bool is_close;
};

struct wait_watch {
    struct worker *worker;
    struct lookout *lookout; /* look at it only while the worker is idle */
    bool is_lively;
    int64_t first_ns;
    struct idmap waited_for; /* by the looks of the last interval */
    struct idmap watched;
    struct idmap named_peers;
    struct candidate chosen[WATCH_LIMIT];
    size_t chosen_count;
    struct buffer texts[WATCH_LIMIT];
};

static void look_at_all(void *state)
{
    struct lookout *lookout = state;
    for (struct watched *thread = lookout->threads; thread < lookout->threads + lookout->count;
         thread++) {
        bool is_due = lookout->look == LOOK_AT_UNSEEN
                          ? thread->look_count == 0
                          : lookout->look == LOOK_AT_ALL || thread->is_close;
        if (is_due && thread->look_count < LOOK_LIMIT)
            thread->look_count +=
                wait_look(&lookout->lens, &thread->subject, &thread->looks[thread->look_count]);
    }
}

static void free_lookout(void *state)
{
    struct lookout *lookout = state;
    for (size_t i = 0; i < lookout->count; i++)
        wait_subject_close(&lookout->threads[i].subject);
    wait_lens_close(&lookout->lens);
    free(lookout);
}

struct wait_watch *wait_watch_open(const char *procfs, bool procfs_is_ours)
{
    struct wait_watch *watch = calloc(1, sizeof *watch);
    struct lookout *lookout = calloc(1, sizeof *lookout);
    if (watch && lookout) {
        TEXT_COPY(lookout->procfs, procfs);
        lookout->lens.channels.procfs = lookout->procfs;
        lookout->lens.channels.slice_ns = search_slice_ns;
        lookout->lens.keeps_files = procfs_is_ours;
        watch->lookout = lookout;
        watch->worker = worker_start(look_at_all, free_lookout, lookout);
        if (watch->worker)
            return watch;
    }
    free(lookout);
    free(watch);
    return NULL;
}

void wait_watch_close(struct wait_watch *watch)
{
    if (!watch)
        return;
    worker_stop(watch->worker, clock_now() + NS_PER_S / 2);
    idmap_free(&watch->waited_for);
    idmap_free(&watch->watched);
    idmap_free(&watch->named_peers);
    for (size_t i = 0; i < WATCH_LIMIT; i++)
        buffer_free(&watch->texts[i]);
    free(watch);
}

bool wait_watch_is_lively(const struct wait_watch *watch)
{
    return watch->is_lively;
}

void wait_watch_look(struct wait_watch *watch, bool is_for_all)
{
    if (!worker_is_idle(watch->worker) || watch->lookout->count == 0)
        return;
    watch->lookout->look = is_for_all ? LOOK_AT_ALL : LOOK_CLOSELY;
    worker_ask(watch->worker);
}

static void note_last_interval(struct wait_watch *watch)
{
    const struct lookout *lookout = watch->lookout;
    idmap_clear(&watch->watched);
    for (size_t i = 0; i < lookout->count; i++)
        idmap_put(&watch->watched, (uint64_t)lookout->threads[i].subject.tid, 0);
    idmap_clear(&watch->waited_for);
    for (const struct watched *thread = lookout->threads;
         thread < lookout->threads + lookout->count; thread++)
        for (const struct thread_wait *look = thread->looks;
             look < thread->looks + thread->look_count; look++)
            for (int i = 0; i < look->peer_count; i++)
                idmap_put(&watch->waited_for, (uint64_t)look->peers[i], 0);
}

/* 0 for a thread that is not worth watching. Activity is below 1, so it only breaks ties. */
static double rank_of(const struct wait_watch *watch, const struct process *process,
                      const struct thread *thread, int64_t now_ns)
{
    bool is_main = thread->tid == process->owner.pid;
    if (thread->is_gone || thread->state[0] == 'Z')
        return 0;
    if (is_main && process->is_target)
        return 5;
    /* A small program that hung before we came still has all its waits shown. */
    int64_t last_ns =
        MAX(thread->last_ran_ns, process->threads.count <= WATCH_LIMIT ? watch->first_ns : 0);
    bool is_recent = last_ns && now_ns - last_ns < interest_ns;
    if (idmap_has(&watch->waited_for, (uint64_t)thread->tid))
        return 3 + thread->activity;
    if (!is_recent && !is_main)
        return 0;
    /* Among many like threads, changing which are watched would only cost opening their files. */
    double habit = idmap_has(&watch->watched, (uint64_t)thread->tid) ? 0.04 : 0;
    return (thread->last_ran_ns && is_recent && (is_main || process->is_target) ? 2 : 1) +
           thread->activity + habit;
}

static void offer(struct wait_watch *watch, struct candidate candidate)
{
    size_t place = watch->chosen_count;
    if (candidate.rank <= 0 ||
        (place == WATCH_LIMIT && candidate.rank <= watch->chosen[--place].rank))
        return;
    watch->chosen_count = place + 1;
    for (; place > 0 && watch->chosen[place - 1].rank < candidate.rank; place--)
        watch->chosen[place] = watch->chosen[place - 1];
    watch->chosen[place] = candidate;
}

static int compare_candidates(const void *left, const void *right)
{
    return COMPARE(((const struct candidate *)left)->thread->tid,
                   ((const struct candidate *)right)->thread->tid);
}

/* Puts the lookout's threads in the order of the chosen. Gives true if one has not been seen. */
static bool hand_over(struct wait_watch *watch)
{
    struct lookout *lookout = watch->lookout;
    struct watched next[WATCH_LIMIT];
    bool any_unseen = false;
    for (size_t i = 0; i < watch->chosen_count; i++) {
        const struct candidate *chosen = &watch->chosen[i];
        next[i] = (struct watched){
            .subject = {.pid = chosen->process->owner.pid, .tid = chosen->thread->tid}};
        for (size_t old = 0; old < lookout->count; old++) {
            if (lookout->threads[old].subject.tid != chosen->thread->tid)
                continue;
            next[i] = lookout->threads[old];
            lookout->threads[old].subject = (struct wait_subject){0};
        }
        any_unseen |= next[i].look_count == 0;
    }
    for (size_t old = 0; old < lookout->count; old++)
        wait_subject_close(&lookout->threads[old].subject);
    lookout->count = watch->chosen_count;
    memcpy(lookout->threads, next, lookout->count * sizeof *next);
    return any_unseen;
}

static void tell_followed(struct channels *channels, const struct process *processes, size_t count)
{
    bool is_same = channels->followed.count == count;
    if (!ARRAY_RESERVE(&channels->followed, count))
        return;
    for (size_t i = 0; i < count; i++) {
        is_same = is_same && channels->followed.items[i] == processes[i].owner.pid;
        channels->followed.items[i] = processes[i].owner.pid;
    }
    channels->followed.count = count;
    if (!is_same)
        channels_outdate(channels);
}

/* A process outside the tree has no rows, so its name is given once. */
static void name_neighbours(struct wait_watch *watch, int waiter_pid,
                            const struct thread_wait *look, struct tick *tick)
{
    const struct channels *channels = &watch->lookout->lens.channels;
    for (int i = 0; i < look->peer_count; i++) {
        int pid = look->peers[i];
        if (idmap_has(&watch->named_peers, (uint64_t)pid))
            continue;
        if (watch->named_peers.count == NAMED_PEER_LIMIT)
            idmap_clear(&watch->named_peers);
        idmap_put(&watch->named_peers, (uint64_t)pid, 0);
        bool is_followed = kept_read(NULL, "%s/%d/task/%d/stat", channels->procfs, waiter_pid, pid);
        ARRAY_EACH (followed, &channels->followed)
            is_followed |= *followed == pid;
        struct task_stat stat;
        if (is_followed ||
            !task_stat_parse(kept_read(NULL, "%s/%d/task/%d/stat", channels->procfs, pid, pid),
                             &stat))
            continue;
        struct tick_event *event = event_list_add(&tick->events, EVENT_PEER);
        event_set_number(event, "pid", pid);
        event_set_text(event, "name", stat.name);
    }
}

static void tell_target(struct wait_subject *subject, struct tick *tick)
{
    const struct wait_target *target = &subject->target;
    struct tick_event *event = event_list_add(&tick->events, EVENT_WAIT_TARGET);
    subject->has_new_target = false;
    event_set_number(event, "pid", subject->pid);
    event_set_number(event, "tid", subject->tid);
    event_set_text(event, "waits", wait_kind_name(target->kind));
    event_set_text(event, "access", target->writes ? "write" : "read");
    event_set_text(event, "name", target->name);
    if (target->mount[0]) {
        event_set_text(event, "mount", target->mount);
        event_set_text(event, "file_system", target->file_system);
    }
}

static void add_row(struct wait_watch *watch, size_t position, struct tick *tick)
{
    const struct thread *thread = watch->chosen[position].thread;
    const struct thread_owner *owner = &watch->chosen[position].process->owner;
    struct watched *watched = &watch->lookout->threads[position];
    struct wait_row *row = ARRAY_PUSH(&tick->waits);
    if (!row)
        return;

    /* A stopped thread still shows the call that it was in. */
    bool is_stopped = wait_kind_of_state(thread->state, NULL) == WAIT_STOPPED;
    for (struct thread_wait *look = watched->looks; look < watched->looks + watched->look_count;
         look++) {
        if (is_stopped && look->kind != WAIT_RUNNING)
            *look = (struct thread_wait){.kind = WAIT_STOPPED};
        if (look->kind == WAIT_PIPE || look->kind == WAIT_SOCKET || look->kind == WAIT_PIPE_WRITE ||
            look->kind == WAIT_LOCK)
            name_neighbours(watch, owner->pid, look, tick);
    }
    if (watched->subject.has_new_target)
        tell_target(&watched->subject, tick);
    struct buffer *text = &watch->texts[position];
    buffer_clear(text);
    wait_append_looks(text, watched->looks, watched->look_count);

    *row = (struct wait_row){.pid = owner->pid,
                             .tid = thread->tid,
                             .ppid = owner->ppid,
                             .name = thread->name,
                             .waits = buffer_string(text)};
    row->cpu_pct = tick_percent(tick, (double)thread->interval.ran_ns);
    if (owner->has_schedstat) {
        row->runq_wait_ms = measured((double)thread->interval.waited_ns / NS_PER_MS);
        row->slices = measured((double)thread->interval.slices);
    }
}

void wait_watch_sample(struct wait_watch *watch, const struct process *processes, size_t count,
                       struct tick *tick, int64_t deadline_ns)
{
    if (!worker_wait_unless_late(watch->worker, deadline_ns))
        return;
    struct lookout *lookout = watch->lookout;
    watch->first_ns = watch->first_ns ? watch->first_ns : tick->monotonic_ns;
    note_last_interval(watch);
    watch->chosen_count = 0;
    for (const struct process *process = processes; process < processes + count; process++)
        ARRAY_EACH (thread, &process->threads)
            offer(watch,
                  (struct candidate){process, thread,
                                     rank_of(watch, process, thread, tick->monotonic_ns), false});
    for (size_t i = 0; i < watch->chosen_count; i++)
        watch->chosen[i].is_close = i < CLOSELY_WATCHED;
    array_sort(watch->chosen, watch->chosen_count, sizeof *watch->chosen, compare_candidates);
    tell_followed(&lookout->lens.channels, processes, count);

    watch->is_lively = false;
    /* A worker may not live to see the next tick, so a new thread is looked at now. */
    if (hand_over(watch) && tick->elapsed_ns) {
        lookout->look = LOOK_AT_UNSEEN;
        worker_ask(watch->worker);
        if (!worker_wait_unless_late(watch->worker, deadline_ns))
            return;
    }
    for (size_t i = 0; i < watch->chosen_count; i++) {
        const struct thread *thread = watch->chosen[i].thread;
        if (tick->elapsed_ns)
            add_row(watch, i, tick);
        lookout->threads[i].look_count = 0;
        lookout->threads[i].is_close = watch->chosen[i].is_close && !thread->is_settled;
        watch->is_lively |= !thread->is_settled;
    }
}
