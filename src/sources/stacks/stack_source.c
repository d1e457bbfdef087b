#include "sources/stacks/stack_source.h"

#include <stdint.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "base/text.h"
#include "model/stacks/collective.h"
#include "sources/app/probe_region.h"
#include "sources/followed.h"
#include "sources/host/kept_file.h"
#include "sources/stacks/stack_sampler.h"

/*
 * Whether a traced device was waiting for its host at some moment. Its program may write anything.
 */

struct gpuwhy_impl_gaps;

enum device_state {
    DEVICE_UNTOLD, /* as yet */
    DEVICE_UNKNOWN,
    DEVICE_BUSY, /* or in a gap that is too short to be the host's */
    DEVICE_WAITING,
};

static uint64_t edge_of(const struct gpuwhy_impl_gaps *gaps, uint64_t number, int edge)
{
    return probe_load(&gaps->times_ns[number % GPUWHY_IMPL_GAPS_KEPT][edge]);
}

static enum device_state gap_join(const struct gpuwhy_impl_gaps *gaps, int64_t time_ns)
{
    uint64_t time = (uint64_t)time_ns;
    if (time >= __atomic_load_n(&gaps->until_ns, __ATOMIC_ACQUIRE))
        return DEVICE_UNTOLD;
    /* The older half of the ring may be overwritten while it is read. */
    uint64_t end = __atomic_load_n(&gaps->count, __ATOMIC_ACQUIRE);
    uint64_t first = end - MIN(end, GPUWHY_IMPL_GAPS_KEPT / 2), low = first;
    if (time < probe_load(&gaps->since_ns) || (first > 0 && time < edge_of(gaps, first, 0)))
        return DEVICE_UNKNOWN;
    for (uint64_t high = end; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (edge_of(gaps, middle, 0) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low > first && time < edge_of(gaps, low - 1, 1) ? DEVICE_WAITING : DEVICE_BUSY;
}

/*
 * Which rank the others were waiting for at one moment. Where that is a different one in each step,
 * every sum over a tick is alike, and only samples that were taken together can tell.
 */

/* Zeroed. */
struct lateness {
    struct idmap meeting_by_stack, team_by_pid;
};

enum {
    REMEMBERED_LIMIT = 16384
};

/* Before each tick's samples. */
static void lateness_begin(struct lateness *lateness, const followed_list *followed)
{
    idmap_clear(&lateness->team_by_pid);
    ARRAY_EACH (process, followed)
        if (process->team)
            idmap_put(&lateness->team_by_pid, (uint64_t)process->pid, process->team);
}

static size_t team_of(const struct lateness *lateness, const struct stack_sample *sample)
{
    return sample->tid == sample->pid && sample->stack
               ? idmap_get(&lateness->team_by_pid, (uint64_t)sample->pid)
               : IDMAP_NONE;
}

/*
 * Such a process as Python's resource tracker is a rank's sibling too, but is never in the user's
 * code.
 */
enum {
    NO_RANK = MEETING_BACKWARD + 1
};

static size_t meeting_of(struct lateness *lateness, const struct stack_sample *sample)
{
    size_t meeting = idmap_get(&lateness->meeting_by_stack, sample->stack->hash);
    if (meeting == IDMAP_NONE) {
        struct collective_call call = collective_call_of(sample->stack);
        if (lateness->meeting_by_stack.count == REMEMBERED_LIMIT)
            idmap_clear(&lateness->meeting_by_stack);
        meeting = call.meeting || call.caller->author == AUTHOR_USER ? call.meeting : NO_RANK;
        idmap_put(&lateness->meeting_by_stack, sample->stack->hash, meeting);
    }
    return meeting == NO_RANK ? meeting : meeting_while((enum meeting)meeting, sample->kind, false);
}

/*
 * Whether three in four of the others of that sample's team were in a collective in its round,
 * while it was not.
 */
static bool lateness_of(struct lateness *lateness, const struct stack_harvest *harvest,
                        const struct stack_sample *sample)
{
    size_t team = team_of(lateness, sample);
    if (team == IDMAP_NONE || meeting_of(lateness, sample) != MEETING_NONE)
        return false;
    const struct stack_sample *first = sample,
                              *end = harvest->samples.items + harvest->samples.count;
    int others = 0, waiting = 0;
    while (first > harvest->samples.items && first[-1].round == sample->round)
        first--;
    for (const struct stack_sample *other = first; other < end && other->round == sample->round;
         other++) {
        size_t meeting = other != sample && team_of(lateness, other) == team
                             ? meeting_of(lateness, other)
                             : NO_RANK;
        others += meeting != NO_RANK;
        waiting += meeting == MEETING_COLLECTIVE;
    }
    return waiting > 0 && 4 * waiting >= 3 * others;
}

static void lateness_free(struct lateness *lateness)
{
    idmap_free(&lateness->meeting_by_stack);
    idmap_free(&lateness->team_by_pid);
}

enum {
    THREAD_LIMIT = 256,
    UNJOINED_LIMIT = 1 << 15,
};

static const struct sampling_effort efforts[] = {
    [STACKS_FOR_SERVING] = {50 * NS_PER_MS, 0.003, 0, NS_PER_S / 2},
    [STACKS_FOR_WATCHING] = {50 * NS_PER_MS, 0.003, 0.001, NS_PER_S},
    [STACKS_FOR_RECORDING] = {10 * NS_PER_MS, 0.004, 0.001, NS_PER_S / 4},
    [STACKS_FOR_A_LOOK] = {5 * NS_PER_MS, 0.1, 0.1, NS_PER_S / 4},
};

/* A traced library tells of all that is older. */
static const int64_t longest_join_ns = 12 * NS_PER_S;

/* Most threads of a process sleep for good, so those get a row only this often. */
static const int64_t still_row_ns = 5 * NS_PER_S;

/* A row, before its times are rounded. */
struct tally {
    int tid;
    const struct stack *stack;
    enum wait_kind kind;
    int64_t ns, joined_ns, gap_ns, late_ns;
};

struct known_thread {
    int pid, tid;
    char name[THREAD_NAME_SIZE];
    bool has_python_name, has_moved;
    struct tally held; /* of one that is still */
};

typedef ARRAY(struct known_thread) known_list;

struct stack_source {
    struct stack_sampler *sampler;
    enum stack_effort effort;
    known_list threads, former_threads; /* the tick's rows have the names of the second */
    struct idmap thread_by_tid, former_by_tid;
    ARRAY(struct sampled_thread) wanted;
    ARRAY(struct stack_sample) unjoined;
    ARRAY(struct tally) tallies;
    struct lateness lateness;
};

struct stack_source *stack_source_open(const char *procfs, enum stack_effort effort)
{
    /* Memory is read by process id, which only the kernel's own /proc shares with us. */
    struct stack_source *source =
        effort && procfs_is_ours(procfs) ? calloc(1, sizeof *source) : NULL;
    if (source && !(source->sampler = stack_sampler_open(procfs, efforts[effort]))) {
        free(source);
        return NULL;
    }
    if (source)
        source->effort = effort;
    return source;
}

void stack_source_close(struct stack_source *source)
{
    if (!source)
        return;
    stack_sampler_close(source->sampler);
    ARRAY_FREE(&source->threads);
    ARRAY_FREE(&source->former_threads);
    idmap_free(&source->thread_by_tid);
    idmap_free(&source->former_by_tid);
    ARRAY_FREE(&source->wanted);
    ARRAY_FREE(&source->unjoined);
    ARRAY_FREE(&source->tallies);
    lateness_free(&source->lateness);
    free(source);
}

static struct known_thread *thread_of(const struct stack_source *source, int tid)
{
    size_t position = idmap_get(&source->thread_by_tid, (uint64_t)tid);
    return position == IDMAP_NONE ? NULL : &source->threads.items[position];
}

static void take_samples(struct stack_source *source, const struct stack_harvest *harvest,
                         struct apps *apps, bool is_last)
{
    ARRAY_EACH (sample, &harvest->samples) {
        struct known_thread *thread = thread_of(source, sample->tid);
        if (!thread)
            continue;
        bool is_main = sample->tid == sample->pid;
        struct tally tally = {sample->tid, sample->stack, sample->kind, .ns = sample->weight_ns};
        if (sample->is_unmoved && !is_main && !thread->has_moved) {
            tally.ns += thread->held.ns;
            thread->held = tally;
            continue;
        }
        thread->has_moved = true;
        tally.late_ns = lateness_of(&source->lateness, harvest, sample) ? tally.ns : 0;
        (void)ARRAY_ADD(&source->tallies, tally);
        if (apps && source->unjoined.count < UNJOINED_LIMIT && apps_gaps(apps, sample->pid))
            (void)ARRAY_ADD(&source->unjoined, *sample);
    }
    ARRAY_EACH (thread, &source->threads) {
        if (thread->held.ns > 0 && (thread->has_moved || thread->held.ns >= still_row_ns ||
                                    harvest->ends_stacks || is_last)) {
            (void)ARRAY_ADD(&source->tallies, thread->held);
            thread->held = (struct tally){0};
        }
        thread->has_moved = false;
    }
}

static void join_samples(struct stack_source *source, struct apps *apps, int64_t now_ns)
{
    const struct gpuwhy_impl_gaps *gaps = NULL;
    size_t kept = 0;
    int pid = 0;
    ARRAY_EACH (sample, &source->unjoined) {
        gaps = sample->pid == pid ? gaps : apps_gaps(apps, sample->pid);
        pid = sample->pid;
        enum device_state state = gaps ? gap_join(gaps, sample->time_ns) : DEVICE_UNKNOWN;
        if (state == DEVICE_UNTOLD && now_ns - sample->time_ns < longest_join_ns)
            source->unjoined.items[kept++] = *sample;
        else if (state >= DEVICE_BUSY)
            (void)ARRAY_ADD(&source->tallies,
                            (struct tally){sample->tid, sample->stack, sample->kind, 0,
                                           sample->weight_ns,
                                           state == DEVICE_WAITING ? sample->weight_ns : 0, 0});
    }
    source->unjoined.count = kept;
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    uint64_t a_hash = a->stack ? a->stack->hash : 0, b_hash = b->stack ? b->stack->hash : 0;
    return a->tid != b->tid   ? COMPARE(a->tid, b->tid)
           : a_hash != b_hash ? COMPARE(a_hash, b_hash)
                              : COMPARE(a->kind, b->kind);
}

static int rounded_ms(int64_t ns)
{
    return (int)MIN((ns + NS_PER_MS / 2) / NS_PER_MS, INT32_MAX);
}

static void add_rows(struct stack_source *source, struct tick *tick)
{
    ARRAY_SORT(&source->tallies, compare_tallies);
    for (size_t i = 0; i < source->tallies.count;) {
        struct tally sum = source->tallies.items[i];
        for (i++; i < source->tallies.count && !compare_tallies(&sum, &source->tallies.items[i]);
             i++) {
            sum.ns += source->tallies.items[i].ns;
            sum.joined_ns += source->tallies.items[i].joined_ns;
            sum.gap_ns += source->tallies.items[i].gap_ns;
            sum.late_ns += source->tallies.items[i].late_ns;
        }
        const struct known_thread *thread = thread_of(source, sum.tid);
        if (thread && rounded_ms(MAX(sum.ns, sum.joined_ns)) > 0)
            (void)ARRAY_ADD(&tick->stacks.rows,
                            (struct stack_row){thread->pid, sum.tid, thread->name, sum.stack,
                                               sum.kind, rounded_ms(sum.ns),
                                               rounded_ms(sum.joined_ns), rounded_ms(sum.gap_ns),
                                               rounded_ms(sum.late_ns)});
    }
    source->tallies.count = 0;
}

static void tell_obstacles(const struct stack_source *source, const struct stack_harvest *harvest,
                           struct tick *tick)
{
    ARRAY_EACH (obstructed, &harvest->obstructed) {
        const struct known_thread *main = thread_of(source, obstructed->pid);
        struct tick_event *event = event_list_add(&tick->events, EVENT_NO_STACKS);
        event_set_number(event, "pid", obstructed->pid);
        event_set_text(event, "name", main ? main->name : "");
        event_set_text(event, "reason", stack_obstacle_name(obstructed->obstacle));
        if (*obstructed->version)
            event_set_text(event, "version", obstructed->version);
    }
}

static void want(struct stack_source *source, int pid, int tid, const char *name)
{
    if (source->threads.count == THREAD_LIMIT || thread_of(source, tid))
        return;
    size_t former = idmap_get(&source->former_by_tid, (uint64_t)tid);
    struct known_thread thread = {.pid = pid, .tid = tid};
    if (former != IDMAP_NONE)
        thread = source->former_threads.items[former];
    if (!thread.has_python_name)
        TEXT_COPY(thread.name, name);
    if (!ARRAY_ADD(&source->threads, thread))
        return;
    idmap_put(&source->thread_by_tid, (uint64_t)tid, source->threads.count - 1);
    /* The main thread is named after the program, so that tells when it execs. */
    (void)ARRAY_ADD(
        &source->wanted,
        (struct sampled_thread){pid, tid, tid == pid ? text_hash(TEXT_HASH_SEED, name) : 0});
}

static int compare_wanted(const void *left, const void *right)
{
    return COMPARE(((const struct sampled_thread *)left)->tid,
                   ((const struct sampled_thread *)right)->tid);
}

static void choose_threads(struct stack_source *source, const struct tick *tick)
{
    known_list spare = source->former_threads;
    struct idmap spare_map = source->former_by_tid;
    source->former_threads = source->threads;
    source->former_by_tid = source->thread_by_tid;
    source->threads = spare;
    source->thread_by_tid = spare_map;
    source->threads.count = source->wanted.count = 0;
    idmap_clear(&source->thread_by_tid);
    ARRAY_EACH (row, &tick->waits)
        want(source, row->pid, row->tid, row->name);
    ARRAY_EACH (row, &tick->threads)
        want(source, row->pid, row->tid, row->name);
    /* A process that has only just been found has no rows yet. */
    ARRAY_EACH (event, &tick->events) {
        int pid = (int)event_get(event, "pid").number;
        if (event->type == EVENT_PROCESS_START && event_get(event, "name").text)
            want(source, pid, pid, event_get(event, "name").text);
    }
    ARRAY_SORT(&source->wanted, compare_wanted);
}

void stack_source_sample(struct stack_source *source, struct tick *tick, struct apps *apps,
                         const followed_list *followed, bool wants_native, bool is_last)
{
    const struct stack_harvest *harvest = stack_sampler_harvest(source->sampler);
    ARRAY_EACH (name, &harvest->names) {
        struct known_thread *thread = thread_of(source, name->tid);
        if (thread) {
            TEXT_COPY(thread->name, name->name);
            thread->has_python_name = true;
        }
    }
    lateness_begin(&source->lateness, followed);
    take_samples(source, harvest, apps, is_last);
    join_samples(source, apps, tick->monotonic_ns);
    source->unjoined.count = harvest->ends_stacks ? 0 : source->unjoined.count;
    add_rows(source, tick);
    tick->stacks.taken = harvest->taken;
    tick->stacks.torn = harvest->torn;
    tell_obstacles(source, harvest, tick);
    choose_threads(source, tick);
    stack_sampler_follow(source->sampler, source->wanted.items, source->wanted.count,
                         source->effort == STACKS_FOR_A_LOOK ||
                             (wants_native && efforts[source->effort].native_share > 0));
}
