#include "analysis/attribution/waited_for.h"

#include <math.h>

#include "analysis/ramp.h"

/* One whose excess is less than this of the wait cannot have caused it, unless it was seen to. */
static const double least_score = 0.15;

/* A thread with less than this outside its rest was only resting. */
static const double least_activity = 0.03;

/* A wait that is smaller is too small to measure another's time against. */
static const double least_wait = 0.05;

/* How well a thread fits as the one that hands over each step. Only their order matters much. */
static const double in_step = 1.2, unnamed = 0.85, out_of_step = 0.7, never_hands_over = 0.5,
                    other_rhythm = 0.4, unrelated = 0.3, no_neighbour_for_gil = 0.1;

/* Hand-overs a second, and as a share of the waiter's steps, that are more than a timer's. */
static const double some_hand_overs = 0.5, of_steps = 0.35;

/* By how much the rate of one that sleeps for each item may differ from the loop's. */
static const double rhythm_error = 0.15;

/* CPython asks for the GIL again every 5 ms, and its holder has to run for most of the time. */
static const double gil_wakes = 100, gil_holder_runnable = 0.6, gil_trades = 1.0 / 8;

enum tie {
    TIE_NONE,
    TIE_POSSIBLE,
    TIE_SEEN,
};

/* The last link of a chain. */
struct waiter {
    const struct attribution_context *context;
    const struct finding *finding;
    const struct link *link;
    const struct profiled_thread *thread;
};

static struct waiter waiter_of(const struct attribution_context *context,
                               const struct finding *finding)
{
    const struct link *link = finding_last_link(finding);
    return (struct waiter){context, finding, link, context_find_thread(context, link->who.tid)};
}

bool chain_has(const struct finding *finding, int tid)
{
    for (int i = 0; i < finding->chain_length; i++)
        if (finding->chain[i].who.tid == tid)
            return true;
    return false;
}

/* The peer with most time among its waits of that cause, or the one with this id. */
static const struct peer *find_peer(const struct waiter *waiter, int id)
{
    const struct peer *peers = waiter->thread->sums->peers, *found = NULL;
    for (const struct peer *peer = peers; peer < peers + THREAD_PEER_LIMIT; peer++)
        if (peer->id && (!id || peer->id == id) &&
            cause_of_wait(peer->kind) == waiter->link->cause &&
            (!found || peer->seconds > found->seconds))
            found = peer;
    return found;
}

const struct peer *waited_for_peer(const struct attribution_context *context,
                                   const struct finding *finding)
{
    struct waiter waiter = waiter_of(context, finding);
    return find_peer(&waiter, 0);
}

static enum tie tie_of(const struct waiter *waiter, const struct thread_sums *other)
{
    const struct task *who = &other->who;
    enum wait_kind kind = waiter->link->kind;
    bool is_sibling = who->pid == waiter->link->who.pid;
    /* monitor's files have no parents. */
    bool is_child = !is_sibling && (who->ppid == waiter->link->who.pid || !who->ppid);
    const struct peer *most = find_peer(waiter, 0);
    switch (kind) {
    case WAIT_LOCK:
    case WAIT_FUTEX:
        /* A thread that is started and joined in every step has another id each time. */
        if (most && kind == WAIT_FUTEX && is_sibling && other->is_group)
            return TIE_SEEN;
        if (most && most->kind == kind)
            return most->id == who->tid || (most->id == who->pid && !is_sibling) ? TIE_SEEN
                                                                                 : TIE_NONE;
        return is_sibling ? TIE_POSSIBLE : TIE_NONE;
    case WAIT_GIL:
        return is_sibling ? TIE_SEEN : TIE_NONE;
    case WAIT_SEMAPHORE:
        return TIE_POSSIBLE;
    case WAIT_PIPE:
    case WAIT_SOCKET:
    case WAIT_PIPE_WRITE:
        if (find_peer(waiter, who->pid) || (most && other->is_group && is_child))
            return TIE_SEEN;
        return !most && (is_child || is_sibling) ? TIE_POSSIBLE : TIE_NONE;
    case WAIT_CHILD:
        return is_child ? TIE_SEEN : TIE_NONE;
    case WAIT_POLL:
    case WAIT_POLL_NETWORK:
        return is_child ? TIE_POSSIBLE : TIE_NONE;
    default:
        return TIE_NONE;
    }
}

/* A worker that waits for a process that is waiting for it has nothing to do. */
static bool points_back(const struct waiter *waiter, const struct thread_sums *other,
                        enum wait_kind kind)
{
    bool any_back = false;
    for (const struct peer *peer = other->peers; peer < other->peers + THREAD_PEER_LIMIT; peer++)
        for (int i = 0; peer->id && peer->kind == kind && i < waiter->finding->chain_length; i++)
            any_back |= peer->id != other->who.pid && peer->id == waiter->finding->chain[i].who.pid;
    return any_back;
}

/* Further down a chain, these are more often a thread's rest than its work. */
static bool is_rest(enum wait_kind kind)
{
    return kind == WAIT_FUTEX || kind == WAIT_SEMAPHORE || kind == WAIT_POLL ||
           kind == WAIT_LISTEN || kind == WAIT_OTHER;
}

/*
 * The thread that had the lock or was joined, or the main thread of the process at the other end.
 */
static bool is_answerable(const struct waiter *waiter, const struct task *who, enum tie tie)
{
    return tie == TIE_SEEN && waiter->link->kind != WAIT_GIL &&
           (who->tid == who->pid || find_peer(waiter, who->tid));
}

static struct excess excess_without_rest(const struct waiter *waiter,
                                         const struct profiled_thread *other, enum tie tie)
{
    struct excess all = excess_of(waiter->context, other), active;
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        bool is_channel = kind == WAIT_PIPE || kind == WAIT_SOCKET || kind == WAIT_PIPE_WRITE;
        if (is_channel && points_back(waiter, other->sums, kind))
            all.share[kind] = 0;
        /* The holder of the GIL holds it only while it runs. */
        bool counts = waiter->link->kind == WAIT_GIL ? kind <= WAIT_QUEUED : !is_rest(kind);
        active.share[kind] = counts ? all.share[kind] : 0;
    }
    if (excess_total(&active) >= least_activity)
        return active;
    bool shows_any = excess_total(&all) >= least_activity;
    return shows_any && is_answerable(waiter, &other->sums->who, tie) ? all : (struct excess){0};
}

/* A process that never writes or sleeps can be handing nothing over. */
static bool ever_hands_over(const struct attribution_context *context, const struct task *who)
{
    ARRAY_EACH (thread, &context->threads)
        if (thread->sums->who.pid == who->pid &&
            (thread->now.write_calls > 0 || thread->now.wakes.number > some_hand_overs ||
             !is_present(thread->now.wakes)))
            return true;
    return false;
}

static double steady_fit(const struct waiter *waiter, const struct profiled_thread *other,
                         enum cause cause)
{
    static const char *const names[] = {"load",    "fetch",  "work", "decod",
                                        "pin_mem", "produc", "read", NULL};
    double fit = name_has_any(other->sums->who.name, names) ? 1 : unnamed;
    double steps = context_step_rate(waiter->context);
    if (other->sums->who.pid != waiter->link->who.pid)
        return fit * (ever_hands_over(waiter->context, &other->sums->who) ? 1 : unrelated);
    double hand_overs = other->now.wakes.number + other->now.write_calls;
    if (cause == CAUSE_CPU_BOUND || cause == CAUSE_CPU_STARVED)
        return fit * (hand_overs > MAX(of_steps * steps, some_hand_overs) ? in_step
                      : hand_overs > some_hand_overs                      ? out_of_step
                                                                          : never_hands_over);
    /* One that blocks for each item wakes as often as the loop goes round. */
    double rhythm = ratio(other->now.wakes.number, steps);
    if (cause == CAUSE_SLEEPING)
        return fit * (fabs(rhythm - 1) < rhythm_error ? in_step
                      : rhythm > 0                    ? other_rhythm * MIN(rhythm, 1)
                                                      : 0);
    return fit * (rhythm > of_steps ? 1 : unrelated);
}

/* Whoever holds the GIL is made to give it up, about as often as the waiter asks for it. */
static bool trades_gil(const struct profiled_thread *waiter, const struct profiled_thread *other)
{
    return other->now.share[WAIT_GIL] > 0 ||
           other->now.wakes.number >= MAX(gil_trades * waiter->now.wakes.number, 2);
}

bool waited_for_gil(const struct attribution_context *context, const struct link *link)
{
    static const char *const names[] = {"python", "pt_", NULL};
    const struct profiled_thread *waiter = context_find_thread(context, link->who.tid);
    if (link->kind != WAIT_FUTEX || waiter->now.share[WAIT_GIL] > 0 ||
        waiter->now.wakes.number < gil_wakes || !name_has_any(link->who.name, names))
        return false;
    ARRAY_EACH (other, &context->threads)
        if (other != waiter && other->sums->who.pid == link->who.pid &&
            other->sums->role == THREAD_ORDINARY &&
            profile_runnable(&other->now) > gil_holder_runnable && trades_gil(waiter, other))
            return true;
    return false;
}

static double score_of(const struct waiter *waiter, const struct waited_for *candidate)
{
    const struct profiled_thread *other = candidate->thread;
    double presence = context_presence(waiter->context, other->now.seconds);
    if (waiter->link->kind == WAIT_GIL)
        return presence * other->now.share[WAIT_RUNNING] *
               ((trades_gil(waiter->thread, other) ? 1 : no_neighbour_for_gil) + other->change);
    struct link link = excess_largest_link(&candidate->excess, other);
    /* It cannot have held the waiter up for longer than that waited. */
    double score =
        presence *
        MIN(excess_total(&candidate->excess) / MAX((double)waiter->link->share, least_wait), 1);
    if (is_rest(link.kind))
        return score * least_score * unrelated;
    if (link.cause == CAUSE_SLEEPING || link.kind == WAIT_POLL_NETWORK || link.kind == WAIT_GIL)
        score *= out_of_step;
    /* A frame's helpers work for every frame, so that one need not have changed. */
    if (waiter->context->is_frame && link.kind <= WAIT_QUEUED)
        return profile_runnable(&other->now) * other->now.seconds /
               waiter->context->window->seconds * (1 + other->change);
    double fit = steady_fit(waiter, other, link.cause);
    if (!waiter->context->reference)
        return score * (candidate->is_seen ? MAX(fit, unrelated) : fit);
    /* What it does in steady times too is no cause, unless it is known to be the one. */
    if (candidate->is_seen)
        return score * (least_score * MAX(fit, unrelated) + other->change);
    return other->change >= CLEAR_CHANGE ? score * other->change : 0;
}

static struct waited_for consider(const struct waiter *waiter, const struct profiled_thread *other)
{
    enum tie tie = chain_has(waiter->finding, other->sums->who.tid) || other->sums->role
                       ? TIE_NONE
                       : tie_of(waiter, other->sums);
    if (tie == TIE_NONE)
        return (struct waited_for){0};
    struct waited_for candidate = {other, 1, excess_without_rest(waiter, other, tie),
                                   tie == TIE_SEEN, 0};
    double score = excess_total(&candidate.excess) > 0 ? score_of(waiter, &candidate) : 0;
    candidate.score = candidate.is_seen || score >= least_score ? score : 0;
    return candidate;
}

static bool are_alike(const struct task *a, const struct task *b)
{
    return a->ppid == b->ppid && (a->pid == a->tid) == (b->pid == b->tid) &&
           names_are_alike(a->name, b->name);
}

/* Those like the best one make a group, with their mean excess, for which the busiest stands. */
static struct waited_for gather_group(const struct waiter *waiter, const struct waited_for *best)
{
    const struct attribution_context *context = waiter->context;
    struct waited_for group = {best->thread, .is_seen = best->is_seen, .score = best->score};
    enum cause cause = excess_largest_link(&best->excess, best->thread).cause;
    double seconds = 0;
    ARRAY_EACH (thread, &context->threads) {
        if (!are_alike(&best->thread->sums->who, &thread->sums->who))
            continue;
        struct waited_for other = consider(waiter, thread);
        bool is_close = other.score >= best->score / 2;
        if (other.score <= 0 ||
            (!is_close && context_presence(context, thread->now.seconds) >= 1) ||
            excess_link(&other.excess, thread, cause).share < excess_total(&other.excess) / 4)
            continue;
        seconds += thread->now.seconds;
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            group.excess.share[kind] += other.excess.share[kind] * thread->now.seconds;
        if (is_close && thread->now.share[WAIT_RUNNING] > group.thread->now.share[WAIT_RUNNING])
            group.thread = thread;
    }
    if (seconds <= 0)
        return *best;
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        group.excess.share[kind] /= seconds;
    group.members = MAX((int)lround(seconds / context->window->seconds), 1);
    return group;
}

struct waited_for waited_for_choose(const struct attribution_context *context,
                                    const struct finding *finding)
{
    struct waiter waiter = waiter_of(context, finding);
    struct waited_for best = {0};
    ARRAY_EACH (thread, &context->threads) {
        struct waited_for candidate = consider(&waiter, thread);
        best = candidate.score > best.score ? candidate : best;
    }
    return best.thread ? gather_group(&waiter, &best) : best;
}
