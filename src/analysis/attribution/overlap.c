#include "analysis/attribution/overlap.h"

#include <math.h>

#include "analysis/attribution/excess.h"
#include "analysis/ramp.h"
#include "model/stacks/collective.h"

/*
 * By these a site's share and the GPU's load may differ, being measured apart: usually, and at
 * most.
 */
static const double usual_misfit = 0.06, largest_misfit = 0.12;

/* Less of the time is a sample or two, or what the noise of a load leaves over. */
static const double least_share = 0.02, spill = 0.045;

static const struct site *site_at(const struct attribution_context *context,
                                  const struct site_cost *site_cost)
{
    return sites_get(context->program->sites, site_cost->site);
}

/* Together with the other lines of its function. */
static double share_with_like(const struct attribution_context *context,
                              const struct site_cost *site_cost)
{
    const struct site *site = site_at(context, site_cost);
    double share = 0;
    ARRAY_EACH (other, &context->fed.list)
        if (other->kind == site_cost->kind && site && site_at(context, other) &&
            site_at(context, other)->function == site->function)
            share += other->share;
    return share;
}

static bool is_called_a_wait(const struct site *site)
{
    static const char *const whole[] = {"wait", "sync", "synchronize", "finish", NULL};
    static const char *const verbs[] = {"wait", "sync", NULL};
    static const char *const devices[] = {"gpu", "cuda", "device", "kernel", "fence", NULL};
    const char *function = site->line->frame.function;
    for (const char *const *name = whole; *name; name++)
        if (strcmp(function, *name) == 0)
            return site->line->author == AUTHOR_USER;
    return name_has_any(function, verbs) && name_has_any(function, devices);
}

/* A function of the user's that is named so may wait for anything, if another fits the load. */
static bool has_neighbour(const struct attribution_context *context, const struct site_cost *named)
{
    if (fabs(share_with_like(context, named) - context->lost) > usual_misfit)
        return false;
    ARRAY_EACH (other, &context->fed.list)
        if (site_at(context, other) && !is_called_a_wait(site_at(context, other)) &&
            fabs(context->busy - context->lost) > usual_misfit &&
            fabs(share_with_like(context, other) - context->busy) <= usual_misfit)
            return true;
    return false;
}

static bool is_in_collective(const struct attribution_context *context,
                             const struct site_cost *site_cost)
{
    const struct site *site = site_at(context, site_cost);
    return site && !site_cost->is_gpu_wait &&
           meeting_while(collective_call_of(site->example).meeting, site_cost->kind, false) >
               MEETING_RENDEZVOUS;
}

/* A GPU reads busy in NCCL's collectives, and idle in gloo's. Its load says which these are. */
static double mark_collectives(struct attribution_context *context, double wait_share)
{
    double share = 0;
    ARRAY_EACH (site_cost, &context->fed.list)
        share += is_in_collective(context, site_cost) ? site_cost->share : 0;
    if (wait_share < least_share || context->busy < wait_share + share / 2 ||
        context->busy > wait_share + share + largest_misfit)
        return 0;
    ARRAY_EACH (site_cost, &context->fed.list)
        site_cost->is_gpu_wait |= is_in_collective(context, site_cost);
    return share;
}

static double mark_by_name(struct attribution_context *context)
{
    double share = 0;
    ARRAY_EACH (site_cost, &context->fed.list) {
        const struct site *site = site_at(context, site_cost);
        site_cost->is_gpu_wait = site_cost->kind == WAIT_GPU || site_cost->has_waiting_deputy ||
                                 (site && excess_may_be_gpu_wait(site_cost->kind) &&
                                  (site_routine(site) == ROUTINE_GPU_WAIT ||
                                   (!site_routine(site) && is_called_a_wait(site) &&
                                    !has_neighbour(context, site_cost))));
        share += site_cost->is_gpu_wait ? site_cost->share : 0;
    }
    if (share <= context->busy + largest_misfit || context->reference || context->is_stuck)
        return share;
    ARRAY_EACH (site_cost, &context->fed.list)
        site_cost->is_gpu_wait = false;
    return 0;
}

static double mark_function_that_fits(struct attribution_context *context, enum wait_kind kind,
                                      double wanted)
{
    const struct site *best = NULL;
    double least_misfit = largest_misfit, share = 0;
    ARRAY_EACH (site_cost, &context->fed.list) {
        double misfit = fabs(share_with_like(context, site_cost) - wanted);
        if (site_cost->kind != kind || !site_at(context, site_cost) ||
            site_routine(site_at(context, site_cost)) || misfit >= least_misfit)
            continue;
        best = site_at(context, site_cost);
        least_misfit = misfit;
    }
    ARRAY_EACH (site_cost, &context->fed.list) {
        if (!best || site_cost->kind != kind || !site_at(context, site_cost) ||
            site_at(context, site_cost)->function != best->function)
            continue;
        site_cost->is_gpu_wait = true;
        share += site_cost->share;
    }
    return share;
}

/* The thread's own figures say how much of each kind of wait went with the GPU's work. */
static double mark_by_fit(struct attribution_context *context)
{
    const struct thread_profile *now = &context->feeder->now;
    struct excess excess = excess_of(context, context->feeder);
    double share = 0;
    for (enum wait_kind kind = WAIT_QUEUED + 1; kind < WAIT_KIND_COUNT; kind++) {
        double taken = now->share[kind] - excess.share[kind];
        if (taken < least_share || !excess_may_be_gpu_wait(kind))
            continue;
        if (excess.share[kind] >= spill) {
            share += mark_function_that_fits(context, kind, taken);
            continue;
        }
        ARRAY_EACH (site_cost, &context->fed.list) {
            site_cost->is_gpu_wait |= site_cost->kind == kind;
            share += site_cost->kind == kind ? site_cost->share : 0;
        }
    }
    return share >= least_share ? share
                                : mark_function_that_fits(context, WAIT_RUNNING, context->busy);
}

/* By insertion, since the order needs the sites, and there are few. */
static void sort_as_the_loop_goes(struct attribution_context *context)
{
    struct site_cost *list = context->fed.list.items;
    for (size_t i = 1; i < context->fed.list.count; i++) {
        struct site_cost moved = list[i];
        size_t place = i;
        for (; place > 0; place--) {
            int order = sites_compare(context->program->sites, list[place - 1].site, moved.site);
            if (order < 0 || (order == 0 && list[place - 1].is_gpu_wait <= moved.is_gpu_wait))
                break;
            list[place] = list[place - 1];
        }
        list[place] = moved;
    }
}

/* With the GPU idle for `idle` after each wait. Gives the cost of all. */
static double charge(struct site_costs *fed, size_t first_wait, double idle, bool drops_spill)
{
    double since = 0, total = 0;
    for (size_t step = 1; step <= fed->list.count; step++) {
        struct site_cost *site_cost = &fed->list.items[(first_wait + step) % fed->list.count];
        double cost = site_cost->is_gpu_wait ? 0 : CLAMP(idle - since, 0, site_cost->share);
        bool is_spill = drops_spill && since > cost && idle - since < spill;
        total += site_cost->cost = is_spill ? 0 : cost;
        since = site_cost->is_gpu_wait ? 0 : since + site_cost->share;
    }
    return total;
}

static bool has_lines(const struct attribution_context *context)
{
    double share = 0;
    ARRAY_EACH (site_cost, &context->fed.list)
        if (site_at(context, site_cost) && site_at(context, site_cost)->line->frame.line)
            share += site_cost->share;
    return share >= 1 - largest_misfit;
}

static void charge_after_waits(struct attribution_context *context, double wait_share)
{
    struct site_costs *fed = &context->fed;
    ARRAY_EACH (site_cost, &fed->list)
        site_cost->cost = site_cost->is_gpu_wait ? 0 : site_cost->share;
    /* Nothing overlaps, or the order is not known. */
    if (1 - wait_share <= context->lost + spill || !has_lines(context))
        return;
    sort_as_the_loop_goes(context);
    size_t first_wait = 0;
    while (!fed->list.items[first_wait].is_gpu_wait)
        first_wait++;
    double low = 0, high = 1;
    while (high - low > 1e-4)
        *(charge(fed, first_wait, (low + high) / 2, false) < context->lost ? &low : &high) =
            (low + high) / 2;
    charge(fed, first_wait, high, true);
}

void overlap_discount(struct attribution_context *context)
{
    double share = mark_by_name(context);
    if (context->fed.costs != COSTS_BY_TIME || context->reference || context->stop_ns ||
        context->is_stuck)
        return;
    share += mark_collectives(context, share);
    bool is_named = share >= least_share;
    share = is_named ? share : mark_by_fit(context);
    if (share < least_share)
        return;
    charge_after_waits(context, share);
    context->fed.costs = is_named ? COSTS_BY_NAME : COSTS_BY_FIT;
}
