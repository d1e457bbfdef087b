#include "analysis/attribution/chain.h"

#include <math.h>

#include "analysis/attribution/waited_for.h"
#include "analysis/ramp.h"

/* A thread's shares and the GPU's load are measured apart, and disagree by about this much. */
static const struct ramp steady_noise = {0.02, 0.06};

/* Shares that make up this much of a steady loss make up all of it. */
static const double all_but_rounding = 0.95;

/*
 * An excess that is less than this of a candidate stall's loss, or of the time, is the thread's
 * usual noise.
 */
static const double least_of_loss = 0.25, least_of_time = 0.08;

/* A part of a thread's excess that is this small is left to the larger ones. */
static const struct ramp minor_part = {0.08, 0.16};

enum {
    BRANCH_LIMIT = 12
};

static bool is_possible_wait_for_own_timer(enum wait_kind kind)
{
    return kind == WAIT_POLL_NETWORK || kind == WAIT_FUTEX || kind == WAIT_SEMAPHORE;
}

/* Gives what the weights add up to. */
static double weigh(const struct excess *excess, const struct profiled_thread *thread,
                    struct ramp ramp, double scale, double weights[CAUSE_COUNT])
{
    double total = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        double share = excess_link(excess, thread, cause).share;
        total += weights[cause] = share * ramp_at(ramp, share / scale);
    }
    return total;
}

static void branch(finding_list *findings, struct finding finding, struct link link, double lost_s)
{
    finding.chain[finding.chain_length++] = link;
    finding.lost_s = lost_s;
    if (lost_s > 0)
        (void)ARRAY_ADD(findings, finding);
}

static void split_feeder(const struct attribution_context *context, const struct finding *like,
                         finding_list *findings)
{
    struct excess excess = excess_of(context, context->feeder);
    double weights[CAUSE_COUNT], all = excess_total(&excess), explained;
    if (context->reference || context->stop_ns) {
        /* A driver's average blurs a candidate stall, so its size says little of the excess's. */
        bool is_real = all >= MAX(least_of_loss * context->lost, least_of_time);
        explained = is_real;
        all = weigh(&excess, context->feeder, minor_part, MAX(all, least_of_time), weights);
    } else {
        all = weigh(&excess, context->feeder, steady_noise, 1, weights);
        explained = MIN(ratio(all, all_but_rounding * context->lost), 1);
    }
    explained = all > 0 ? explained : 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT && explained > 0; cause++)
        if (weights[cause] > 0)
            branch(findings, *like, excess_link(&excess, context->feeder, cause),
                   like->lost_s * explained * weights[cause] / all);
    branch(findings, *like, excess_link(&(struct excess){0}, context->feeder, CAUSE_UNKNOWN),
           like->lost_s * (1 - explained));
}

/* Replaces the finding at that place with those of the next link. False if the chain ends. */
static bool extend(const struct attribution_context *context, finding_list *findings, size_t place,
                   bool may_split)
{
    struct finding finding = findings->items[place];
    struct link *waiting = &finding.chain[finding.chain_length - 1];
    if (waited_for_gil(context, waiting)) {
        waiting->kind = WAIT_GIL;
        waiting->cause = CAUSE_GIL_WAIT;
        finding.basis = BASIS_INFERRED;
    }
    struct waited_for next = waited_for_choose(context, &finding);
    if (!next.thread)
        return false;
    struct link largest = excess_largest_link(&next.excess, next.thread);
    /* Of a reader that only bides its time, the news is that it does not read. */
    if (waiting->kind == WAIT_PIPE_WRITE && context->stop_ns &&
        (largest.cause == CAUSE_SLEEPING || largest.cause == CAUSE_LOCK_WAIT ||
         largest.kind == WAIT_CHILD))
        return false;
    if (waiting->kind == WAIT_POLL || waiting->kind == WAIT_POLL_NETWORK)
        waiting->cause = CAUSE_PEER_WAIT;
    finding.basis = next.is_seen ? finding.basis : BASIS_INFERRED;

    double weights[CAUSE_COUNT];
    double all = weigh(&next.excess, next.thread, minor_part, excess_total(&next.excess), weights);
    double left_s = finding.lost_s;
    for (enum cause cause = 0; cause < CAUSE_COUNT && may_split; cause++) {
        if (cause == largest.cause || weights[cause] <= 0)
            continue;
        struct link link = excess_link(&next.excess, next.thread, cause);
        link.members = next.members;
        branch(findings, finding, link, finding.lost_s * weights[cause] / all);
        left_s -= finding.lost_s * weights[cause] / all;
    }
    largest.members = next.members;
    finding.chain[finding.chain_length++] = largest;
    finding.lost_s = left_s;
    findings->items[place] = finding;
    return true;
}

/* The chain may end at a process that showed nothing, or come back on itself. */
static void end_at_peer(const struct attribution_context *context, struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    const struct peer *peer = waited_for_peer(context, finding);
    if (!peer || finding->chain_length == CHAIN_LIMIT || peer->id == last->who.pid)
        return;
    if (chain_has(finding, peer->id))
        return;
    struct link link = {{peer->id, peer->id, 0, ""}, 1, .cause = last->cause, .kind = WAIT_OTHER};
    if (peer->kind == WAIT_FUTEX)
        link.who.pid = last->who.pid;
    ARRAY_EACH (neighbour, &context->program->peers)
        if (neighbour->pid == peer->id)
            link.who = *neighbour;
    const struct member *member = program_member(context->program, peer->id);
    const struct profiled_thread *thread = context_find_thread(context, peer->id);
    if (thread || member)
        link.who = thread ? thread->sums->who : member->who;
    finding->chain[finding->chain_length++] = link;
}

static bool is_deadlock(const struct attribution_context *context, const struct finding *finding)
{
    const struct peer *peer = waited_for_peer(context, finding);
    return peer && peer->kind == WAIT_LOCK && chain_has(finding, peer->id) &&
           peer->id != finding_last_link(finding)->who.tid;
}

static void conclude(const struct attribution_context *context, struct finding *finding)
{
    const struct link *waiter = finding_last_link(finding);
    const struct wait_target *target =
        program_wait_target(context->program, waiter->who.tid, waiter->kind);
    if (target)
        finding->target = *target;
    if (is_possible_wait_for_own_timer(waiter->kind))
        finding->basis = BASIS_INFERRED;
    if (is_deadlock(context, finding))
        finding->detail = DETAIL_DEADLOCK;
    else if (waiter->share > 0)
        end_at_peer(context, finding);
    const struct link *last = finding_last_link(finding);
    finding->cause = finding->chain[0].cause;
    finding->root_cause = last->cause;
    if (finding->root_cause != CAUSE_UNKNOWN || finding->chain_length > 1)
        finding->culprit = last->who;
}

void chains_follow(const struct attribution_context *context, const struct finding *like,
                   finding_list *findings)
{
    size_t first = findings->count;
    split_feeder(context, like, findings);
    for (size_t place = first; place < findings->count; place++) {
        while (findings->items[place].chain_length < CHAIN_LIMIT &&
               extend(context, findings, place, findings->count - first < BRANCH_LIMIT))
            continue;
        conclude(context, &findings->items[place]);
    }
}
