#include "analysis/attribution/site_costs.h"

#include <math.h>

#include "analysis/ramp.h"

/* A trace is believed if it has told of this share of the samples, and of this much time. */
static const double least_joined = 0.4, least_joined_s = 0.3;

/* A site's share of few samples differs from its usual one by this factor, by chance alone. */
static const double usual_noise = 1.25;

/* A function whose share rises by this much has not done so by chance, even among a few samples. */
static const double clear_move = 0.4;

static struct site_cost *find(const struct site_costs *site_costs, const struct site_time *time)
{
    ARRAY_EACH (site_cost, &site_costs->list)
        if (site_cost->site == time->site && site_cost->kind == time->kind)
            return site_cost;
    return NULL;
}

static bool is_of(const struct site_time *time, const struct task *who, uint32_t kin)
{
    return time->tid == who->tid || (kin && time->kin == kin);
}

static void weigh_by_change(const struct attribution_context *context,
                            struct site_costs *site_costs, const struct task *who, uint32_t kin)
{
    double usual_s = 0;
    /* A late frame has the samples of its whole tick, in which the other frames were as usual. */
    double work = usual_noise * (context->is_frame ? 1 : context->work);
    ARRAY_EACH (time, &context->reference->sites)
        usual_s += is_of(time, who, kin) ? time->seconds : 0;
    ARRAY_EACH (time, &context->reference->sites) {
        struct site_cost *site_cost = is_of(time, who, kin) ? find(site_costs, time) : NULL;
        if (site_cost)
            site_cost->cost = MAX(site_cost->cost - work * ratio(time->seconds, usual_s), 0);
    }
    site_costs->costs = usual_s > 0 ? COSTS_BY_CHANGE : COSTS_BY_TIME;
}

/* A device tells of its gaps late, so only each site's ratio is taken from those samples. */
static void weigh_by_trace(struct site_costs *site_costs)
{
    double joined_s = 0, gap_s = 0;
    ARRAY_EACH (site_cost, &site_costs->list) {
        joined_s += site_cost->share > 0 ? site_cost->joined_s : 0;
        gap_s += site_cost->share > 0 ? site_cost->gap_s : 0;
    }
    if (joined_s < MAX(least_joined * site_costs->seconds, least_joined_s))
        return;
    ARRAY_EACH (site_cost, &site_costs->list)
        site_cost->cost *=
            site_cost->joined_s > 0 ? site_cost->gap_s / site_cost->joined_s : gap_s / joined_s;
    site_costs->costs = COSTS_BY_TRACE;
}

/* While PyTorch's backward thread runs, the main thread's wait for it stands for what it does. */
static void fold_backward(const struct attribution_context *context, struct site_costs *site_costs,
                          int pid)
{
    double runnable = 0, gpu_wait_s = 0, asleep_s = 0;
    struct site_cost *wait = NULL;
    ARRAY_EACH (thread, &context->threads) {
        if (thread->sums->role != THREAD_BACKWARD || thread->sums->who.pid != pid)
            continue;
        runnable += profile_runnable(&thread->now);
        ARRAY_EACH (time, &context->window->sites) {
            const struct site *site = time->tid == thread->sums->who.tid
                                          ? sites_get(context->program->sites, time->site)
                                          : NULL;
            if (!site || routine_between(site->example, NULL) != ROUTINE_GPU_WAIT)
                continue;
            gpu_wait_s += time->seconds;
            asleep_s += time->kind == WAIT_RUNNING ? 0 : time->seconds;
        }
    }
    double asleep = ratio(asleep_s, site_costs->seconds);
    ARRAY_EACH (site_cost, &site_costs->list)
        if (site_cost->kind == WAIT_FUTEX && site_cost->share <= 2 * (runnable + asleep) &&
            (!wait || site_cost->share > wait->share))
            wait = site_cost;
    if (!wait)
        return;
    wait->kind = runnable >= asleep ? WAIT_RUNNING : wait->kind;
    wait->has_waiting_deputy = 2 * gpu_wait_s >= wait->share * site_costs->seconds;
}

static double share_of_function(const struct attribution_context *context,
                                const struct window *window, int tid, uint64_t function)
{
    double own_s = 0, all_s = 0;
    ARRAY_EACH (time, &window->sites) {
        all_s += time->tid == tid ? time->seconds : 0;
        own_s += time->tid == tid && sites_function(context->program->sites, time->site) == function
                     ? time->seconds
                     : 0;
    }
    return all_s > 0 ? own_s / all_s : NAN;
}

double site_costs_feeder_move(const struct attribution_context *context)
{
    const struct site_cost *most = NULL;
    ARRAY_EACH (site_cost, &context->fed.list)
        most = !most || site_cost->share > most->share ? site_cost : most;
    uint64_t function =
        most && context->reference ? sites_function(context->program->sites, most->site) : 0;
    int tid = context->feeder->sums->who.tid;
    double rise = function ? share_of_function(context, context->window, tid, function) -
                                 share_of_function(context, context->reference, tid, function)
                           : 0;
    return rise >= clear_move ? rise : 0;
}

/* A sample of a stack does not ask who is at a socket's other end, which may be the loop itself. */
static void settle_event_loops(const struct attribution_context *context,
                               struct site_costs *site_costs, int tid)
{
    const struct profiled_thread *thread = context_find_thread(context, tid);
    if (!thread || thread->now.share[WAIT_SOCKET] > 0)
        return;
    ARRAY_EACH (site_cost, &site_costs->list)
        if (site_cost->kind == WAIT_SOCKET &&
            site_routine(sites_get(context->program->sites, site_cost->site)) == ROUTINE_EVENT_LOOP)
            site_cost->kind = thread->now.share[WAIT_SLEEP] > 0 ? WAIT_SLEEP : WAIT_FUTEX;
}

struct site_costs site_costs_of(const struct attribution_context *context, const struct task *who,
                                bool is_pool)
{
    struct site_costs site_costs = {0};
    uint32_t kin = is_pool ? task_kin(who) : 0;
    ARRAY_EACH (time, &context->window->sites) {
        if (!is_of(time, who, kin))
            continue;
        struct site_cost *site_cost = find(&site_costs, time);
        if (!site_cost && !(site_cost = ARRAY_PUSH(&site_costs.list)))
            continue;
        *site_cost = (struct site_cost){time->site, time->kind, site_cost->share + time->seconds,
                                        .joined_s = site_cost->joined_s + time->joined_s,
                                        .gap_s = site_cost->gap_s + time->gap_s};
        site_costs.seconds += time->seconds;
    }
    ARRAY_EACH (site_cost, &site_costs.list)
        site_cost->cost = site_cost->share = ratio(site_cost->share, site_costs.seconds);
    if (context->reference)
        weigh_by_change(context, &site_costs, who, kin);
    else if (!context->stop_ns && !context->is_stuck)
        weigh_by_trace(&site_costs);
    settle_event_loops(context, &site_costs, who->tid);
    if (who->tid == who->pid)
        fold_backward(context, &site_costs, who->pid);
    return site_costs;
}
