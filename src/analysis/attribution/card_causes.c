#include "analysis/attribution/card_causes.h"

#include "analysis/ramp.h"

/*
 * Many programs take nearly all VRAM from the start, so a rise, or a spill into GTT, is the sign.
 */
static const double vram_rise_pct = 3, spilled_mib = 128, grown_mib = 64;

/* Shares of the VRAM: others crowd a full card with the first, and any card with the second. */
static const double crowding_share = 0.25, overcrowding_share = 0.75, crowded_pct = 90;

/* Layers that run on the CPU leave the GPU idle for much of the time, and keep a pool busy. */
static const double offloaded_loss = 0.3, pool_thread_runnable = 0.3;

/*
 * In points, by which another's load must rise; or without loads, the time for which it is there.
 */
static const double load_rise = 15, presence_rise = 35;

/* Jobs' waits explain a loss if they rose by half of it, and by this many points. */
static const double driver_job_wait_rise = 15;

/* A link that carries less than this of what it did has fallen. */
static const double fallen_link = 0.6;

/* What the feeder was doing is just how a wait for the GPU looks. */
static bool may_wait_for_gpu(const struct finding *finding)
{
    enum cause cause = finding->cause;
    return finding->chain_length <= 1 && (cause == CAUSE_UNKNOWN || cause == CAUSE_CPU_BOUND ||
                                          cause == CAUSE_SLEEPING || cause == CAUSE_LOCK_WAIT);
}

static double amount_of(const struct process_sums *known, const struct window *window)
{
    return known ? known->process.amount / window->seconds : 0;
}

/* In percent. Where the driver gives no load, being there has to stand for being busy. */
static double presence_of(const struct process_sums *known, const struct window *window)
{
    if (!known)
        return 0;
    struct value load = known->process.load;
    return (is_present(load) ? load.number : 100 * known->seconds) / window->seconds;
}

typedef double process_measure(const struct process_sums *, const struct window *);

struct risen {
    const struct process_sums *known; /* NULL if none rose */
    double rise;
};

/* `roles` has a bit for each process_role. */
static struct risen most_risen(const struct window *window, const struct window *reference,
                               process_measure *measure, unsigned roles)
{
    struct risen most = {0};
    ARRAY_EACH (known, &window->processes) {
        double rise = measure(known, window) -
                      measure(window_find_process(reference, &known->process), reference);
        if (roles >> known->process.role & 1 && rise > most.rise)
            most = (struct risen){known, rise};
    }
    return most;
}

static const unsigned others = 1U << PROCESS_OTHER_ON_GPU,
                      anyone = 1U << PROCESS_OTHER_ON_GPU | 1U << PROCESS_OWN_ON_GPU;

struct task card_busiest_other(const struct window *window)
{
    struct risen most = most_risen(window, NULL, presence_of, others);
    return most.known ? most.known->process.who : (struct task){0};
}

/* A process that a filter left out has no figure, and holds what the program does not. */
static double others_share(const struct window *window)
{
    double total_mib = window_mean(window, GAUGE_VRAM_TOTAL).number, own_mib = 0;
    bool has_others = false;
    ARRAY_EACH (known, &window->processes) {
        own_mib += known->process.role == PROCESS_OWN_ON_GPU ? amount_of(known, window) : 0;
        has_others |= known->process.role == PROCESS_OTHER_ON_GPU;
    }
    return has_others && total_mib > 0
               ? window_mean(window, GAUGE_VRAM_PCT).number / 100 - own_mib / total_mib
               : 0;
}

bool card_is_crowded(const struct window *window)
{
    bool is_full = window_mean(window, GAUGE_VRAM_PCT).number >= crowded_pct;
    return others_share(window) >= (is_full ? crowding_share : overcrowding_share);
}

void card_blame_vram(struct finding *finding, const struct window *window)
{
    bool is_crowded = card_is_crowded(window);
    struct risen most = most_risen(window, NULL, amount_of, is_crowded ? others : anyone);
    finding_blame_machine(finding, CAUSE_VRAM_FULL, BASIS_INFERRED);
    finding->detail = is_crowded ? DETAIL_CROWDED : DETAIL_NONE;
    finding_cite_gauges(finding, window, NULL, GAUGE_VRAM_PCT, GAUGE_VRAM_PCT);
    if (most.known) {
        finding->culprit = most.known->process.who;
        finding_cite_number(finding, FIGURE_CULPRIT_VRAM, most.rise);
    } else if (is_crowded) {
        finding->culprit = card_busiest_other(window);
    }
}

static bool xid(const struct attribution_context *context, struct finding *finding)
{
    if (!context->window->faults.xid || !context->reference || !may_wait_for_gpu(finding))
        return false;
    finding_blame_machine(finding, CAUSE_GPU_LOST, BASIS_SAMPLED);
    finding->detail = DETAIL_XID;
    finding_cite_number(finding, FIGURE_XID, context->window->faults.xid);
    return true;
}

static bool vram_filled_up(const struct attribution_context *context, struct finding *finding)
{
    bool has_spilled = context_rise(context, GAUGE_GTT) >= spilled_mib;
    if (!context->reference || !may_wait_for_gpu(finding) ||
        context_mean(context, GAUGE_VRAM_PCT) < VRAM_FULL_PCT ||
        (context_rise(context, GAUGE_VRAM_PCT) < vram_rise_pct && !has_spilled))
        return false;
    context_cite(context, finding, GAUGE_VRAM_PCT);
    context_cite(context, finding, GAUGE_GTT);
    finding_blame_machine(finding, CAUSE_VRAM_FULL, has_spilled ? BASIS_SAMPLED : BASIS_INFERRED);
    struct risen most = most_risen(context->window, context->reference, amount_of, anyone);
    if (most.known && most.rise > grown_mib)
        finding->culprit = most.known->process.who;
    return true;
}

static bool has_busy_pool(const struct attribution_context *context, int pid)
{
    int busy = 0;
    ARRAY_EACH (thread, &context->threads)
        busy += thread->sums->who.pid == pid && thread->sums->role == THREAD_ORDINARY &&
                profile_runnable(&thread->now) >= pool_thread_runnable;
    return busy > 1;
}

static bool work_moved_to_cpu(const struct attribution_context *context, struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    if (!last || context->reference || context->lost < offloaded_loss ||
        last->who.pid != finding->chain[0].who.pid ||
        (finding->root_cause != CAUSE_CPU_BOUND && finding->root_cause != CAUSE_CPU_STARVED))
        return false;
    if (!card_is_crowded(context->window) &&
        (context_mean(context, GAUGE_VRAM_PCT) < VRAM_FULL_PCT ||
         !has_busy_pool(context, last->who.pid)))
        return false;
    card_blame_vram(finding, context->window);
    return true;
}

static bool newcomer(const struct attribution_context *context, struct finding *finding)
{
    if (!context->reference || finding->symptom != SYMPTOM_NO_PROGRESS ||
        !may_wait_for_gpu(finding))
        return false;
    struct risen most = most_risen(context->window, context->reference, presence_of, others);
    bool has_load = most.known && is_present(most.known->process.load);
    if (!most.known || most.rise <= (has_load ? load_rise : presence_rise))
        return false;
    finding_cite_number(finding, FIGURE_SHARED, MIN(presence_of(most.known, context->window), 100));
    finding_blame_machine(finding, CAUSE_GPU_SHARED, has_load ? BASIS_SAMPLED : BASIS_INFERRED);
    finding->culprit = most.known->process.who;
    return true;
}

/* An idle card lowers its link's speed by itself, but not its width. */
static bool link_narrowed(const struct attribution_context *context, struct finding *finding)
{
    double width = context_mean(context, GAUGE_LINK_WIDTH);
    if (context->stop_ns || !may_wait_for_gpu(finding) || width <= 0 ||
        width >= fallen_link * window_mean(context->reference, GAUGE_LINK_WIDTH).number)
        return false;
    finding_cite_gauges(finding, context->window, context->reference, GAUGE_LINK_GENERATION,
                        GAUGE_LINK_TRAFFIC);
    finding_blame_machine(finding, CAUSE_PCIE_DEGRADED, BASIS_INFERRED);
    return true;
}

static bool driver_job_wait(const struct attribution_context *context, struct finding *finding)
{
    enum gauge most = GAUGE_IDLE_PREP;
    double all = 0;
    for (enum gauge gauge = GAUGE_IDLE_PREP; gauge <= GAUGE_IDLE_QUEUE; gauge++) {
        all += MAX(context_rise(context, gauge), 0);
        most = context_rise(context, gauge) > context_rise(context, most) ? gauge : most;
    }
    /* Under vsync, jobs wait for the display's fences all the time. */
    if (all < MAX(100 * context->lost / 2, driver_job_wait_rise) ||
        (!context->reference && finding->root_cause == CAUSE_PACED))
        return false;
    finding_cite_gauges(finding, context->window, context->reference, GAUGE_IDLE_PREP,
                        GAUGE_IDLE_QUEUE);
    finding_blame_machine(finding, (enum cause)(CAUSE_DRIVER_PREP + (most - GAUGE_IDLE_PREP)),
                          BASIS_TRACED);
    struct risen holder =
        most_risen(context->window, context->reference, amount_of, 1U << PROCESS_HOLDING_JOBS);
    if (most != GAUGE_IDLE_PREP && holder.known && holder.rise > context_rise(context, most) / 2)
        finding->culprit = holder.known->process.who;
    return true;
}

bool card_causes_apply(const struct attribution_context *context, struct finding *finding)
{
    return xid(context, finding) || vram_filled_up(context, finding) ||
           driver_job_wait(context, finding) || newcomer(context, finding) ||
           link_narrowed(context, finding) || work_moved_to_cpu(context, finding);
}
