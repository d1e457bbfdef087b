#include "analysis/account/triage.h"

#include "analysis/account/late_frames.h"
#include "analysis/account/measure.h"
#include "analysis/samples/holders.h"

/* When a program's work begins. A load before that is of setting up, such as copying weights. */

/* So many seconds tell a blip from work. */
#define ONSET_LOOKAHEAD_S 2

/* A load is work from the first on, if it lasts from the second, and beside progress from the
 * third. */
static const double some_load = 0.05, lasting_load = 0.02, least_load = 0.015;

/* So much busy time is work within the lookahead, and twice as much however it is spread. */
static const double some_work_s = 0.5;

/* Setting up makes a burst or two of load within the lookahead, and a loop more. */
static const int some_bursts = 3;

/* A driver's average is still rising while it is below this share of the next. */
static const double rising = 0.85;

static bool has_progress(const struct slice *slice)
{
    return slice->sums.of[SUM_MADE] > 0 || slice->sums.of[SUM_TRACED_S + TRACED_WORK] > 0;
}

/* Of the first entry. `early_busy_s` is the GPU's busy time before it. */
static bool work_begins(const struct entry *entries, size_t count, double early_busy_s)
{
    const struct slice *slice = &entries->slice;
    double load = sums_load(&slice->sums), busy_s = 0;
    if (slice->sums.of[SUM_LOADED_S] <= 0)
        return slice->sums.of[SUM_MADE] > 0;
    if (count > 1 && load < rising * sums_load(&entries[1].slice.sums) &&
        early_busy_s < entries->gpu->window_s / 2)
        return false;
    bool lasts = count > 1;
    int bursts = 1;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        busy_s += entry->slice.sums.of[SUM_BUSY_S];
        bursts += entry > entries && sums_load(&entry->slice.sums) >= some_load &&
                  sums_load(&entry[-1].slice.sums) < lasting_load;
        lasts &= sums_load(&entry->slice.sums) >= lasting_load;
    }
    if (load >= some_load &&
        (busy_s >= some_work_s || bursts >= some_bursts || early_busy_s >= 2 * some_work_s))
        return true;
    return lasts || (load >= least_load && has_progress(slice));
}

/* Whether next to nothing got done in a tick before that. */
static bool nothing_stirs(const struct slice *slice)
{
    return sums_load(&slice->sums) < least_load && !has_progress(slice);
}

/* A dip goes on through a recovery that is shorter. */
static const double shortest_recovery_s = 0.25;

/* A load lags behind the threads by about this share of the driver's window. */
static const double lag_of_window = 0.7;

/*
 * The first piece of a stop is short, so that its cause is known soon, and a change of it is seen.
 */
static const double first_piece_s = 2;

/* In a long run, steady time is posted less often, which costs less and has more looks to go by. */
static const double period_of_run = 0.02;

/*
 * A lower pace is the program's own after so little of the higher, or after so long at the lower.
 */
static const double shortest_pace_s = 3, longest_slowdown_s = 600;

/* A tail is a shut-down for this long, or for this share of the run up to the longest. */
static const double short_tail_s = 5, tail_share = 0.1, longest_tail_s = 60;

double triage_lookahead_s(const struct tenure *tenure, const struct entry *entry)
{
    return tenure->has_begun ? MAX(entry->gpu->window_s, shortest_recovery_s) : ONSET_LOOKAHEAD_S;
}

static double stopped_s(const struct tenure *tenure)
{
    return dip_stopped_s(&tenure->dip, &tenure->pace, tenure->blur_s);
}

static bool is_stall(const struct dip *dip)
{
    return dip->episodes.count > 0 &&
           !cause_is_by_design(dip->episodes.items[dip->episodes.count - 1].root_cause);
}

/* Books the rest of the dip, or gives it back to the steady time. True if it is still there. */
static bool confirm_dip(struct tenure *tenure, struct desk desk, bool is_cut_off)
{
    struct dip *dip = &tenure->dip;
    if (dip->is_open &&
        (dip->is_confirmed || dip_is_large_enough(dip, &tenure->pace, is_cut_off)) &&
        tenure_book_piece(tenure, desk))
        return true;
    tenure_dismiss_dip(tenure);
    return false;
}

static void close_dip(struct tenure *tenure, struct desk desk)
{
    if (!confirm_dip(tenure, desk, false))
        return;
    bool was_a_step = dip_was_a_step(&tenure->dip, &tenure->pace);
    if (!ending_is_bad(desk.program->ending))
        desk.account->working_s += dip_forgive(&tenure->dip, &tenure->pace);
    stops_take_dip(&tenure->stops, &tenure->dip, stopped_s(tenure));
    if (was_a_step)
        pace_learn_pause(&tenure->pace, tenure->dip.sums.of[SUM_SECONDS]);
    tenure_book_dip(tenure, desk, PHASE_RUNNING);
    desk.account->latest = (struct latest){0};
    tenure->follows_dip = tenure->usual.seconds + tenure->steady.window.seconds > 0;
}

static void begin_work(struct tenure *tenure, struct desk desk)
{
    struct dip *dip = &tenure->dip;
    /* A program that was attached to may only have been between two steps. */
    if (dip->is_open && (tenure->start_was_seen || dip->sums.of[SUM_SECONDS] >= SHORTEST_STOP_S))
        tenure_book_piece(tenure, desk);
    /* Without a load, the time before the first count may have been one ordinary step. */
    if (dip->is_confirmed && !tenure->start_was_seen && dip->sums.of[SUM_LOADED_S] <= 0)
        tenure_book_dip(tenure, desk, PHASE_RUNNING);
    desk.account->unjudged.count = 0;
    tenure->has_begun = desk.account->has_worked = true;
    desk.account->hang = (struct finding){0};
    desk.account->latest = (struct latest){0};
    if (!dip->is_confirmed)
        tenure_dismiss_dip(tenure);
    else if (tenure->start_was_seen)
        tenure_book_dip(tenure, desk, PHASE_START_UP);
    else
        close_dip(tenure, desk);
}

/*
 * Whether a tick within so many seconds from the middle of this one has that shortfall, or lacks
 * it.
 */
static bool soon(const struct tenure *tenure, const struct entry *entries, size_t count,
                 double within_s, enum shortfall shortfall, bool has_it)
{
    double until_s = entries->slice.sums.of[SUM_SECONDS] / 2;
    for (size_t i = 1; i < count && until_s < within_s; i++) {
        if ((pace_judge(&tenure->pace, &entries[i].slice) == shortfall) == has_it)
            return true;
        until_s += entries[i].slice.sums.of[SUM_SECONDS];
    }
    return false;
}

/* A long step is known for a hang only if the program then dies, and that stirs it up first. */
static bool may_be_dying(const struct tenure *tenure, const struct slice *slice,
                         enum shortfall shortfall)
{
    const struct dip *dip = &tenure->dip;
    return dip->is_open && dip->shortfall != SHORTFALL_RHYTHM &&
           dip->shortfall >= (dip->is_confirmed ? SHORTFALL_WAKES : SHORTFALL_PROGRESS) &&
           (shortfall != dip->shortfall || dip->stirred_s > 0) && slice->sums.of[SUM_MADE] <= 0 &&
           dip->stirred_s < TEARDOWN_S && (shortfall || dip->lively_s < DEATH_THROES_S) &&
           dip->sums.of[SUM_SECONDS] >= SHORTEST_HANG_S &&
           dip_is_large_enough(dip, &tenure->pace, true);
}

static enum shortfall shortfall_of(struct tenure *tenure, const struct entry *entries, size_t count)
{
    struct dip *dip = &tenure->dip;
    const struct slice *slice = &entries->slice;
    enum shortfall shortfall = pace_judge(&tenure->pace, slice);
    dip->is_stirring = may_be_dying(tenure, slice, shortfall);
    if (dip->is_stirring) {
        dip->stirred_s += slice->sums.of[SUM_SECONDS];
        dip->lively_s += shortfall ? 0 : slice->sums.of[SUM_WATCHED_S];
        return dip->shortfall;
    }
    if (shortfall || !dip->is_open)
        return shortfall;
    bool is_blip =
        dip->shortfall == SHORTFALL_LOAD && tenure->pace.has_other_readings &&
        soon(tenure, entries, count, shortest_recovery_s - slice->sums.of[SUM_SECONDS] / 2,
             SHORTFALL_LOAD, true);
    return slice->is_overfull || is_blip ? dip->shortfall : SHORTFALL_NONE;
}

/* A frame is told of when it ends, so it goes with the dip that is open or about to be. */
static void take_late_frames(struct tenure *tenure, struct desk desk, const struct entry *entry,
                             bool is_in_dip)
{
    struct period *period = is_in_dip ? &tenure->dip.piece : &tenure->steady;
    ARRAY_EACH (frame, &entry->sample->late_frames) {
        const struct dip *dip = &tenure->dip;
        bool has_piece = dip->piece.sums.of[SUM_SECONDS] > 0;
        bool is_booked =
            dip->is_confirmed && frame->start_ns < (has_piece ? dip->piece_start_ns : dip->end_ns);
        if (!holders_have(&tenure->holders, frame->pid) &&
            !holdings_cover(entry->sample, desk.program, entry->gpu, frame->pid))
            continue;
        desk.account->has_stopped = true;
        if (is_booked)
            continue;
        struct scene scene = tenure_scene(tenure, desk);
        scene.reference = tenure->usual.seconds > 0           ? &tenure->usual
                          : tenure->steady.window.seconds > 0 ? &tenure->steady.window
                                                              : NULL;
        struct finding late = late_frame_explain(entry->sample, frame, desk.account->index, scene);
        ledger_add(&period->late, &late, false);
        ledger_count_episode(&period->late, &late);
        gpu_account_add_episode(desk.account, &late);
        desk.account->counters.stalls++;
    }
}

static bool is_new_pace(const struct tenure *tenure)
{
    const struct dip *dip = &tenure->dip;
    double seconds = dip->sums.of[SUM_SECONDS];
    return tenure->has_begun && dip->stop_s <= 0 && 2 * dip->longest_stop_s < seconds &&
           (dip->is_confirmed ? seconds > longest_slowdown_s
                              : tenure->pace.steady_s < shortest_pace_s);
}

static void book_piece_if_due(struct tenure *tenure, struct desk desk)
{
    struct dip *dip = &tenure->dip;
    double seconds = dip->sums.of[SUM_SECONDS];
    bool is_early_stop = dip->stop_s > 0 && seconds < 2 * PERIOD_S;
    if (dip->piece.sums.of[SUM_SECONDS] < (is_early_stop ? first_piece_s : PERIOD_S))
        return;
    if (is_new_pace(tenure)) {
        struct sums lower = dip->piece.sums;
        if (dip->is_confirmed)
            close_dip(tenure, desk);
        else
            tenure_dismiss_dip(tenure);
        tenure->pace.recent = lower;
    } else if (dip->is_confirmed || seconds > LONGEST_STEP_S + PERIOD_S ||
               dip_is_large_enough(dip, &tenure->pace, false)) {
        /* A stop that could still be chance only has to go on to be none. */
        if (is_early_stop ? !tenure_book_piece(tenure, desk) : !confirm_dip(tenure, desk, false))
            return;
        bool counts =
            is_stall(dip) && !tenure->has_counted_stall &&
            (tenure->has_begun || (!tenure->start_was_seen && dip->sums.of[SUM_LOADED_S] > 0));
        desk.account->counters.stalls += counts;
        tenure->has_counted_stall |= counts;
    }
}

static void add_to_dip(struct tenure *tenure, struct desk desk, const struct entry *entry,
                       enum shortfall shortfall, bool is_edge)
{
    struct dip *dip = &tenure->dip;
    dip->shortfall = shortfall;
    dip_add(dip, &entry->slice, entry->sample,
            shortfall ? pace_is_stopped(&tenure->pace, &entry->slice, shortfall)
                      : nothing_stirs(&entry->slice));
    /* A short dip may be all edge, and its threads may well have stalled in those very ticks. */
    is_edge &= dip->sums.of[SUM_SECONDS] >= SHORT_DIP_S && !entry->slice.is_overfull;
    window_add(is_edge ? &tenure->edges : &dip->piece.window, entry->sample, entry->gpu);
    if (!is_edge)
        book_piece_if_due(tenure, desk);
}

static void add_to_steady_time(struct tenure *tenure, struct desk desk, const struct entry *entry,
                               bool is_edge)
{
    const struct sums *sums = &entry->slice.sums;
    double period_s = CLAMP(period_of_run * tenure->seconds, PERIOD_S, 3 * PERIOD_S);
    /* The dip that was expected did not come. */
    if (!is_edge && tenure->edges.seconds > 0)
        tenure_dismiss_dip(tenure);
    pace_learn(&tenure->pace, sums);
    stops_take_work(&tenure->stops, sums->of[SUM_SECONDS]);
    sums_add(&tenure->steady.sums, sums);
    if (is_edge || !tenure->follows_dip)
        window_add(is_edge ? &tenure->edges : &tenure->steady.window, entry->sample, entry->gpu);
    tenure->follows_dip = false;
    if (tenure->steady.sums.of[SUM_SECONDS] >= period_s && !is_edge)
        tenure_book_steady_time(tenure, desk);
}

void triage_take(struct tenure *tenure, struct desk desk, const struct entry *entries, size_t count)
{
    const struct slice *slice = &entries->slice;
    const struct gpu_sample *gpu = entries->gpu;
    tenure->seconds += slice->sums.of[SUM_SECONDS];
    tenure->blur_s = MAX(slice->sums.of[SUM_SECONDS], gpu->window_s);
    tenure->holders = gpu->holders;
    tenure->works_elsewhere = gpu->works_elsewhere;
    tenure->is_for_strangers = gpu->is_for_strangers;
    tenure->may_rest =
        gpu->works_elsewhere || (!desk.program->is_named && !gpu->has_compute_holder);
    if (!tenure->has_begun && !work_begins(entries, count, tenure->early_busy_s)) {
        tenure->early_busy_s += slice->sums.of[SUM_BUSY_S];
        add_to_dip(tenure, desk, entries, SHORTFALL_NONE, false);
        return;
    }
    if (!tenure->has_begun)
        begin_work(tenure, desk);
    pace_observe(&tenure->pace, slice, gpu);
    enum shortfall shortfall = shortfall_of(tenure, entries, count);
    /* A GPU that is stuck from the first still shows what its load can be. */
    if (shortfall && tenure->pace.steady_s <= 0)
        pace_learn(&tenure->pace, &slice->sums);
    bool is_edge = soon(tenure, entries, count, lag_of_window * gpu->window_s, SHORTFALL_LOAD,
                        shortfall != SHORTFALL_LOAD);
    take_late_frames(tenure, desk, entries, tenure->dip.is_open || shortfall || is_edge);
    bool has_survived = tenure->dip.stirred_s > 0 && !tenure->dip.is_stirring;
    if (tenure->dip.is_open && (shortfall != tenure->dip.shortfall || has_survived))
        close_dip(tenure, desk);
    if (shortfall)
        add_to_dip(tenure, desk, entries, shortfall, is_edge && shortfall == SHORTFALL_LOAD);
    else
        add_to_steady_time(tenure, desk, entries, is_edge);
}

void triage_take_farewell(struct tenure *tenure, struct desk desk, const struct entry *entry)
{
    uint64_t stalls = desk.account->counters.stalls;
    if (!tenure->has_begun || entry->sample->late_frames.count == 0)
        return;
    bool is_in_dip = tenure->dip.is_open;
    take_late_frames(tenure, desk, entry, is_in_dip);
    /* The frame came in the end, so the wait for it was no shut-down. */
    if (is_in_dip && (tenure->dip.is_confirmed || desk.account->counters.stalls > stalls))
        close_dip(tenure, desk);
}

void triage_interrupt(struct tenure *tenure, struct desk desk)
{
    if (tenure->has_begun && tenure->dip.is_open)
        close_dip(tenure, desk);
}

static enum phase last_phase(const struct tenure *tenure, struct departure departure)
{
    const struct dip *dip = &tenure->dip;
    double seconds = dip->sums.of[SUM_SECONDS];
    if (!tenure->has_begun)
        return tenure->start_was_seen &&
                       (departure.lives_on || (dip->episodes.count > 0 && !is_stall(dip)))
                   ? PHASE_START_UP
                   : PHASE_RUNNING;
    bool is_short = seconds <= CLAMP(tail_share * tenure->seconds, short_tail_s, longest_tail_s);
    bool has_no_work = seconds - stopped_s(tenure) <= 2 * tenure->blur_s;
    return departure.has_left && !ending_is_bad(departure.ending) && is_short && has_no_work
               ? PHASE_SHUT_DOWN
               : PHASE_RUNNING;
}

void triage_end(struct tenure *tenure, struct desk desk, struct departure departure,
                const struct finding *full_vram)
{
    bool is_cut_off = ending_is_bad(departure.ending) ||
                      (!ending_is_clean(departure.ending) && !tenure->dip.is_stirring);
    /* A tail that could pass for chance in the midst of the work is still none of it. */
    tenure->dip.is_confirmed |= tenure->dip.is_open && tenure->dip.shortfall == SHORTFALL_LOAD &&
                                last_phase(tenure, departure) == PHASE_SHUT_DOWN;
    bool has_dip = confirm_dip(tenure, desk, is_cut_off);
    if (has_dip && ending_is_clean(departure.ending))
        desk.account->working_s += dip_forgive(&tenure->dip, &tenure->pace);
    if (has_dip)
        stops_take_dip(&tenure->stops, &tenure->dip, stopped_s(tenure));
    struct finding hang = tenure->may_rest ? (struct finding){0}
                                           : stops_hang(&tenure->stops, departure, tenure->seconds);
    if (hang.seconds > 0 || tenure->seconds >= SHORTEST_HANG_S)
        desk.account->hang = hang;
    if (has_dip && full_vram && hang.seconds <= 0 && ending_is_bad(departure.ending))
        dip_blame(&tenure->dip, full_vram);
    struct latest of_dip = desk.account->latest;
    bool is_long = has_dip && tenure->dip.sums.of[SUM_SECONDS] >= SHORT_DIP_S;
    if (has_dip)
        tenure_book_dip(tenure, desk,
                        hang.seconds > 0 ? PHASE_RUNNING : last_phase(tenure, departure));
    tenure_book_steady_time(tenure, desk);
    desk.account->latest = is_long ? of_dip : desk.account->latest;
    desk.account->shows_progress &= !pace_misses_counts(&tenure->pace);
    desk.account->never_began = !tenure->has_begun;
}
