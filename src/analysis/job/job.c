#include "analysis/job/job.h"

enum {
    PARTY_LIMIT = 256 /* past it, a plight's last party takes in the rest */
};

const char *trouble_name(enum trouble trouble)
{
    return (const char *[]){NULL, "stragglers", "death", "hang", "mismatch"}[trouble];
}

const char *plight_name(enum plight plight)
{
    static const char *const names[PLIGHT_COUNT] = {
        "still", "late",   "ended",   "faulty_gpu",  "at_work",
        "gone",  "unseen", "no_dump", "not_arrived", "left_behind"};
    return names[plight];
}

static bool are_alike(const struct party *a, const struct party *b)
{
    return a->place.key == b->place.key && a->xid == b->xid && a->sequence == b->sequence &&
           a->ending.status.number == b->ending.status.number && a->ending.oom == b->ending.oom &&
           strcmp(a->process_group, b->process_group) == 0 && strcmp(a->operands, b->operands) == 0;
}

void job_join_party(struct job *job, struct party like, int number, int host)
{
    struct party *party = NULL, *last = NULL;
    ARRAY_EACH (other, &job->parties) {
        if (other->plight != like.plight || other->is_culprit != like.is_culprit)
            continue;
        last = other;
        party = are_alike(other, &like) ? other : party;
    }
    if (!party && last && job->parties.count >= PARTY_LIMIT) {
        party = last;
        *party = (struct party){like.plight, like.is_culprit, party->ranks, .host = party->host};
    }
    like.host = host;
    if (!party && ARRAY_ADD(&job->parties, like))
        party = &job->parties.items[job->parties.count - 1];
    if (party && ARRAY_ADD(&party->ranks, number))
        party->host = party->host == host ? host : -1;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

static int compare_parties(const void *left, const void *right)
{
    const struct party *a = left, *b = right;
    if (a->is_culprit != b->is_culprit)
        return COMPARE(b->is_culprit, a->is_culprit);
    if ((a->plight == PLIGHT_UNSEEN) != (b->plight == PLIGHT_UNSEEN))
        return a->plight == PLIGHT_UNSEEN ? 1 : -1;
    return a->ranks.count != b->ranks.count || !a->ranks.count
               ? COMPARE(b->ranks.count, a->ranks.count)
               : COMPARE(a->ranks.items[0], b->ranks.items[0]);
}

void job_settle_parties(struct job *job)
{
    job->culprits.count = 0;
    ARRAY_EACH (party, &job->parties) {
        ARRAY_SORT(&party->ranks, compare_numbers);
        for (size_t i = 0; party->is_culprit && i < party->ranks.count; i++)
            (void)ARRAY_ADD(&job->culprits, party->ranks.items[i]);
    }
    ARRAY_SORT(&job->parties, compare_parties);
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

bool party_has(const struct party *party, int number)
{
    return is_among(&party->ranks, number);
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
    ARRAY_EACH (party, &job->parties)
        ARRAY_FREE(&party->ranks);
    ARRAY_FREE(&job->parties);
    ARRAY_FREE(&job->culprits);
    ranks_free(&job->ranks);
}
