#include "analysis/attribution/attribute.h"

#include <math.h>

#include "analysis/attribution/card_causes.h"
#include "analysis/attribution/chain.h"
#include "analysis/attribution/code_choice.h"
#include "analysis/attribution/context.h"
#include "analysis/attribution/feeder.h"
#include "analysis/attribution/host_causes.h"
#include "analysis/attribution/overlap.h"
#include "analysis/attribution/site_costs.h"
#include "base/text.h"

/* In which scope a loss fell. */

/* Of the window's time, beyond what the scope takes when all is well. */
static const double smallest_rise = 0.2;

/*
 * By this share of its time, a thread runs more or less in the ticks of a scope that is its fault.
 */
static const double marked_difference = 0.15;

/*
 * One that comes and goes in steady time, and in whose ticks the thread does what it is blamed for.
 */
static bool goes_with_loss(const struct attribution_context *context,
                           const struct scope_time *scope, const struct finding *finding)
{
    const struct profiled_thread *thread = context_find_thread(context, scope->tid);
    if (!thread || context->reference || finding->chain_length == 0 || thread != context->feeder ||
        scope->seconds < context->lost * context->window->seconds / 2)
        return false;
    double more = scope->running_s / scope->seconds - thread->now.share[WAIT_RUNNING];
    return (finding->cause == CAUSE_CPU_BOUND ? more : -more) >= marked_difference &&
           finding->cause != CAUSE_UNKNOWN;
}

/* Above 0 if the loss fell in it, and higher for one that says more. */
static double score_of(const struct attribution_context *context, const struct scope_time *scope)
{
    const struct window *reference = context->reference;
    double share = scope->seconds / context->window->seconds;
    double lost = context->lost;
    if (reference && reference->seconds > 0) {
        double rise = share - scope_times_of(&reference->scopes, scope) / reference->seconds;
        if (rise >= smallest_rise)
            return 1 + rise;
    }
    /* However the two lie, the scope then holds at least a third of the time that was lost. */
    return share > 0.5 && share + lost - 1 >= lost / 3 ? MIN(share, 1) : 0;
}

static void scope_choose(const struct attribution_context *context, struct finding *finding)
{
    double best = 0;
    ARRAY_EACH (scope, &context->window->scopes) {
        int place = 0;
        while (place < finding->chain_length && finding->chain[place].who.tid != scope->tid)
            place++;
        double score = goes_with_loss(context, scope, finding) ? 1 : score_of(context, scope);
        /* Any other thread may sit in one scope for ever, so there only a rise counts. */
        bool is_bystander = place == finding->chain_length && finding->chain_length > 0;
        if (score <= (is_bystander ? 1 : 0))
            continue;
        score += 3 * (CHAIN_LIMIT - place);
        if (score > best)
            TEXT_COPY(finding->scope, scope->name);
        best = MAX(best, score);
    }
}

void attribution_begin(struct attribution_context *context)
{
    context_gather_threads(context);
    context->feeder = feeder_choose(context);
    if (!context->feeder || context->window->sites.count == 0)
        return;
    context->fed = site_costs_of(context, &context->feeder->sums->who, false);
    overlap_discount(context);
}

static void cite(struct finding *finding, const struct profiled_thread *thread, enum figure figure,
                 double now, double before)
{
    finding_cite(finding, (int)figure, measured(now),
                 thread->before.seconds > 0 ? measured(before) : absent(ABSENT_UNSUPPORTED));
}

static void cite_feeder(struct finding *finding, const struct profiled_thread *feeder)
{
    const struct thread_profile *now = &feeder->now, *before = &feeder->before;
    cite(finding, feeder, FIGURE_FEEDER_RUNNING, 100 * now->share[WAIT_RUNNING],
         100 * before->share[WAIT_RUNNING]);
    cite(finding, feeder, FIGURE_FEEDER_QUEUED, 100 * now->share[WAIT_QUEUED],
         100 * before->share[WAIT_QUEUED]);
    cite(finding, feeder, FIGURE_FEEDER_BLOCKED, 100 * MAX(1 - profile_runnable(now), 0),
         100 * MAX(1 - profile_runnable(before), 0));
}

static void cite_last(const struct attribution_context *context, struct finding *finding)
{
    const struct link *link = finding_last_link(finding);
    const struct profiled_thread *last = link ? context_find_thread(context, link->who.tid) : NULL;
    if (!last || finding->root_cause == CAUSE_PEER_DIED)
        return;
    const struct thread_profile *now = &last->now, *before = &last->before;
    if (last != context->feeder)
        cite(finding, last, FIGURE_LAST_LINK_RUNNING, 100 * now->share[WAIT_RUNNING],
             100 * before->share[WAIT_RUNNING]);
    if (finding->root_cause != CAUSE_DISK_IO && finding->root_cause != CAUSE_MEMORY_PRESSURE)
        return;
    if (now->read_bytes > 0)
        cite(finding, last, FIGURE_READ, now->read_bytes / BYTES_PER_MIB,
             before->read_bytes / BYTES_PER_MIB);
    if (now->written_bytes > 0)
        cite(finding, last, FIGURE_WRITTEN, now->written_bytes / BYTES_PER_MIB,
             before->written_bytes / BYTES_PER_MIB);
    if (now->major_faults > 0)
        cite(finding, last, FIGURE_MAJOR_FAULTS, now->major_faults, before->major_faults);
}

/* Beside a GPU that reads busy, a thread that runs is only spinning until that is done. */
static void excuse_spinning(struct finding *finding)
{
    if (finding->chain_length != 1 || finding->chain[0].kind > WAIT_QUEUED)
        return;
    finding_end_with(finding, CAUSE_UNKNOWN);
    finding->chain[0].kind = WAIT_GPU;
    finding->culprit = (struct task){0};
}

/* A program that keeps its rate has time to spare, whatever else it does in each frame. */
static void give_all_to_cap(finding_list *findings, size_t first, double lost_s)
{
    const struct finding *cap = NULL;
    for (const struct finding *one = findings->items + first;
         one < findings->items + findings->count; one++)
        cap = one->root_cause == CAUSE_PACED && (!cap || one->lost_s > cap->lost_s) ? one : cap;
    if (!cap)
        return;
    memmove(&findings->items[first], cap, sizeof *cap);
    findings->items[first].lost_s = lost_s;
    findings->count = first + 1;
}

void attribute(const struct attribution_context *context, const struct finding *like,
               finding_list *findings)
{
    struct finding whole = *like;
    size_t first = findings->count;
    context_cite(context, &whole, GAUGE_GPU_UTIL);
    if (context->is_spare) {
        whole.detail = DETAIL_SPARE_GPU;
        (void)ARRAY_ADD(findings, whole);
        return;
    }
    context_cite(context, &whole, GAUGE_SM_ACTIVE);
    context_cite(context, &whole, GAUGE_PROGRESS);
    context_cite(context, &whole, GAUGE_REQUESTS);
    if (context->feeder) {
        cite_feeder(&whole, context->feeder);
        chains_follow(context, &whole, findings);
    } else {
        (void)ARRAY_ADD(findings, whole);
    }
    for (size_t i = first; i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        if (context->is_stuck)
            excuse_spinning(finding);
        host_causes_apply(context, finding);
        card_causes_apply(context, finding);
        scope_choose(context, finding);
        cite_last(context, finding);
        code_choose(context, finding);
    }
    if (!context->reference && findings->count > first)
        give_all_to_cap(findings, first, like->lost_s);
}

struct finding attribute_to_launcher(const struct attribution_context *context,
                                     const struct finding *like, enum cause cause)
{
    struct finding finding = *like;
    const struct profiled_thread *feeder = context->feeder;
    if (feeder)
        finding.chain[finding.chain_length++] = (struct link){
            feeder->sums->who, 1, true, cause, WAIT_GPU, 1, (float)feeder->now.share[WAIT_RUNNING]};
    finding_end_with(&finding, cause);
    finding.basis = BASIS_TRACED;
    context_cite(context, &finding, GAUGE_GPU_UTIL);
    finding_cite_gauges(&finding, context->window, context->reference, GAUGE_TRACED,
                        GAUGE_KERNEL_US);
    scope_choose(context, &finding);
    if (finding.lost_s > 0)
        code_choose(context, &finding);
    return finding;
}

struct value attribution_feeder_change(const struct attribution_context *context)
{
    const struct profiled_thread *feeder = context->feeder;
    if (!feeder || feeder->before.seconds <= 0)
        return absent(ABSENT_UNSUPPORTED);
    double queued = feeder->now.share[WAIT_QUEUED] - feeder->before.share[WAIT_QUEUED];
    double moved = site_costs_feeder_move(context);
    return measured(MAX(MAX(feeder->change, queued), moved));
}

bool attribution_feeder_keeps_rhythm(const struct attribution_context *context)
{
    const struct profiled_thread *feeder = context->feeder;
    return feeder && feeder->before.wakes.number >= LOOP_WAKES && feeder->change < CLEAR_CHANGE &&
           fabs(feeder->now.wakes.number / feeder->before.wakes.number - 1) < context->lost / 4;
}

void attribution_end(struct attribution_context *context)
{
    ARRAY_FREE(&context->threads);
    ARRAY_FREE(&context->fed.list);
    context->fed = (struct site_costs){0};
    context->feeder = NULL;
}
