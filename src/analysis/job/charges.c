#include "analysis/job/charges.h"

#include "analysis/job/rank_findings.h"
#include "analysis/ramp.h"

/* A culprit's rows account for its lag if what they have above its peers' is this much of it. */
static const double enough_of_lag = 0.3;

/* A row with less of that is a loss that all have, and noise. */
static const double least_of_excess = 0.2;

static double part_of(const struct loss *row)
{
    return (row->finding.lost_s - loss_waited_s(row)) / loss_gpu_count(row);
}

static struct loss *row_at(const struct books *books, size_t position)
{
    return &books->explanation->losses.items[position];
}

/*
 * Without a GPU of its own, a rank has a part of its card's time, or of its recording's stand-in's.
 */
static void find_totals(struct books *books, struct idmap *last_by_seat, size_t *earlier)
{
    struct idmap total_by_seat = {0};
    const struct explanation *explanation = books->explanation;
    for (size_t i = 0; i < explanation->gpus.count; i++)
        idmap_put(&total_by_seat,
                  gpu_seat(explanation->gpus.items[i].recording, explanation->gpus.items[i].index),
                  i);
    for (size_t i = 0; i < books->job->ranks.count; i++) {
        const struct rank *rank = &books->job->ranks.items[i];
        uint64_t seat = gpu_seat(rank->recording, rank->gpu);
        seat = idmap_has(&total_by_seat, seat) ? seat : gpu_seat(rank->recording, STAND_IN);
        size_t total = idmap_get(&total_by_seat, seat);
        books->of_rank[i].total = total == IDMAP_NONE ? NULL : &explanation->gpus.items[total];
        earlier[i] = idmap_get(last_by_seat, seat);
        idmap_put(last_by_seat, seat, i);
        double sharers = 1;
        for (size_t other = earlier[i]; other != IDMAP_NONE; other = earlier[other])
            sharers++;
        for (size_t other = i; other != IDMAP_NONE; other = earlier[other])
            books->of_rank[other].weight = 1 / sharers;
    }
    idmap_free(&total_by_seat);
}

bool books_open(struct books *books, struct explanation *explanation, struct job *job)
{
    struct idmap last_by_seat = {0};
    size_t *earlier = calloc(job->ranks.count, sizeof *earlier);
    *books = (struct books){explanation, job, calloc(job->ranks.count, sizeof *books->of_rank)};
    bool is_open = earlier && books->of_rank;
    if (is_open)
        find_totals(books, &last_by_seat, earlier);
    for (size_t position = 0; is_open && position < explanation->losses.count; position++) {
        const struct loss *row = row_at(books, position);
        for (int gpu = STAND_IN; gpu < GPU_LIMIT && row->ranks.count == 0; gpu++) {
            bool is_its = gpu == STAND_IN ? !row->gpus : row->gpus >> gpu & 1;
            for (size_t i = is_its ? idmap_get(&last_by_seat, gpu_seat(row->finding.recording, gpu))
                                   : IDMAP_NONE;
                 i != IDMAP_NONE; i = earlier[i]) {
                struct rank *rank = &job->ranks.items[i];
                enum waiting waiting = finding_waits_for_ranks(&row->finding, rank);
                (void)ARRAY_ADD(&books->of_rank[i].rows, position);
                if (loss_counts(row) && waiting != WAITING_SURELY)
                    *(waiting == WAITING_NOT ? &rank->own_loss_s : &rank->vague_loss_s) +=
                        part_of(row);
            }
        }
    }
    free(earlier);
    idmap_free(&last_by_seat);
    return is_open;
}

static double take_from_row(struct loss *row, double most_s, double waited_s[USE_COUNT])
{
    double taken_s = CLAMP(most_s, 0, part_of(row)), left = 1 - ratio(taken_s, row->finding.lost_s);
    waited_s[row->finding.use] += taken_s;
    row->finding.lost_s -= taken_s;
    row->steady_s *= left;
    row->reach_s *= left;
    row->episode_count = left < 0.5 ? 0 : row->episode_count;
    return taken_s;
}

static double busy_share(const struct rank *rank)
{
    double seconds = 0, busy_s = 0;
    ARRAY_EACH (bucket, &rank->buckets.list) {
        seconds += bucket->seconds;
        busy_s += bucket->busy_s - bucket->slowed_s;
    }
    return ratio(busy_s, seconds);
}

/*
 * It read busy while it waited if it was busier than the others' work needs, or seldom enough idle.
 */
static double busy_waiting_s(const struct books *books, const struct rank *rank, bool is_hang,
                             double least_busy)
{
    double span_s = books->job->span_s, busy = busy_share(rank);
    if (!rank->has_own_gpu)
        return rank->waited_s;
    return is_hang ? rank->stay.busy_s
                   : MAX((busy - least_busy) * span_s,
                         rank->waited_s - MAX((1 - busy) * span_s - rank->lag_s, 0));
}

static void take_from_victim(struct books *books, size_t i, bool is_hang, double least_busy,
                             double waited_s[USE_COUNT])
{
    const struct rank *rank = &books->job->ranks.items[i];
    const struct rank_book *book = &books->of_rank[i];
    double need_s = rank->waited_s * book->weight,
           busy_s = busy_waiting_s(books, rank, is_hang, least_busy) * book->weight;
    for (enum waiting sureness = WAITING_SURELY;
         sureness >= (is_hang ? WAITING_NOT : WAITING_PERHAPS); sureness--) {
        ARRAY_EACH (position, &book->rows) {
            struct loss *row = row_at(books, *position);
            bool is_of_hang = is_hang && findings_are_alike(&row->finding, &rank->hang);
            bool is_in_vain = row->finding.use != USE_IDLE;
            if ((is_of_hang ? WAITING_SURELY : finding_waits_for_ranks(&row->finding, rank)) !=
                    sureness ||
                !loss_counts(row) || (sureness == WAITING_NOT && rank->has_own_gpu))
                continue;
            /* A GPU that reads busy in its waits is idle for some reason of its own. */
            double taken_s = take_from_row(
                row,
                sureness == WAITING_SURELY || !rank->has_own_gpu ? need_s : need_s - MAX(busy_s, 0),
                waited_s);
            need_s -= taken_s;
            busy_s -= is_in_vain ? taken_s : 0;
        }
        if (sureness == WAITING_NOT)
            break;
    }
    if (!book->total)
        return;
    double *uses = book->total->uses;
    enum use use = !is_hang ? USE_COMMUNICATING : rank->has_own_gpu ? USE_STUCK : USE_IDLE;
    double moved_s = CLAMP(MIN(need_s, busy_s), 0, uses[USE_WORKING]);
    uses[USE_WORKING] -= moved_s;
    uses[use] += moved_s;
    waited_s[use] += moved_s;
}

/* Where there is no GPU and no progress, what the ranks do between their waits is the work. */
static void judge_stand_ins(struct books *books)
{
    for (size_t i = 0; i < books->job->ranks.count; i++) {
        struct gpu_total *total = books->of_rank[i].total;
        if (!total || total->index != STAND_IN ||
            (total->is_in_play && total->uses[USE_WORKING] > total->uses[USE_UNMEASURED]))
            continue;
        double seconds = MIN(books->of_rank[i].weight * (books->job->span_s + books->job->hang_s),
                             total->uses[USE_UNMEASURED]);
        total->uses[USE_UNMEASURED] -= seconds;
        total->uses[USE_WORKING] += seconds;
    }
    for (size_t i = 0; i < books->job->ranks.count; i++)
        if (books->of_rank[i].total)
            books->of_rank[i].total->is_in_play |= books->of_rank[i].total->uses[USE_WORKING] > 0;
}

/* The mean, over the ranks that are no culprits, of each kind of loss. */
struct usual {
    struct idmap position_by_kind;
    ARRAY(double) seconds;
    size_t peers;
};

static struct usual usual_of(const struct books *books)
{
    struct usual usual = {0};
    for (size_t i = 0; i < books->job->ranks.count; i++) {
        if (books->job->ranks.items[i].standing == STANDING_CULPRIT)
            continue;
        usual.peers++;
        ARRAY_EACH (position, &books->of_rank[i].rows) {
            uint64_t kind = finding_kind(&row_at(books, *position)->finding);
            if (!idmap_has(&usual.position_by_kind, kind) && ARRAY_PUSH(&usual.seconds))
                idmap_put(&usual.position_by_kind, kind, usual.seconds.count - 1);
            size_t known = idmap_get(&usual.position_by_kind, kind);
            if (known < usual.seconds.count)
                usual.seconds.items[known] += part_of(row_at(books, *position));
        }
    }
    return usual;
}

static double excess_of(const struct usual *usual, const struct loss *row, const struct rank *rank,
                        bool is_hang)
{
    size_t known = idmap_get(&usual->position_by_kind, finding_kind(&row->finding));
    if (is_hang)
        return rank->hang.seconds > 0 && findings_are_alike(&row->finding, &rank->hang)
                   ? part_of(row)
                   : 0;
    if (!rank->has_own_gpu || !loss_counts(row) ||
        finding_waits_for_ranks(&row->finding, rank) == WAITING_SURELY)
        return 0;
    return MAX(part_of(row) -
                   (known == IDMAP_NONE ? 0 : usual->seconds.items[known] / (double)usual->peers),
               0);
}

static void give(struct loss *row, const double waited_s[USE_COUNT], double share, int waiters,
                 bool is_hang)
{
    for (enum use use = 0; use < USE_COUNT; use++) {
        double seconds = share * waited_s[use];
        row->waited_s[use] += seconds;
        row->steady_s +=
            is_hang ? 0
                    : seconds * (row->finding.lost_s > 0 ? row->steady_s / row->finding.lost_s : 1);
        row->finding.lost_s += seconds;
    }
    row->waiters = MAX(row->waiters, waiters);
}

/* A row with no time of its own, for a rank whose GPU shows nothing of why it was late. */
static struct loss *add_row(struct books *books, struct finding finding,
                            const double waited_s[USE_COUNT])
{
    for (enum use use = USE_SLOWED; use <= USE_IDLE; use++)
        finding.use =
            use == USE_SLOWED || waited_s[use] > waited_s[finding.use] ? use : finding.use;
    struct loss row = {finding, .gpus = finding.gpu >= 0 ? UINT64_C(1) << finding.gpu : 0};
    loss_list *rows = &books->explanation->losses;
    return ARRAY_ADD(rows, row) ? &rows->items[rows->count - 1] : NULL;
}

/*
 * The other ranks are a better reference than its own past, for a loss that was left without a
 * line, or with the one where the ranks meet.
 */
static void locate_by_peers(struct books *books, size_t i)
{
    const struct rank *rank = &books->job->ranks.items[i];
    struct finding by_peers = rank_lag_finding(books->job, rank, books->explanation->sites);
    if (!code_profile_site(&by_peers.code))
        return;
    ARRAY_EACH (position, &books->of_rank[i].rows) {
        struct loss *row = row_at(books, *position);
        const struct site *site = code_profile_site(&row->finding.code);
        bool is_vague =
            row->finding.root_cause == CAUSE_UNKNOWN || row->finding.root_cause == CAUSE_LOCK_WAIT;
        bool is_misplaced = site && site_routine(site) != ROUTINE_GPU_WAIT
                                ? peers_wait_at(books->job, rank, books->explanation->sites, site)
                                : is_vague;
        if (!loss_counts(row) || row->finding.use != USE_IDLE || loss_gpu_count(row) > 1 ||
            !is_misplaced)
            continue;
        finding_take_cause(&row->finding, &by_peers);
        *row = (struct loss){row->finding, .gpus = row->gpus, .steady_s = row->finding.lost_s};
    }
}

/* Only a trace says how long each GPU really worked. */
static bool may_be_slower(const struct books *books, size_t i)
{
    const struct gpu_total *own = books->of_rank[i].total;
    double peers_s = 0, peers = (double)books->job->ranks.count - 1;
    if (!own || !format_is_trace(books->explanation->format))
        return true;
    for (size_t peer = 0; peer < books->job->ranks.count; peer++)
        if (peer != i && books->of_rank[peer].total)
            peers_s += books->of_rank[peer].total->uses[USE_WORKING];
    return own->uses[USE_WORKING] - ratio(peers_s, peers) >=
           enough_of_lag * books->job->ranks.items[i].lag_s;
}

static void charge_culprit(struct books *books, const struct usual *usual, size_t i,
                           const double waited_s[USE_COUNT], double share, int waiters,
                           bool is_hang)
{
    const struct rank *rank = &books->job->ranks.items[i];
    const struct rank_book *book = &books->of_rank[i];
    double most_s = 0, all_s = 0;
    if (!is_hang && rank->has_own_gpu)
        locate_by_peers(books, i);
    ARRAY_EACH (position, &book->rows)
        most_s = MAX(most_s, excess_of(usual, row_at(books, *position), rank, is_hang));
    ARRAY_EACH (position, &book->rows) {
        double excess_s = excess_of(usual, row_at(books, *position), rank, is_hang);
        all_s += excess_s >= least_of_excess * most_s ? excess_s : 0;
    }
    if (all_s > 0 &&
        (is_hang || all_s >= enough_of_lag * rank->lag_s || !may_be_slower(books, i))) {
        ARRAY_EACH (position, &book->rows) {
            double excess_s = excess_of(usual, row_at(books, *position), rank, is_hang);
            if (excess_s >= least_of_excess * most_s)
                give(row_at(books, *position), waited_s, share * excess_s / all_s, waiters,
                     is_hang);
        }
        return;
    }
    const struct sites *sites = books->explanation->sites;
    struct loss *row = add_row(books,
                               is_hang             ? rank_hang_finding(rank, sites)
                               : rank->has_own_gpu ? rank_slower_gpu_finding(books->job, rank)
                                                   : rank_lag_finding(books->job, rank, sites),
                               waited_s);
    if (!row)
        return;
    give(row, waited_s, share, waiters, is_hang);
    (void)ARRAY_ADD(&books->of_rank[i].rows, books->explanation->losses.count - 1);
}

struct finding books_charge(struct books *books, bool is_hang)
{
    struct job *job = books->job;
    double waited_s[USE_COUNT] = {0}, caused_s = 0, least_busy = 1;
    const struct rank *latest = NULL, *waiter = NULL;
    int waiters = 0;
    ARRAY_EACH (rank, &job->ranks) {
        bool is_culprit = rank->standing == STANDING_CULPRIT;
        caused_s += is_culprit ? rank->caused_s : 0;
        least_busy = is_culprit && !is_hang ? MIN(least_busy, busy_share(rank)) : least_busy;
        latest = is_culprit && (!latest || rank->caused_s > latest->caused_s) ? rank : latest;
        waiter = rank->standing == STANDING_VICTIM && (!waiter || rank->lag_s > waiter->lag_s)
                     ? rank
                     : waiter;
        waiters += rank->standing == STANDING_VICTIM;
    }
    /* Ranks that all stand in some code of their own wait for nobody. */
    bool has_cause =
        latest || (is_hang && waiter &&
                   (place_waits_for_ranks(&waiter->stay.place) || job->culprits.count > 0));
    if (has_cause) {
        struct usual usual = usual_of(books);
        judge_stand_ins(books);
        for (size_t i = 0; i < job->ranks.count; i++) {
            /* A stand-in has no idle time but what is booked here. */
            struct rank *rank = &job->ranks.items[i];
            if (is_hang && !rank->has_own_gpu && rank->standing == STANDING_CULPRIT)
                rank->waited_s = job->hang_s;
            if (rank->waited_s > 0)
                take_from_victim(books, i, is_hang, least_busy, waited_s);
        }
        waiters = job->takes_turns && !is_hang ? (int)job->ranks.count - 1 : waiters;
        for (size_t i = 0; i < job->ranks.count; i++) {
            const struct rank *rank = &job->ranks.items[i];
            if (latest ? rank->standing == STANDING_CULPRIT : rank == waiter)
                charge_culprit(books, &usual, i, waited_s,
                               latest ? ratio(rank->caused_s, caused_s) : 1, latest ? waiters : 0,
                               is_hang);
        }
        idmap_free(&usual.position_by_kind);
        ARRAY_FREE(&usual.seconds);
    }
    latest = latest ? latest : waiter;
    return is_hang && latest ? rank_hang_finding(latest, books->explanation->sites)
                             : (struct finding){0};
}

void books_close(struct books *books)
{
    for (size_t i = 0; books->of_rank && i < books->job->ranks.count; i++)
        ARRAY_FREE(&books->of_rank[i].rows);
    free(books->of_rank);
}
