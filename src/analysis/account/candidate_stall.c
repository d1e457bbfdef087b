#include "analysis/account/candidate_stall.h"

#include <math.h>

/* A driver's average cannot show a loss that is smaller. */
static const double least_deficit_s = 0.22;

/* Progress is overdue after this many steps. An engine's counts may be a few seconds old. */
static const double overdue_steps = 3, overdue_s = 0.25, overdue_beside_load_s = 1,
                    overdue_engine_s = 3;

/* The length of a step is known once this many have been counted. */
static const int known_steps = 3;

/*
 * The feeder confirms a candidate stall if it was changed for this much of the loss, and for this
 * long.
 */
static const double changed_of_loss = 0.3, changed_s = 0.15;

/* Progress that falls by less beside a busy GPU is heavier work, unless the card says otherwise. */
static const double stalled_deficit = 0.8;

/* An episode ends when its cause is left with less than this of a piece. */
static const double lasting_share = 0.2;

enum {
    EPISODE_LIMIT = 64 /* in one candidate stall; the last takes in the rest */
};

void candidate_add(struct candidate_stall *candidate, const struct slice *slice,
                   const struct sample *sample, bool is_stopped)
{
    int64_t start_ns = sample_start_ns(sample);
    candidate->start_ns = candidate->is_open ? candidate->start_ns : start_ns;
    candidate->piece_start_ns =
        candidate->piece.sums.of[SUM_SECONDS] > 0 ? candidate->piece_start_ns : start_ns;
    candidate->end_ns = sample->end_ns;
    candidate->is_open = true;
    candidate->has_requests = slice->holds_requests;
    candidate->has_late_record = slice->is_overfull;
    candidate->counts_frames =
        slice->progress >= PROGRESS_FRAMES || slice->progress == PROGRESS_KERNELS;
    sums_add(&candidate->sums, &slice->sums);
    sums_add(&candidate->piece.sums, &slice->sums);
    candidate->stop_ns = !is_stopped ? 0 : candidate->stop_ns ? candidate->stop_ns : start_ns;
    candidate->stop_s = is_stopped ? candidate->stop_s + sample->seconds : 0;
    candidate->longest_stop_s = MAX(candidate->longest_stop_s, candidate->stop_s);
}

static double overdue_after_s(const struct candidate_stall *candidate, const struct pace *pace,
                              double unknown_step_s)
{
    if (candidate->has_requests)
        return MAX(overdue_engine_s, overdue_steps * pace->usual_quiet_s);
    /* A program that counts steps may leave them out of a validation that keeps the GPU busy. */
    bool goes_on = sums_load(&candidate->sums) >= WELL_USED &&
                   candidate->sums.of[SUM_WAKES] > candidate->sums.of[SUM_SECONDS];
    if (goes_on && !candidate->counts_frames)
        return INFINITY;
    if (pace->steps_seen < known_steps)
        return MAX(unknown_step_s, overdue_steps * pace_step_s(pace));
    bool is_exact = candidate->counts_frames || candidate->sums.of[SUM_LOADED_S] <= 0;
    return MAX(is_exact ? overdue_s : overdue_beside_load_s, overdue_steps * pace_step_s(pace));
}

bool candidate_is_large_enough(const struct candidate_stall *candidate, const struct pace *pace,
                               bool is_cut_off)
{
    double deficit_s = pace_deficit_s(pace, &candidate->sums, candidate->shortfall);
    double unknown_step_s = is_cut_off ? SHORTEST_HANG_S : LONGEST_STEP_S;
    switch (candidate->shortfall) {
    case SHORTFALL_LOAD:
        /* Where steps leave the GPU idle now and then, only a long wait is an episode. */
        return deficit_s >= least_deficit_s &&
               (sums_level(&pace->recent) >= WELL_USED ||
                candidate->sums.of[SUM_SECONDS] >= SHORTEST_STOP_S ||
                (pace->has_other_readings && pace_rules_out_chance(pace, &candidate->sums)));
    case SHORTFALL_PROGRESS:
        return deficit_s >= overdue_after_s(candidate, pace, unknown_step_s);
    case SHORTFALL_RHYTHM:
        return deficit_s >= SHORTEST_STOP_S;
    case SHORTFALL_WAKES:
        return deficit_s >= MAX(unknown_step_s, overdue_steps * pace->usual_quiet_s);
    default:
        return true;
    }
}

bool candidate_was_a_step(const struct candidate_stall *candidate, const struct pace *pace)
{
    if (candidate->shortfall == SHORTFALL_WAKES)
        return pace->steps_seen == 0;
    return candidate->shortfall == SHORTFALL_PROGRESS && candidate->sums.of[SUM_MADE] <= 0 &&
           (pace->steps_seen < known_steps ||
            candidate->sums.of[SUM_SECONDS] <= overdue_steps * pace_step_s(pace));
}

double candidate_stopped_s(const struct candidate_stall *candidate, const struct pace *pace,
                           double blur_s)
{
    if (candidate->longest_stop_s <= 0 &&
        candidate->sums.of[SUM_SECONDS] > 2 * (blur_s + pace->tick_s / 4))
        return 0;
    return CLAMP(pace_deficit_s(pace, &candidate->sums, candidate->shortfall),
                 candidate->longest_stop_s, candidate->longest_stop_s + 2 * blur_s);
}

bool candidate_is_real(const struct candidate_stall *candidate, const struct pace *pace,
                       const struct posting *trial)
{
    double seconds = candidate->sums.of[SUM_SECONDS];
    double deficit_s = pace_deficit_s(pace, &candidate->sums, candidate->shortfall);
    bool is_of_machine = false;
    ARRAY_EACH (finding, &trial->losses)
        is_of_machine |=
            cause_is_of_machine(finding->root_cause) && 2 * finding->lost_s >= deficit_s;
    if (candidate->shortfall == SHORTFALL_RHYTHM)
        return is_of_machine;
    if (candidate->shortfall == SHORTFALL_PROGRESS)
        return is_of_machine || sums_load(&candidate->sums) < WELL_USED ||
               deficit_s >= stalled_deficit * seconds;
    /* A load that covers a part of each tick beats against the steps, and seems to come and go. */
    if (candidate->shortfall == SHORTFALL_LOAD && !is_of_machine && trial->feeder_keeps_rhythm &&
        candidate->longest_stop_s < SHORTEST_HANG_S)
        return false;
    return candidate->shortfall != SHORTFALL_LOAD || is_of_machine ||
           sums_rate(&pace->recent) > 0 || pace_rules_out_chance(pace, &candidate->sums) ||
           trial->feeder_change.number * MAX(seconds, trial->evidence_s) >=
               MAX(changed_of_loss * deficit_s, changed_s);
}

/* A thread that has stood still for long has no more rows in monitor's files. */
static bool has_lost_sight(const struct candidate_stall *candidate)
{
    ARRAY_EACH (finding, &candidate->last_causes)
        for (int i = 0; i < finding->chain_length; i++)
            if (finding->chain[i].is_observed && finding->chain[i].cause != CAUSE_PEER_DIED &&
                finding->chain[i].cpu_share <= 0 &&
                !window_find_thread(&candidate->piece.window,
                                    &(struct thread_sums){.who = finding->chain[i].who}))
                return true;
    return false;
}

struct candidate_terms candidate_terms_of(const struct candidate_stall *candidate,
                                          const struct pace *pace)
{
    const struct sums *sums = &candidate->piece.sums;
    double deficit_s = pace_deficit_s(pace, sums, candidate->shortfall);
    bool is_first = candidate->episodes.count == 0;
    /* The step that was under way when the count stopped was work all the same. */
    if (is_first && candidate->shortfall == SHORTFALL_PROGRESS && !candidate->has_requests)
        deficit_s -= CLAMP(pace_step_s(pace) - pace->tick_s, 0, deficit_s / overdue_steps);
    bool repeats = candidate->piece.window.seconds < BRIEF_STALL_S / 2 ||
                   (candidate->stop_ns && has_lost_sight(candidate));
    return (struct candidate_terms){true, candidate->shortfall, deficit_s,
                                    repeats && !candidate->has_late_record ? &candidate->last_causes
                                                                           : NULL};
}

void candidate_close_episode(struct candidate_stall *candidate)
{
    ledger_merge(&candidate->ledger, &candidate->of_episode);
    if (candidate->of_episode.count)
        ledger_count_episode(&candidate->ledger,
                             &candidate->episodes.items[candidate->episodes.count - 1]);
    candidate->of_episode.count = 0;
}

/* Gives the time of the losses that it drops. */
static double keep_only_idle_time(struct candidate_stall *candidate)
{
    double dropped_s = 0;
    size_t kept = 0;
    candidate_close_episode(candidate);
    ARRAY_EACH (loss, &candidate->ledger) {
        dropped_s += loss->finding.use == USE_IDLE ? 0 : loss->finding.lost_s;
        if (loss->finding.use == USE_IDLE)
            memmove(&candidate->ledger.items[kept++], loss, sizeof *loss);
    }
    candidate->ledger.count = kept;
    kept = 0;
    ARRAY_EACH (episode, &candidate->episodes)
        if (episode->use == USE_IDLE)
            memmove(&candidate->episodes.items[kept++], episode, sizeof *episode);
    candidate->episodes.count = kept;
    return dropped_s;
}

double candidate_forgive(struct candidate_stall *candidate, const struct pace *pace)
{
    double last_s = ledger_total_s(&candidate->of_episode),
           all_s = last_s + ledger_total_s(&candidate->ledger);
    /* A kernel that outlasted a stop was not running meanwhile. */
    if (candidate->shortfall < SHORTFALL_PROGRESS || candidate->episodes.count == 0 ||
        candidate->episodes.items[0].root_cause == CAUSE_STOPPED)
        return 0;
    /* A trace tells of a kernel when it ends. */
    if (candidate->sums.of[SUM_TRACED_S + TRACED_WORK] >=
        stalled_deficit * candidate->sums.of[SUM_SECONDS]) {
        candidate->episodes.count = candidate->of_episode.count = candidate->ledger.count = 0;
        return all_s;
    }
    /* A silence at full load that has ended well was work too, for all that is known. */
    bool may_be_step = candidate->shortfall == SHORTFALL_PROGRESS &&
                       pace->steps_seen < known_steps && !candidate->has_requests &&
                       candidate->sums.of[SUM_LOADED_S] > 0;
    if (candidate->shortfall == SHORTFALL_WAKES || may_be_step)
        return keep_only_idle_time(candidate);
    /* What the program did last was only its next step. */
    if (candidate->episodes.count < 2 ||
        candidate->episodes.items[candidate->episodes.count - 1].seconds > 2 * pace_step_s(pace))
        return 0;
    candidate->episodes.count--;
    candidate->of_episode.count = 0;
    return last_s;
}

static bool has_new_cause(const struct candidate_stall *candidate, const struct posting *posting)
{
    const struct finding *episode = &candidate->episodes.items[candidate->episodes.count - 1];
    double same_s = 0, all_s = 0;
    ARRAY_EACH (finding, &posting->losses) {
        all_s += finding->lost_s;
        if (finding->cause == episode->cause && finding->root_cause == episode->root_cause)
            same_s += finding->lost_s;
    }
    return all_s >= least_deficit_s && same_s < lasting_share * all_s &&
           candidate->episodes.count < EPISODE_LIMIT;
}

/* The first piece of a stop has the end of the work in it, and the last may have a death. */
static const struct finding *stiller(const struct finding *finding, const struct finding *other)
{
    return findings_are_alike(finding, other) && other->use == USE_IDLE &&
                   other->evidence_count > 0 &&
                   finding_figure(other, GAUGE_GPU_UTIL).number <
                       finding_figure(finding, GAUGE_GPU_UTIL).number
               ? other
               : finding;
}

static void extend_episode(struct candidate_stall *candidate, const struct posting *posting)
{
    if (candidate->of_episode.count && has_new_cause(candidate, posting))
        candidate_close_episode(candidate);
    if (!candidate->of_episode.count &&
        !ARRAY_ADD(&candidate->episodes, (struct finding){.start_ns = candidate->piece_start_ns}))
        return;
    ARRAY_EACH (finding, &posting->losses)
        ledger_add(&candidate->of_episode, finding, false);
    struct finding *episode = &candidate->episodes.items[candidate->episodes.count - 1];
    int64_t start_ns = episode->start_ns;
    double seconds = episode->seconds + candidate->piece.sums.of[SUM_SECONDS];
    const struct loss *largest = ledger_largest(&candidate->of_episode);
    if (!largest) {
        candidate->episodes.count--;
        return;
    }
    const struct finding *example = stiller(&largest->finding, episode);
    ARRAY_EACH (finding, &posting->losses)
        example = stiller(example, finding);
    memmove(episode, example, sizeof *episode);
    episode->code = largest->finding.code;
    episode->start_ns = start_ns;
    episode->end_ns = candidate->end_ns;
    episode->seconds = seconds;
    episode->lost_s = ledger_total_s(&candidate->of_episode);
}

void candidate_blame(struct candidate_stall *candidate, const struct finding *finding)
{
    ARRAY_EACH (loss, &candidate->ledger)
        finding_take_cause(&loss->finding, finding);
    ARRAY_EACH (loss, &candidate->of_episode)
        finding_take_cause(&loss->finding, finding);
    ARRAY_EACH (episode, &candidate->episodes)
        finding_take_cause(episode, finding);
}

void candidate_take(struct candidate_stall *candidate, struct posting *posting)
{
    candidate->is_confirmed = true;
    /* The driver tells of a job's wait when that ends. */
    ARRAY_EACH (finding, &posting->of_threads)
        if (candidate->has_late_record && finding->root_cause >= CAUSE_DRIVER_PREP)
            candidate_blame(candidate, finding);
    extend_episode(candidate, posting);
    if (posting->of_threads.count) {
        finding_list older = candidate->last_causes;
        candidate->last_causes = posting->of_threads;
        posting->of_threads = older;
    }
    period_clear(&candidate->piece);
}

struct candidate_stall candidate_copy(const struct candidate_stall *candidate)
{
    struct candidate_stall copy = *candidate;
    copy.piece = (struct period){0};
    copy.last_causes = copy.episodes = (finding_list){0};
    copy.ledger = copy.of_episode = (loss_list){0};
    period_merge(&copy.piece, &candidate->piece);
    ARRAY_COPY(&copy.last_causes, &candidate->last_causes);
    ARRAY_COPY(&copy.episodes, &candidate->episodes);
    ARRAY_COPY(&copy.ledger, &candidate->ledger);
    ARRAY_COPY(&copy.of_episode, &candidate->of_episode);
    return copy;
}

void candidate_free(struct candidate_stall *candidate)
{
    period_free(&candidate->piece);
    ARRAY_FREE(&candidate->last_causes);
    ARRAY_FREE(&candidate->episodes);
    ARRAY_FREE(&candidate->ledger);
    ARRAY_FREE(&candidate->of_episode);
    *candidate = (struct candidate_stall){0};
}
