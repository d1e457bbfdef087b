#include "analysis/job/rank_rows.h"

#include "analysis/job/rank_findings.h"

enum {
    CULPRITS_APART = 2 /* so many have a row each */
};

/* A rank with less of the worst one's loss does not share its fault. */
static const double least_of_worst = 0.1;

struct claim {
    uint64_t kind;
    size_t row, rank;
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
    double reach_s =
        MAX(row->reach_s, row->finding.lost_s) + MAX(more->reach_s, more->finding.lost_s);
    more->largest_part_s = 0;
    loss_merge(row, more);
    for (enum use use = 0; use < USE_COUNT; use++)
        row->waited_s[use] += more->waited_s[use];
    row->reach_s = reach_s;
    *more = (struct loss){0};
}

/* Makes one row of those that are claimed. */
static void unite(struct books *books, const struct claim *claims, size_t count)
{
    number_list *pool = &books->explanation->row_ranks;
    struct loss *rows = books->explanation->losses.items, *row = &rows[claims->row];
    const struct rank *ranks = books->job->ranks.items;
    struct rank_span span = {pool->count, 0, books->job->ranks.count, ranks[claims->rank].host};
    int gpu_count = 0;
    for (size_t i = 0; i < count; i++)
        row = rows[claims[i].row].finding.lost_s > row->finding.lost_s ? &rows[claims[i].row] : row;
    for (size_t i = 0; i < count; i++) {
        const struct rank *rank = &ranks[claims[i].rank];
        if (&rows[claims[i].row] != row && rows[claims[i].row].finding.lost_s > 0)
            merge(row, &rows[claims[i].row]);
        if ((i > 0 && claims[i].rank == claims[i - 1].rank) || !ARRAY_ADD(pool, rank->id.number))
            continue;
        span.count++;
        span.host = rank->host == span.host ? span.host : -1;
        gpu_count += rank->has_own_gpu;
    }
    row->ranks = span;
    row->gpu_count = MAX(gpu_count, __builtin_popcountll(row->gpus));
}

static void label_kind(struct books *books, const struct claim *claims, size_t count)
{
    const struct loss *first = &books->explanation->losses.items[claims->row];
    size_t ranks = 0;
    for (size_t i = 0; i < count; i++)
        ranks += i == 0 || claims[i].rank != claims[i - 1].rank;
    bool is_common = ranks > CULPRITS_APART || loss_gpu_count(first) > 1 ||
                     (ranks == books->job->ranks.count && first->waiters == 0);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && (is_common || claims[end].rank == claims[start].rank))
            end++;
        unite(books, &claims[start], end - start);
    }
}

/* Alone, a GPU's account takes a wait in a collective for one on a lock or on the network. */
static void name_wait(struct finding *finding, const struct job *job, const struct rank *rank)
{
    if (job->bond != BOND_SEEN || finding->chain_length == 0 || finding->basis == BASIS_TRACED ||
        finding->use == USE_STUCK || finding_waits_for_ranks(finding, rank) != WAITING_SURELY)
        return;
    if (finding->chain_length > 1)
        code_profile_set(&finding->code, finding->code.sites,
                         &(struct code_share){finding->code.waiter, 1, 1}, 1);
    finding->chain_length = 1;
    finding->target = (struct wait_target){0};
    finding_end_with(finding, CAUSE_COMMUNICATION_BOUND);
    finding->detail = job->is_pipeline ? DETAIL_PIPELINE : DETAIL_NONE;
}

static double seconds_of(const struct books *books, const struct claim *claim)
{
    const struct loss *row = &books->explanation->losses.items[claim->row];
    return row->finding.lost_s / loss_gpu_count(row);
}

/* Puts the slight ones last, and gives how many the others are. */
static size_t set_slight_apart(const struct books *books, struct claim *claims, size_t count)
{
    double most_s = 0;
    size_t others = 0;
    for (size_t i = 0; i < count; i++)
        most_s = MAX(most_s, seconds_of(books, &claims[i]));
    for (size_t i = 0; i < count; i++) {
        claims[i].kind = seconds_of(books, &claims[i]) < least_of_worst * most_s;
        others += !claims[i].kind;
    }
    array_sort(claims, count, sizeof *claims, compare_claims);
    return others;
}

void books_label_rows(struct books *books)
{
    ARRAY(struct claim) claims = {0};
    for (size_t i = 0; i < books->job->ranks.count; i++) {
        const struct rank *rank = &books->job->ranks.items[i];
        ARRAY_EACH (position, &books->of_rank[i].rows) {
            struct loss *row = &books->explanation->losses.items[*position];
            if (row->waiters == 0)
                name_wait(&row->finding, books->job, rank);
            bool is_its =
                rank->has_own_gpu || books->of_rank[i].weight >= 1 ||
                (row->finding.chain_length > 0 && row->finding.chain->who.pid == rank->who.pid) ||
                row->finding.culprit.pid == rank->who.pid;
            if (is_its && row->finding.lost_s > 0)
                (void)ARRAY_ADD(
                    &claims,
                    (struct claim){finding_kind(&row->finding) + (row->waiters > 0), *position, i});
        }
    }
    ARRAY_SORT(&claims, compare_claims);
    for (size_t first = 0, end = 0; first < claims.count; first = end) {
        while (end < claims.count && claims.items[end].kind == claims.items[first].kind)
            end++;
        size_t slight = first + set_slight_apart(books, &claims.items[first], end - first);
        label_kind(books, &claims.items[first], slight - first);
        if (slight < end)
            label_kind(books, &claims.items[slight], end - slight);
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
        if (is_its && rank->standing != STANDING_CULPRIT)
            name_wait(episode, job, rank);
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
