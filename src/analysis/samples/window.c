#include "analysis/samples/window.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    THREAD_LIMIT = 4 * SAMPLE_THREAD_LIMIT,
    GROUP_LIMIT = SAMPLE_THREAD_LIMIT,
    PROCESS_LIMIT = 64,
    SITE_TIME_LIMIT = 8192,
};

/* Two counts of one rhythm differ by less, even over a tenth of a second. */
static const double same_rhythm = 0.18;

static uint64_t key_of(const struct task *who, bool is_group)
{
    if (!is_group)
        return (uint64_t)who->tid;
    uint64_t kin = 2 * (uint64_t)who->ppid + (who->tid == who->pid);
    return text_hash(TEXT_HASH_SEED + kin, who->name) | UINT64_C(1) << 63;
}

static struct thread_sums *find(const struct window *window, const struct task *who, bool is_group)
{
    size_t position = idmap_get(&window->thread_by_key, key_of(who, is_group));
    return position == IDMAP_NONE ? NULL : &window->threads.items[position];
}

static struct thread_sums *find_or_add(struct window *window, const struct task *who, bool is_group)
{
    struct thread_sums *thread = find(window, who, is_group);
    if (thread || window->threads.count == THREAD_LIMIT || !(thread = ARRAY_PUSH(&window->threads)))
        return thread;
    thread->who = *who;
    thread->is_group = is_group;
    idmap_put(&window->thread_by_key, key_of(who, is_group), window->threads.count - 1);
    return thread;
}

/* When the list is full, the peer that was waited for least makes room. */
static void add_peer(struct thread_sums *thread, struct peer peer)
{
    struct peer *least = thread->peers;
    for (struct peer *known = thread->peers; known < thread->peers + THREAD_PEER_LIMIT; known++) {
        if (known->id == peer.id && known->kind == peer.kind) {
            known->seconds += peer.seconds;
            return;
        }
        least = known->seconds < least->seconds ? known : least;
    }
    *least = peer;
}

static inline void vote(struct rhythm *rhythm, struct rhythm more)
{
    bool agrees = fabs(more.rate - rhythm->rate) <= same_rhythm * rhythm->rate;
    if (agrees && more.lead_s > 0)
        rhythm->rate += (more.rate - rhythm->rate) * more.lead_s / (rhythm->lead_s + more.lead_s);
    else if (more.lead_s > rhythm->lead_s)
        rhythm->rate = more.rate;
    rhythm->lead_s = fabs(rhythm->lead_s + (agrees ? more.lead_s : -more.lead_s));
}

static void merge_thread(struct window *window, const struct thread_sums *from, bool as_group)
{
    struct thread_sums *thread = find_or_add(window, &from->who, as_group);
    if (!thread)
        return;
    double run_s = from->is_group ? from->busiest_run_s : from->usage[USAGE_RUN_S];
    if (as_group && run_s > thread->busiest_run_s) {
        thread->who = from->who;
        thread->busiest_run_s = run_s;
    }
    for (int i = 0; i < USAGE_COUNT; i++)
        thread->usage[i] += from->usage[i];
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        thread->seen_s[kind] += from->seen_s[kind];
    for (int i = 0; i < THREAD_PEER_LIMIT && from->peers[i].id; i++)
        add_peer(thread, from->peers[i]);
    thread->role = from->role;
    thread->allowed_cpus = from->allowed_cpus ? from->allowed_cpus : thread->allowed_cpus;
    thread->looks += from->looks;
    vote(&thread->rhythm, from->rhythm);
    thread->cores |= from->cores;
    thread->last_seen_ns = MAX(thread->last_seen_ns, from->last_seen_ns);
}

static void fold(struct window *window, double longest_life_s)
{
    struct window old = {
        .threads = {window->threads.items, window->threads.count, window->threads.capacity}};
    memset(&window->threads, 0, sizeof window->threads);
    idmap_clear(&window->thread_by_key);
    size_t groups = 0;
    ARRAY_EACH (thread, &old.threads) {
        bool as_group = thread->is_group || (thread->last_seen_ns < window->end_ns &&
                                             thread->usage[USAGE_SECONDS] < longest_life_s);
        if (!as_group || find(window, &thread->who, true) || groups++ < GROUP_LIMIT)
            merge_thread(window, thread, as_group);
    }
    ARRAY_FREE(&old.threads);
}

void window_fold(struct window *window)
{
    bool any_gone = false;
    ARRAY_EACH (thread, &window->threads)
        any_gone |= !thread->is_group && thread->last_seen_ns < window->end_ns &&
                    thread->usage[USAGE_SECONDS] < window->seconds / 2;
    if (any_gone)
        fold(window, window->seconds / 2);
}

/* `likely` is where it would be if the threads come in the same order as before. */
static struct thread_sums *sums_of(struct window *window, const struct task *who, size_t likely)
{
    struct thread_sums *thread =
        likely < window->threads.count ? &window->threads.items[likely] : NULL;
    return thread && thread->who.tid == who->tid && !thread->is_group
               ? thread
               : find_or_add(window, who, false);
}

static void add_sample(struct thread_sums *thread, const struct thread_sample *sample,
                       int64_t now_ns)
{
    thread->who = sample->who;
    thread->role = sample->role;
    thread->allowed_cpus = sample->allowed_cpus ? sample->allowed_cpus : thread->allowed_cpus;
    thread->last_seen_ns = now_ns;
    thread->cores |= sample->cores;
    thread->looks += sample->look_count;
    if (sample->usage[USAGE_WAKES] > 0)
        vote(&thread->rhythm,
             (struct rhythm){sample->wake_rate, sample->usage[USAGE_WAKES_KNOWN_S]});
    for (int i = 0; i < USAGE_COUNT; i++)
        thread->usage[i] += sample->usage[i];
    double look_s = (double)sample->usage[USAGE_SECONDS] / MAX(sample->look_count, 1);
    for (int i = 0; i < sample->look_count; i++)
        thread->seen_s[sample->looks[i]] += look_s;
    for (int i = 0; i < sample->peer_count; i++)
        add_peer(thread, (struct peer){sample->peers[i], sample->peer_kinds[i],
                                       sample->usage[USAGE_SECONDS]});
}

const struct process_sums *window_find_process(const struct window *window,
                                               const struct process_sample *like)
{
    if (!window)
        return NULL;
    ARRAY_EACH (known, &window->processes)
        if (known->process.who.pid == like->who.pid && known->process.role == like->role)
            return known;
    return NULL;
}

static void add_process(struct window *window, const struct process_sample *process, double weight,
                        double seconds)
{
    struct process_sums *known = (struct process_sums *)window_find_process(window, process);
    if (!known && window->processes.count == PROCESS_LIMIT) {
        known = window->processes.items;
        ARRAY_EACH (other, &window->processes)
            known = other->seconds < known->seconds ? other : known;
        *known = (struct process_sums){0};
    }
    if (!known && !(known = ARRAY_PUSH(&window->processes)))
        return;
    struct process_sample sum = *process;
    sum.amount = known->process.amount + process->amount * weight;
    sum.load.number *= weight;
    sum.load = value_sum(known->process.load, sum.load);
    known->process = sum;
    known->seconds += seconds;
}

static void add_site_time(struct window *window, const struct site_time *time)
{
    uint64_t key = (uint64_t)time->site << 32 | (uint64_t)time->tid << 6 | time->kind;
    size_t position = idmap_get(&window->site_by_key, key);
    if (position != IDMAP_NONE) {
        struct site_time *known = &window->sites.items[position];
        known->seconds += time->seconds;
        known->joined_s += time->joined_s;
        known->gap_s += time->gap_s;
    } else if (window->sites.count < SITE_TIME_LIMIT && ARRAY_ADD(&window->sites, *time)) {
        idmap_put(&window->site_by_key, key, window->sites.count - 1);
    }
}

static void extend(struct window *window, int64_t start_ns, int64_t end_ns, double seconds)
{
    window->start_ns = window->seconds > 0 ? MIN(window->start_ns, start_ns) : start_ns;
    window->end_ns = window->seconds > 0 ? MAX(window->end_ns, end_ns) : end_ns;
    window->seconds += seconds;
}

void gauge_sums_add(struct gauge_sums *gauges, const struct sample *sample,
                    const struct gpu_sample *gpu)
{
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        struct value value = gauge < GAUGE_GPU_COUNT ? gpu->gauges[gauge] : sample->gauges[gauge];
        if (is_present(value)) {
            gauges->sums[gauge] += value.number * sample->seconds;
            gauges->known_s[gauge] += sample->seconds;
        }
    }
}

void gauge_sums_merge(struct gauge_sums *gauges, const struct gauge_sums *more)
{
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        gauges->sums[gauge] += more->sums[gauge];
        gauges->known_s[gauge] += more->known_s[gauge];
    }
}

struct value gauge_mean(const struct gauge_sums *gauges, enum gauge gauge)
{
    return gauges->known_s[gauge] > 0 ? measured(gauges->sums[gauge] / gauges->known_s[gauge])
                                      : absent(ABSENT_UNSUPPORTED);
}

void window_add(struct window *window, const struct sample *sample, const struct gpu_sample *gpu)
{
    if (window->threads.count + sample->threads.count > THREAD_LIMIT)
        fold(window, window->seconds + 1);
    extend(window, sample_start_ns(sample), sample->end_ns, sample->seconds);
    struct faults faults = sample->faults;
    if (gpu->index == STAND_IN || !(faults.xid_gpus >> gpu->index & 1))
        faults.xid = 0;
    faults_merge(&window->faults, &faults);
    gauge_sums_add(&window->gauges, sample, gpu);
    size_t likely = 0;
    ARRAY_EACH (thread, &sample->threads) {
        struct thread_sums *sums = sums_of(window, &thread->who, likely);
        if (!sums)
            continue;
        add_sample(sums, thread, sample->end_ns);
        likely = (size_t)(sums - window->threads.items) + 1;
    }
    ARRAY_EACH (time, &sample->sites)
        add_site_time(window, time);
    scope_times_merge(&window->scopes, &sample->scopes);
    ARRAY_EACH (process, &sample->processes)
        if (process->role == PROCESS_NEIGHBOUR_ON_CPU || process->gpu == gpu->index)
            add_process(window, process, sample->seconds, sample->seconds);
}

void window_merge(struct window *window, const struct window *other)
{
    if (other->seconds <= 0)
        return;
    extend(window, other->start_ns, other->end_ns, other->seconds);
    faults_merge(&window->faults, &other->faults);
    gauge_sums_merge(&window->gauges, &other->gauges);
    ARRAY_EACH (thread, &other->threads)
        merge_thread(window, thread, thread->is_group);
    ARRAY_EACH (known, &other->processes)
        add_process(window, &known->process, 1, known->seconds);
    ARRAY_EACH (time, &other->sites)
        add_site_time(window, time);
    scope_times_merge(&window->scopes, &other->scopes);
}

struct value window_mean(const struct window *window, enum gauge gauge)
{
    return window ? gauge_mean(&window->gauges, gauge) : absent(ABSENT_UNSUPPORTED);
}

const struct thread_sums *window_find_thread(const struct window *window,
                                             const struct thread_sums *like)
{
    if (!window)
        return NULL;
    const struct thread_sums *same = find(window, &like->who, false);
    const struct thread_sums *group = find(window, &like->who, true);
    return same && !(like->is_group && group) ? same : group;
}

void window_clear(struct window *window)
{
    idmap_clear(&window->thread_by_key);
    idmap_clear(&window->site_by_key);
    *window = (struct window){
        .threads = {window->threads.items, 0, window->threads.capacity},
        .thread_by_key = window->thread_by_key,
        .sites = {window->sites.items, 0, window->sites.capacity},
        .site_by_key = window->site_by_key,
        .processes = {window->processes.items, 0, window->processes.capacity},
        .scopes = {window->scopes.items, 0, window->scopes.capacity},
    };
}

void window_free(struct window *window)
{
    ARRAY_FREE(&window->threads);
    ARRAY_FREE(&window->processes);
    ARRAY_FREE(&window->scopes);
    ARRAY_FREE(&window->sites);
    idmap_free(&window->site_by_key);
    idmap_free(&window->thread_by_key);
}
