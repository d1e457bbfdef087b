#include "analysis/attribution/host_causes.h"

#include <math.h>
#include <signal.h>

#include "analysis/attribution/waited_for.h"
#include "analysis/ramp.h"
#include "base/text.h"

/* Pressure and throttling rise by this many points when they hold a program up. */
static const double pressure_rise = 10;

/* Major faults a second. Alone they are no pressure: a mapped data set makes them too. */
static const double some_faults = 10;

/* A quota must have held the program back for this much of the loss. */
static const double quota_of_loss = 0.4;

/* A step of the clock explains a loss that is at most this much longer, and a skew one near it. */
static const double step_of_loss = 0.25, skew_error = 0.3;

/*
 * A neighbour that takes less of a core is no news, and one that has not changed counts for little.
 */
static const double least_neighbour = 0.05, unchanged_neighbour = 0.15;

/* In percent: from here on it is the hypervisor that takes the CPU. */
static const double notable_steal = 10;

/* Queued batches keep a program going for a while after a worker has died. */
static const int64_t death_before_stop_ns = 10 * NS_PER_S, death_near_stop_ns = 3 * NS_PER_S;

/* A worker that was started this shortly before a loss was still starting up. */
static const int64_t new_worker_ns = NS_PER_S;

/* A cap keeps its rate within these bounds, and lies in this range of frames a second. */
static const double cap_below = 0.975, cap_above = 1.01, slowest_cap = 23, fastest_cap = 500,
                    slowest_vsync = 50;

/* A thread may wake several times in a step, but no frame is without one. */
static const double frames_of_wakes = 0.9, whole_multiple = 0.05;

/* A load, in percent, or a rate of progress below this is no running game. */
static const double least_activity = 2;

static const struct profiled_thread *last_thread(const struct attribution_context *context,
                                                 const struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    return last && last->is_observed ? context_find_thread(context, last->who.tid) : NULL;
}

static bool is_on_cpu(enum cause cause)
{
    return cause == CAUSE_CPU_BOUND || cause == CAUSE_CPU_STARVED;
}

static bool has_surviving_sibling(const struct program *program, const struct member *dead)
{
    ARRAY_EACH (other, &program->members)
        if (other != dead && other->who.ppid == dead->who.ppid && other->start_ns < dead->end_ns &&
            (!other->end_ns || other->end_ns > dead->end_ns + death_near_stop_ns) &&
            names_are_alike(other->who.name, dead->who.name))
            return true;
    return false;
}

/* Workers are told to end with some signals, so those count only if the others were not. */
static bool has_died(const struct attribution_context *context, const struct member *member)
{
    int64_t before_ns = context->stop_ns - member->end_ns;
    int signal = member->ending.signal;
    if (!member->end_ns || member->is_target || ending_is_clean(member->ending) ||
        before_ns > death_before_stop_ns || before_ns < -death_near_stop_ns)
        return false;
    if (ending_is_bad(member->ending) && signal != SIGTERM && signal != SIGINT && signal != SIGPIPE)
        return true;
    return before_ns <= death_near_stop_ns && has_surviving_sibling(context->program, member);
}

static bool peer_died(const struct attribution_context *context, struct finding *finding)
{
    enum cause root = finding->root_cause;
    const struct member *first = NULL;
    bool goes_on = is_on_cpu(root) || root == CAUSE_DISK_IO || root == CAUSE_STOPPED ||
                   root == CAUSE_TERMINAL_WAIT || finding->chain_length == 0;
    if (!context->stop_ns || goes_on)
        return false;
    ARRAY_EACH (member, &context->program->members)
        if (member->who.pid != finding->chain[0].who.pid && has_died(context, member) &&
            (!first || member->end_ns < first->end_ns))
            first = member;
    if (!first || (root == CAUSE_SLEEPING && !ending_is_bad(first->ending)))
        return false;
    finding->chain[1] =
        (struct link){first->who, 1, true, CAUSE_PEER_DIED, .kind = WAIT_OTHER, .share = 1};
    finding->chain_length = 2;
    finding->target = (struct wait_target){0};
    finding->basis = ending_is_bad(first->ending) ? BASIS_SAMPLED : BASIS_INFERRED;
    finding_end_with(finding, CAUSE_PEER_DIED);
    finding_blame_death(finding, first);
    return true;
}

/*
 * A trainer may have a thread that listens too. A server's was busy while the GPU worked, or had a
 * thread of its own name for each request.
 */
static bool served_the_work(const struct attribution_context *context,
                            const struct thread_sums *listener)
{
    const struct profiled_thread *now = context_find_thread(context, listener->who.tid);
    if (!now || !context->reference)
        return false;
    if (now->before.wakes.number >= LOOP_WAKES &&
        now->now.wakes.number < now->before.wakes.number / 4)
        return true;
    if (strcmp(listener->who.name, context->feeder->sums->who.name) == 0)
        return false;
    double handlers_s = 0;
    ARRAY_EACH (thread, &context->reference->threads)
        if (thread->who.pid == listener->who.pid && thread->who.tid != listener->who.tid &&
            strcmp(thread->who.name, listener->who.name) == 0 &&
            !context_find_thread(context, thread->who.tid))
            handlers_s += thread->usage[USAGE_SECONDS];
    return handlers_s >= context->reference->seconds / 4;
}

/* Such a thread, a main thread, or the one through which ZeroMQ listens for a notebook. */
static bool has_listener(const struct attribution_context *context, const struct task *feeder)
{
    ARRAY_EACH (thread, &context->window->threads) {
        const struct task *who = &thread->who;
        bool is_kin = who->pid == feeder->pid || who->pid == feeder->ppid ||
                      (who->ppid == feeder->ppid && program_member(context->program, who->ppid));
        if (is_kin && 2 * thread->seen_s[WAIT_LISTEN] > context->window->seconds &&
            (who->tid == who->pid || text_starts_with(who->name, "ZMQbg/IO") ||
             served_the_work(context, thread)))
            return true;
    }
    return false;
}

static bool no_requests(const struct attribution_context *context, struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    bool is_dormant =
        last && last->share > 0 && last->kind != WAIT_PIPE_WRITE &&
        (last->kind == WAIT_FUTEX || last->kind == WAIT_SEMAPHORE || last->kind == WAIT_POLL ||
         last->kind == WAIT_POLL_NETWORK || last->cause == CAUSE_PEER_WAIT);
    /* An engine's own count has had its say, and what it left is not for want of requests. */
    if (context->is_stuck || is_present(window_mean(context->window, GAUGE_REQUESTS))) {
        if (finding->root_cause == CAUSE_NO_REQUESTS)
            finding_end_with(finding, CAUSE_NETWORK_WAIT);
        return false;
    }
    if (finding->root_cause == CAUSE_NO_REQUESTS)
        return true;
    if (!is_dormant || !has_listener(context, &finding->chain[0].who))
        return false;
    finding->chain_length = 1;
    finding->basis = BASIS_INFERRED;
    finding_end_with(finding, CAUSE_NO_REQUESTS);
    return true;
}

static bool memory_pressure(const struct attribution_context *context, struct finding *finding)
{
    enum cause root = finding->root_cause;
    const struct profiled_thread *last = last_thread(context, finding);
    bool is_hit =
        !last || last->now.major_faults >= some_faults || root == CAUSE_DISK_IO ||
        (root == CAUSE_CPU_BOUND && last->now.system_share > last->now.share[WAIT_RUNNING] / 2);
    if (root != CAUSE_MEMORY_PRESSURE &&
        (!is_hit || context_rise(context, GAUGE_PSI_MEMORY) < pressure_rise))
        return false;
    context_cite(context, finding, GAUGE_PSI_MEMORY);
    context_cite(context, finding, GAUGE_MEMORY_AVAILABLE);
    finding_end_with(finding, CAUSE_MEMORY_PRESSURE);
    return true;
}

static bool cpu_quota(const struct attribution_context *context, struct finding *finding)
{
    if ((!is_on_cpu(finding->root_cause) && finding->root_cause != CAUSE_UNKNOWN) ||
        context_rise(context, GAUGE_QUOTA_HELD) <
            MAX(quota_of_loss * 100 * context->lost, pressure_rise))
        return false;
    context_cite(context, finding, GAUGE_QUOTA_HELD);
    context_cite(context, finding, GAUGE_QUOTA);
    finding_end_with(finding, CAUSE_CPU_STARVED);
    finding->detail = DETAIL_QUOTA;
    return true;
}

static bool clock_fault(const struct attribution_context *context, struct finding *finding)
{
    const struct faults *faults = &context->window->faults;
    double skew_s = (double)context->program->clock_skew_ns / NS_PER_S;
    double step_s = (double)faults->clock_step_ns / NS_PER_S;
    bool has_step = fabs(step_s) >= step_of_loss * finding->seconds;
    /* A thread that has gone wrong about the time sleeps, or spins while another waits for it. */
    enum cause root = finding->root_cause;
    bool could_be_timing = root == CAUSE_UNKNOWN || root == CAUSE_SLEEPING ||
                           root == CAUSE_CPU_BOUND ||
                           (root == CAUSE_LOCK_WAIT && finding->detail != DETAIL_DEADLOCK);
    if (!could_be_timing || !context->reference ||
        !(has_step || faults->changes_clocksource || skew_s != 0))
        return false;
    if (skew_s != 0)
        finding_cite_number(finding, FIGURE_CLOCK_SKEW, 1000 * skew_s);
    if (has_step)
        finding_cite_number(finding, FIGURE_CLOCK_STEP, 1000 * step_s);
    if (faults->changes_clocksource)
        finding_cite_number(finding, FIGURE_CLOCKSOURCE_CHANGES, 1);
    /* A stop as long as the skew is hardly chance. */
    bool matches = fabs(finding->seconds - fabs(skew_s)) < skew_error * finding->seconds;
    finding_blame_machine(finding, CAUSE_CLOCK_FAULT, matches ? BASIS_SAMPLED : BASIS_INFERRED);
    return true;
}

struct cpu_neighbours {
    struct task best;
    double best_share, best_weight;
    double by_others, by_kin; /* in cores */
};

static void offer_neighbour(struct cpu_neighbours *neighbours, const struct task *who, double share,
                            double weight)
{
    neighbours->by_others += share;
    if (weight > neighbours->best_weight)
        *neighbours =
            (struct cpu_neighbours){*who, share, weight, neighbours->by_others, neighbours->by_kin};
}

/* The starved thread's own kind, such as its fellow workers, are no neighbours to be named. */
static struct cpu_neighbours neighbours_of(const struct attribution_context *context,
                                           const struct finding *finding,
                                           const struct thread_sums *victim)
{
    struct cpu_neighbours neighbours = {.best_weight = least_neighbour};
    ARRAY_EACH (known, &context->window->processes) {
        double share = known->process.amount / 100 / known->seconds;
        if (known->process.role == PROCESS_NEIGHBOUR_ON_CPU)
            offer_neighbour(&neighbours, &known->process.who, share,
                            share * sqrt(context_presence(context, known->seconds)));
    }
    ARRAY_EACH (thread, &context->threads) {
        const struct thread_sums *other = thread->sums;
        double share = other->usage[USAGE_RUN_S] / context->window->seconds;
        if (chain_has(finding, other->who.tid) ||
            (other->cores && victim->cores && !(other->cores & victim->cores)))
            continue;
        if (finding->chain_length > 1 && names_are_alike(other->who.name, victim->who.name))
            neighbours.by_kin += share;
        else
            offer_neighbour(
                &neighbours, &other->who, thread->now.share[WAIT_RUNNING],
                share * (context->reference ? MAX(thread->change, unchanged_neighbour) : 1));
    }
    return neighbours;
}

static bool cpu_neighbour(const struct attribution_context *context, struct finding *finding)
{
    const struct profiled_thread *victim = last_thread(context, finding);
    if (finding->root_cause != CAUSE_CPU_STARVED || !victim)
        return false;
    struct cpu_neighbours neighbours = neighbours_of(context, finding, victim->sums);
    int allowed = victim->sums->allowed_cpus;
    context_cite(context, finding, GAUGE_PSI_CPU);
    context_cite(context, finding,
                 context_mean(context, GAUGE_STEAL) >= notable_steal ? GAUGE_STEAL : GAUGE_CPU);
    if (allowed > 0 && allowed < context->program->cpu_count) {
        finding->detail = DETAIL_AFFINITY;
        finding_cite_number(finding, FIGURE_ALLOWED_CPUS, allowed);
    } else if (neighbours.by_kin > neighbours.by_others) {
        finding->detail = DETAIL_OVERSUBSCRIBED;
    }
    if (neighbours.best.pid && neighbours.by_kin <= neighbours.by_others) {
        finding->culprit = neighbours.best;
        finding_cite_number(finding, FIGURE_NEIGHBOUR_RUNNING, 100 * neighbours.best_share);
    }
    return true;
}

static bool is_near_frame_rate(double rate, double below, double above)
{
    static const double rates[] = {24, 30, 60, 72, 75, 90, 120, 144, 165, 240};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (rate > below * rates[i] && rate < above * rates[i])
            return true;
    return false;
}

static bool is_frame_rate(double rate)
{
    return is_near_frame_rate(rate, cap_below, cap_above);
}

/* A feeder may wake several times in a frame. A thread that it hands each frame to wakes once. */
static double loop_rate(const struct attribution_context *context)
{
    const struct profiled_thread *feeder = context->feeder;
    ARRAY_EACH (other, &context->threads) {
        double rate = other->now.usual_wakes, times = ratio(feeder->now.usual_wakes, rate);
        if (other != feeder && other->sums->who.pid == feeder->sums->who.pid &&
            is_frame_rate(rate) && round(times) > 1 &&
            fabs(times / round(times) - 1) < whole_multiple)
            return rate;
    }
    return context_step_rate(context);
}

/* A cap is a sleep like any other, but for the rate that it keeps. */
static bool paced(const struct attribution_context *context, struct finding *finding)
{
    bool is_traced = is_present(window_mean(context->window, GAUGE_TRACED));
    double counted = is_traced ? 0 : context_mean(context, GAUGE_PROGRESS);
    if (!context->feeder || context->stop_ns ||
        context_mean(context, GAUGE_GPU_UTIL) + counted + 100 * context->busy < least_activity)
        return false;
    const struct link *first = finding->chain;
    enum cause root = finding->root_cause;
    double rate = is_frame_rate(counted) ? counted : loop_rate(context);
    /* Vsync is waited for in the driver, or through a compositor or a thread of the driver's. */
    bool is_open_wait =
        (root == CAUSE_UNKNOWN || root == CAUSE_PEER_WAIT || root == CAUSE_LOCK_WAIT) &&
        (!context->reference || counted == 0 || counted > frames_of_wakes * rate);
    bool keeps_deadlines =
        first->kind == WAIT_DEADLINE && rate >= slowest_cap && rate <= fastest_cap;
    bool is_paced =
        first->cause == CAUSE_SLEEPING
            ? is_frame_rate(rate) || keeps_deadlines
            : is_open_wait && first->share > 0 && rate > slowest_vsync && is_frame_rate(rate);
    if (!is_paced && root != CAUSE_PACED)
        return false;
    finding_cite_number(finding, FIGURE_FRAME_RATE, rate);
    finding->chain_length = root == CAUSE_PACED ? finding->chain_length : 1;
    finding->basis = root == CAUSE_PACED || keeps_deadlines ? BASIS_SAMPLED : BASIS_INFERRED;
    finding_end_with(finding, CAUSE_PACED);
    finding->cause = CAUSE_PACED;
    return true;
}

/* Without any thread, as in MangoHud's log, only a rate that is kept exactly shows a cap. */
static bool keeps_frame_rate(const struct attribution_context *context, struct finding *finding)
{
    double frame_ms = context_mean(context, GAUGE_FRAME_MS);
    if (context->feeder || context->reference || context->stop_ns || frame_ms <= 0 ||
        !is_near_frame_rate(1000 / frame_ms, 0.995, 1.003))
        return false;
    finding_cite_number(finding, FIGURE_FRAME_RATE, 1000 / frame_ms);
    finding_blame_machine(finding, CAUSE_PACED, BASIS_INFERRED);
    return true;
}

/* A player that draws what it decodes, and then waits, keeps to the film's own rate. */
static bool plays_video(const struct attribution_context *context, struct finding *finding)
{
    bool draws = false;
    ARRAY_EACH (known, &context->window->processes)
        draws |= known->process.role == PROCESS_OWN_ON_GPU && known->process.only_draws;
    if (!draws || context->reference || context->stop_ns ||
        context_mean(context, GAUGE_VIDEO) < least_activity ||
        (finding->root_cause != CAUSE_SLEEPING && finding->root_cause != CAUSE_LOCK_WAIT))
        return false;
    context_cite(context, finding, GAUGE_VIDEO);
    finding->chain_length = 1;
    finding->basis = BASIS_INFERRED;
    finding_end_with(finding, CAUSE_PACED);
    return true;
}

static bool new_workers(const struct attribution_context *context, struct finding *finding)
{
    const struct profiled_thread *last = last_thread(context, finding);
    const struct member *worker =
        last ? program_member(context->program, last->sums->who.pid) : NULL;
    int64_t since_ns =
        (context->stop_ns ? context->stop_ns : context->window->start_ns) - new_worker_ns;
    if (!worker || !context->reference || worker->who.pid == finding->chain[0].who.pid ||
        worker->start_ns < since_ns || finding->cause != CAUSE_PEER_WAIT ||
        finding->chain[0].kind == WAIT_CHILD ||
        (!is_on_cpu(finding->root_cause) && finding->root_cause != CAUSE_DISK_IO))
        return false;
    finding->detail = DETAIL_NEW_WORKERS;
    return true;
}

static bool disk_io(const struct attribution_context *context, struct finding *finding)
{
    const struct profiled_thread *last = last_thread(context, finding);
    if (finding->root_cause != CAUSE_DISK_IO)
        return false;
    if (last && (last->now.written_bytes > last->now.read_bytes || finding->target.writes))
        finding->detail = DETAIL_WRITING;
    context_cite(context, finding, GAUGE_DISK_UTIL);
    context_cite(context, finding, GAUGE_PSI_IO);
    return true;
}

static bool unknown(const struct attribution_context *context, struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    if (finding->root_cause != CAUSE_UNKNOWN)
        return false;
    finding_cite_gauges(finding, context->window, context->reference, GAUGE_PSI_CPU, GAUGE_PSI_IO);
    finding->basis = BASIS_INFERRED;
    if (!last)
        finding->detail = DETAIL_NO_THREADS;
    else if (last->kind == WAIT_GPU || (context->is_stuck && last->kind != WAIT_OTHER))
        finding->detail = DETAIL_WAITS_FOR_GPU;
    else if (last->share > 0)
        finding->detail = DETAIL_UNREADABLE_WAIT;
    else if (!context->reference && !context->stop_ns)
        finding->detail = DETAIL_SHORT_GAPS;
    return true;
}

void host_causes_apply(const struct attribution_context *context, struct finding *finding)
{
    static bool (*const rules[])(const struct attribution_context *, struct finding *) = {
        peer_died,        no_requests, memory_pressure, cpu_quota,     clock_fault, paced,
        keeps_frame_rate, plays_video, new_workers,     cpu_neighbour, disk_io,     unknown,
    };
    for (size_t i = 0; i < COUNT_OF(rules) && !rules[i](context, finding); i++)
        continue;
}
