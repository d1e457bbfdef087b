#include "analysis/traces/trace_account.h"

#include "analysis/closing.h"
#include "analysis/ramp.h"
#include "analysis/traces/trace_rows.h"
#include "base/text.h"

enum {
    LEAST_ACTIVITIES = 8, /* with fewer, a device has no gaps to speak of */
};

static struct gpu_account open_account(const struct trace *trace, const struct swept_device *swept,
                                       int index, size_t episode_limit)
{
    const struct trace_device *device = &trace->devices[index];
    double seconds = (double)(device->last_ns - device->first_ns) / NS_PER_S;
    double busy_s =
        (swept->ns[TRACED_WORK] + swept->ns[TRACED_COLLECTIVE] + swept->ns[TRACED_TRANSFER]) /
        NS_PER_S;
    struct gpu_account account = {index,
                                  episode_limit,
                                  swept->ns[TRACED_WORK] / NS_PER_S,
                                  .was_listed = true,
                                  .has_worked = true,
                                  .shows_progress = true,
                                  .is_exact = device->activities >= LEAST_ACTIVITIES ||
                                              trace_is_main_device(trace, index)};
    account.has_stopped = account.is_exact && swept->longest_gap_ns >= NS_PER_S;
    account.gauges.sums[GAUGE_GPU_UTIL] = 100 * busy_s;
    account.gauges.known_s[GAUGE_GPU_UTIL] = seconds;
    return account;
}

/* A long gap has the cause of its episode, and another that of the host's largest loss. */
static void add_heat(const struct trace *trace, const struct swept_trace *swept,
                     struct gpu_account *account)
{
    enum cause causes[TRACED_USE_COUNT] = {[TRACED_COLLECTIVE] = CAUSE_COMMUNICATION_BOUND,
                                           [TRACED_TRANSFER] = CAUSE_TRANSFER_BOUND,
                                           [TRACED_LAUNCH_GAP] = CAUSE_LAUNCH_BOUND,
                                           [TRACED_SYNC_GAP] = CAUSE_SYNC_BOUND};
    enum cause usual = CAUSE_UNKNOWN;
    double most_s = 0;
    ARRAY_EACH (loss, &account->ledger) {
        usual = loss->finding.use == USE_IDLE && loss->finding.lost_s > most_s
                    ? loss->finding.root_cause
                    : usual;
        most_s = loss->finding.use == USE_IDLE ? MAX(most_s, loss->finding.lost_s) : most_s;
    }
    account->heat.cell_ns = MAX((int64_t)swept->bucket_ns, 1);
    for (int bucket = 0; bucket < TRACE_BUCKETS; bucket++) {
        int64_t from_ns = trace->base_ns + swept->first_ns + (int64_t)(bucket * swept->bucket_ns),
                to_ns = from_ns + (int64_t)swept->bucket_ns;
        causes[TRACED_HOST_GAP] = usual;
        ARRAY_EACH (episode, &account->episodes)
            if (episode->start_ns < to_ns && episode->end_ns > from_ns)
                causes[TRACED_HOST_GAP] = episode->root_cause;
        for (enum traced_use use = TRACED_COLLECTIVE; use < TRACED_USE_COUNT; use++)
            heat_row_add(&account->heat, from_ns, to_ns,
                         swept->devices[account->index]->buckets[bucket][use] * swept->bucket_ns /
                             NS_PER_S,
                         causes[use]);
    }
}

static int compare_steps(const void *left, const void *right)
{
    return COMPARE(((const struct trace_step *)left)->start_ns,
                   ((const struct trace_step *)right)->start_ns);
}

/* Of several processes' steps, those of the one that has most. */
static void list_steps(struct trace *trace, const struct swept_trace *swept,
                       struct trace_summary *summary)
{
    const struct trace_thread *stepper = NULL;
    int64_t first_ns = swept->first_ns, last_ns = swept->last_ns;
    ARRAY_EACH (thread, &trace->threads)
        stepper = !stepper || thread->steps > stepper->steps ? thread : stepper;
    summary->step_count = stepper ? stepper->steps : 0;
    if (trace->loading.has_spans) {
        first_ns = MIN(first_ns, trace->loading.first_ns);
        last_ns = MAX(last_ns, trace->loading.last_ns);
    }
    ARRAY_SORT(&trace->steps, compare_steps);
    ARRAY_EACH (step, &trace->steps) {
        if (&trace->threads.items[step->thread] != stepper ||
            !ARRAY_ADD(
                &summary->steps,
                (struct named_time){.seconds = (double)(step->end_ns - step->start_ns) / NS_PER_S}))
            continue;
        TEXT_COPY(summary->steps.items[summary->steps.count - 1].name, step->name);
        first_ns = MIN(first_ns, step->start_ns);
        last_ns = MAX(last_ns, step->end_ns);
    }
    if (swept->first_ns < swept->last_ns)
        summary->outside_s =
            (double)(swept->first_ns - first_ns + last_ns - swept->last_ns) / NS_PER_S;
}

static struct named_time named(const struct trace *trace, uint32_t name, const char *otherwise)
{
    struct named_time time = {0};
    const struct trace_name *known =
        name < trace->names.list.count ? &trace->names.list.items[name] : NULL;
    TEXT_COPY(time.name, known ? known->text : otherwise);
    if (known && known->kind == SPAN_KERNEL)
        time.name[strcspn(time.name, "(")] = '\0';
    return time;
}

/* These follow the trace's own names. */
enum {
    IDLE_IN_LOADER,
    IDLE_IN_NOTHING,
    IDLE_UNLINKED,
    IDLE_SORT_COUNT
};

static size_t idle_name_of(const struct charge *charge, struct path_place place, size_t name_count)
{
    return place.role >= ROLE_LOADER    ? name_count + IDLE_IN_LOADER
           : place.operation != NO_NAME ? place.operation
           : place.scope != NO_NAME     ? place.scope
           : place.call != NO_NAME
               ? place.call
               : name_count + (charge->thread == NO_THREAD ? IDLE_UNLINKED : IDLE_IN_NOTHING);
}

static bool list_idle_time(const struct trace *trace, const struct gap_charges *charges,
                           named_time_list *list)
{
    static const char *const others[IDLE_SORT_COUNT] = {"DataLoader", "(no operator)",
                                                        "(launch not in the trace)"};
    size_t count = trace->names.list.count;
    double *ns = calloc(count + IDLE_SORT_COUNT, sizeof *ns), least_ns = 0;
    if (!ns)
        return false;
    ARRAY_EACH (charge, &charges->list)
        if (charge->reason < REASON_COPY)
            ns[idle_name_of(charge, call_paths_get(&charges->walk.paths, charge->path)->place,
                            count)] += charge->ns;
    for (uint32_t name = 0; name < count + IDLE_SORT_COUNT; name++) {
        if (ns[name] <= least_ns)
            continue;
        struct named_time time = named(trace, name, name < count ? "" : others[name - count]);
        time.seconds = ns[name] / NS_PER_S;
        named_times_add(list, time);
        named_times_rank(list, NAMED_TIMES_KEPT);
        least_ns =
            list->count == NAMED_TIMES_KEPT ? list->items[list->count - 1].seconds * NS_PER_S : 0;
    }
    free(ns);
    return true;
}

static void list_transfers(const struct trace *trace, named_time_list *list)
{
    ARRAY_EACH (name, &trace->names.list) {
        if (name->use == TRACED_WORK || name->count == 0)
            continue;
        struct named_time time = named(trace, (uint32_t)(name - trace->names.list.items), "");
        time.seconds = name->total_ns / NS_PER_S;
        time.exposed_s = name->exposed_ns / NS_PER_S;
        time.count = (double)name->count;
        time.bytes = name->bytes;
        named_times_add(list, time);
        named_times_rank(list, (size_t)4 * NAMED_TIMES_KEPT);
    }
    named_times_rank(list, NAMED_TIMES_KEPT);
}

/*
 * Kernels that PyTorch and inference engines name so may wait for other ranks, or be fused with
 * work.
 */
static bool may_hide_waits(const struct trace *trace, const struct explanation *explanation)
{
    double hidden_ns = 0;
    ARRAY_EACH (name, &trace->names.list)
        if (name->kind == SPAN_KERNEL && name->use == TRACED_WORK && name->role == ROLE_COLLECTIVE)
            hidden_ns += name->total_ns;
    return hidden_ns > 0 &&
           explanation_share(explanation, explanation->idle_s + hidden_ns / NS_PER_S) >=
               LOSING_SHARE;
}

/* The first step's wait for its data comes before the first activity. */
static void judge_coverage(const struct trace *trace, struct explanation *explanation)
{
    const struct trace_summary *summary = &explanation->trace;
    bool misses_much =
        summary->outside_s > 0 && explanation->idle_s + summary->outside_s >=
                                      LOSING_SHARE * (explanation->duration_s + summary->outside_s);
    enum doubt doubt = explanation->gpus.count == 0             ? DOUBT_NO_ACTIVITY
                       : explanation->status != STATUS_HEALTHY  ? DOUBT_NONE
                       : misses_much                            ? DOUBT_OUTSIDE_SPAN
                       : summary->activities < LEAST_ACTIVITIES ? DOUBT_TOO_SHORT
                       : may_hide_waits(trace, explanation)     ? DOUBT_CUSTOM_COLLECTIVES
                                                                : DOUBT_NONE;
    if (doubt) {
        explanation->status = STATUS_UNKNOWN;
        explanation->doubt = doubt;
    }
    explanation_set_wholeness(explanation, trace->is_cut_short         ? RUN_CUT_SHORT
                                           : trace->events_past_limits ? RUN_GAPPED
                                                                       : RUN_WHOLE);
}

static void describe(struct trace *trace, const struct swept_trace *swept,
                     struct explanation *explanation)
{
    struct trace_summary *summary = &explanation->trace;
    struct recorded recorded = {.start_ns = explanation->start_ns};
    TEXT_COPY(recorded.host, trace->host);
    (void)ARRAY_ADD(&explanation->recordings, recorded);
    for (int index = 0; index < GPU_LIMIT; index++) {
        explanation->recorded_gpus |= (uint64_t)(trace->devices[index].activities > 0) << index;
        summary->activities += swept->devices[index] ? trace->devices[index].activities : 0;
    }
    explanation->gpus_are_chosen = swept->gpus != UINT64_MAX;
    summary->has_frames = trace->kind_counts[SPAN_FRAME] + trace->kind_counts[SPAN_CALL_STACK] > 0;
    summary->has_calls = trace->kind_counts[SPAN_CALL] > 0;
    list_steps(trace, swept, summary);
    list_transfers(trace, &summary->transfers);
}

bool trace_explain(struct trace *trace, struct trace_account *account, struct sites *sites,
                   size_t episode_limit, struct explanation *explanation, struct error *error)
{
    struct swept_trace *swept = &account->swept;
    struct accounts accounts = {.are_chosen = true};
    struct gpu_account *by_index[GPU_LIMIT] = {0};
    bool is_done = trace_sweep(trace, swept) && ARRAY_RESERVE(&accounts.gpus, GPU_LIMIT);
    span_store_free(&trace->activities);
    is_done = is_done && trace_charge(trace, swept, &account->charges);
    span_store_free(&trace->host_spans);
    span_store_free(&swept->lost_spans);
    *explanation = (struct explanation){trace->base_ns + swept->first_ns,
                                        trace->base_ns + swept->last_ns,
                                        (double)(swept->last_ns - swept->first_ns) / NS_PER_S,
                                        1,
                                        .format = trace->format,
                                        .sites = sites_share(sites)};
    for (int index = 0; is_done && index < GPU_LIMIT; index++)
        if (swept->devices[index])
            *(by_index[index] = ARRAY_PUSH(&accounts.gpus)) =
                open_account(trace, swept->devices[index], index, episode_limit);
    describe(trace, swept, explanation);
    is_done = is_done && trace_rows_book(trace, swept, &account->charges, sites, by_index) &&
              list_idle_time(trace, &account->charges, &explanation->trace.idle);
    ARRAY_EACH (gpu, &accounts.gpus)
        add_heat(trace, swept, gpu);
    explanation->has_gpu = accounts.gpus.count > 0;
    if (explanation->has_gpu)
        accounts_close(&accounts, explanation);
    judge_coverage(trace, explanation);
    ARRAY_EACH (gpu, &accounts.gpus)
        gpu_account_free(gpu);
    ARRAY_FREE(&accounts.gpus);
    return (is_done || error_out_of_memory(error)) && trace_check(trace, error) &&
           span_store_check(&swept->lost_spans, error);
}

void trace_account_free(struct trace_account *account)
{
    swept_trace_free(&account->swept);
    gap_charges_free(&account->charges);
}
