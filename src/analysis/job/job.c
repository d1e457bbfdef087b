#include "analysis/job/job.h"

enum {
    GROUP_LIMIT = 256 /* past it, a state's last group takes in the rest */
};

const char *trouble_name(enum trouble trouble)
{
    return (const char *[]){NULL, "stragglers", "death", "hang", "mismatch"}[trouble];
}

const char *rank_state_name(enum rank_state state)
{
    static const char *const names[RANK_STATE_COUNT] = {
        "still", "late",   "ended",   "faulty_gpu",  "at_work",
        "gone",  "unseen", "no_dump", "not_arrived", "left_behind"};
    return names[state];
}

static bool are_alike(const struct rank_group *a, const struct rank_group *b)
{
    return a->place.key == b->place.key && a->xid == b->xid && a->sequence == b->sequence &&
           a->ending.status.number == b->ending.status.number && a->ending.oom == b->ending.oom &&
           strcmp(a->process_group, b->process_group) == 0 && strcmp(a->operands, b->operands) == 0;
}

void job_join_group(struct job *job, struct rank_group like, int number, int host)
{
    struct rank_group *rank_group = NULL, *last = NULL;
    ARRAY_EACH (other, &job->groups) {
        if (other->state != like.state || other->is_culprit != like.is_culprit)
            continue;
        last = other;
        rank_group = are_alike(other, &like) ? other : rank_group;
    }
    if (!rank_group && last && job->groups.count >= GROUP_LIMIT) {
        rank_group = last;
        *rank_group = (struct rank_group){like.state, like.is_culprit, rank_group->ranks,
                                          .host = rank_group->host};
    }
    like.host = host;
    if (!rank_group && ARRAY_ADD(&job->groups, like))
        rank_group = &job->groups.items[job->groups.count - 1];
    if (rank_group && ARRAY_ADD(&rank_group->ranks, number))
        rank_group->host = rank_group->host == host ? host : -1;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

static int compare_groups(const void *left, const void *right)
{
    const struct rank_group *a = left, *b = right;
    if (a->is_culprit != b->is_culprit)
        return COMPARE(b->is_culprit, a->is_culprit);
    if ((a->state == RANK_STATE_UNSEEN) != (b->state == RANK_STATE_UNSEEN))
        return a->state == RANK_STATE_UNSEEN ? 1 : -1;
    return a->ranks.count != b->ranks.count || !a->ranks.count
               ? COMPARE(b->ranks.count, a->ranks.count)
               : COMPARE(a->ranks.items[0], b->ranks.items[0]);
}

void job_settle_groups(struct job *job)
{
    job->culprits.count = 0;
    ARRAY_EACH (rank_group, &job->groups) {
        ARRAY_SORT(&rank_group->ranks, compare_numbers);
        for (size_t i = 0; rank_group->is_culprit && i < rank_group->ranks.count; i++)
            (void)ARRAY_ADD(&job->culprits, rank_group->ranks.items[i]);
    }
    ARRAY_SORT(&job->groups, compare_groups);
    ARRAY_SORT(&job->culprits, compare_numbers);
}

static bool is_among(const number_list *numbers, int number)
{
    return numbers->count > 0 &&
           bsearch(&number, numbers->items, numbers->count, sizeof number, compare_numbers);
}

bool job_blames(const struct job *job, int number)
{
    return is_among(&job->culprits, number);
}

bool rank_group_has(const struct rank_group *rank_group, int number)
{
    return is_among(&rank_group->ranks, number);
}

static int compare_to_rank(const void *number, const void *rank)
{
    return COMPARE(*(const int *)number, ((const struct rank *)rank)->id.number);
}

const struct rank *job_rank(const struct job *job, int number)
{
    return job->ranks.count ? bsearch(&number, job->ranks.items, job->ranks.count,
                                      sizeof *job->ranks.items, compare_to_rank)
                            : NULL;
}

void job_free(struct job *job)
{
    ARRAY_EACH (rank_group, &job->groups)
        ARRAY_FREE(&rank_group->ranks);
    ARRAY_FREE(&job->groups);
    ARRAY_FREE(&job->culprits);
    ranks_free(&job->ranks);
}
