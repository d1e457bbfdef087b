#include "analysis/job/grouping.h"

#include "base/text.h"

/* Sends and receives that have this much of the named waits make a pipeline. */
static const double pipeline_share = 0.25;

/* Of the ranks' time. With less, they wait somewhere that has no telling name. */
static const double least_named = 0.02;

struct grouping {
    job_list jobs;
    struct idmap latest_by_key; /* of the jobs with one name */
    struct idmap seats;         /* the position in its job of each number that is taken */
    ARRAY(size_t) earlier;      /* for each job, the one before it with its name */
};

static uint64_t seat_of(size_t job, int number)
{
    return (uint64_t)job << 32 | (uint32_t)number;
}

/* Those that one parent started go together, since two jobs may have the same variables. */
static int compare_origins(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    int order = strcmp(a->id.job, b->id.job);
    order = order ? order : COMPARE(a->recording, b->recording);
    order = order ? order : COMPARE(a->parent, b->parent);
    order = order ? order : COMPARE(a->born_ns, b->born_ns);
    return order ? order : COMPARE(a->who.pid, b->who.pid);
}

/* Without variables, ranks are numbered as their GPUs are, or else as they were started. */
static int compare_seats(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return a->gpu != b->gpu ? COMPARE(a->gpu, b->gpu) : COMPARE(a->who.pid, b->who.pid);
}

static bool are_of_one_batch(const struct rank *a, const struct rank *b)
{
    return strcmp(a->id.job, b->id.job) == 0 && a->recording == b->recording &&
           a->parent == b->parent;
}

/* A launcher that starts its ranks again gives out the same numbers, once the first have ended. */
static size_t batch_length(const struct rank *first, const struct rank *end)
{
    struct idmap numbers = {0};
    const struct rank *rank = first;
    for (int64_t end_ns = INT64_MAX; rank < end && are_of_one_batch(first, rank); rank++) {
        if (rank->id.launcher ? idmap_has(&numbers, (uint64_t)rank->id.number)
                              : rank->born_ns >= end_ns)
            break;
        idmap_put(&numbers, (uint64_t)rank->id.number, 0);
        end_ns = rank->end_ns ? MIN(end_ns, rank->end_ns) : end_ns;
    }
    idmap_free(&numbers);
    return (size_t)(rank - first);
}

static const struct rank *seated(const struct grouping *grouping, size_t job, int number)
{
    size_t position = idmap_get(&grouping->seats, seat_of(job, number));
    return job < grouping->jobs.count && position != IDMAP_NONE
               ? &grouping->jobs.items[job].ranks.items[position]
               : NULL;
}

static bool has_room(const struct grouping *grouping, size_t job, const struct rank *batch,
                     size_t count)
{
    for (size_t i = 0; i < count && batch->id.launcher; i++) {
        const struct rank *neighbour = seated(grouping, job, batch[i].id.number);
        if (neighbour &&
            (neighbour->host != batch[i].host || neighbour->who.pid != batch[i].who.pid))
            return false;
    }
    return true;
}

/* The earliest that has room, so that each host's second generation joins the others' second. */
static size_t choose_job(struct grouping *grouping, uint64_t key, const struct rank *batch,
                         size_t count)
{
    size_t latest = idmap_get(&grouping->latest_by_key, key), chosen = IDMAP_NONE;
    for (size_t job = latest; job < grouping->earlier.count; job = grouping->earlier.items[job])
        chosen = has_room(grouping, job, batch, count) ? job : chosen;
    if (chosen != IDMAP_NONE || !ARRAY_RESERVE(&grouping->earlier, grouping->jobs.count + 1) ||
        !ARRAY_ADD(&grouping->jobs, (struct job){.launcher = batch->id.launcher, .bad_host = -1}))
        return chosen;
    (void)ARRAY_ADD(&grouping->earlier, latest);
    idmap_put(&grouping->latest_by_key, key, grouping->jobs.count - 1);
    return grouping->jobs.count - 1;
}

static void seat_batch(struct grouping *grouping, struct rank *batch, size_t count,
                       bool are_side_by_side)
{
    uint64_t key = batch->id.launcher ? text_hash(TEXT_HASH_SEED, batch->id.job)
                   : are_side_by_side ? 0
                                      : grouping->jobs.count + 1;
    array_sort(batch, count, sizeof *batch, compare_seats);
    size_t chosen = choose_job(grouping, key, batch, count);
    struct job *job = chosen == IDMAP_NONE ? NULL : &grouping->jobs.items[chosen];
    for (struct rank *rank = batch; rank < batch + count; rank++) {
        if (job && !rank->id.launcher)
            rank->id.number = (int)job->ranks.count;
        /* Every task of srun may have looked at the same host. */
        if (!job || seated(grouping, chosen, rank->id.number) || !ARRAY_ADD(&job->ranks, *rank))
            rank_free(rank);
        else
            idmap_put(&grouping->seats, seat_of(chosen, rank->id.number), job->ranks.count - 1);
    }
}

/* Some frameworks make the first rank the parent of the others. */
static void adopt_parents(rank_list *ranks)
{
    struct idmap parents = {0};
    ARRAY_EACH (rank, ranks)
        if (!rank->id.launcher && rank->bond == BOND_SEEN)
            idmap_put(&parents, seat_of((size_t)rank->recording, rank->parent), 0);
    ARRAY_EACH (rank, ranks)
        if (!rank->id.launcher && rank->bond == BOND_SEEN &&
            idmap_has(&parents, seat_of((size_t)rank->recording, rank->who.pid)))
            rank->parent = rank->who.pid;
    idmap_free(&parents);
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(((const struct rank *)left)->id.number, ((const struct rank *)right)->id.number);
}

static void describe(struct job *job)
{
    struct idmap hosts = {0};
    double watched_s = 0, pairwise_s = 0, named_s = 0;
    size_t bonds[BOND_SEEN + 1] = {0};
    ARRAY_SORT(&job->ranks, compare_ranks);
    TEXT_COPY(job->name, job->ranks.items->id.job);
    ARRAY_EACH (rank, &job->ranks) {
        job->size = MAX(job->size, MAX(rank->id.count, (int)job->ranks.count));
        idmap_put(&hosts, (uint64_t)rank->host, 0);
        bonds[rank->bond]++;
        watched_s += rank->watched_s;
        pairwise_s += rank_stance_s(rank, STANCE_POINT_TO_POINT);
        named_s +=
            rank_stance_s(rank, STANCE_POINT_TO_POINT) + rank_stance_s(rank, STANCE_COLLECTIVE);
    }
    /* The rank that all wait for may never be seen to wait itself. */
    job->bond = 2 * bonds[BOND_SEEN] >= job->ranks.count ? BOND_SEEN
                : bonds[BOND_NONE] == 0                  ? BOND_FAMILY
                                                         : BOND_NONE;
    job->host_count = (int)hosts.count;
    job->is_pipeline = pairwise_s > pipeline_share * named_s;
    job->has_named_waits = named_s > least_named * watched_s;
    idmap_free(&hosts);
}

job_list jobs_of_ranks(rank_list *ranks, bool are_side_by_side)
{
    struct grouping grouping = {0};
    adopt_parents(ranks);
    ARRAY_SORT(ranks, compare_origins);
    for (size_t first = 0, count; first < ranks->count; first += count) {
        count = batch_length(&ranks->items[first], ranks->items + ranks->count);
        seat_batch(&grouping, &ranks->items[first], count, are_side_by_side);
    }
    size_t kept = 0;
    ARRAY_EACH (job, &grouping.jobs) {
        if (job->ranks.count > 1)
            describe(job);
        if (job->bond)
            memmove(&grouping.jobs.items[kept++], job, sizeof *job);
        else
            job_free(job);
    }
    grouping.jobs.count = kept;
    idmap_free(&grouping.latest_by_key);
    idmap_free(&grouping.seats);
    ARRAY_FREE(&grouping.earlier);
    ARRAY_FREE(ranks);
    return grouping.jobs;
}
