#include "analysis/job/track.h"

#include "analysis/account/card_limits.h"
#include "analysis/account/hang.h"
#include "analysis/ramp.h"
#include "base/clock.h"

enum {
    HAUNT_LIMIT = 32
};

/*
 * A stay needs this much of a tick. A loop that retries has several functions, and a collective
 * one.
 */
static const double most_of_own = 0.8, most_of_wait = 0.97;

/* A shorter stay is a part of a step. */
static const double shortest_stay_s = 1.25;

/* Between these a load is of kernels that come and go. */
static const double least_load = 0.05, flat_load = 0.97;

/* Of a core: a thread without stacks that uses less, and seldom wakes, is standing still. */
static const double least_cpu = 0.01;

/* A second: a thread that moves more is getting somewhere. It counts as that for a while after. */
static const double moving_bytes = BYTES_PER_MIB / 2, astir_lasts_s = 1.5;

/* torchrun gives the other ranks half a minute to end. */
static const int64_t recent_ns = 40 * NS_PER_S;

/* What a live view goes by. */
static const double lately_s = 15;

/* How a thread spent one tick, in shares of it. */
struct time_use {
    double stances[STANCE_COLLECTIVE + 1];
    struct place place; /* at which it spent most */
    double place_share;
    double awaited;    /* by nearly all the others */
    bool has_moved_on; /* from one of the user's functions to another */
};

static void add_haunt(struct rank *rank, const struct place *place, double seconds)
{
    struct haunt *found = NULL, *least = NULL;
    ARRAY_EACH (haunt, &rank->haunts) {
        found = haunt->place.key == place->key && haunt->place.kind == place->kind ? haunt : found;
        least = !least || haunt->seconds < least->seconds ? haunt : least;
    }
    if (!found && !(found = rank->haunts.count < HAUNT_LIMIT ? ARRAY_PUSH(&rank->haunts) : least))
        return;
    if (found->place.key != place->key || found->place.kind != place->kind)
        *found = (struct haunt){.place = *place};
    found->seconds += seconds;
}

static struct time_use time_use_by_stacks(struct track *track, struct place_cache *places,
                                          struct sites *sites, double seconds)
{
    const struct glimpse *glimpse = &track->glimpse;
    struct time_use time_use = {0};
    double all_ms = 0, lead_ms = 0;
    for (size_t i = 0; i < glimpse->row_count; i++)
        all_ms += glimpse->rows[i].ms;
    for (const struct stack_row *row = glimpse->rows; row < glimpse->rows + glimpse->row_count;
         row++) {
        if (row->ms == 0)
            continue;
        struct place place = place_of_row(places, sites, row, glimpse->has_backward_thread);
        const struct site *site = sites_get(sites, place.site);
        double share = row->ms / all_ms;
        add_haunt(&track->rank, &place, share * seconds);
        time_use.awaited += row->late_ms / all_ms;
        track->has_met |= place.stance >= STANCE_POINT_TO_POINT &&
                          (place.stance == STANCE_COLLECTIVE || track->has_peer_threads);
        track->is_in_own_code |= site && site->line->author == AUTHOR_USER;
        time_use.stances[place.stance] += share;
        time_use.has_moved_on |= time_use.place.key && place.key != time_use.place.key && site &&
                                 site->line->author == AUTHOR_USER;
        /* A running vote, which finds a place that has most of the tick. */
        bool is_same = place.key == time_use.place.key;
        time_use.place_share = is_same             ? time_use.place_share + share
                               : row->ms > lead_ms ? share
                                                   : time_use.place_share;
        time_use.place = row->ms > lead_ms ? place : time_use.place;
        lead_ms = MAX(lead_ms, row->ms);
    }
    return time_use;
}

static struct time_use time_use_by_looks(const struct thread_sample *thread)
{
    struct time_use time_use = {.place = place_of_wait(thread->looks[0])};
    double blocked = 0, for_ranks = 0;
    for (int i = 0; i < thread->look_count; i++) {
        blocked += thread->looks[i] > WAIT_QUEUED;
        for_ranks += place_of_wait(thread->looks[i]).stance == STANCE_BLOCKED;
    }
    double runnable = ratio(thread->usage[USAGE_RUN_S] + thread->usage[USAGE_QUEUED_S],
                            thread->usage[USAGE_SECONDS]);
    time_use.stances[STANCE_BLOCKED] = MAX(1 - runnable, 0) * ratio(for_ranks, blocked);
    time_use.place_share = runnable < least_cpu && thread->wake_rate < LOOP_WAKES;
    return time_use;
}

static struct time_use time_use_of(struct track *track, struct place_cache *places,
                                   struct sites *sites, double seconds)
{
    const struct thread_sample *thread = track->glimpse.thread;
    struct time_use time_use = time_use_by_stacks(track, places, sites, seconds);
    if (time_use.place.key)
        return time_use;
    /*
     * A thread that sleeps for good has a stack only now and then, and a busy recorder skips a
     * tick.
     */
    const struct place *last = &track->rank.last_place;
    if (last->site &&
        (!thread || thread->usage[USAGE_WAKES] <= 0 || track->stay.seconds >= shortest_stay_s)) {
        time_use = (struct time_use){.place = *last, .place_share = 1};
        time_use.stances[last->stance] = 1;
        return time_use;
    }
    return thread ? time_use_by_looks(thread) : time_use;
}

static bool is_astir(const struct track *track, const struct time_use *time_use,
                     const struct sites *sites)
{
    const struct thread_sample *thread = track->glimpse.thread;
    const struct gpu_sample *gpu = track->rank.has_own_gpu ? track->glimpse.gpu : NULL;
    double load = gpu ? gpu->load.number : 0, seconds = thread ? thread->usage[USAGE_SECONDS] : 0;
    if (gpu && (gpu->progress.made > 0 || (load >= least_load && load < flat_load)))
        return true;
    if (!thread || place_waits_for_ranks(&time_use->place))
        return false;
    bool is_saving = site_routine(sites_get(sites, time_use->place.site)) == ROUTINE_CHECKPOINT &&
                     time_use->place.kind == WAIT_RUNNING;
    return is_saving || (load >= flat_load && thread->wake_rate >= LOOP_WAKES) ||
           thread->usage[USAGE_READ_BYTES] + thread->usage[USAGE_WRITTEN_BYTES] >
               moving_bytes * seconds;
}

static void follow_stay(struct track *track, const struct time_use *time_use,
                        const struct sample *sample, bool astir)
{
    struct rank *rank = &track->rank;
    struct stay *stay = &track->stay;
    bool is_still =
        !astir && time_use->place_share >=
                      (place_waits_for_ranks(&time_use->place) ? most_of_wait : most_of_own);
    /* A look beneath a line may tell only later that it is a collective. */
    bool is_same_line = time_use->place.site && time_use->place.site == stay->place.site &&
                        !*stay->place.collective && !*time_use->place.collective;
    if (!is_still || (time_use->place.key != stay->place.key && !is_same_line))
        *stay = (struct stay){0};
    if (is_still) {
        *stay = (struct stay){
            time_use->place,
            stay->seconds > 0 ? stay->start_ns : sample_start_ns(sample),
            sample->end_ns,
            stay->seconds + sample->seconds,
            stay->busy_s +
                (track->glimpse.gpu ? track->glimpse.gpu->load.number * sample->seconds : 0),
            stay->wakes + (stay->seconds > 0 && track->glimpse.thread
                               ? track->glimpse.thread->usage[USAGE_WAKES]
                               : 0)};
    }
    /* A job that is ended after a hang stirs, and may then wait a little somewhere else. */
    track->resumed_s += astir || (!is_still && time_use->has_moved_on) ? sample->seconds : 0;
    bool is_past = rank->stay.start_ns != stay->start_ns &&
                   (track->resumed_s > DEATH_THROES_S ||
                    sample->end_ns - rank->stay.end_ns > TEARDOWN_S * NS_PER_S);
    if (is_past) {
        if (rank->stay.place.stance != STANCE_SETTING_UP)
            rank->longest_stay_s = MAX(rank->longest_stay_s, rank->stay.seconds);
        rank->stay = (struct stay){0};
    }
    if (stay->seconds >= MAX(shortest_stay_s, rank->stay.seconds)) {
        rank->stay = *stay;
        track->resumed_s = 0;
    }
}

static void note_clock(struct busy_clock *clock, const struct value *gauges, double busy_s)
{
    enum detail reason = card_clock_reason(gauges);
    if (!is_present(gauges[GAUGE_CLOCK]) || busy_s <= 0)
        return;
    clock->seconds += busy_s;
    clock->mhz += (gauges[GAUGE_CLOCK].number - clock->mhz) * busy_s / clock->seconds;
    clock->reason = reason == DETAIL_NO_REASON ? clock->reason : reason;
}

static void add_bucket(struct track *track, const struct time_use *time_use,
                       const struct program *program, const struct sample *sample,
                       int64_t interval_ns)
{
    const struct gpu_sample *gpu = track->glimpse.gpu;
    const double *stances = time_use->stances;
    double seconds = sample->seconds,
           own_load = gpu ? MAX(gpu->load.number - gpu->others_load, 0) : 0;
    double throttled = gpu ? card_losses_of(gpu, &track->best_clock).throttled : 0;
    bool has_load = gpu && is_present(gpu->load);
    track->has_begun |= !program->start_was_seen ||
                        (has_load ? own_load >= least_load : stances[STANCE_SETTING_UP] <= 0);
    if (!track->has_begun || stances[STANCE_SETTING_UP] > 1 - most_of_own ||
        (track->rank.has_own_gpu && !has_load))
        return;
    double named_s = MAX(seconds * (stances[STANCE_COLLECTIVE] + stances[STANCE_POINT_TO_POINT]),
                         gpu ? gpu->trace.seconds[TRACED_COLLECTIVE] : 0);
    struct rank_bucket bucket = {
        (float)seconds, (float)named_s, (float)(seconds * stances[STANCE_BLOCKED]),
        (float)(seconds * own_load), (float)(seconds * own_load * throttled)};
    if (gpu)
        note_clock(&track->rank.clock, gpu->gauges, bucket.busy_s);
    int64_t middle_ns = sample->end_ns / 2 + sample_start_ns(sample) / 2;
    double awaited_s = track->stay.seconds < shortest_stay_s ? time_use->awaited * seconds : 0;
    track->rank.awaited_s += awaited_s;
    track->lately_awaited_s += awaited_s - track->lately_awaited_s * MIN(seconds / lately_s, 1);
    rank_buckets_add(&track->rank.buckets, middle_ns, interval_ns, bucket);
    if (middle_ns - track->lately.first * track->lately.length_ns >
        (int64_t)(4 * lately_s * NS_PER_S))
        track->lately.list.count = 0;
    rank_buckets_add(&track->lately, middle_ns, interval_ns, bucket);
    rank_buckets_forget(&track->lately, (int64_t)(lately_s * NS_PER_S));
}

static void note_faults(struct rank *rank, const struct sample *sample)
{
    const struct gpu_sample *gpu = rank->gpu == STAND_IN ? NULL : sample_gpu(sample, rank->gpu);
    bool has_xid = gpu && sample->faults.xid_gpus >> gpu->index & 1;
    if (has_xid || (gpu && gpu->is_lost))
        rank->fault_ns = sample->end_ns;
    rank->xid = has_xid ? sample->faults.xid : rank->xid;
    rank->has_lost_gpu = gpu && gpu->is_lost;
}

void track_add(struct track *track, struct place_cache *places, const struct program *program,
               const struct sample *sample, int64_t interval_ns)
{
    struct rank *rank = &track->rank;
    const struct member *member = program_member(program, rank->who.pid);
    const struct gpu_sample *gpu = track->glimpse.gpu;
    /* The driver tells of a fault a moment after the process that it ended. */
    if (!rank->end_ns || sample->end_ns - rank->end_ns < 2 * NS_PER_S)
        note_faults(rank, sample);
    if (member && member->end_ns && !rank->end_ns) {
        rank->end_ns = member->exact_end_ns ? member->exact_end_ns : member->end_ns;
        rank->is_end_exact = member->exact_end_ns != 0;
        rank->ending = member->is_target && !is_present(member->ending.status) && program->has_ended
                           ? program->ending
                           : member->ending;
    }
    if (rank->end_ns || sample->seconds <= 0 || (!track->glimpse.thread && !gpu))
        return;
    struct time_use time_use = time_use_of(track, places, program->sites, sample->seconds);
    bool astir = is_astir(track, &time_use, program->sites);
    rank->first_ns = rank->first_ns ? rank->first_ns : sample_start_ns(sample);
    rank->last_ns = sample->end_ns;
    rank->watched_s += sample->seconds;
    rank->last_place = time_use.place;
    rank->is_serving |=
        time_use.place.kind == WAIT_LISTEN ||
        (gpu && is_present(gpu->gauges[GAUGE_REQUESTS]) && gpu->gauges[GAUGE_REQUESTS].number <= 0);
    track->astir_s = astir ? astir_lasts_s : track->astir_s - sample->seconds;
    follow_stay(track, &time_use, sample, astir);
    add_bucket(track, &time_use, program, sample, interval_ns);
}

bool track_is_recent(const struct track *track, int64_t now_ns)
{
    return now_ns - MAX(track->rank.last_ns, track->rank.end_ns) < recent_ns;
}

struct rank track_peek(const struct track *track, bool only_lately)
{
    struct rank rank = track->rank;
    rank.buckets = only_lately ? track->lately : rank.buckets;
    rank.awaited_s = only_lately ? track->lately_awaited_s : rank.awaited_s;
    rank = rank_copy(&rank);
    bool goes_on = rank.stay.end_ns == rank.last_ns;
    if (!goes_on && (!rank.end_ns || ending_is_clean(rank.ending)))
        rank.stay = (struct stay){0};
    rank.is_astir = rank.stay.seconds <= 0 && track->astir_s > 0;
    return rank;
}

void track_free(struct track *track)
{
    rank_free(&track->rank);
    ARRAY_FREE(&track->lately.list);
}
