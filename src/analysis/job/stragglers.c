#include "analysis/job/stragglers.h"

#include "analysis/account/candidate_stall.h"
#include "analysis/explanation.h"
#include "analysis/job/lags.h"
#include "analysis/ramp.h"
#include "base/median.h"

/* A rank's own losses account for its lag if they are this much of it. */
static const double enough_of_lag = 0.4;

/* Of ranks that take turns, one is named if it has this much of the worst one's lag. */
static const double least_turn = 0.25;

/* Some rank is always the last. Steps that only vary keep the others waiting for less than this. */
static const double least_turns = 0.2;

/* A sign that is less sure must account for this many times as much. */
static const double clearly_more = 1.3;

/*
 * Where the others' waits have a name or keep their GPUs busy, one without either is the rank's
 * own.
 */
static double loss_of(const struct job *job, const struct rank *rank, enum sign sign)
{
    bool is_own =
        sign == SIGN_NAMED || (sign == SIGN_LOAD && (rank->has_nccl || job->has_named_waits));
    return rank->own_loss_s + (is_own ? rank->vague_loss_s : 0);
}

static double usual_loss_s(const struct job *job, enum sign sign)
{
    ARRAY(double) losses = {0};
    ARRAY_EACH (rank, &job->ranks)
        (void)ARRAY_ADD(&losses, loss_of(job, rank, sign));
    double usual_s = lower_median(losses.items, losses.count);
    ARRAY_FREE(&losses);
    return usual_s;
}

/* A pipeline's stages differ by design, so one that only has more to do is not at fault. */
static bool is_at_fault(const struct job *job, const struct rank *rank, enum sign sign,
                        double lag_s, double loss_s)
{
    if (rank->has_own_gpu && loss_s >= enough_of_lag * lag_s)
        return true;
    return !job->is_pipeline && (rank->has_own_gpu ? sign == SIGN_NAMED && job->has_named_waits
                                                   : job->bond == BOND_SEEN || job->launcher);
}

static void pick(const struct job *job, struct lags *lags, enum sign sign)
{
    double usual_s = usual_loss_s(job, sign), bouts_s = 0, most_s = 0;
    for (size_t i = 0; i < lags->rank_count; i++) {
        const struct rank *rank = &job->ranks.items[i];
        struct lag *lag = &lags->of_rank[i];
        double loss_s = loss_of(job, rank, sign);
        bool is_uneven = lag->steady_s > 0;
        lag->is_late = is_uneven && is_at_fault(job, rank, sign, lag->steady_s, loss_s - usual_s);
        lag->steady_s = lag->is_late ? lag->steady_s : 0;
        bool stalls = lag->longest_s >= SHORTEST_STOP_S && !rank->has_own_gpu &&
                      lag->bouts_s < lags->span_s / 2;
        if (!lag->is_late && !(stalls && job->bond == BOND_SEEN) &&
            (is_uneven || !is_at_fault(job, rank, sign, lag->bouts_s, loss_s)))
            lag->bouts_s = lag->longest_s = 0;
        bouts_s += lag->is_late ? 0 : lag->bouts_s;
        most_s = MAX(most_s, lag->bouts_s);
    }
    for (struct lag *lag = lags->of_rank; lag < lags->of_rank + lags->rank_count; lag++)
        lag->is_late |= lag->longest_s >= SHORTEST_STOP_S ||
                        (bouts_s >= LOSING_SHARE * lags->span_s &&
                         lag->bouts_s >= least_turn * most_s && lag->bouts_s > 0);
}

static bool can_show(const struct job *job, enum sign sign)
{
    bool has_named = false, all_have_gpus = true;
    ARRAY_EACH (rank, &job->ranks) {
        all_have_gpus &= rank->has_own_gpu;
        ARRAY_EACH (bucket, &rank->buckets.list)
            has_named |= bucket->named_s > 0;
    }
    return sign == SIGN_NAMED  ? has_named
           : sign == SIGN_LOAD ? all_have_gpus && job->bond == BOND_SEEN
                               : !job->has_named_waits;
}

static void take_lags(struct job *job, const struct lags *lags)
{
    job->has_stalled = job->takes_turns = false;
    job->span_s = lags->span_s;
    for (size_t i = 0; i < lags->rank_count; i++) {
        const struct lag *lag = &lags->of_rank[i];
        struct rank *rank = &job->ranks.items[i];
        rank->standing = lag->is_late ? STANDING_CULPRIT : STANDING_VICTIM;
        rank->lag_s = !lag->is_late ? 0 : lag->steady_s > 0 ? lag->steady_s : lag->bouts_s;
        rank->caused_s = lag->caused_s;
        rank->waited_s = lag->waited_s;
        job->has_stalled |= lag->is_late && lag->longest_s >= SHORTEST_STOP_S;
    }
}

/* Its time as the last to arrive, if that is enough to name it for. */
static double turn_s(const struct job *job, const struct rank *rank, double most_s)
{
    bool is_named =
        rank->awaited_s >= least_turn * most_s &&
        (!rank->has_own_gpu || loss_of(job, rank, SIGN_NAMED) >= enough_of_lag * rank->awaited_s);
    return is_named ? rank->awaited_s : 0;
}

/*
 * Turns that are shorter than a bucket show only in the samples that the recorder took together.
 */
static void find_short_turns(struct job *job, double neighbour_s)
{
    double most_s = 0, turns_s = 0;
    size_t known = 0, found = 0;
    ARRAY_EACH (rank, &job->ranks)
        most_s = MAX(most_s, rank->awaited_s);
    ARRAY_EACH (rank, &job->ranks) {
        turns_s += turn_s(job, rank, most_s);
        known += rank->standing == STANDING_CULPRIT;
        found += turn_s(job, rank, most_s) > 0;
    }
    /* Each host has a last to arrive. */
    turns_s /= job->host_count;
    if (job->is_pipeline || job->span_s <= 0 || found <= MAX(known, 1) ||
        turns_s < least_turns * job->span_s ||
        turns_s * (double)(job->ranks.count - 1) < clearly_more * neighbour_s)
        return;
    ARRAY_EACH (rank, &job->ranks) {
        rank->lag_s = turn_s(job, rank, most_s);
        rank->caused_s = rank->lag_s / job->host_count;
        rank->standing = rank->lag_s > 0 ? STANDING_CULPRIT : STANDING_VICTIM;
        rank->waited_s = MIN(turns_s - rank->caused_s, rank_stance_s(rank, STANCE_COLLECTIVE));
    }
}

void job_find_stragglers(struct job *job)
{
    double most_s = 0;
    ARRAY_EACH (rank, &job->ranks)
        if (rank->is_serving)
            return;
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++) {
        struct lags lags = {0};
        if (can_show(job, sign) && lags_measure(&lags, job, sign)) {
            pick(job, &lags, sign);
            double waited_s = lags_charge(&lags);
            job->span_s = most_s > 0 ? job->span_s : lags.span_s;
            if (waited_s > clearly_more * most_s) {
                take_lags(job, &lags);
                most_s = waited_s;
            }
        }
        lags_free(&lags);
    }
    find_short_turns(job, most_s);
    double caused_s = 0, longest_lag_s = 0;
    ARRAY_EACH (rank, &job->ranks) {
        caused_s += rank->caused_s;
        longest_lag_s = MAX(longest_lag_s, rank->lag_s);
    }
    job->waited_share = MIN(ratio(caused_s, job->span_s), 1);
    job->takes_turns = caused_s > (1 + enough_of_lag) * longest_lag_s;
}
