#include "analysis/attribution/excess.h"

#include <math.h>

#include "analysis/ramp.h"

/* A share that is smaller is within the counters' rounding. */
static const double negligible = 0.005;

/* A second: so much traffic keeps a disk busy, and a sixteenth of it does if the thread blocks. */
static const double heavy_bytes = 8 * BYTES_PER_MIB, light_bytes = BYTES_PER_MIB / 2.0;
static const double heavy_faults = 500, light_faults = 20;

/* A thread blocks on the disk if it is seen to, or if it wakes once for each small request. */
static const double seen_on_disk = 0.1, request_wakes = 200;

/*
 * Divided by the root of their number, this is at least two and a half deviations of a share of
 * looks.
 */
static const double look_noise = 1.25;

/* Samples of stacks must cover this much of a thread's time, and of the loss, to divide it. */
static const double well_sampled = 0.6;

/* How unlike a wait for the GPU each is; one that is not here cannot be that. */
static double doubt_as_gpu_wait(enum wait_kind kind)
{
    static const double doubts[WAIT_KIND_COUNT] = {
        [WAIT_GPU] = -1,    [WAIT_RUNNING] = 0.01, [WAIT_SLEEP] = 0.03, [WAIT_DEADLINE] = 0.03,
        [WAIT_FUTEX] = 0.1, [WAIT_POLL] = 0.15,    [WAIT_OTHER] = 0.15, [WAIT_POLL_NETWORK] = 0.2,
    };
    return doubts[kind];
}

bool excess_may_be_gpu_wait(enum wait_kind kind)
{
    return doubt_as_gpu_wait(kind) != 0;
}

/*
 * Looks divide a thread's blocked time only roughly. What they leave of its wait for the GPU, up to
 * their noise, belongs to its other waits if it has any.
 */
static void hand_on_noise(double left[WAIT_KIND_COUNT], enum wait_kind from, double noise)
{
    double others = 0;
    for (enum wait_kind kind = WAIT_QUEUED + 1; kind < WAIT_KIND_COUNT; kind++)
        others += kind == from ? 0 : left[kind];
    double moved = MIN(MIN(left[from], noise), others);
    for (enum wait_kind kind = WAIT_QUEUED + 1; kind < WAIT_KIND_COUNT && moved > 0; kind++)
        left[kind] += kind == from ? -moved : moved * left[kind] / others;
}

/* With no reference, the GPU's busy time is taken from the share that is most like it. */
static void discount_gpu_time(double left[WAIT_KIND_COUNT], double busy, double looks)
{
    while (busy > negligible) {
        /* A spinning wait goes on while the thread is preempted. */
        double preempted = MIN(left[WAIT_QUEUED], MAX(busy - left[WAIT_RUNNING], 0));
        preempted = MIN(preempted, left[WAIT_RUNNING]);
        enum wait_kind best = WAIT_KIND_COUNT;
        double least_misfit = INFINITY;
        for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
            double share = left[kind] + (kind == WAIT_RUNNING ? preempted : 0);
            double misfit = (share < busy ? 2 : 1) * fabs(share - busy) + doubt_as_gpu_wait(kind);
            if (doubt_as_gpu_wait(kind) != 0 && left[kind] > negligible && misfit < least_misfit) {
                best = kind;
                least_misfit = misfit;
            }
        }
        if (best == WAIT_KIND_COUNT)
            return;
        if (best == WAIT_RUNNING) {
            left[WAIT_QUEUED] -= preempted;
            busy -= preempted;
        }
        double taken = MIN(left[best], busy);
        left[best] -= taken;
        busy -= taken;
        if (best != WAIT_RUNNING)
            hand_on_noise(left, best, look_noise / sqrt(MAX(looks, 1)));
    }
}

static void move(double left[WAIT_KIND_COUNT], enum wait_kind from, enum wait_kind to, double most)
{
    double moved = MIN(left[from], most);
    left[from] -= moved;
    left[to] += moved;
}

/*
 * A fast disk is rarely caught in the act: the thread is seen running or queued, since it needs
 * the CPU again after every request. Copying into the page cache is the disk's doing too.
 */
static void credit_disk(const struct attribution_context *context,
                        const struct profiled_thread *thread, double left[WAIT_KIND_COUNT])
{
    const struct thread_profile *now = &thread->now, *before = &thread->before;
    double bytes = now->read_bytes + now->written_bytes -
                   context->work * (before->read_bytes + before->written_bytes);
    double faults = now->major_faults - context->work * before->major_faults;
    bool wakes_for_each = now->wakes.number >= request_wakes;
    bool blocks = left[WAIT_DISK] >= seen_on_disk || wakes_for_each;
    if (bytes < (blocks ? light_bytes : heavy_bytes) &&
        faults < (blocks ? light_faults : heavy_faults))
        return;
    move(left, WAIT_OTHER, WAIT_DISK, 1);
    move(left, WAIT_RUNNING, WAIT_DISK, now->system_share);
    if (blocks)
        move(left, WAIT_QUEUED, WAIT_DISK, wakes_for_each ? 1 : left[WAIT_QUEUED] / 2);
}

/*
 * The most of its usual work that the thread can have done, by the way in which it usually spends
 * most time.
 */
static double work_by_thread(const struct profiled_thread *thread)
{
    enum wait_kind most = 0;
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        most = thread->before.share[kind] > thread->before.share[most] ? kind : most;
    return ratio(thread->now.share[most], thread->before.share[most]);
}

/* Stacks say better than shares what the feeder did while the GPU waited. False if they do not. */
static bool take_from_stacks(const struct attribution_context *context,
                             double left[WAIT_KIND_COUNT])
{
    const struct thread_profile *now = &context->feeder->now;
    double total = 0;
    ARRAY_EACH (site_cost, &context->fed.list)
        total += site_cost->cost;
    if (context->fed.costs < COSTS_BY_NAME || context->fed.seconds < well_sampled * now->seconds ||
        total < well_sampled * context->lost || total <= 0)
        return false;
    memset(left, 0, WAIT_KIND_COUNT * sizeof *left);
    ARRAY_EACH (site_cost, &context->fed.list)
        left[site_cost->kind] += site_cost->cost * context->lost / total;
    move(left, WAIT_RUNNING, WAIT_QUEUED,
         left[WAIT_RUNNING] * ratio(now->share[WAIT_QUEUED], profile_runnable(now)));
    return true;
}

struct excess excess_of(const struct attribution_context *context,
                        const struct profiled_thread *thread)
{
    struct excess excess;
    double work = context->work;
    if (context->is_brief && work_by_thread(thread) <= 1 - CLEAR_CHANGE)
        work = MAX(work, work_by_thread(thread));
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        excess.share[kind] = MAX(thread->now.share[kind] - work * thread->before.share[kind], 0);
    if (thread == context->feeder && thread->before.seconds <= 0 &&
        !take_from_stacks(context, excess.share))
        discount_gpu_time(excess.share, context->busy, thread->now.looks);
    credit_disk(context, thread, excess.share);
    return excess;
}

double excess_total(const struct excess *excess)
{
    double total = 0;
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        total += excess->share[kind];
    return total;
}

struct link excess_link(const struct excess *excess, const struct profiled_thread *thread,
                        enum cause cause)
{
    struct link link = {
        thread->sums->who, 1, true, cause, WAIT_OTHER, 0, (float)thread->now.share[WAIT_RUNNING]};
    double largest = 0;
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        if (excess->share[kind] <= 0 || cause_of_wait(kind) != cause)
            continue;
        link.share += (float)excess->share[kind];
        link.kind = excess->share[kind] > largest ? kind : link.kind;
        largest = MAX(largest, excess->share[kind]);
    }
    return link;
}

struct link excess_largest_link(const struct excess *excess, const struct profiled_thread *thread)
{
    double by_cause[CAUSE_COUNT] = {0};
    enum cause largest = CAUSE_UNKNOWN;
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        enum cause cause = cause_of_wait(kind);
        by_cause[cause] += excess->share[kind];
        largest = by_cause[cause] > by_cause[largest] ? cause : largest;
    }
    return excess_link(excess, thread, largest);
}
