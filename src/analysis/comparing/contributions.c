#include "analysis/comparing/contributions.h"

#include "analysis/ramp.h"
#include "base/text.h"

/* Less is what sampling leaves. */
static const double least_points = 0.5;

/* What accounts for less of its part of the change gives way to the next kind of evidence. */
static const double enough = 0.5;

/* As the logarithm of the ratio of two times. */
static const double renamed_within = 0.2;

/* Things of one kind, each once. */
struct keyed_list {
    contribution_list list;
    struct idmap by_key;
};

static void add_to(struct keyed_list *keyed, uint64_t key, struct contribution like, enum side side,
                   double seconds, double calls)
{
    if (!idmap_has(&keyed->by_key, key) && ARRAY_ADD(&keyed->list, like))
        idmap_put(&keyed->by_key, key, keyed->list.count - 1);
    size_t position = idmap_get(&keyed->by_key, key);
    if (position >= keyed->list.count)
        return;
    struct contribution *known = &keyed->list.items[position];
    if (seconds > known->largest_part_s) {
        known->finding = like.finding;
        known->largest_part_s = seconds;
    }
    known->seconds[side] += seconds;
    known->calls[side] += calls;
    known->extent = MAX(known->extent, like.extent);
    known->is_new = known->seconds[SIDE_A] <= 0;
    known->is_gone = known->seconds[SIDE_B] <= 0;
}

struct suspects {
    struct keyed_list kernels, scopes, slowed, losses;
    contribution_list functions[FUNCTION_ROLE_COUNT];
    struct contribution work; /* the time for which the GPUs were busy */
};

/* The time of collectives and copies is not work, and is among the losses. */
static void add_probes(struct suspects *suspects, const struct trial *trial, enum side side,
                       double step_s)
{
    for (size_t i = 0; i < trial->history->curves.count; i++) {
        const struct curve *curve = &trial->history->curves.items[i];
        const char *scope = curve->kind == CURVE_PROBE ? tally_scope(&curve->tally) : NULL;
        bool is_kernel =
            curve->tally.is_kernel && traced_use_of_kernel(curve->tally.label) == TRACED_WORK;
        struct rate rate = scope || is_kernel ? trial_rate(trial, i) : (struct rate){0};
        if (rate.total * curve->tally.unit_ns <= 0)
            continue;
        double weight = step_s / MAX(scope ? curve->sources : trial->own->gpus_in_play, 1);
        struct contribution like = {scope ? CONTRIBUTION_SCOPE : CONTRIBUTION_KERNEL,
                                    scope ? scope : curve->tally.label,
                                    .extent = side == SIDE_B ? trial_extent(trial, i) : 0};
        add_to(scope ? &suspects->scopes : &suspects->kernels, text_hash(TEXT_HASH_SEED, like.name),
               like, side, weight * rate.total * curve->tally.unit_ns / NS_PER_S,
               weight * rate.count);
    }
}

/* A trace's losses are exact, and are told apart by their places. */
static uint64_t key_of_loss(const struct finding *finding, bool is_traced)
{
    const struct site *site = code_profile_site(&finding->code);
    uint64_t key = TEXT_HASH_SEED + (uint64_t)finding->root_cause * DETAIL_COUNT +
                   (is_traced ? finding->detail : 0);
    return !is_traced || finding->root_cause != CAUSE_CPU_BOUND ||
                   finding->detail != DETAIL_HOST_CODE
               ? key
               : text_hash(text_hash(text_hash(key, finding->operation), finding->scope),
                           site ? site->line->frame.function : "");
}

static double extent_of(const struct trial *trial, const struct loss *loss)
{
    return 2 * loss->steady_s > loss->finding.lost_s
               ? 1
               : ratio((double)(loss->last_episode_ns - loss->first_episode_ns) / NS_PER_S,
                       trial->seconds);
}

/* What only one side has recorded at all is no change of the program's. */
static void drop_if_one_sided(contribution_list *list)
{
    bool are_new = true, are_gone = true;
    ARRAY_EACH (one, list) {
        are_new &= one->is_new;
        are_gone &= one->is_gone;
    }
    list->count = are_new || are_gone ? 0 : list->count;
}

static double misfit_of(const struct contribution *one, const struct contribution *gone)
{
    double factor = ratio(one->seconds[SIDE_B], gone->seconds[SIDE_A]),
           calls = ratio(one->calls[SIDE_B], gone->calls[SIDE_A]);
    return gone->is_gone && factor > 0 && (calls <= 0 || fabs(log(calls)) < 0.1) ? fabs(log(factor))
                                                                                 : INFINITY;
}

/* What is new, and takes about as long as something that is gone, is that under another name. */
static void match_renamed(contribution_list *list)
{
    ARRAY_EACH (one, list) {
        struct contribution *twin = NULL;
        for (size_t i = 0; one->is_new && one->seconds[SIDE_A] <= 0 && i < list->count; i++)
            if (misfit_of(one, &list->items[i]) < (twin ? misfit_of(one, twin) : renamed_within))
                twin = &list->items[i];
        if (!twin)
            continue;
        one->seconds[SIDE_A] = twin->seconds[SIDE_A];
        one->calls[SIDE_A] = twin->calls[SIDE_A];
        one->is_new = twin->is_gone = false;
        twin->seconds[SIDE_A] = twin->seconds[SIDE_B];
    }
}

static void add_trial(struct suspects *suspects, const struct trial *trial, enum side side,
                      double runs)
{
    double step_s = trial->cost.value / runs;
    add_probes(suspects, trial, side, step_s);
    suspects->work.seconds[side] += trial_busy_share(trial) * step_s;
    ARRAY_EACH (loss, &trial->explanation->losses)
        if (loss_counts(loss))
            add_to(loss->finding.use == USE_SLOWED || loss->finding.use == USE_STUCK
                       ? &suspects->slowed
                       : &suspects->losses,
                   key_of_loss(&loss->finding, format_is_trace(trial->explanation->format)),
                   (struct contribution){CONTRIBUTION_LOSS, .finding = &loss->finding,
                                         .extent = side == SIDE_B ? extent_of(trial, loss) : 0},
                   side, trial_loss_share(trial, loss) * step_s, 0);
}

static double growth_s(const struct contribution *contribution)
{
    return contribution->seconds[SIDE_B] - contribution->seconds[SIDE_A];
}

static double total_growth_s(const contribution_list *list)
{
    double seconds = 0;
    ARRAY_EACH (one, list)
        seconds += growth_s(one);
    return seconds;
}

static bool covers(double seconds, double budget_s)
{
    return ratio(seconds * copysign(1, budget_s), fabs(budget_s)) >= enough;
}

struct sharing {
    contribution_list result;
    double step_s; /* of A */
    double change_s;
    double feeders; /* one of which may hold up all the others */
};

/* What overlaps with something else costs less than it takes. Gives the seconds that they cost. */
static double give(struct sharing *sharing, const contribution_list *list, double factor)
{
    ARRAY_EACH (one, list) {
        one->points = 100 * factor * growth_s(one) / sharing->step_s;
        if (fabs(one->points) >= least_points)
            (void)ARRAY_ADD(&sharing->result, *one);
    }
    return factor * total_growth_s(list);
}

/* Changes that all but cancel are both real. */
static double factor_within(const struct sharing *sharing, double seconds, double budget_s)
{
    return fabs(seconds) < 0.01 * sharing->step_s ? 1 : CLAMP(budget_s / seconds, 0, 1);
}

static double give_within(struct sharing *sharing, const contribution_list *list, double budget_s)
{
    return give(sharing, list, factor_within(sharing, total_growth_s(list), budget_s));
}

/* Scopes nest, so of those that account for it, this is the shortest. NULL if none does. */
static const struct contribution *innermost(const contribution_list *list, double budget_s)
{
    const struct contribution *best = NULL;
    ARRAY_EACH (one, list)
        if (covers(growth_s(one), budget_s) &&
            (covers(budget_s, growth_s(one)) || !(one->is_new || one->is_gone)) &&
            (!best || one->seconds[SIDE_A] + one->seconds[SIDE_B] <
                          best->seconds[SIDE_A] + best->seconds[SIDE_B]))
            best = one;
    return best;
}

/* Time that only went by another cause's name before offsets nothing. */
static double give_losses(struct sharing *sharing, contribution_list *losses, double budget_s)
{
    size_t kept = 0;
    ARRAY_EACH (loss, losses)
        if (growth_s(loss) * budget_s > 0)
            losses->items[kept++] = *loss;
    losses->count = kept;
    return give_within(sharing, losses, budget_s);
}

/* A longer wait for a worker is the fault of what the workers did for longer. */
static double share_host_time(struct sharing *sharing, struct suspects *suspects, double budget_s)
{
    const contribution_list *functions = suspects->functions;
    double waited_s = total_growth_s(&functions[FUNCTION_WAITS_FOR_WORKER]);
    double own_s = total_growth_s(&functions[FUNCTION_ON_FEEDER]),
           workers_s = total_growth_s(&functions[FUNCTION_ON_WORKER]);
    /* It may also be a wait for a thread that waits for the GPU, and then has no part in this. */
    waited_s = budget_s > own_s ? CLAMP(waited_s, 0, budget_s - own_s)
                                : CLAMP(waited_s, budget_s - own_s, 0);
    double reach = own_s * budget_s > 0
                       ? CLAMP((budget_s - waited_s) / own_s, 1, MAX(sharing->feeders, 1))
                       : 1;
    if (covers(reach * own_s + waited_s, budget_s)) {
        double factor = reach * factor_within(sharing, own_s, budget_s);
        const contribution_list *awaited =
            &functions[covers(workers_s, waited_s) ? FUNCTION_ON_WORKER
                                                   : FUNCTION_WAITS_FOR_WORKER];
        return give(sharing, &functions[FUNCTION_ON_FEEDER], factor) +
               (waited_s != 0
                    ? give(sharing, awaited, CLAMP(waited_s / total_growth_s(awaited), 0, 1))
                    : 0);
    }
    const struct contribution *scope = innermost(&suspects->scopes.list, budget_s);
    if (scope && !covers(growth_s(&suspects->work), growth_s(scope)))
        return give_within(sharing, &(contribution_list){(struct contribution[]){*scope}, 1, 1},
                           budget_s);
    /* A GPU that works longer may leave its host less to wait, which is no gain of the host's. */
    return budget_s * sharing->change_s > 0 ? give_losses(sharing, &suspects->losses.list, budget_s)
                                            : 0;
}

static void share_gpu_time(struct sharing *sharing, struct suspects *suspects, double budget_s)
{
    if (covers(total_growth_s(&suspects->slowed.list), budget_s)) {
        give_within(sharing, &suspects->slowed.list, budget_s);
    } else if (suspects->kernels.list.count > 0) {
        give_within(sharing, &suspects->kernels.list, budget_s);
    } else {
        const struct contribution *place =
            innermost(&suspects->functions[FUNCTION_WAITS_FOR_GPU], budget_s);
        place =
            place ? place : innermost(&suspects->functions[FUNCTION_WAITS_FOR_WORKER], budget_s);
        place = place ? place : innermost(&suspects->scopes.list, budget_s);
        struct contribution work = place ? *place : suspects->work;
        work.kind = CONTRIBUTION_GPU_WORK;
        memcpy(work.seconds, suspects->work.seconds, sizeof work.seconds);
        work.is_new = work.is_gone = false;
        give_within(sharing, &(contribution_list){&work, 1, 1}, budget_s);
    }
}

static int compare_points(const void *left, const void *right)
{
    const struct contribution *a = left, *b = right;
    return COMPARE(b->points, a->points);
}

static int compare_points_downwards(const void *left, const void *right)
{
    return compare_points(right, left);
}

static void free_suspects(struct suspects *suspects)
{
    struct keyed_list *all[] = {&suspects->kernels, &suspects->scopes, &suspects->slowed,
                                &suspects->losses};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        ARRAY_FREE(&all[i]->list);
        idmap_free(&all[i]->by_key);
    }
    for (enum function_role role = 0; role < FUNCTION_ROLE_COUNT; role++)
        ARRAY_FREE(&suspects->functions[role]);
}

/* A step is the time for which the GPU is busy, and the time for which it waits for the host. */
contribution_list contributions_of(trial_list sides[SIDE_COUNT], double percent)
{
    struct suspects suspects = {0};
    struct sharing sharing = {0};
    EACH_TRIAL (trial, sides)
        add_trial(&suspects, trial, (enum side)trial_side, (double)sides[trial_side].count);
    ARRAY_EACH (trial, &sides[SIDE_A])
        sharing.step_s += trial->cost.value / (double)sides[SIDE_A].count;
    sharing.feeders = function_times_list(sides, suspects.functions);
    match_renamed(&suspects.kernels.list);
    match_renamed(&suspects.scopes.list);
    for (enum function_role role = 0; role < FUNCTION_ROLE_COUNT; role++)
        match_renamed(&suspects.functions[role]);
    drop_if_one_sided(&suspects.scopes.list);
    drop_if_one_sided(&suspects.kernels.list);
    sharing.change_s = percent / 100 * sharing.step_s;
    /* Kernels that a program timed itself may be all that shows of its GPU. */
    double work_s = suspects.work.seconds[SIDE_A] + suspects.work.seconds[SIDE_B] > 0
                        ? growth_s(&suspects.work)
                        : total_growth_s(&suspects.kernels.list);
    double host_s = share_host_time(&sharing, &suspects, sharing.change_s - work_s);
    share_gpu_time(&sharing, &suspects, sharing.change_s - host_s);
    ARRAY_SORT(&sharing.result, percent < 0 ? compare_points_downwards : compare_points);
    free_suspects(&suspects);
    return sharing.result;
}
