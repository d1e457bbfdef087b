#include "analysis/job/jobs.h"

#include "analysis/job/alignment.h"
#include "analysis/job/deaths.h"
#include "analysis/job/grouping.h"
#include "analysis/job/rank_rows.h"
#include "analysis/job/standstill.h"
#include "analysis/job/stragglers.h"
#include "analysis/totalling.h"
#include "base/clock.h"

/* Ranks start and end apart, and that makes no straggler. */
static const int64_t edge_ns = NS_PER_S / 2;

/* What a hang has given the ranks, which is set aside while the time before it is judged. */
struct standing_aside {
    enum standing standing;
    double lag_s, caused_s, waited_s;
};

typedef ARRAY(struct standing_aside) standing_list;

static void set_standings_aside(struct job *job, standing_list *aside)
{
    ARRAY_EACH (rank, &job->ranks) {
        (void)ARRAY_ADD(aside, (struct standing_aside){rank->standing, rank->lag_s, rank->caused_s,
                                                       rank->waited_s});
        rank->standing = STANDING_CLEAR;
        rank->lag_s = rank->caused_s = rank->waited_s = 0;
    }
}

static void restore_standings(struct job *job, standing_list *aside)
{
    for (size_t i = 0; i < aside->count; i++) {
        struct rank *rank = &job->ranks.items[i];
        rank->standing = aside->items[i].standing;
        rank->lag_s += aside->items[i].lag_s;
        rank->caused_s = aside->items[i].caused_s;
        rank->waited_s += aside->items[i].waited_s;
    }
    ARRAY_FREE(aside);
}

/* Only the time before a hang or a death can show who was slow. */
static void cut_buckets(struct job *job, bool start_was_seen)
{
    int64_t from_ns = INT64_MIN, until_ns = INT64_MAX;
    ARRAY_EACH (rank, &job->ranks) {
        const struct rank_buckets *buckets = &rank->buckets;
        if (start_was_seen && buckets->list.count > 0)
            from_ns = MAX(from_ns, buckets->first * buckets->length_ns + rank->offset_ns + edge_ns);
        if (rank->end_ns)
            until_ns = MIN(until_ns, rank->end_ns + rank->offset_ns - edge_ns);
        if (job->trouble >= TROUBLE_HANG)
            until_ns = MIN(until_ns, rank->last_ns + rank->offset_ns -
                                         (int64_t)(job->hang_s * NS_PER_S) - edge_ns);
    }
    ARRAY_EACH (rank, &job->ranks)
        rank_buckets_keep(&rank->buckets, from_ns == INT64_MIN ? 0 : from_ns - rank->offset_ns,
                          until_ns == INT64_MAX ? until_ns : until_ns - rank->offset_ns);
}

static void find_bad_host(struct job *job)
{
    const struct rank *first =
        job->culprits.count > 1 ? job_rank(job, job->culprits.items[0]) : NULL;
    size_t on_host = 0, culprits = 0;
    for (size_t i = 0; first && i < job->ranks.count; i++)
        on_host += job->ranks.items[i].host == first->host;
    for (size_t i = 0; first && i < job->culprits.count; i++) {
        const struct rank *rank = job_rank(job, job->culprits.items[i]);
        culprits += rank && rank->host == first->host;
    }
    if (first && job->host_count > 1 && culprits == job->culprits.count &&
        4 * culprits >= 3 * on_host)
        job->bad_host = first->host;
}

static bool is_recent(const struct job *job)
{
    bool any = false;
    ARRAY_EACH (rank, &job->ranks)
        any |= rank->is_recent;
    return any;
}

/* A launcher may have started the job again. */
static bool is_superseded(const struct job *job, const job_list *jobs)
{
    return job + 1 < jobs->items + jobs->count && job->launcher &&
           strcmp(job[1].name, job->name) == 0 && job->ranks.items->end_ns &&
           job[1].ranks.items->first_ns >= job->ranks.items->end_ns;
}

/* The stragglers of a job that then hung are charged too, but the hang is the news. */
static void charge_stragglers(struct books *books, struct explanation *explanation)
{
    struct job *job = books->job;
    cut_buckets(job, explanation->start_was_seen);
    job_find_stragglers(job);
    books_charge(books, false);
    bool matters = job->waited_share >= LOSING_SHARE || job->has_stalled;
    if (matters)
        explanation->status = MAX(explanation->status, STATUS_LOSING_TIME);
    if (job->trouble || explanation->status == STATUS_HEALTHY ||
        (!matters && explanation->status == STATUS_UNKNOWN))
        return;
    ARRAY_EACH (rank, &job->ranks) {
        if (rank->standing != STANDING_CULPRIT)
            continue;
        job->trouble = TROUBLE_STRAGGLERS;
        job_join_group(job, (struct rank_group){RANK_STATE_LATE, .is_culprit = true},
                       rank->id.number, rank->host);
    }
}

static bool has_hang_of(const struct explanation *explanation, const struct job *job)
{
    ARRAY_EACH (rank, &job->ranks)
        if (rank->recording == explanation->hang.recording &&
            (rank->gpu == explanation->hang.gpu || explanation->hang.gpu == STAND_IN ||
             rank->gpu == STAND_IN))
            return explanation->status == STATUS_HUNG;
    return false;
}

/* Without a GPU or progress, the account goes by one thread, which may be the launcher's. */
static void withdraw_stand_ins_hang(struct explanation *explanation)
{
    ARRAY_EACH (gpu, &explanation->gpus) {
        if (gpu->index != STAND_IN || gpu->uses[USE_WORKING] > 0)
            continue;
        gpu->uses[USE_UNMEASURED] += gpu->uses[USE_IDLE];
        gpu->uses[USE_IDLE] = 0;
        gpu->is_in_play = false;
        ARRAY_EACH (loss, &explanation->losses)
            loss->finding.lost_s =
                loss->finding.recording == gpu->recording && !loss->gpus ? 0 : loss->finding.lost_s;
    }
    explanation->episodes.count = explanation->episode_count = 0;
    explanation->hang = (struct finding){0};
    explanation->status = ending_is_failure(explanation->ending) ? STATUS_FAILED : STATUS_UNKNOWN;
    explanation->doubt = DOUBT_NOTHING_MEASURED;
}

static void judge(struct explanation *explanation, struct job *job)
{
    struct books books;
    standing_list aside = {0};
    bool is_current = is_recent(job) && !is_superseded(job, &explanation->jobs);
    bool has_hang = has_hang_of(explanation, job);
    job_align(job);
    enum standstill standstill = job_find_standstill(job, explanation->ending);
    if (has_hang && standstill != STANDSTILL_HANG && !explanation->has_gpu &&
        !explanation->has_progress && (standstill == STANDSTILL_PASSING || job_keeps_moving(job))) {
        withdraw_stand_ins_hang(explanation);
        has_hang = false;
    }
    if (!books_open(&books, explanation, job)) {
        books_close(&books);
        return;
    }
    if (standstill == STANDSTILL_PASSING && has_hang) {
        explanation->status =
            ending_is_failure(explanation->ending) ? STATUS_FAILED : STATUS_LOSING_TIME;
        explanation->hang = (struct finding){0};
    }
    if (standstill != STANDSTILL_HANG && !(has_hang && standstill == STANDSTILL_NONE))
        job_find_death(job, explanation->ending);
    job_settle_groups(job);
    if (standstill == STANDSTILL_HANG) {
        struct finding hang = books_charge(&books, true);
        hang.lost_s = hang.seconds = job->hang_s;
        if (is_current && (has_hang || explanation->status != STATUS_HUNG)) {
            explanation->hang = hang;
            explanation->status = STATUS_HUNG;
        }
        set_standings_aside(job, &aside);
    } else if (job->trouble == TROUBLE_DEATH && is_current &&
               !ending_is_clean(explanation->ending)) {
        explanation->status = MAX(explanation->status, STATUS_FAILED);
    }
    charge_stragglers(&books, explanation);
    restore_standings(job, &aside);
    job_settle_groups(job);
    find_bad_host(job);
    if (job->trouble || job->launcher || job->bond == BOND_SEEN) {
        job_label_episodes(job, explanation);
        books_label_rows(&books);
    }
    books_close(&books);
}

static int compare_troubles(const void *left, const void *right)
{
    const struct job *a = left, *b = right;
    int order = COMPARE(MIN(b->trouble, TROUBLE_HANG), MIN(a->trouble, TROUBLE_HANG));
    return order ? order : COMPARE(b->ranks.items->last_ns, a->ranks.items->last_ns);
}

void jobs_judge(struct explanation *explanation)
{
    /* A lone rank makes no job. */
    ARRAY_EACH (rank, &explanation->ranks)
        explanation->unseen_ranks =
            MAX(explanation->unseen_ranks, rank->id.count - (int)explanation->ranks.count);
    /* Nothing in the logs of two machines shows that one waited for the other. */
    explanation->jobs = jobs_of_ranks(&explanation->ranks, explanation->recordings.count > 1 &&
                                                               !format_is_log(explanation->format));
    if (explanation->jobs.count == 0)
        return;
    size_t kept = 0;
    ARRAY_EACH (job, &explanation->jobs) {
        explanation->unseen_ranks =
            MAX(explanation->unseen_ranks, job->size - (int)job->ranks.count);
        judge(explanation, job);
    }
    /* Programs that were only started together are called a job once one has waited for another. */
    ARRAY_EACH (job, &explanation->jobs) {
        if (job->trouble || job->launcher || job->bond == BOND_SEEN)
            memmove(&explanation->jobs.items[kept++], job, sizeof *job);
        else
            job_free(job);
    }
    explanation->jobs.count = kept;
    ARRAY_SORT(&explanation->jobs, compare_troubles);
    explanation->doubt =
        explanation->status == STATUS_UNKNOWN || explanation->doubt == DOUBT_TOO_SHORT
            ? explanation->doubt
            : DOUBT_NONE;
    explanation_total(explanation);
}
