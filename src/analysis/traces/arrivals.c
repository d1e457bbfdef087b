#include "analysis/traces/arrivals.h"

#include "analysis/job/rank_rows.h"
#include "analysis/ramp.h"
#include "analysis/totalling.h"
#include "analysis/traces/trace_rows.h"
#include "base/text.h"

enum {
    NAME_LIMIT = 256
};

/* The others must wait for a straggler for this much of their time. */
static const double least_caused = 0.05;

static uint32_t name_of(struct arrivals *arrivals, const char *kernel)
{
    struct named_time name = {0};
    text_copy_span(name.name, sizeof name.name, kernel, strcspn(kernel, "("));
    if (arrivals->names.count >= NAME_LIMIT)
        TEXT_COPY(name.name, "(other)");
    return (uint32_t)named_times_add(&arrivals->names, name);
}

void arrivals_add(struct arrivals *arrivals, const struct trace *trace,
                  const struct swept_trace *swept, int recording)
{
    int positions[GPU_LIMIT];
    size_t first = arrivals->ranks.count;
    for (int index = 0; index < GPU_LIMIT; index++) {
        const struct trace_device *device = &trace->devices[index];
        bool is_rank =
            swept->devices[index] && trace_is_main_device(trace, index) &&
            ARRAY_ADD(&arrivals->ranks,
                      (struct rank){
                          .id.number =
                              trace->has_rank && arrivals->ranks.count == first ? trace->rank : -1,
                          .recording = recording,
                          .who = trace_task(
                              trace, trace_main_thread(trace, swept->devices[index]->thread)),
                          .bond = BOND_SEEN,
                          .gpu = index,
                          .has_own_gpu = true,
                          .first_ns = trace->base_ns + device->first_ns,
                          .last_ns = trace->base_ns + device->last_ns,
                          .watched_s = (double)(device->last_ns - device->first_ns) / NS_PER_S});
        positions[index] = is_rank ? (int)arrivals->ranks.count - 1 : -1;
    }
    ARRAY_EACH (one, &swept->collectives)
        if (positions[one->device] >= 0)
            (void)ARRAY_ADD(
                &arrivals->attendances,
                (struct attendance){trace->base_ns + one->start_ns, trace->base_ns + one->end_ns,
                                    one->exposed_ns, one->group,
                                    name_of(arrivals, trace->names.list.items[one->name].text),
                                    positions[one->device], -1});
    arrivals->world_size = MAX(arrivals->world_size, trace->world_size);
    arrivals->has_more_collectives |= swept->has_more_collectives;
}

static int compare_places(const void *left, const void *right)
{
    const struct rank *a = *(const struct rank *const *)left,
                      *b = *(const struct rank *const *)right;
    return COMPARE(gpu_seat(a->recording, a->gpu), gpu_seat(b->recording, b->gpu));
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(((const struct rank *)left)->id.number, ((const struct rank *)right)->id.number);
}

/* Unless all have a number, they go by their files and their devices. */
static void number_ranks(rank_list *ranks, const int *recordings,
                         const struct explanation *explanation)
{
    ARRAY(struct rank *) order = {0};
    struct idmap first_by_host = {0};
    bool are_numbered = true;
    ARRAY_EACH (rank, ranks) {
        rank->recording = recordings ? recordings[rank->recording] : 0;
        are_numbered &= rank->id.number >= 0;
        (void)ARRAY_ADD(&order, rank);
    }
    ARRAY_SORT(&order, compare_places);
    for (size_t i = 0; i < order.count; i++) {
        struct rank *rank = order.items[i];
        uint64_t host =
            text_hash(TEXT_HASH_SEED, explanation->recordings.items[rank->recording].host);
        if (!idmap_has(&first_by_host, host))
            idmap_put(&first_by_host, host, (size_t)rank->recording);
        rank->host = (int)MIN(idmap_get(&first_by_host, host), (size_t)rank->recording);
        rank->id.number = are_numbered ? rank->id.number : (int)i;
    }
    ARRAY_FREE(&order);
    idmap_free(&first_by_host);
}

/*
 * Some rank is last each time, by chance. A straggler is last for far more than its share of the
 * wait.
 */
static void find_stragglers(struct arrivals *arrivals, struct job *job,
                            const struct trace_summary *summary)
{
    struct rank *ranks = arrivals->ranks.items;
    double all_s = 0, waited_s = 0, victims_s = 0, count = (double)arrivals->ranks.count;
    ARRAY_EACH (arrival, &summary->arrivals) {
        ranks[arrival->rank].caused_s += arrival->waited_s;
        ranks[arrival->rank].lag_s += arrival->waited_s / (arrival->ranks - 1);
        all_s += arrival->waited_s;
    }
    ARRAY_EACH (rank, &arrivals->ranks) {
        bool is_late = rank->caused_s >= CLAMP(3 / count, 0.2, 0.75) * all_s &&
                       rank->caused_s > least_caused * (count - 1) * rank->watched_s;
        rank->standing = is_late ? STANDING_CULPRIT : STANDING_CLEAR;
        job->span_s = MAX(job->span_s, rank->watched_s);
    }
    ARRAY_EACH (one, &arrivals->attendances) {
        if (one->latest < 0 || ranks[one->latest].standing != STANDING_CULPRIT ||
            ranks[one->rank].standing == STANDING_CULPRIT || !one->exposed_ns)
            continue;
        ranks[one->rank].waited_s += (double)one->exposed_ns / NS_PER_S;
        ranks[one->rank].standing = STANDING_VICTIM;
    }
    ARRAY_EACH (rank, &arrivals->ranks) {
        waited_s += rank->waited_s;
        victims_s += rank->standing == STANDING_CULPRIT ? 0 : rank->watched_s;
    }
    job->waited_share = ratio(waited_s, victims_s);
}

static void charge(struct job *job, struct explanation *explanation)
{
    struct books books;
    if (books_open(&books, explanation, job)) {
        books_charge(&books, false);
        job_label_episodes(job, explanation);
        books_label_rows(&books);
    }
    books_close(&books);
    ARRAY_EACH (rank, &job->ranks) {
        if (rank->standing != STANDING_CULPRIT || explanation->status != STATUS_LOSING_TIME)
            continue;
        job->trouble = TROUBLE_STRAGGLERS;
        job_join_group(job, (struct rank_group){RANK_STATE_LATE, .is_culprit = true},
                       rank->id.number, rank->host);
    }
    job_settle_groups(job);
    explanation_total(explanation);
}

void arrivals_judge(struct arrivals *arrivals, const int *recordings,
                    struct explanation *explanation)
{
    struct trace_summary *summary = &explanation->trace;
    summary->ranks = (int)arrivals->ranks.count;
    summary->world_size = arrivals->world_size;
    if (arrivals->ranks.count < 2 || (!recordings && arrivals->attendances.count == 0))
        return;
    struct job *job = ARRAY_PUSH(&explanation->jobs);
    if (!job)
        return;
    *job = (struct job){
        .size = MAX(arrivals->world_size, summary->ranks), .bond = BOND_SEEN, .bad_host = -1};
    number_ranks(&arrivals->ranks, recordings, explanation);
    collectives_match(&arrivals->attendances, &arrivals->ranks, summary);
    find_stragglers(arrivals, job, summary);
    ARRAY_EACH (arrival, &summary->arrivals)
        arrival->rank = arrivals->ranks.items[arrival->rank].id.number;
    summary->has_more_collectives = arrivals->has_more_collectives;
    summary->collective_names = arrivals->names;
    job->ranks = arrivals->ranks;
    arrivals->names = (named_time_list){0};
    arrivals->ranks = (rank_list){0};
    ARRAY_SORT(&job->ranks, compare_ranks);
    charge(job, explanation);
}

void arrivals_free(struct arrivals *arrivals)
{
    ranks_free(&arrivals->ranks);
    ARRAY_FREE(&arrivals->attendances);
    ARRAY_FREE(&arrivals->names);
}
