#include "model/driver_jobs/job_tally.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/signals/traced.h"

static void empty_group(struct driver_job_group *group)
{
    for (enum stage stage = 0; stage < SPAN_COUNT; stage++)
        lengths_free(&group->stages[stage]);
    coverage_free(&group->busy);
    memset(group, 0, sizeof *group);
}

static void index_groups(struct driver_job_groups *groups)
{
    idmap_clear(&groups->by_key);
    for (size_t i = 0; i < groups->list.count; i++)
        idmap_put(&groups->by_key, groups->list.items[i]->key, i);
}

static struct driver_job_group *make_room(struct driver_job_groups *groups)
{
    if (groups->list.count < DRIVER_JOB_GROUP_LIMIT) {
        struct driver_job_group *group = calloc(1, sizeof *group);
        if (group && ARRAY_ADD(&groups->list, group))
            return group;
        free(group);
        return NULL;
    }
    struct driver_job_group **all = groups->list.items;
    size_t least = 0;
    for (size_t i = 1; i < DRIVER_JOB_GROUP_LIMIT; i++)
        least = all[i]->finished < all[least]->finished ? i : least;
    groups->dropped++;
    empty_group(all[least]);
    return all[least];
}

static struct driver_job_group *group_of(struct driver_job_groups *groups, uint64_t key,
                                         const struct driver_job_place *place)
{
    size_t position = idmap_get(&groups->by_key, key);
    struct driver_job_group *group =
        position == IDMAP_NONE ? make_room(groups) : groups->list.items[position];
    if (!group)
        return NULL;
    /* A trace names threads, and the main one's name is the process's. */
    const struct thread_id *who = &place->who;
    if (position == IDMAP_NONE || (*who->name && (!*group->place.who.name || who->tid == who->pid)))
        group->place = *place;
    group->key = key;
    if (position == IDMAP_NONE)
        index_groups(groups);
    return group;
}

static uint64_t key_in_process(uint64_t key, const struct driver_job_place *place)
{
    return key + (uint64_t)place->who.pid * UINT64_C(0x9e3779b97f4a7c15);
}

/* `lengths_ns` may be NULL. */
static void add_to_group(struct driver_job_group *group, const struct driver_job *job,
                         const int64_t *lengths_ns)
{
    if (!group)
        return;
    group->submitted += job->queued_ns != DRIVER_JOB_NOT_SEEN;
    *(driver_job_is_finished(job) ? &group->finished : &group->incomplete) += 1;
    if (driver_job_is_finished(job))
        coverage_add(&group->busy, job->start_ns, job->done_ns);
    for (enum stage stage = 0; lengths_ns && stage < SPAN_COUNT; stage++)
        if (lengths_ns[stage] >= 0)
            lengths_add(&group->stages[stage], (uint64_t)lengths_ns[stage]);
}

static int64_t whole_ns(const struct driver_job *job)
{
    int64_t lengths_ns[SPAN_COUNT];
    driver_job_lengths(job, lengths_ns);
    return lengths_ns[STAGE_WHOLE];
}

static int compare_slowness(const void *left, const void *right)
{
    const struct driver_job *a = left, *b = right;
    int64_t a_ns = whole_ns(a), b_ns = whole_ns(b);
    return a_ns != b_ns ? COMPARE(b_ns, a_ns) : COMPARE(a->done_ns, b->done_ns);
}

static void prune_slowest(struct driver_job_tally *tally)
{
    ARRAY_SORT(&tally->slowest, compare_slowness);
    if (tally->slowest.count <= tally->slowest_wanted)
        return;
    tally->slow_ns = whole_ns(&tally->slowest.items[tally->slowest_wanted]);
    tally->slowest.count = tally->slowest_wanted;
}

static bool counts(const struct driver_job_tally *tally, const struct driver_job_place *place)
{
    return !tally->pid || place->who.pid == tally->pid || place->who.tid == tally->pid;
}

void driver_job_tally_add(struct driver_job_tally *tally, const struct driver_job *job)
{
    const struct driver_job_place *place = &job->place;
    int64_t lengths_ns[SPAN_COUNT];
    if (!counts(tally, place))
        return;
    driver_job_lengths(job, lengths_ns);
    add_to_group(&tally->all, job, lengths_ns);
    /* A job of which only the end was seen is on no known ring. */
    if (!*place->ring.name)
        return;
    add_to_group(group_of(&tally->devices, text_hash(TEXT_HASH_SEED, place->ring.device), place),
                 job, NULL);
    add_to_group(group_of(&tally->rings, job->ring_key, place), job, lengths_ns);
    add_to_group(group_of(&tally->processes, key_in_process(job->ring_key, place), place), job,
                 lengths_ns);
    tally->has_overlap |= job->start_ns > job->run_ns;
    if (lengths_ns[STAGE_WHOLE] >= tally->slow_ns && ARRAY_ADD(&tally->slowest, *job) &&
        tally->slowest.count > 2 * tally->slowest_wanted + 64)
        prune_slowest(tally);
}

void driver_job_tally_add_open(struct driver_job_tally *tally, const struct driver_job *job)
{
    if (!counts(tally, &job->place) || job->done_ns - job->queued_ns < 100 * NS_PER_MS ||
        tally->open.count >= MIN(tally->slowest_wanted, DRIVER_JOB_GROUP_LIMIT))
        return;
    ARRAY_EACH (known, &tally->open)
        if (known->place.who.pid == job->place.who.pid && known->ring_key == job->ring_key)
            return;
    (void)ARRAY_ADD(&tally->open, *job);
}

void driver_job_tally_add_call(struct driver_job_tally *tally, const struct driver_call *call)
{
    if (!counts(tally, &call->place))
        return;
    uint64_t key = ring_key(&call->place.ring);
    struct driver_job_group *groups[] = {
        group_of(&tally->calls, key, &call->place),
        group_of(&tally->process_calls, key_in_process(key, &call->place), &call->place)};
    for (size_t i = 0; i < COUNT_OF(groups) && groups[i]; i++) {
        groups[i]->finished++;
        lengths_add(&groups[i]->stages[STAGE_WHOLE], (uint64_t)call->length_ns);
    }
}

void driver_job_tally_take_launches(struct driver_job_tally *tally, const struct signals *signals)
{
    ARRAY_EACH (slot, &signals->series) {
        const struct series *series = *slot;
        enum stage stage = traced_stage(series);
        struct driver_job_place place = {0};
        place.who.pid = place.who.tid = series_pid(series);
        if (stage == SPAN_COUNT || series->histogram.count == 0 || !place.who.pid)
            continue;
        text_copy_span(place.ring.name, sizeof place.ring.name, series->name,
                       strcspn(series->name, "_"));
        struct driver_job_group *group =
            group_of(&tally->launches, key_in_process(ring_key(&place.ring), &place), &place);
        if (!group)
            continue;
        lengths_set(&group->stages[stage], series);
        group->finished = group->submitted = group->stages[STAGE_WHOLE].bins.histogram.count;
    }
}

static uint64_t weight_of(const struct driver_job_group *group)
{
    return group->busy.total_ns ? (uint64_t)group->busy.total_ns
                                : group->stages[STAGE_WHOLE].bins.value.whole;
}

static int compare_groups(const void *left, const void *right)
{
    const struct driver_job_group *a = *(struct driver_job_group *const *)left;
    const struct driver_job_group *b = *(struct driver_job_group *const *)right;
    if (weight_of(a) != weight_of(b))
        return COMPARE(weight_of(b), weight_of(a));
    return a->place.who.pid != b->place.who.pid ? COMPARE(a->place.who.pid, b->place.who.pid)
                                                : ring_compare(&a->place.ring, &b->place.ring);
}

static void each_list(struct driver_job_tally *tally, void (*act)(struct driver_job_groups *groups))
{
    struct driver_job_groups *lists[] = {&tally->devices, &tally->rings,         &tally->processes,
                                         &tally->calls,   &tally->process_calls, &tally->launches};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        act(lists[i]);
}

static void settle_group(struct driver_job_group *group)
{
    for (enum stage stage = 0; stage < SPAN_COUNT; stage++)
        lengths_settle(&group->stages[stage]);
}

static void sort_groups(struct driver_job_groups *groups)
{
    ARRAY_EACH (group, &groups->list)
        settle_group(*group);
    ARRAY_SORT(&groups->list, compare_groups);
    index_groups(groups);
}

void driver_job_tally_sort(struct driver_job_tally *tally)
{
    settle_group(&tally->all);
    each_list(tally, sort_groups);
    prune_slowest(tally);
}

bool driver_job_group_knows(const struct driver_job_tally *tally,
                            const struct driver_job_group *group, enum stage stage)
{
    return group->stages[stage].bins.histogram.count > 0 &&
           (stage != STAGE_FENCE_WAIT || tally->knows_fences);
}

enum knowledge driver_job_tally_knowledge(const struct driver_job_tally *tally, enum stage stage)
{
    if (!driver_job_group_knows(tally, &tally->all, stage))
        return STAGE_UNAVAILABLE;
    if (stage == STAGE_FENCE_WAIT || stage == STAGE_QUEUE_WAIT)
        return tally->knows_fences ? STAGE_DERIVED : STAGE_MEASURED;
    return (stage == STAGE_RING_WAIT || stage == STAGE_ON_CHIP) &&
                   (tally->has_overlap || tally->has_ring_per_queue)
               ? STAGE_DERIVED
               : STAGE_MEASURED;
}

double driver_job_group_share(const struct driver_job_group *group, enum stage stage)
{
    double whole = (double)group->stages[STAGE_WHOLE].bins.value.whole;
    return whole > 0 ? (double)group->stages[stage].bins.value.whole / whole : 0;
}

static void free_groups(struct driver_job_groups *groups)
{
    ARRAY_EACH (group, &groups->list) {
        empty_group(*group);
        free(*group);
    }
    ARRAY_FREE(&groups->list);
    idmap_free(&groups->by_key);
}

void driver_job_tally_free(struct driver_job_tally *tally)
{
    each_list(tally, free_groups);
    empty_group(&tally->all);
    ARRAY_FREE(&tally->slowest);
    ARRAY_FREE(&tally->open);
}
