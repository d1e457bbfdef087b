#include "analysis/job/rank_rows.h"

#include "analysis/job/rank_findings.h"

enum {
    CULPRITS_APART = 2 /* so many have a row each */
};

struct claim {
    uint64_t kind;
    size_t row, rank;
    double lost_s;
};

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return a->kind != b->kind   ? COMPARE(a->kind, b->kind)
           : a->rank != b->rank ? COMPARE(a->rank, b->rank)
                                : COMPARE(a->row, b->row);
}

static void merge(struct loss *row, struct loss *more)
{
    int gpu_count = loss_gpu_count(row) + loss_gpu_count(more);
    double reach_s =
        MAX(row->reach_s, row->finding.lost_s) + MAX(more->reach_s, more->finding.lost_s);
    more->largest_part_s = 0;
    loss_merge(row, more);
    for (enum use use = 0; use < USE_COUNT; use++)
        row->waited_s[use] += more->waited_s[use];
    row->gpu_count = gpu_count;
    row->reach_s = reach_s;
    *more = (struct loss){0};
}

static void label(struct books *books, const struct claim *claims, size_t count, size_t position)
{
    number_list *pool = &books->explanation->row_ranks;
    struct loss *row = &books->explanation->losses.items[position];
    const struct rank *ranks = books->job->ranks.items;
    row->ranks =
        (struct rank_span){pool->count, 0, books->job->ranks.count, ranks[claims->rank].host};
    for (size_t i = 0; i < count; i++) {
        const struct rank *rank = &ranks[claims[i].rank];
        if ((i == 0 || claims[i].rank != claims[i - 1].rank) && ARRAY_ADD(pool, rank->id.number))
            row->ranks.count++;
        row->ranks.host = rank->host == row->ranks.host ? rank->host : -1;
    }
}

static void label_kind(struct books *books, const struct claim *claims, size_t count)
{
    struct loss *rows = books->explanation->losses.items;
    const struct claim *largest = claims;
    size_t ranks = 0;
    for (size_t i = 0; i < count; i++) {
        largest = claims[i].lost_s > largest->lost_s ? &claims[i] : largest;
        ranks += i == 0 || claims[i].rank != claims[i - 1].rank;
    }
    bool is_common = ranks > CULPRITS_APART ||
                     (ranks == books->job->ranks.count && rows[largest->row].waiters == 0);
    for (size_t i = 0; i < count; i++) {
        struct loss *row = &rows[claims[i].row];
        size_t sharers = 1;
        while (i + sharers < count && claims[i + sharers].row == claims[i].row)
            sharers++;
        if (is_common && claims[i].row != largest->row && row->finding.lost_s > 0)
            merge(&rows[largest->row], row);
        else if (!is_common && row->ranks.count == 0)
            label(books, &claims[i], sharers, claims[i].row);
    }
    if (is_common)
        label(books, claims, count, largest->row);
}

void books_label_rows(struct books *books)
{
    ARRAY(struct claim) claims = {0};
    for (size_t i = 0; i < books->job->ranks.count; i++) {
        const struct rank *rank = &books->job->ranks.items[i];
        ARRAY_EACH (position, &books->of_rank[i].rows) {
            const struct loss *row = &books->explanation->losses.items[*position];
            bool is_its =
                rank->has_own_gpu || books->of_rank[i].weight >= 1 ||
                (row->finding.chain_length > 0 && row->finding.chain->who.pid == rank->who.pid) ||
                row->finding.culprit.pid == rank->who.pid;
            if (is_its && row->finding.lost_s > 0)
                (void)ARRAY_ADD(&claims,
                                (struct claim){finding_kind(&row->finding) + (row->waiters > 0),
                                               *position, i, row->finding.lost_s});
        }
    }
    ARRAY_SORT(&claims, compare_claims);
    for (size_t first = 0, end = 0; first < claims.count; first = end) {
        while (end < claims.count && claims.items[end].kind == claims.items[first].kind)
            end++;
        label_kind(books, &claims.items[first], end - first);
    }
    ARRAY_FREE(&claims);
}

void job_label_episodes(const struct job *job, struct explanation *explanation)
{
    struct idmap rank_by_gpu = {0};
    size_t kept = 0;
    for (size_t i = 0; i < job->ranks.count; i++)
        if (job->ranks.items[i].has_own_gpu)
            idmap_put(&rank_by_gpu,
                      gpu_seat(job->ranks.items[i].recording, job->ranks.items[i].gpu), i);
    ARRAY_EACH (episode, &explanation->episodes) {
        size_t i = idmap_get(&rank_by_gpu, gpu_seat(episode->recording, episode->gpu));
        const struct rank *rank = i == IDMAP_NONE ? NULL : &job->ranks.items[i];
        bool is_its =
            rank && episode->start_ns <= rank->last_ns && episode->end_ns >= rank->first_ns;
        episode->rank_plus_one = is_its ? rank->id.number + 1 : episode->rank_plus_one;
        if (is_its && job->culprits.count > 0 && rank->standing == STANDING_VICTIM &&
            rank->lag_s <= 0 &&
            finding_waits_for_ranks(episode, rank) >=
                (job->has_named_waits ? WAITING_SURELY : WAITING_PERHAPS))
            explanation->episode_count--;
        else
            memmove(&explanation->episodes.items[kept++], episode, sizeof *episode);
    }
    explanation->episodes.count = kept;
    idmap_free(&rank_by_gpu);
}
