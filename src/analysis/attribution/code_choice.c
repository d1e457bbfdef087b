#include "analysis/attribution/code_choice.h"

#include "analysis/attribution/site_costs.h"
#include "analysis/ramp.h"
#include "base/text.h"

/* The samples that go with a link must have this part of its share, or others are looked at too. */
static const double enough_of_link = 0.4;

/* A feeder that has this much more time than the GPU lost does some of its work in the GPU's. */
static const double some_overlap = 0.1;

/* Each is tried if the one before has too little. */
enum net {
    NET_GPU_WAITS,
    NET_OWN_KIND,
    NET_OWN_KIND_OR_RUNNING, /* a fast disk is rarely caught in the act */
    NET_ANY_COST,
    NET_ANY_TIME,
};

static double weight_in(enum net net, const struct site_cost *site_cost, const struct link *link)
{
    enum wait_kind kind = link->kind == WAIT_QUEUED ? WAIT_RUNNING : link->kind;
    bool is_own_kind = cause_of_wait(site_cost->kind) == cause_of_wait(kind);
    double cost = site_cost->is_gpu_wait ? 0 : site_cost->cost;
    switch (net) {
    case NET_GPU_WAITS:
        return site_cost->is_gpu_wait ? site_cost->share : 0;
    case NET_OWN_KIND:
        return is_own_kind ? cost : 0;
    case NET_OWN_KIND_OR_RUNNING:
        return is_own_kind || site_cost->kind == WAIT_RUNNING ? cost : 0;
    case NET_ANY_COST:
        return cost;
    default:
        return link->cause == CAUSE_LAUNCH_BOUND && site_cost->is_gpu_wait ? 0 : site_cost->share;
    }
}

static double total_in(enum net net, const struct site_costs *site_costs, const struct link *link)
{
    double total = 0;
    ARRAY_EACH (site_cost, &site_costs->list)
        total += weight_in(net, site_cost, link);
    return total;
}

static enum net choose_net(const struct attribution_context *context,
                           const struct site_costs *site_costs, const struct link *link)
{
    /* Every line's time is in the way of the next short kernel. */
    if (link->cause == CAUSE_LAUNCH_BOUND)
        return NET_ANY_TIME;
    if (link->kind == WAIT_GPU)
        return total_in(NET_GPU_WAITS, site_costs, link) > 0 ? NET_GPU_WAITS : NET_ANY_TIME;
    bool is_disk = link->kind == WAIT_DISK || link->kind == WAIT_MEMORY;
    double own = total_in(NET_OWN_KIND, site_costs, link);
    if (own > (is_disk && !context->is_frame ? enough_of_link * link->share : 0))
        return NET_OWN_KIND;
    if (is_disk && total_in(NET_OWN_KIND_OR_RUNNING, site_costs, link) > 0)
        return NET_OWN_KIND_OR_RUNNING;
    /* Its threads have been seen to do something that no sample fell on. */
    if (link->cause != CAUSE_UNKNOWN && link->kind != WAIT_STOPPED && link->kind != WAIT_POLL &&
        link->share < enough_of_link)
        return NET_OWN_KIND;
    return total_in(NET_ANY_COST, site_costs, link) > 0 ? NET_ANY_COST : NET_ANY_TIME;
}

static struct code_profile profile_of_link(const struct attribution_context *context,
                                           const struct finding *finding, const struct link *link)
{
    const struct profiled_thread *thread = context_find_thread(context, link->who.tid);
    bool is_feeder = thread && thread == context->feeder;
    struct site_costs own =
        is_feeder ? (struct site_costs){0}
                  : site_costs_of(context, &link->who,
                                  link->members > 1 || (thread && thread->sums->is_group));
    const struct site_costs *site_costs = is_feeder ? &context->fed : &own;
    enum net net = choose_net(context, site_costs, link);
    double total = total_in(net, site_costs, link);
    /* One sample in a late frame's tick may be of any frame. */
    if (context->is_frame &&
        (site_costs->costs != COSTS_BY_CHANGE || net > NET_OWN_KIND_OR_RUNNING ||
         total * site_costs->seconds < enough_of_link * finding->lost_s))
        total = 0;
    ARRAY(struct code_share) shares = {0};
    ARRAY_EACH (site_cost, &site_costs->list) {
        double share = ratio(weight_in(net, site_cost, link), total);
        /* Work that overlaps the GPU's gains nothing by being faster. */
        double own_s =
            (is_feeder && site_costs->costs != COSTS_BY_TIME ? site_cost->cost : site_cost->share) *
            finding->seconds;
        struct code_share *known = NULL;
        ARRAY_EACH (other, &shares)
            known = other->site == site_cost->site ? other : known;
        if (share <= 0 || !site_cost->site || (!known && !(known = ARRAY_PUSH(&shares))))
            continue;
        known->site = site_cost->site;
        known->share += (float)share;
        known->reach += (float)CLAMP(ratio(own_s, finding->lost_s), share, 1);
    }
    struct code_profile profile = {0};
    code_profile_set(&profile, context->program->sites, shares.items, shares.count);
    ARRAY_FREE(&shares);
    ARRAY_FREE(&own.list);
    return profile;
}

static void rename_thread(const struct attribution_context *context, struct task *who)
{
    const struct sighted_thread *sighted = program_sighted(context->program, who->tid);
    if (sighted && *sighted->name && who->tid != who->pid)
        TEXT_COPY(who->name, sighted->name);
}

static void settle_basis(const struct attribution_context *context, struct finding *finding)
{
    double share = 0;
    if (finding->basis != BASIS_SAMPLED || context->reference || context->stop_ns ||
        finding->cause == CAUSE_UNKNOWN)
        return;
    ARRAY_EACH (site_cost, &context->fed.list)
        share += site_cost->is_gpu_wait ? 0 : site_cost->share;
    if (context->fed.costs == COSTS_BY_TRACE && finding->chain_length == 1)
        finding->basis = BASIS_TRACED;
    else if (context->fed.costs != COSTS_BY_TRACE && finding->chain_length == 1 &&
             finding->code.count > 0 && share > context->lost + some_overlap)
        finding->basis = BASIS_INFERRED;
}

void code_choose(const struct attribution_context *context, struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    if (!last || context->window->sites.count == 0)
        return;
    finding->code = profile_of_link(context, finding, last);
    if (finding->chain_length > 1) {
        struct code_profile waiter = profile_of_link(context, finding, finding->chain);
        code_profile_focus(&waiter);
        finding->code.waiter = waiter.count ? waiter.shares->site : 0;
    }
    settle_basis(context, finding);
    for (int i = 0; i < finding->chain_length; i++)
        rename_thread(context, &finding->chain[i].who);
    rename_thread(context, &finding->culprit);
}
