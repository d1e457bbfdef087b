#include "analysis/account/dip.h"

#include <math.h>

/* A driver's average cannot show a loss that is smaller. */
static const double least_deficit_s = 0.22;

/* Progress is overdue after this many steps. An engine's counts may be a few seconds old. */
static const double overdue_steps = 3, overdue_s = 0.25, overdue_beside_load_s = 1,
                    overdue_engine_s = 3;

/* The length of a step is known once this many have been counted. */
static const int known_steps = 3;

/* The feeder confirms a dip if it was changed for this much of the loss, and for this long. */
static const double changed_of_loss = 0.3, changed_s = 0.15;

/* Progress that falls by less beside a busy GPU is heavier work, unless the card says otherwise. */
static const double stalled_deficit = 0.8;

/* An episode ends when its cause is left with less than this of a piece. */
static const double lasting_share = 0.2;

enum {
    EPISODE_LIMIT = 64 /* in one dip; the last takes in the rest */
};

void dip_add(struct dip *dip, const struct slice *slice, const struct sample *sample,
             bool is_stopped)
{
    int64_t start_ns = sample_start_ns(sample);
    dip->start_ns = dip->is_open ? dip->start_ns : start_ns;
    dip->piece_start_ns = dip->piece.sums.of[SUM_SECONDS] > 0 ? dip->piece_start_ns : start_ns;
    dip->end_ns = sample->end_ns;
    dip->is_open = true;
    dip->has_requests = slice->holds_requests;
    dip->has_late_record = slice->is_overfull;
    dip->counts_frames = slice->progress >= PROGRESS_FRAMES || slice->progress == PROGRESS_KERNELS;
    sums_add(&dip->sums, &slice->sums);
    sums_add(&dip->piece.sums, &slice->sums);
    dip->stop_ns = !is_stopped ? 0 : dip->stop_ns ? dip->stop_ns : start_ns;
    dip->stop_s = is_stopped ? dip->stop_s + sample->seconds : 0;
    dip->longest_stop_s = MAX(dip->longest_stop_s, dip->stop_s);
}

static double overdue_after_s(const struct dip *dip, const struct pace *pace, double unknown_step_s)
{
    if (dip->has_requests)
        return MAX(overdue_engine_s, overdue_steps * pace->usual_quiet_s);
    /* A program that counts steps may leave them out of a validation that keeps the GPU busy. */
    bool goes_on =
        sums_load(&dip->sums) >= WELL_USED && dip->sums.of[SUM_WAKES] > dip->sums.of[SUM_SECONDS];
    if (goes_on && !dip->counts_frames)
        return INFINITY;
    if (pace->steps_seen < known_steps)
        return MAX(unknown_step_s, overdue_steps * pace_step_s(pace));
    bool is_exact = dip->counts_frames || dip->sums.of[SUM_LOADED_S] <= 0;
    return MAX(is_exact ? overdue_s : overdue_beside_load_s, overdue_steps * pace_step_s(pace));
}

bool dip_is_large_enough(const struct dip *dip, const struct pace *pace, bool is_cut_off)
{
    double deficit_s = pace_deficit_s(pace, &dip->sums, dip->shortfall);
    double unknown_step_s = is_cut_off ? SHORTEST_HANG_S : LONGEST_STEP_S;
    switch (dip->shortfall) {
    case SHORTFALL_LOAD:
        /* Where steps leave the GPU idle now and then, only a long wait is an episode. */
        return deficit_s >= least_deficit_s &&
               (sums_level(&pace->recent) >= WELL_USED ||
                dip->sums.of[SUM_SECONDS] >= SHORTEST_STOP_S ||
                (pace->has_other_readings && pace_rules_out_chance(pace, &dip->sums)));
    case SHORTFALL_PROGRESS:
        return deficit_s >= overdue_after_s(dip, pace, unknown_step_s);
    case SHORTFALL_RHYTHM:
        return deficit_s >= SHORTEST_STOP_S;
    case SHORTFALL_WAKES:
        return deficit_s >= MAX(unknown_step_s, overdue_steps * pace->usual_quiet_s);
    default:
        return true;
    }
}

bool dip_was_a_step(const struct dip *dip, const struct pace *pace)
{
    if (dip->shortfall == SHORTFALL_WAKES)
        return pace->steps_seen == 0;
    return dip->shortfall == SHORTFALL_PROGRESS && dip->sums.of[SUM_MADE] <= 0 &&
           (pace->steps_seen < known_steps ||
            dip->sums.of[SUM_SECONDS] <= overdue_steps * pace_step_s(pace));
}

double dip_stopped_s(const struct dip *dip, const struct pace *pace, double blur_s)
{
    if (dip->longest_stop_s <= 0 && dip->sums.of[SUM_SECONDS] > 2 * (blur_s + pace->tick_s / 4))
        return 0;
    return CLAMP(pace_deficit_s(pace, &dip->sums, dip->shortfall), dip->longest_stop_s,
                 dip->longest_stop_s + 2 * blur_s);
}

bool dip_is_real(const struct dip *dip, const struct pace *pace, const struct posting *trial)
{
    double seconds = dip->sums.of[SUM_SECONDS];
    double deficit_s = pace_deficit_s(pace, &dip->sums, dip->shortfall);
    bool is_of_machine = false;
    ARRAY_EACH (finding, &trial->losses)
        is_of_machine |=
            cause_is_of_machine(finding->root_cause) && 2 * finding->lost_s >= deficit_s;
    if (dip->shortfall == SHORTFALL_RHYTHM)
        return is_of_machine;
    if (dip->shortfall == SHORTFALL_PROGRESS)
        return is_of_machine || sums_load(&dip->sums) < WELL_USED ||
               deficit_s >= stalled_deficit * seconds;
    /* A load that covers a part of each tick beats against the steps, and seems to come and go. */
    if (dip->shortfall == SHORTFALL_LOAD && !is_of_machine && trial->feeder_keeps_rhythm &&
        dip->longest_stop_s < SHORTEST_HANG_S)
        return false;
    return dip->shortfall != SHORTFALL_LOAD || is_of_machine || sums_rate(&pace->recent) > 0 ||
           pace_rules_out_chance(pace, &dip->sums) ||
           trial->feeder_change.number * MAX(seconds, trial->evidence_s) >=
               MAX(changed_of_loss * deficit_s, changed_s);
}

/* A thread that has stood still for long has no more rows in monitor's files. */
static bool has_lost_sight(const struct dip *dip)
{
    ARRAY_EACH (finding, &dip->last_causes)
        for (int i = 0; i < finding->chain_length; i++)
            if (finding->chain[i].is_observed && finding->chain[i].cause != CAUSE_PEER_DIED &&
                finding->chain[i].cpu_share <= 0 &&
                !window_find_thread(&dip->piece.window,
                                    &(struct thread_sums){.who = finding->chain[i].who}))
                return true;
    return false;
}

struct dip_terms dip_terms_of(const struct dip *dip, const struct pace *pace)
{
    const struct sums *sums = &dip->piece.sums;
    double deficit_s = pace_deficit_s(pace, sums, dip->shortfall);
    bool is_first = dip->episodes.count == 0;
    /* The step that was under way when the count stopped was work all the same. */
    if (is_first && dip->shortfall == SHORTFALL_PROGRESS && !dip->has_requests)
        deficit_s -= CLAMP(pace_step_s(pace) - pace->tick_s, 0, deficit_s / overdue_steps);
    bool repeats =
        dip->piece.window.seconds < SHORT_DIP_S / 2 || (dip->stop_ns && has_lost_sight(dip));
    return (struct dip_terms){true, dip->shortfall, deficit_s,
                              repeats && !dip->has_late_record ? &dip->last_causes : NULL};
}

void dip_close_episode(struct dip *dip)
{
    ledger_merge(&dip->ledger, &dip->of_episode);
    if (dip->of_episode.count)
        ledger_count_episode(&dip->ledger, &dip->episodes.items[dip->episodes.count - 1]);
    dip->of_episode.count = 0;
}

/* Gives the time of the losses that it drops. */
static double keep_only_idle_time(struct dip *dip)
{
    double dropped_s = 0;
    size_t kept = 0;
    dip_close_episode(dip);
    ARRAY_EACH (loss, &dip->ledger) {
        dropped_s += loss->finding.use == USE_IDLE ? 0 : loss->finding.lost_s;
        if (loss->finding.use == USE_IDLE)
            memmove(&dip->ledger.items[kept++], loss, sizeof *loss);
    }
    dip->ledger.count = kept;
    kept = 0;
    ARRAY_EACH (episode, &dip->episodes)
        if (episode->use == USE_IDLE)
            memmove(&dip->episodes.items[kept++], episode, sizeof *episode);
    dip->episodes.count = kept;
    return dropped_s;
}

double dip_forgive(struct dip *dip, const struct pace *pace)
{
    double last_s = ledger_total_s(&dip->of_episode), all_s = last_s + ledger_total_s(&dip->ledger);
    /* A kernel that outlasted a stop was not running meanwhile. */
    if (dip->shortfall < SHORTFALL_PROGRESS || dip->episodes.count == 0 ||
        dip->episodes.items[0].root_cause == CAUSE_STOPPED)
        return 0;
    /* A trace tells of a kernel when it ends. */
    if (dip->sums.of[SUM_TRACED_S + TRACED_WORK] >= stalled_deficit * dip->sums.of[SUM_SECONDS]) {
        dip->episodes.count = dip->of_episode.count = dip->ledger.count = 0;
        return all_s;
    }
    /* A silence at full load that has ended well was work too, for all that is known. */
    bool may_be_step = dip->shortfall == SHORTFALL_PROGRESS && pace->steps_seen < known_steps &&
                       !dip->has_requests && dip->sums.of[SUM_LOADED_S] > 0;
    if (dip->shortfall == SHORTFALL_WAKES || may_be_step)
        return keep_only_idle_time(dip);
    /* What the program did last was only its next step. */
    if (dip->episodes.count < 2 ||
        dip->episodes.items[dip->episodes.count - 1].seconds > 2 * pace_step_s(pace))
        return 0;
    dip->episodes.count--;
    dip->of_episode.count = 0;
    return last_s;
}

static bool has_new_cause(const struct dip *dip, const struct posting *posting)
{
    const struct finding *episode = &dip->episodes.items[dip->episodes.count - 1];
    double same_s = 0, all_s = 0;
    ARRAY_EACH (finding, &posting->losses) {
        all_s += finding->lost_s;
        if (finding->cause == episode->cause && finding->root_cause == episode->root_cause)
            same_s += finding->lost_s;
    }
    return all_s >= least_deficit_s && same_s < lasting_share * all_s &&
           dip->episodes.count < EPISODE_LIMIT;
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

static void extend_episode(struct dip *dip, const struct posting *posting)
{
    if (dip->of_episode.count && has_new_cause(dip, posting))
        dip_close_episode(dip);
    if (!dip->of_episode.count &&
        !ARRAY_ADD(&dip->episodes, (struct finding){.start_ns = dip->piece_start_ns}))
        return;
    ARRAY_EACH (finding, &posting->losses)
        ledger_add(&dip->of_episode, finding, false);
    struct finding *episode = &dip->episodes.items[dip->episodes.count - 1];
    int64_t start_ns = episode->start_ns;
    double seconds = episode->seconds + dip->piece.sums.of[SUM_SECONDS];
    const struct loss *largest = ledger_largest(&dip->of_episode);
    if (!largest) {
        dip->episodes.count--;
        return;
    }
    const struct finding *example = stiller(&largest->finding, episode);
    ARRAY_EACH (finding, &posting->losses)
        example = stiller(example, finding);
    memmove(episode, example, sizeof *episode);
    episode->code = largest->finding.code;
    episode->start_ns = start_ns;
    episode->end_ns = dip->end_ns;
    episode->seconds = seconds;
    episode->lost_s = ledger_total_s(&dip->of_episode);
}

void dip_blame(struct dip *dip, const struct finding *finding)
{
    ARRAY_EACH (loss, &dip->ledger)
        finding_take_cause(&loss->finding, finding);
    ARRAY_EACH (loss, &dip->of_episode)
        finding_take_cause(&loss->finding, finding);
    ARRAY_EACH (episode, &dip->episodes)
        finding_take_cause(episode, finding);
}

void dip_take(struct dip *dip, struct posting *posting)
{
    dip->is_confirmed = true;
    /* The driver tells of a job's wait when that ends. */
    ARRAY_EACH (finding, &posting->of_threads)
        if (dip->has_late_record && finding->root_cause >= CAUSE_DRIVER_PREP)
            dip_blame(dip, finding);
    extend_episode(dip, posting);
    if (posting->of_threads.count) {
        finding_list older = dip->last_causes;
        dip->last_causes = posting->of_threads;
        posting->of_threads = older;
    }
    period_clear(&dip->piece);
}

struct dip dip_copy(const struct dip *dip)
{
    struct dip copy = *dip;
    copy.piece = (struct period){0};
    copy.last_causes = copy.episodes = (finding_list){0};
    copy.ledger = copy.of_episode = (loss_list){0};
    period_merge(&copy.piece, &dip->piece);
    ARRAY_COPY(&copy.last_causes, &dip->last_causes);
    ARRAY_COPY(&copy.episodes, &dip->episodes);
    ARRAY_COPY(&copy.ledger, &dip->ledger);
    ARRAY_COPY(&copy.of_episode, &dip->of_episode);
    return copy;
}

void dip_free(struct dip *dip)
{
    period_free(&dip->piece);
    ARRAY_FREE(&dip->last_causes);
    ARRAY_FREE(&dip->episodes);
    ARRAY_FREE(&dip->ledger);
    ARRAY_FREE(&dip->of_episode);
    *dip = (struct dip){0};
}
