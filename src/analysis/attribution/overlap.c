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

static const struct site *site_at(const struct scene *scene, const struct sighting *sighting)
{
    return sites_get(scene->program->sites, sighting->site);
}

/* Together with the other lines of its function. */
static double share_with_like(const struct scene *scene, const struct sighting *sighting)
{
    const struct site *site = site_at(scene, sighting);
    double share = 0;
    ARRAY_EACH (other, &scene->fed.list)
        if (other->kind == sighting->kind && site && site_at(scene, other) &&
            site_at(scene, other)->function == site->function)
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
static bool has_rival(const struct scene *scene, const struct sighting *named)
{
    if (fabs(share_with_like(scene, named) - scene->lost) > usual_misfit)
        return false;
    ARRAY_EACH (other, &scene->fed.list)
        if (site_at(scene, other) && !is_called_a_wait(site_at(scene, other)) &&
            fabs(scene->busy - scene->lost) > usual_misfit &&
            fabs(share_with_like(scene, other) - scene->busy) <= usual_misfit)
            return true;
    return false;
}

static bool is_in_collective(const struct scene *scene, const struct sighting *sighting)
{
    const struct site *site = site_at(scene, sighting);
    return site && !sighting->is_gpu_wait &&
           meeting_while(collective_call_of(site->example).meeting, sighting->kind, false) >
               MEETING_RENDEZVOUS;
}

/* A GPU reads busy in NCCL's collectives, and idle in gloo's. Its load says which these are. */
static double mark_collectives(struct scene *scene, double wait_share)
{
    double share = 0;
    ARRAY_EACH (sighting, &scene->fed.list)
        share += is_in_collective(scene, sighting) ? sighting->share : 0;
    if (wait_share < least_share || scene->busy < wait_share + share / 2 ||
        scene->busy > wait_share + share + largest_misfit)
        return 0;
    ARRAY_EACH (sighting, &scene->fed.list)
        sighting->is_gpu_wait |= is_in_collective(scene, sighting);
    return share;
}

static double mark_by_name(struct scene *scene)
{
    double share = 0;
    ARRAY_EACH (sighting, &scene->fed.list) {
        const struct site *site = site_at(scene, sighting);
        sighting->is_gpu_wait =
            sighting->kind == WAIT_GPU || sighting->has_waiting_deputy ||
            (site && excess_may_be_gpu_wait(sighting->kind) &&
             (site_routine(site) == ROUTINE_GPU_WAIT ||
              (!site_routine(site) && is_called_a_wait(site) && !has_rival(scene, sighting))));
        share += sighting->is_gpu_wait ? sighting->share : 0;
    }
    if (share <= scene->busy + largest_misfit || scene->reference || scene->is_stuck)
        return share;
    ARRAY_EACH (sighting, &scene->fed.list)
        sighting->is_gpu_wait = false;
    return 0;
}

static double mark_function_that_fits(struct scene *scene, enum wait_kind kind, double wanted)
{
    const struct site *best = NULL;
    double least_misfit = largest_misfit, share = 0;
    ARRAY_EACH (sighting, &scene->fed.list) {
        double misfit = fabs(share_with_like(scene, sighting) - wanted);
        if (sighting->kind != kind || !site_at(scene, sighting) ||
            site_routine(site_at(scene, sighting)) || misfit >= least_misfit)
            continue;
        best = site_at(scene, sighting);
        least_misfit = misfit;
    }
    ARRAY_EACH (sighting, &scene->fed.list) {
        if (!best || sighting->kind != kind || !site_at(scene, sighting) ||
            site_at(scene, sighting)->function != best->function)
            continue;
        sighting->is_gpu_wait = true;
        share += sighting->share;
    }
    return share;
}

/* The thread's own figures say how much of each kind of wait went with the GPU's work. */
static double mark_by_fit(struct scene *scene)
{
    const struct thread_profile *now = &scene->feeder->now;
    struct excess excess = excess_of(scene, scene->feeder);
    double share = 0;
    for (enum wait_kind kind = WAIT_QUEUED + 1; kind < WAIT_KIND_COUNT; kind++) {
        double taken = now->share[kind] - excess.share[kind];
        if (taken < least_share || !excess_may_be_gpu_wait(kind))
            continue;
        if (excess.share[kind] >= spill) {
            share += mark_function_that_fits(scene, kind, taken);
            continue;
        }
        ARRAY_EACH (sighting, &scene->fed.list) {
            sighting->is_gpu_wait |= sighting->kind == kind;
            share += sighting->kind == kind ? sighting->share : 0;
        }
    }
    return share >= least_share ? share : mark_function_that_fits(scene, WAIT_RUNNING, scene->busy);
}

/* By insertion, since the order needs the sites, and there are few. */
static void sort_as_the_loop_goes(struct scene *scene)
{
    struct sighting *list = scene->fed.list.items;
    for (size_t i = 1; i < scene->fed.list.count; i++) {
        struct sighting moved = list[i];
        size_t place = i;
        for (; place > 0; place--) {
            int order = sites_compare(scene->program->sites, list[place - 1].site, moved.site);
            if (order < 0 || (order == 0 && list[place - 1].is_gpu_wait <= moved.is_gpu_wait))
                break;
            list[place] = list[place - 1];
        }
        list[place] = moved;
    }
}

/* With the GPU idle for `idle` after each wait. Gives the cost of all. */
static double charge(struct sightings *fed, size_t first_wait, double idle, bool drops_spill)
{
    double since = 0, total = 0;
    for (size_t step = 1; step <= fed->list.count; step++) {
        struct sighting *sighting = &fed->list.items[(first_wait + step) % fed->list.count];
        double cost = sighting->is_gpu_wait ? 0 : CLAMP(idle - since, 0, sighting->share);
        bool is_spill = drops_spill && since > cost && idle - since < spill;
        total += sighting->cost = is_spill ? 0 : cost;
        since = sighting->is_gpu_wait ? 0 : since + sighting->share;
    }
    return total;
}

static bool has_lines(const struct scene *scene)
{
    double share = 0;
    ARRAY_EACH (sighting, &scene->fed.list)
        if (site_at(scene, sighting) && site_at(scene, sighting)->line->frame.line)
            share += sighting->share;
    return share >= 1 - largest_misfit;
}

static void charge_after_waits(struct scene *scene, double wait_share)
{
    struct sightings *fed = &scene->fed;
    ARRAY_EACH (sighting, &fed->list)
        sighting->cost = sighting->is_gpu_wait ? 0 : sighting->share;
    /* Nothing overlaps, or the order is not known. */
    if (1 - wait_share <= scene->lost + spill || !has_lines(scene))
        return;
    sort_as_the_loop_goes(scene);
    size_t first_wait = 0;
    while (!fed->list.items[first_wait].is_gpu_wait)
        first_wait++;
    double low = 0, high = 1;
    while (high - low > 1e-4)
        *(charge(fed, first_wait, (low + high) / 2, false) < scene->lost ? &low : &high) =
            (low + high) / 2;
    charge(fed, first_wait, high, true);
}

void overlap_discount(struct scene *scene)
{
    double share = mark_by_name(scene);
    if (scene->fed.costs != COSTS_BY_TIME || scene->reference || scene->stop_ns || scene->is_stuck)
        return;
    share += mark_collectives(scene, share);
    bool is_named = share >= least_share;
    share = is_named ? share : mark_by_fit(scene);
    if (share < least_share)
        return;
    charge_after_waits(scene, share);
    scene->fed.costs = is_named ? COSTS_BY_NAME : COSTS_BY_FIT;
}
