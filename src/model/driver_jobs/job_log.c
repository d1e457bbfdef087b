#include "model/driver_jobs/job_log.h"

#include "base/text.h"

enum {
    /* Closed jobs and signals that a sweep keeps, for dependencies that are told of late. */
    RECENT_COUNT = 256,
    DEPENDENCY_LIMIT = 4 * OPEN_JOB_LIMIT,
    SHORTEST_BLOCK_NS = 200000,
};

struct driver_job_entry {
    struct driver_job job;
    uint64_t serial, key, key_on_ring, context;
    size_t last_dependency; /* one more than its position, or 0 */
    bool is_closed, is_in_doubt, ends_by_fence;
};

struct driver_job_dependency {
    struct fence_id fence;
    uint64_t holder_serial; /* where the fence is known by its address */
    size_t previous;        /* of the same job, counted the same way */
    bool has_blocked;
    int64_t blocked_ns; /* when the scheduler was seen to wait for it, or 0 */
};

struct fence_signal {
    uint64_t key;
    int64_t time_ns;
};

static uint64_t mix(uint64_t a, uint64_t b)
{
    a = (a ^ a >> 31) * UINT64_C(0x9e3779b97f4a7c15) + b;
    return (a ^ a >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static uint64_t key_of_numbers(struct fence_id fence, bool is_amdgpus)
{
    return mix(mix(1 + is_amdgpus, fence.context), fence.number);
}

static uint64_t key_of(struct fence_id fence, bool is_amdgpus)
{
    return fence.address ? mix(3, fence.address) : key_of_numbers(fence, is_amdgpus);
}

static uint64_t key_on_ring(const struct driver_job_event *event)
{
    return event->number_on_ring
               ? mix(text_hash(TEXT_HASH_SEED, event->ring.name), event->number_on_ring)
               : 0;
}

static struct driver_job_entry *find(const struct driver_job_log *log, uint64_t key)
{
    size_t position = idmap_get(&log->entry_by_key, key);
    return position < log->entries.count ? &log->entries.items[position] : NULL;
}

static bool index_entry(struct driver_job_log *log, const struct driver_job_entry *entry)
{
    size_t position = (size_t)(entry - log->entries.items);
    return idmap_put(&log->entry_by_key, entry->key, position) &&
           (!entry->key_on_ring || idmap_put(&log->entry_by_key, entry->key_on_ring, position));
}

static int compare_serial(const void *serial, const void *entry)
{
    return COMPARE(*(const uint64_t *)serial, ((const struct driver_job_entry *)entry)->serial);
}

static const struct driver_job_entry *holder_of(const struct driver_job_log *log,
                                                const struct driver_job_dependency *dependency,
                                                bool *awaits_run)
{
    struct fence_id fence = dependency->fence;
    if (fence.address)
        return bsearch(&dependency->holder_serial, log->entries.items, log->entries.count,
                       sizeof *log->entries.items, compare_serial);
    const struct driver_job_entry *holder = find(log, key_of_numbers(fence, false));
    /* The fence that says that a job was run has the context before that which says it is done. */
    fence.context++;
    *awaits_run = !holder;
    return holder ? holder : find(log, key_of_numbers(fence, false));
}

/*
 * Moves the job's `ready_ns` to when the fence came, and gives false if it has not. One that blocks
 * is then taken to come at `latest_ns`, unless that is DRIVER_JOB_NOT_SEEN.
 */
static bool settle(const struct driver_job_log *log, const struct driver_job_dependency *dependency,
                   struct driver_job_entry *waiter, int64_t latest_ns)
{
    struct driver_job *job = &waiter->job;
    bool awaits_run = false;
    const struct driver_job_entry *entry = holder_of(log, dependency, &awaits_run);
    const struct driver_job *holder = entry ? &entry->job : NULL;
    /* A context's own jobs are in order anyway. */
    if (job->ready_ns == DRIVER_JOB_NOT_SEEN ||
        (entry && entry->context && entry->context == waiter->context))
        return true;
    size_t signal = idmap_get(&log->signal_by_key, key_of_numbers(dependency->fence, false));
    int64_t came_ns = signal < log->signals.count ? log->signals.items[signal].time_ns
                      : holder                    ? holder->done_ns
                                                  : DRIVER_JOB_NOT_SEEN;
    /* On one ring, it is enough that the other was run first. */
    bool has_overtaken = came_ns == DRIVER_JOB_NOT_SEEN && job->run_ns != DRIVER_JOB_NOT_SEEN;
    if (holder && (awaits_run || (has_overtaken && holder->use_key == job->use_key)))
        came_ns = holder->run_ns;
    bool has_come = came_ns != DRIVER_JOB_NOT_SEEN;
    if (!has_come && (dependency->has_blocked || (entry && job->run_ns == DRIVER_JOB_NOT_SEEN)))
        came_ns = latest_ns;
    came_ns = latest_ns == DRIVER_JOB_NOT_SEEN ? came_ns : MIN(came_ns, latest_ns);
    if (came_ns > job->ready_ns) {
        job->ready_ns = came_ns;
        job->held_by = holder ? holder->place : (struct driver_job_place){0};
    }
    return has_come;
}

static void settle_all(const struct driver_job_log *log, struct driver_job_entry *waiter,
                       int64_t latest_ns)
{
    for (size_t at = waiter->last_dependency; at; at = log->dependencies.items[at - 1].previous)
        settle(log, &log->dependencies.items[at - 1], waiter, latest_ns);
    waiter->last_dependency = 0;
}

static void close_entry(struct driver_job_log *log, struct driver_job_entry *entry)
{
    struct driver_job *job = &entry->job;
    if (entry->is_closed)
        return;
    entry->is_closed = true;
    entry->last_dependency = 0;
    if (job->run_ns != DRIVER_JOB_NOT_SEEN && job->done_ns >= job->run_ns && *job->place.ring.name)
        ring_uses_finish(&log->rings, job);
    log->visit(job, log->context);
}

/* What can be settled is, before the jobs and signals that settle it are forgotten. */
static bool sweep_dependencies(struct driver_job_log *log)
{
    ARRAY(struct driver_job_dependency) kept = {0};
    if (!ARRAY_RESERVE(&kept, log->dependencies.count + 1))
        return false;
    ARRAY_EACH (entry, &log->entries) {
        size_t at = entry->last_dependency;
        for (entry->last_dependency = 0; at; at = log->dependencies.items[at - 1].previous) {
            struct driver_job_dependency dependency = log->dependencies.items[at - 1];
            if (settle(log, &dependency, entry, DRIVER_JOB_NOT_SEEN) ||
                kept.count == DEPENDENCY_LIMIT)
                continue;
            dependency.previous = entry->last_dependency;
            kept.items[kept.count++] = dependency;
            entry->last_dependency = kept.count;
        }
    }
    ARRAY_FREE(&log->dependencies);
    memcpy(&log->dependencies, &kept, sizeof kept);
    return true;
}

static void sweep_entries(struct driver_job_log *log)
{
    size_t open = 0, kept = 0;
    ARRAY_EACH (entry, &log->entries)
        open += !entry->is_closed;
    size_t closed = log->entries.count - open;
    idmap_clear(&log->entry_by_key);
    ARRAY_EACH (entry, &log->entries) {
        bool is_dropped = entry->is_closed ? closed-- > RECENT_COUNT : open-- > OPEN_JOB_LIMIT;
        if (is_dropped) {
            close_entry(log, entry);
            continue;
        }
        log->entries.items[kept] = *entry;
        index_entry(log, &log->entries.items[kept++]);
    }
    log->entries.count = kept;
}

static void sweep_signals(struct driver_job_log *log)
{
    size_t kept = MIN(log->signals.count, RECENT_COUNT);
    idmap_clear(&log->signal_by_key);
    for (size_t i = 0; i < kept; i++) {
        log->signals.items[i] = log->signals.items[log->signals.count - kept + i];
        idmap_put(&log->signal_by_key, log->signals.items[i].key, i);
    }
    log->signals.count = kept;
}

static size_t size_of(const struct driver_job_log *log)
{
    return log->entries.count + log->dependencies.count + log->signals.count;
}

static bool sweep(struct driver_job_log *log)
{
    if (!sweep_dependencies(log))
        return false;
    sweep_entries(log);
    sweep_signals(log);
    log->sweep_at = 2 * size_of(log) + RECENT_COUNT;
    return true;
}

/* Where events were lost, the next job at that address must not get this one's times. */
static bool is_another(const struct driver_job_entry *entry, const struct driver_job_event *event)
{
    if (event->number_on_ring && key_on_ring(event) != entry->key_on_ring)
        return true;
    return entry->is_closed ||
           (event->step != DRIVER_JOB_DONE && entry->job.run_ns != DRIVER_JOB_NOT_SEEN) ||
           (event->step == DRIVER_JOB_QUEUED && entry->job.queued_ns != DRIVER_JOB_NOT_SEEN);
}

static struct driver_job_entry *add_entry(struct driver_job_log *log,
                                          const struct driver_job_event *event)
{
    struct driver_job_entry *entry = ARRAY_PUSH(&log->entries);
    if (!entry)
        return NULL;
    entry->serial = ++log->last_serial;
    entry->key = key_of(event->fence, event->is_amdgpus);
    entry->key_on_ring = key_on_ring(event);
    entry->context = event->fence.context;
    struct driver_job *job = &entry->job;
    entry->ends_by_fence = job->is_amdgpus = event->is_amdgpus;
    job->request_ns = job->queued_ns = job->ready_ns = job->run_ns = DRIVER_JOB_NOT_SEEN;
    job->start_ns = job->done_ns = job->memory_ns = DRIVER_JOB_NOT_SEEN;
    return index_entry(log, entry) ? entry : NULL;
}

static struct driver_job_dependency *last_dependency_of(const struct driver_job_log *log,
                                                        const struct driver_job_entry *waiter)
{
    return waiter->last_dependency ? &log->dependencies.items[waiter->last_dependency - 1] : NULL;
}

/* Before 6.17, the scheduler says that it waits even for a fence that came long ago. */
static void note_going_on(const struct driver_job_log *log, const struct driver_job_entry *waiter,
                          int64_t now_ns)
{
    struct driver_job_dependency *last = last_dependency_of(log, waiter);
    if (last && last->blocked_ns && now_ns - last->blocked_ns < SHORTEST_BLOCK_NS)
        last->has_blocked = false;
}

static bool add_dependency(struct driver_job_log *log, const struct driver_job_event *event)
{
    struct driver_job_entry *waiter =
        find(log, *event->ring.name ? key_on_ring(event) : key_of(event->fence, false));
    log->has_dependencies = true;
    if (!waiter || waiter->is_closed || waiter->job.run_ns != DRIVER_JOB_NOT_SEEN ||
        (!event->awaited.context && !event->awaited.number))
        return true;
    bool blocks = event->step == DRIVER_JOB_BLOCKED;
    /* Since 6.17, a fence is told of again when it blocks the job. */
    struct driver_job_dependency *last = last_dependency_of(log, waiter);
    if (last && memcmp(&last->fence, &event->awaited, sizeof last->fence) == 0) {
        last->has_blocked |= blocks;
        return true;
    }
    note_going_on(log, waiter, event->time_ns);
    /* An address is the fence's own only while the waiter holds on to it. */
    const struct driver_job_entry *holder =
        event->awaited.address ? find(log, key_of(event->awaited, false)) : NULL;
    bool is_same = holder && (!holder->is_closed || holder->job.done_ns >= waiter->job.queued_ns);
    struct driver_job_dependency dependency = {event->awaited, is_same ? holder->serial : 0,
                                               waiter->last_dependency, blocks,
                                               event->awaited.address ? event->time_ns : 0};
    if (!ARRAY_ADD(&log->dependencies, dependency))
        return false;
    waiter->last_dependency = log->dependencies.count;
    return true;
}

/* Nor has a job that the scheduler throws away any event for its end but that of its fence. */
static bool add_signal(struct driver_job_log *log, const struct driver_job_event *event)
{
    for (int is_amdgpus = 0; is_amdgpus < 2; is_amdgpus++) {
        struct driver_job_entry *entry = find(log, key_of_numbers(event->fence, is_amdgpus));
        if (!entry || entry->is_closed || !(entry->ends_by_fence || event->has_failed))
            continue;
        entry->job.done_ns = event->time_ns;
        close_entry(log, entry);
    }
    struct fence_signal signal = {key_of_numbers(event->fence, false), event->time_ns};
    return ARRAY_ADD(&log->signals, signal) &&
           idmap_put(&log->signal_by_key, signal.key, log->signals.count - 1);
}

static void note_queued(struct driver_job_entry *entry, const struct driver_job_event *event)
{
    struct driver_job *job = &entry->job;
    /* The other events come on whichever thread happens to be there. */
    job->place.who = event->who;
    job->queued_ns = job->ready_ns = event->time_ns;
    entry->ends_by_fence |= event->ends_by_fence;
    if (event->request_ns > 0 && event->request_ns <= event->time_ns) {
        job->request_ns = event->request_ns;
        job->memory_ns = MIN(event->memory_ns, event->time_ns - event->request_ns);
    }
}

static bool add_step(struct driver_job_log *log, const struct driver_job_event *event)
{
    struct driver_job_entry *entry = find(log, key_of(event->fence, event->is_amdgpus));
    bool has_run = entry && entry->job.run_ns != DRIVER_JOB_NOT_SEEN;
    if (event->step == DRIVER_JOB_READY && entry && !has_run &&
        entry->job.ready_ns != DRIVER_JOB_NOT_SEEN)
        entry->job.ready_ns = MAX(entry->job.ready_ns, event->time_ns);
    bool is_run_again = event->step == DRIVER_JOB_RUN && has_run && !*event->ring.name;
    if (event->step == DRIVER_JOB_READY || is_run_again)
        return true;
    bool is_new = !entry || is_another(entry, event);
    if (entry && is_new)
        close_entry(log, entry);
    if (is_new && !(entry = add_entry(log, event)))
        return false;
    struct driver_job *job = &entry->job;
    if (*event->ring.name) {
        job->place.ring = event->ring;
        job->ring_key = ring_key(&event->ring);
        job->use_key = job->ring_key + event->ring_address + event->is_amdgpus;
    }
    if (event->step == DRIVER_JOB_QUEUED) {
        note_queued(entry, event);
    } else if (event->step == DRIVER_JOB_RUN) {
        job->run_ns = event->time_ns;
        job->ready_ns =
            job->queued_ns <= job->run_ns ? MIN(job->ready_ns, job->run_ns) : DRIVER_JOB_NOT_SEEN;
        note_going_on(log, entry, job->run_ns);
        settle_all(log, entry, job->run_ns);
    } else {
        job->done_ns = event->time_ns;
        close_entry(log, entry);
    }
    return true;
}

bool driver_job_log_add(struct driver_job_log *log, const struct driver_job_event *event)
{
    if (size_of(log) > log->sweep_at && !sweep(log))
        return false;
    if (event->step == DRIVER_JOB_FENCE_SIGNALLED)
        return add_signal(log, event);
    if (event->step == DRIVER_JOB_DEPENDS || event->step == DRIVER_JOB_BLOCKED)
        return add_dependency(log, event);
    return add_step(log, event);
}

void driver_job_log_doubt(struct driver_job_log *log)
{
    for (size_t i = log->entries.count; i > 0 && !log->entries.items[i - 1].is_in_doubt; i--)
        log->entries.items[i - 1].is_in_doubt = true;
}

static bool is_surely_open(const struct driver_job_entry *entry, int64_t now_ns)
{
    return !entry->is_closed && !entry->is_in_doubt && entry->job.ready_ns != DRIVER_JOB_NOT_SEEN &&
           entry->job.ready_ns <= now_ns && entry->job.run_ns <= now_ns;
}

void driver_job_log_each_open(struct driver_job_log *log, int64_t now_ns, driver_job_visitor *visit)
{
    struct idmap first_by_ring = {0};
    for (size_t i = 0; i < log->entries.count; i++) {
        const struct driver_job_entry *entry = &log->entries.items[i];
        const struct driver_job *job = &entry->job;
        if (!is_surely_open(entry, now_ns) || job->run_ns == DRIVER_JOB_NOT_SEEN)
            continue;
        size_t first = idmap_get(&first_by_ring, job->use_key);
        if (first == IDMAP_NONE || job->run_ns < log->entries.items[first].job.run_ns)
            idmap_put(&first_by_ring, job->use_key, i);
    }
    ARRAY_EACH (entry, &log->entries) {
        if (!is_surely_open(entry, now_ns))
            continue;
        struct driver_job_entry copy = *entry;
        size_t first = idmap_get(&first_by_ring, copy.job.use_key);
        const struct driver_job *running =
            first == IDMAP_NONE ? NULL : &log->entries.items[first].job;
        settle_all(log, &copy, now_ns);
        ring_uses_suppose(&log->rings, &copy.job, running == &entry->job ? NULL : running, now_ns);
        visit(&copy.job, log->context);
    }
    idmap_free(&first_by_ring);
}

void driver_job_log_finish(struct driver_job_log *log)
{
    ARRAY_EACH (entry, &log->entries)
        close_entry(log, entry);
}

void driver_job_log_free(struct driver_job_log *log)
{
    ARRAY_FREE(&log->entries);
    ARRAY_FREE(&log->dependencies);
    ARRAY_FREE(&log->signals);
    idmap_free(&log->entry_by_key);
    idmap_free(&log->signal_by_key);
    ring_uses_free(&log->rings);
}
