#include "analysis/job/standstill.h"

#include <math.h>

#include "analysis/account/hang.h"
#include "analysis/job/deaths.h"
#include "analysis/ramp.h"
#include "base/clock.h"
#include "base/idmap.h"

/* A GPU whose load is at least this, with no sign of work, is in a kernel that waits. */
static const double waiting_load = 0.9;

/* A second. A signal or a timeout wakes a thread now and then. */
static const double stray_wakes = 0.4;

enum {
    UNSEEN_LIMIT = 1 << 17,
    TIED_LIMIT = 64, /* so many ranks are asked to break a tie */
};

/* From the likeliest culprit to the surest victim. */
enum posture {
    POSTURE_ENDED,
    POSTURE_FAULTY_GPU,
    POSTURE_OWN,
    POSTURE_BLOCKED,
    POSTURE_ON_GPU,
    POSTURE_NAMED,
    POSTURE_AT_WORK, /* these two are neither */
    POSTURE_FOLLOWED,
    POSTURE_COUNT,
};

struct census {
    struct job *job;
    const struct rank *first_ended;
    size_t counts[POSTURE_COUNT];
    ARRAY(enum posture) postures;
};

static double still_s(const struct rank *rank)
{
    return MAX(rank->stay.seconds, rank->hang.seconds);
}

static struct place place_of(const struct rank *rank)
{
    if (rank->stay.seconds > 0 && (rank->stay.place.site || rank->hang.chain_length == 0))
        return rank->stay.place;
    return rank->last_place.site || rank->hang.chain_length == 0
               ? rank->last_place
               : place_of_wait(rank->hang.chain->kind);
}

static enum posture posture_of(const struct census *census, const struct rank *rank)
{
    struct place place = place_of(rank);
    if (rank_had_fault(rank, rank->last_ns - (int64_t)(still_s(rank) * NS_PER_S)))
        return POSTURE_FAULTY_GPU;
    if (rank->end_ns && rank->stay.seconds < SHORTEST_HANG_S && rank->hang.seconds <= 0)
        return rank_ended_with(census->job, rank, census->first_ended) ? POSTURE_ENDED
                                                                       : POSTURE_FOLLOWED;
    if (still_s(rank) <= 0)
        return rank->is_astir || place_waits_for_ranks(&place) ? POSTURE_AT_WORK : POSTURE_OWN;
    if (place_waits_for_ranks(&place))
        return POSTURE_NAMED;
    if (rank->has_own_gpu && (rank->hang.use == USE_STUCK ||
                              ratio(rank->stay.busy_s, rank->stay.seconds) >= waiting_load))
        return POSTURE_ON_GPU;
    return place.stance == STANCE_BLOCKED ? POSTURE_BLOCKED : POSTURE_OWN;
}

static bool has_stood_long(const struct rank *rank)
{
    return wait_is_a_hang(rank->stay.seconds, rank->longest_stay_s,
                          rank->end_ns ? INFINITY : rank->watched_s);
}

/* Every step wakes every rank, so one that has slept through its stay shows that there was none. */
static bool is_motionless(const struct rank *rank)
{
    return has_stood_long(rank) && rank->stay.place.kind > WAIT_QUEUED &&
           rank->stay.wakes <= stray_wakes * rank->stay.seconds;
}

/*
 * A GPU's account cannot tell a rank that spins in a collective from one that works, nor has every
 * rank a GPU. A rank that polls looks like one that waits for most of each step, unless all stand
 * still.
 */
static bool shows_hang(const struct census *census)
{
    const struct job *job = census->job;
    size_t standing = 0, motionless = 0, polling = 0, blocked = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = &job->ranks.items[i];
        enum posture posture = census->postures.items[i];
        enum wait_kind kind = rank->stay.place.kind;
        if (rank->hang.seconds > 0 || (posture == POSTURE_NAMED && is_motionless(rank)))
            return true;
        standing += has_stood_long(rank) || rank->end_ns;
        motionless += is_motionless(rank) || posture == POSTURE_ENDED ||
                      (rank->has_own_gpu && rank->stay.busy_s <= 0);
        polling += has_stood_long(rank) && posture == POSTURE_NAMED &&
                   (kind == WAIT_RUNNING || cause_of_wait(kind) == CAUSE_SLEEPING);
        blocked += has_stood_long(rank) && (posture >= POSTURE_BLOCKED || is_motionless(rank)) &&
                   (posture != POSTURE_ON_GPU || census->counts[POSTURE_ON_GPU] < job->ranks.count);
    }
    return standing == job->ranks.count && (polling > 0 || (motionless > 0 && blocked > 0)) &&
           (job->launcher || job->bond == BOND_SEEN);
}

bool job_keeps_moving(const struct job *job)
{
    ARRAY_EACH (rank, &job->ranks)
        if (is_motionless(rank) || rank->is_serving)
            return false;
    return true;
}

/* The place that most ranks of those postures share. */
struct crowd {
    struct place place;
    size_t count, runner_up, all;
};

static struct crowd crowd_of(const struct census *census, enum posture least, enum posture most)
{
    struct crowd crowd = {0};
    struct idmap counts = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < census->postures.count; i++) {
            struct place place = place_of(&census->job->ranks.items[i]);
            size_t count = idmap_has(&counts, place.key) ? idmap_get(&counts, place.key) : 0;
            if (census->postures.items[i] < least || census->postures.items[i] > most)
                continue;
            if (pass == 0) {
                idmap_put(&counts, place.key, ++count);
                crowd = count > crowd.count ? (struct crowd){place, count, 0, crowd.all} : crowd;
                crowd.all++;
            } else if (place.key != crowd.place.key) {
                crowd.runner_up = MAX(crowd.runner_up, count);
            }
        }
    }
    idmap_free(&counts);
    return crowd;
}

/* Between groups of one size: the one that is where the ranks have always met is in the right. */
static bool is_usual(const struct job *job, const struct place *place)
{
    ARRAY_EACH (rank, &job->ranks)
        if (place_of(rank).key != place->key && rank_place_s(rank, place->key) > 0)
            return true;
    return false;
}

/* A futex is within one process, unless a library's thread waits behind it. */
static bool reaches_out(const struct place *place)
{
    return place->kind != WAIT_FUTEX;
}

/*
 * Who is a culprit: all below a posture, and those of that posture who are not at the victims'
 * place.
 */
struct ruling {
    enum posture waiting;
    bool goes_by_place;
    uint64_t key; /* 0 where any of them may be in the wrong */
    bool is_mismatch;
};

static uint64_t break_tie(const struct census *census, enum posture posture)
{
    for (int by_habit = 1; by_habit >= 0; by_habit--) {
        uint64_t key = 0;
        bool is_one = true;
        for (size_t i = 0; i < census->postures.count && i < TIED_LIMIT; i++) {
            struct place place = place_of(&census->job->ranks.items[i]);
            if (census->postures.items[i] != posture ||
                !(by_habit ? is_usual(census->job, &place)
                           : posture == POSTURE_BLOCKED && reaches_out(&place)))
                continue;
            is_one &= !key || key == place.key;
            key = place.key;
        }
        if (key && is_one)
            return key;
    }
    return 0;
}

static struct ruling rule_among_waiters(const struct census *census)
{
    const size_t *counts = census->counts;
    if (counts[POSTURE_NAMED] >= counts[POSTURE_ON_GPU] && counts[POSTURE_ON_GPU] > 0)
        return (struct ruling){.waiting = POSTURE_NAMED};
    enum posture posture = counts[POSTURE_ON_GPU] ? POSTURE_ON_GPU : POSTURE_NAMED;
    struct crowd crowd = crowd_of(census, POSTURE_ON_GPU, POSTURE_NAMED);
    /* A pipeline's stages wait at different lines, and so do hosts that ran ahead of their GPUs. */
    bool is_telling = posture == POSTURE_NAMED
                          ? crowd.place.stance != STANCE_POINT_TO_POINT ||
                                !census->job->is_pipeline || crowd.count > crowd.runner_up + 1
                          : crowd.place.site && 4 * crowd.count >= 3 * crowd.all;
    if (crowd.runner_up == 0 || !is_telling)
        return (struct ruling){.waiting = POSTURE_ON_GPU};
    return (struct ruling){
        POSTURE_ON_GPU, true,
        crowd.count > crowd.runner_up ? crowd.place.key : break_tie(census, posture), true};
}

static struct ruling rule_without_names(const struct census *census)
{
    const size_t *counts = census->counts;
    struct crowd crowd = crowd_of(census, POSTURE_OWN, POSTURE_BLOCKED);
    bool is_majority = 2 * crowd.count > crowd.all;
    if (counts[POSTURE_ENDED] + counts[POSTURE_FAULTY_GPU] > 0 || crowd.runner_up == 0)
        return (struct ruling){.waiting = POSTURE_OWN};
    /* Ranks that poll for each other sleep, or spin. */
    if (is_majority && (crowd.place.stance == STANCE_BLOCKED || crowd.place.kind == WAIT_SLEEP ||
                        counts[POSTURE_BLOCKED] == 0))
        return (struct ruling){POSTURE_OWN, true, .key = crowd.place.key};
    if (counts[POSTURE_OWN] > 0 && counts[POSTURE_BLOCKED] > 0)
        return (struct ruling){.waiting = POSTURE_BLOCKED};
    uint64_t key =
        crowd.count > crowd.runner_up ? crowd.place.key : break_tie(census, POSTURE_BLOCKED);
    return (struct ruling){POSTURE_OWN, key != 0, .key = key};
}

static struct ruling rule(const struct census *census)
{
    const size_t *counts = census->counts;
    if (counts[POSTURE_NAMED] + counts[POSTURE_ON_GPU] == 0)
        return rule_without_names(census);
    /* A death or a card's fault is reason enough for every other wait. */
    if (counts[POSTURE_ENDED] + counts[POSTURE_FAULTY_GPU] > 0)
        return (struct ruling){.waiting = POSTURE_OWN};
    if (counts[POSTURE_OWN] + counts[POSTURE_BLOCKED] > 0)
        return (struct ruling){.waiting = POSTURE_ON_GPU};
    return counts[POSTURE_AT_WORK] > 0 ? (struct ruling){.waiting = POSTURE_ON_GPU}
                                       : rule_among_waiters(census);
}

/* Whether a neighbour's variables put that rank on a host whose ranks have all been seen. */
static bool lacks_local_rank(const struct job *job, int number)
{
    const struct rank *near = NULL;
    for (int distance = 1; !near && distance < GPU_LIMIT; distance++) {
        for (int side = -1; side <= 1 && !near; side += 2) {
            const struct rank *rank = job_rank(job, number + side * distance);
            int local = rank ? rank->id.local_number - side * distance : -1;
            near = rank && rank->has_siblings_seen && rank->id.local_number >= 0 && local >= 0 &&
                           local < rank->id.local_count
                       ? rank
                       : NULL;
        }
    }
    return near != NULL;
}

/* Gives whether any is a culprit. If all that were seen wait, it is for those that were not. */
static bool join_missing(struct job *job, bool all_wait)
{
    bool are_few = 2 * job->ranks.count > (size_t)job->size, has_culprit = false;
    for (int number = 0; job->launcher && number < MIN(job->size, UNSEEN_LIMIT); number++) {
        if (job_rank(job, number))
            continue;
        bool is_gone = lacks_local_rank(job, number);
        struct rank_group rank_group = {is_gone ? RANK_STATE_GONE : RANK_STATE_UNSEEN,
                                        .is_culprit = is_gone || (are_few && all_wait)};
        has_culprit |= rank_group.is_culprit;
        job_join_group(job, rank_group, number, -1);
    }
    return has_culprit;
}

static void join_groups(struct census *census, struct ruling ruling, bool blames_workers)
{
    struct job *job = census->job;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = &job->ranks.items[i];
        enum posture posture = census->postures.items[i];
        struct rank_group rank_group = {.is_culprit = posture < ruling.waiting};
        if (posture == POSTURE_ENDED || posture == POSTURE_FOLLOWED) {
            rank_group.state = RANK_STATE_ENDED;
            rank_group.ending = rank_group.is_culprit ? rank->ending : rank_group.ending;
        } else if (posture == POSTURE_FAULTY_GPU) {
            rank_group.state = RANK_STATE_FAULTY_GPU;
            rank_group.xid = rank->xid;
        } else if (posture == POSTURE_AT_WORK && !blames_workers) {
            rank_group.state = RANK_STATE_AT_WORK;
        } else {
            rank_group.place = place_of(rank);
            rank_group.place.kind = posture == POSTURE_ON_GPU && rank_group.place.site
                                        ? WAIT_GPU
                                        : rank_group.place.kind;
            rank_group.is_culprit |= posture == POSTURE_AT_WORK ||
                                     (ruling.goes_by_place && rank_group.place.key != ruling.key);
        }
        bool waits = rank_group.state == RANK_STATE_AT_PLACE &&
                     (ruling.is_mismatch || !rank_group.is_culprit);
        rank->standing = waits                   ? STANDING_VICTIM
                         : rank_group.is_culprit ? STANDING_CULPRIT
                                                 : STANDING_CLEAR;
        rank->waited_s = waits ? still_s(rank) : 0;
        rank->lag_s = rank->caused_s = rank_group.is_culprit ? MAX(still_s(rank), 1) : 0;
        job->hang_s = MAX(job->hang_s, still_s(rank));
        job_join_group(job, rank_group, rank->id.number, rank->host);
    }
}

static enum standstill judge(struct census *census)
{
    struct job *job = census->job;
    const size_t *counts = census->counts;
    size_t waiting = counts[POSTURE_NAMED] + counts[POSTURE_ON_GPU], suspects = 0;
    bool was_given_up = false;
    for (enum posture posture = 0; posture <= POSTURE_BLOCKED; posture++)
        suspects += counts[posture];
    ARRAY_EACH (rank, &job->ranks) {
        if (rank->is_serving && !finding_holds_requests(&rank->hang))
            return STANDSTILL_NONE;
        was_given_up |= rank->end_ns && !ending_is_clean(rank->ending);
    }
    if (waiting + suspects == 0 || !shows_hang(census))
        return STANDSTILL_NONE;
    bool waits_for_workers = counts[POSTURE_AT_WORK] > 0 && suspects == 0;
    if (waits_for_workers && !was_given_up)
        return job->bond == BOND_SEEN ? STANDSTILL_PASSING : STANDSTILL_NONE;
    /* Of programs that were only started together, one may hang while the others go on. */
    if (counts[POSTURE_AT_WORK] > 0 && waiting == 0 && job->bond != BOND_SEEN)
        return STANDSTILL_NONE;
    struct ruling ruling =
        counts[POSTURE_AT_WORK] > 0 && waiting == 0 && counts[POSTURE_AT_WORK] >= suspects
            ? (struct ruling){.waiting = POSTURE_ON_GPU}
            : rule(census);
    if (join_missing(job, suspects == 0 && !waits_for_workers && !ruling.is_mismatch))
        ruling = (struct ruling){.waiting = waiting > 0 && suspects < waiting ? POSTURE_ON_GPU
                                                                              : POSTURE_OWN};
    join_groups(census, ruling, waits_for_workers);
    job->trouble = ruling.is_mismatch ? TROUBLE_MISMATCH : TROUBLE_HANG;
    return STANDSTILL_HANG;
}

enum standstill job_find_standstill(struct job *job, struct ending command)
{
    struct census census = {job, .first_ended = job_first_to_end(job)};
    if (ending_is_clean(command) || !ARRAY_RESERVE(&census.postures, job->ranks.count))
        return STANDSTILL_NONE;
    ARRAY_EACH (rank, &job->ranks) {
        enum posture posture = posture_of(&census, rank);
        census.postures.items[census.postures.count++] = posture;
        census.counts[posture]++;
    }
    enum standstill standstill = judge(&census);
    ARRAY_FREE(&census.postures);
    return standstill;
}
