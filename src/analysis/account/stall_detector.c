#include "analysis/account/stall_detector.h"

#include "analysis/account/late_frames.h"
#include "analysis/account/measure.h"
#include "analysis/samples/holders.h"

/* When a program's work begins. A load before that is of setting up, such as copying weights. */

/* So many seconds tell a blip from work. */
#define ONSET_LOOKAHEAD_S 2

/*
 * A load is work from the first on, if it lasts from the second, and beside progress from the
 * third.
 */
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

/* A candidate stall goes on through a recovery that is shorter. */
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

double stall_detector_lookahead_s(const struct workload *workload, const struct entry *entry)
{
    return workload->has_begun ? MAX(entry->gpu->window_s, shortest_recovery_s) : ONSET_LOOKAHEAD_S;
}

static double stopped_s(const struct workload *workload)
{
    return candidate_stopped_s(&workload->candidate, &workload->pace, workload->blur_s);
}

static bool is_stall(const struct candidate_stall *candidate)
{
    return candidate->episodes.count > 0 &&
           !cause_is_by_design(candidate->episodes.items[candidate->episodes.count - 1].root_cause);
}

/*
 * Books the rest of the candidate stall, or gives it back to the steady time. True if it is still
 * there.
 */
static bool confirm_candidate(struct workload *workload, struct booking booking, bool is_cut_off)
{
    struct candidate_stall *candidate = &workload->candidate;
    if (candidate->is_open &&
        (candidate->is_confirmed ||
         candidate_is_large_enough(candidate, &workload->pace, is_cut_off)) &&
        workload_book_piece(workload, booking))
        return true;
    workload_dismiss_candidate(workload);
    return false;
}

static void close_candidate(struct workload *workload, struct booking booking)
{
    if (!confirm_candidate(workload, booking, false))
        return;
    bool was_a_step = candidate_was_a_step(&workload->candidate, &workload->pace);
    if (!ending_is_bad(booking.program->ending))
        booking.account->working_s += candidate_forgive(&workload->candidate, &workload->pace);
    stops_take_candidate(&workload->stops, &workload->candidate, stopped_s(workload));
    if (was_a_step)
        pace_learn_pause(&workload->pace, workload->candidate.sums.of[SUM_SECONDS]);
    workload_book_candidate(workload, booking, PHASE_RUNNING);
    booking.account->latest = (struct latest){0};
    workload->follows_stall = workload->usual.seconds + workload->steady.window.seconds > 0;
}

static void begin_work(struct workload *workload, struct booking booking)
{
    struct candidate_stall *candidate = &workload->candidate;
    /* A program that was attached to may only have been between two steps. */
    if (candidate->is_open &&
        (workload->start_was_seen || candidate->sums.of[SUM_SECONDS] >= SHORTEST_STOP_S))
        workload_book_piece(workload, booking);
    /* Without a load, the time before the first count may have been one ordinary step. */
    if (candidate->is_confirmed && !workload->start_was_seen &&
        candidate->sums.of[SUM_LOADED_S] <= 0)
        workload_book_candidate(workload, booking, PHASE_RUNNING);
    booking.account->unjudged.count = 0;
    workload->has_begun = booking.account->has_worked = true;
    booking.account->hang = (struct finding){0};
    booking.account->latest = (struct latest){0};
    if (!candidate->is_confirmed)
        workload_dismiss_candidate(workload);
    else if (workload->start_was_seen)
        workload_book_candidate(workload, booking, PHASE_START_UP);
    else
        close_candidate(workload, booking);
}

/*
 * Whether a tick within so many seconds from the middle of this one has that shortfall, or lacks
 * it.
 */
static bool soon(const struct workload *workload, const struct entry *entries, size_t count,
                 double within_s, enum shortfall shortfall, bool has_it)
{
    double until_s = entries->slice.sums.of[SUM_SECONDS] / 2;
    for (size_t i = 1; i < count && until_s < within_s; i++) {
        if ((pace_judge(&workload->pace, &entries[i].slice) == shortfall) == has_it)
            return true;
        until_s += entries[i].slice.sums.of[SUM_SECONDS];
    }
    return false;
}

/* A long step is known for a hang only if the program then dies, and that stirs it up first. */
static bool may_be_dying(const struct workload *workload, const struct slice *slice,
                         enum shortfall shortfall)
{
    const struct candidate_stall *candidate = &workload->candidate;
    return candidate->is_open && candidate->shortfall != SHORTFALL_RHYTHM &&
           candidate->shortfall >=
               (candidate->is_confirmed ? SHORTFALL_WAKES : SHORTFALL_PROGRESS) &&
           (shortfall != candidate->shortfall || candidate->stirred_s > 0) &&
           slice->sums.of[SUM_MADE] <= 0 && candidate->stirred_s < TEARDOWN_S &&
           (shortfall || candidate->lively_s < DEATH_THROES_S) &&
           candidate->sums.of[SUM_SECONDS] >= SHORTEST_HANG_S &&
           candidate_is_large_enough(candidate, &workload->pace, true);
}

static enum shortfall shortfall_of(struct workload *workload, const struct entry *entries,
                                   size_t count)
{
    struct candidate_stall *candidate = &workload->candidate;
    const struct slice *slice = &entries->slice;
    enum shortfall shortfall = pace_judge(&workload->pace, slice);
    candidate->is_stirring = may_be_dying(workload, slice, shortfall);
    if (candidate->is_stirring) {
        candidate->stirred_s += slice->sums.of[SUM_SECONDS];
        candidate->lively_s += shortfall ? 0 : slice->sums.of[SUM_WATCHED_S];
        return candidate->shortfall;
    }
    if (shortfall || !candidate->is_open)
        return shortfall;
    bool is_blip =
        candidate->shortfall == SHORTFALL_LOAD && workload->pace.has_other_readings &&
        soon(workload, entries, count, shortest_recovery_s - slice->sums.of[SUM_SECONDS] / 2,
             SHORTFALL_LOAD, true);
    return slice->is_overfull || is_blip ? candidate->shortfall : SHORTFALL_NONE;
}

/*
 * A frame is told of when it ends, so it goes with the candidate stall that is open or about to be.
 */
static void take_late_frames(struct workload *workload, struct booking booking,
                             const struct entry *entry, bool is_in_candidate)
{
    struct period *period = is_in_candidate ? &workload->candidate.piece : &workload->steady;
    ARRAY_EACH (frame, &entry->sample->late_frames) {
        struct candidate_stall *candidate = &workload->candidate;
        bool has_piece = candidate->piece.sums.of[SUM_SECONDS] > 0;
        bool is_booked =
            candidate->is_confirmed &&
            frame->start_ns < (has_piece ? candidate->piece_start_ns : candidate->end_ns);
        if (!holders_have(&workload->holders, frame->pid) &&
            !holdings_cover(entry->sample, booking.program, entry->gpu, frame->pid))
            continue;
        booking.account->has_stopped = true;
        if (is_booked) {
            candidate->late_frames_s += (double)frame->length_ns / NS_PER_S;
            continue;
        }
        struct attribution_context context = workload_context(workload, booking);
        context.reference = workload->usual.seconds > 0           ? &workload->usual
                            : workload->steady.window.seconds > 0 ? &workload->steady.window
                                                                  : NULL;
        struct finding late =
            late_frame_explain(entry->sample, frame, booking.account->index, context);
        ledger_add(&period->late, &late, false);
        ledger_count_episode(&period->late, &late);
        gpu_account_add_episode(booking.account, &late);
        booking.account->counters.stalls++;
    }
}

static bool is_new_pace(const struct workload *workload)
{
    const struct candidate_stall *candidate = &workload->candidate;
    double seconds = candidate->sums.of[SUM_SECONDS];
    return workload->has_begun && candidate->stop_s <= 0 &&
           2 * candidate->longest_stop_s < seconds &&
           (candidate->is_confirmed ? seconds > longest_slowdown_s
                                    : workload->pace.steady_s < shortest_pace_s);
}

static void book_piece_if_due(struct workload *workload, struct booking booking)
{
    struct candidate_stall *candidate = &workload->candidate;
    double seconds = candidate->sums.of[SUM_SECONDS];
    bool is_early_stop = candidate->stop_s > 0 && seconds < 2 * PERIOD_S;
    if (candidate->piece.sums.of[SUM_SECONDS] < (is_early_stop ? first_piece_s : PERIOD_S))
        return;
    if (is_new_pace(workload)) {
        struct sums lower = candidate->piece.sums;
        if (candidate->is_confirmed)
            close_candidate(workload, booking);
        else
            workload_dismiss_candidate(workload);
        workload->pace.recent = lower;
    } else if (candidate->is_confirmed || seconds > LONGEST_STEP_S + PERIOD_S ||
               candidate_is_large_enough(candidate, &workload->pace, false)) {
        /* A stop that could still be chance only has to go on to be none. */
        if (is_early_stop ? !workload_book_piece(workload, booking)
                          : !confirm_candidate(workload, booking, false))
            return;
        bool counts = is_stall(candidate) && !workload->has_counted_stall &&
                      (workload->has_begun ||
                       (!workload->start_was_seen && candidate->sums.of[SUM_LOADED_S] > 0));
        booking.account->counters.stalls += counts;
        workload->has_counted_stall |= counts;
    }
}

static void add_to_candidate(struct workload *workload, struct booking booking,
                             const struct entry *entry, enum shortfall shortfall, bool is_edge)
{
    struct candidate_stall *candidate = &workload->candidate;
    candidate->shortfall = shortfall;
    candidate_add(candidate, &entry->slice, entry->sample,
                  shortfall ? pace_is_stopped(&workload->pace, &entry->slice, shortfall)
                            : nothing_stirs(&entry->slice));
    /*
     * A short candidate stall may be all edge, and its threads may well have stalled in those very
     * ticks.
     */
    is_edge &= candidate->sums.of[SUM_SECONDS] >= BRIEF_STALL_S && !entry->slice.is_overfull;
    window_add(is_edge ? &workload->edges : &candidate->piece.window, entry->sample, entry->gpu);
    if (!is_edge)
        book_piece_if_due(workload, booking);
}

static void add_to_steady_time(struct workload *workload, struct booking booking,
                               const struct entry *entry, bool is_edge)
{
    const struct sums *sums = &entry->slice.sums;
    double period_s = CLAMP(period_of_run * workload->seconds, PERIOD_S, 3 * PERIOD_S);
    /* The candidate stall that was expected did not come. */
    if (!is_edge && workload->edges.seconds > 0)
        workload_dismiss_candidate(workload);
    pace_learn(&workload->pace, sums);
    stops_take_work(&workload->stops, sums->of[SUM_SECONDS]);
    sums_add(&workload->steady.sums, sums);
    if (is_edge || !workload->follows_stall)
        window_add(is_edge ? &workload->edges : &workload->steady.window, entry->sample,
                   entry->gpu);
    workload->follows_stall = false;
    if (workload->steady.sums.of[SUM_SECONDS] >= period_s && !is_edge)
        workload_book_steady_time(workload, booking);
}

void stall_detector_take(struct workload *workload, struct booking booking,
                         const struct entry *entries, size_t count)
{
    const struct slice *slice = &entries->slice;
    const struct gpu_sample *gpu = entries->gpu;
    workload->seconds += slice->sums.of[SUM_SECONDS];
    workload->blur_s = MAX(slice->sums.of[SUM_SECONDS], gpu->window_s);
    workload->holders = gpu->holders;
    workload->works_elsewhere = gpu->works_elsewhere;
    workload->has_hidden_users = gpu->has_hidden_users;
    workload->may_idle =
        gpu->works_elsewhere || (!booking.program->is_named && !gpu->has_compute_holder);
    if (!workload->has_begun && !work_begins(entries, count, workload->early_busy_s)) {
        workload->early_busy_s += slice->sums.of[SUM_BUSY_S];
        add_to_candidate(workload, booking, entries, SHORTFALL_NONE, false);
        return;
    }
    if (!workload->has_begun)
        begin_work(workload, booking);
    pace_observe(&workload->pace, slice, gpu);
    enum shortfall shortfall = shortfall_of(workload, entries, count);
    /* A GPU that is stuck from the first still shows what its load can be. */
    if (shortfall && workload->pace.steady_s <= 0)
        pace_learn(&workload->pace, &slice->sums);
    bool is_edge = soon(workload, entries, count, lag_of_window * gpu->window_s, SHORTFALL_LOAD,
                        shortfall != SHORTFALL_LOAD);
    take_late_frames(workload, booking, entries,
                     workload->candidate.is_open || shortfall || is_edge);
    bool has_survived = workload->candidate.stirred_s > 0 && !workload->candidate.is_stirring;
    if (workload->candidate.is_open && (shortfall != workload->candidate.shortfall || has_survived))
        close_candidate(workload, booking);
    if (shortfall)
        add_to_candidate(workload, booking, entries, shortfall,
                         is_edge && shortfall == SHORTFALL_LOAD);
    else
        add_to_steady_time(workload, booking, entries, is_edge);
}

void stall_detector_take_farewell(struct workload *workload, struct booking booking,
                                  const struct entry *entry)
{
    uint64_t stalls = booking.account->counters.stalls;
    if (!workload->has_begun || entry->sample->late_frames.count == 0)
        return;
    bool is_in_candidate = workload->candidate.is_open;
    take_late_frames(workload, booking, entry, is_in_candidate);
    /* The frame came in the end, so the wait for it was no shut-down. */
    if (is_in_candidate &&
        (workload->candidate.is_confirmed || booking.account->counters.stalls > stalls))
        close_candidate(workload, booking);
}

void stall_detector_interrupt(struct workload *workload, struct booking booking)
{
    if (workload->has_begun && workload->candidate.is_open)
        close_candidate(workload, booking);
}

static enum phase last_phase(const struct workload *workload, struct departure departure)
{
    const struct candidate_stall *candidate = &workload->candidate;
    double seconds = candidate->sums.of[SUM_SECONDS];
    if (!workload->has_begun)
        return workload->start_was_seen && (departure.lives_on ||
                                            (candidate->episodes.count > 0 && !is_stall(candidate)))
                   ? PHASE_START_UP
                   : PHASE_RUNNING;
    bool is_short = seconds <= CLAMP(tail_share * workload->seconds, short_tail_s, longest_tail_s);
    bool has_no_work = seconds - stopped_s(workload) <= 2 * workload->blur_s;
    bool was_for_frames = 2 * candidate->late_frames_s > seconds;
    return departure.has_left && !ending_is_bad(departure.ending) && is_short && has_no_work &&
                   !was_for_frames
               ? PHASE_SHUT_DOWN
               : PHASE_RUNNING;
}

void stall_detector_end(struct workload *workload, struct booking booking,
                        struct departure departure, const struct finding *full_vram)
{
    bool is_cut_off = ending_is_bad(departure.ending) ||
                      (!ending_is_its_own(departure.ending) && !workload->candidate.is_stirring);
    /* A tail that could pass for chance in the midst of the work is still none of it. */
    workload->candidate.is_confirmed |= workload->candidate.is_open &&
                                        workload->candidate.shortfall == SHORTFALL_LOAD &&
                                        last_phase(workload, departure) == PHASE_SHUT_DOWN;
    bool has_candidate = confirm_candidate(workload, booking, is_cut_off);
    double forgiven_s = has_candidate && ending_is_clean(departure.ending)
                            ? candidate_forgive(&workload->candidate, &workload->pace)
                            : 0;
    booking.account->working_s += forgiven_s;
    if (has_candidate)
        stops_take_candidate(&workload->stops, &workload->candidate, stopped_s(workload));
    struct finding hang = workload->may_idle
                              ? (struct finding){0}
                              : stops_hang(&workload->stops, departure, workload->seconds);
    if (hang.seconds > 0 || workload->seconds >= SHORTEST_HANG_S)
        booking.account->hang = hang;
    if (has_candidate && full_vram && hang.seconds <= 0 && ending_is_bad(departure.ending))
        candidate_blame(&workload->candidate, full_vram);
    struct latest of_candidate = booking.account->latest;
    bool is_long = has_candidate && workload->candidate.sums.of[SUM_SECONDS] >= BRIEF_STALL_S;
    if (has_candidate)
        workload_book_candidate(workload, booking,
                                hang.seconds > 0 ? PHASE_RUNNING : last_phase(workload, departure));
    workload_book_steady_time(workload, booking);
    booking.account->latest = is_long ? of_candidate : booking.account->latest;
    booking.account->shows_progress &= forgiven_s < SHORTEST_HANG_S;
    booking.account->misses_counts =
        !ending_is_its_own(departure.ending) &&
        pace_misses_counts(&workload->pace, is_present(departure.ending.status));
    booking.account->never_began = !workload->has_begun;
}
