#include "analysis/account/workload.h"

#include "analysis/account/card_limits.h"
#include "analysis/ramp.h"

/*
 * Less steady time is too little to compare a candidate stall with, and takes in the ticks at its
 * edges.
 */
static const double shortest_reference_s = 0.4;

/* A card that is held down, or on a slow link, for less of a period was only changing gear. */
static const double lasting_fault = 0.5;

/* A load that is flat out for this much of a period has only risen to it. */
static const double nearly_always = 0.75;

/* A load below this may be a display's. */
static const double least_working_load = 0.02;

struct attribution_context workload_context(const struct workload *workload, struct booking booking)
{
    return (struct attribution_context){.program = booking.program,
                                        .holders = &workload->holders,
                                        .named_feeder = booking.named_feeder,
                                        .last_feeder = workload->feeder,
                                        .has_hidden_users = workload->has_hidden_users,
                                        .is_spare =
                                            workload->works_elsewhere && !workload->has_begun};
}

static void warn_of_card(struct gpu_account *account, const struct sums *sums,
                         const struct window *window)
{
    for (enum card_warning warning = WARNING_HELD_DOWN; warning <= WARNING_SLOW_LINK; warning++) {
        bool is_clock = warning == WARNING_HELD_DOWN;
        struct finding finding = {window->start_ns, window->end_ns,
                                  sums->of[is_clock ? SUM_HELD_DOWN_S : SUM_SLOW_LINK_S],
                                  .symptom = SYMPTOM_GPU_SLOW, .use = USE_SLOWED};
        if (finding.seconds <= lasting_fault * sums->of[SUM_SECONDS])
            continue;
        if (is_clock)
            card_blame_clock(&finding, window, NULL);
        else
            card_blame_link(&finding, window);
        gpu_account_warn(account, warning, &finding);
    }
}

static void note_latest(struct gpu_account *account, const struct period *period,
                        const struct posting *posting)
{
    const struct sums *sums = &period->sums;
    struct latest *latest = &account->latest;
    if (sums->of[SUM_SECONDS] < MIN(latest->seconds, BRIEF_STALL_S))
        return;
    *latest = (struct latest){sums->of[SUM_SECONDS],
                              .util = window_mean(&period->window, GAUGE_GPU_UTIL)};
    ARRAY_EACH (finding, &posting->losses) {
        latest->lost_s += finding->lost_s;
        if (finding->lost_s > latest->largest.lost_s)
            latest->largest = *finding;
    }
}

/*
 * All but the ledger's rows for its losses, which a candidate stall keeps until it knows their
 * phase.
 */
static void book_posting(struct gpu_account *account, const struct period *period,
                         const struct posting *posting)
{
    double late_s = ledger_total_s(&period->late);
    gpu_account_add_time(account, USE_WORKING, posting->working_s);
    ARRAY_EACH (finding, &posting->losses)
        gpu_account_count_loss(account, finding);
    ARRAY_EACH (late, &period->late) {
        struct loss loss = *late;
        loss.finding.use = posting->late_use;
        loss.finding.lost_s *= ratio(posting->late_s, late_s);
        gpu_account_count_loss(account, &loss.finding);
        gpu_account_add_heat(account, &loss.finding, loss.finding.start_ns, loss.finding.end_ns);
        ledger_add_loss(&account->ledger, &loss);
    }
    warn_of_card(account, &period->sums, &period->window);
}

/* A collective that never ends reads a full load too, but touches no memory and wakes nobody. */
static bool shows_progress(const struct period *period)
{
    const double *sums = period->sums.of;
    double load = sums_load(&period->sums);
    if (sums[SUM_MADE] > 0 || sums[SUM_TRACED_S + TRACED_WORK] > 0)
        return true;
    if (sums[SUM_FLAT_OUT_S] < nearly_always * sums[SUM_SECONDS])
        return load >= least_working_load;
    struct value traffic = window_mean(&period->window, GAUGE_MEM_UTIL);
    if (sums[SUM_WATCHED_S] <= 0)
        return traffic.number > 0;
    /* A thread that polls for the collective's end wakes too. */
    return sums[SUM_WAKES] >= LIVELY_WAKES * sums[SUM_WATCHED_S] &&
           (!is_present(traffic) || traffic.number > 0);
}

void workload_book_steady_time(struct workload *workload, struct booking booking)
{
    struct period *steady = &workload->steady;
    if (steady->sums.of[SUM_SECONDS] + steady->sums.of[SUM_CARRIED_S] <= 0)
        return;
    /* A few ticks cannot show their own causes, which are most likely those from before. */
    bool is_short = steady->window.seconds < BRIEF_STALL_S && workload->usual.seconds > 0;
    struct attribution_context context = workload_context(workload, booking);
    window_fold(&steady->window);
    context.window = steady->window.seconds > 0 ? &steady->window
                     : is_short                 ? &workload->usual
                                                : &workload->candidate.piece.window;
    struct posting posting =
        post(steady, booking.account->index, context,
             (struct candidate_terms){.repeated = is_short ? &workload->steady_causes : NULL});
    book_posting(booking.account, steady, &posting);
    note_latest(booking.account, steady, &posting);
    ARRAY_EACH (finding, &posting.losses) {
        ledger_add(&booking.account->ledger, finding, true);
        gpu_account_add_heat(booking.account, finding, finding->start_ns, finding->end_ns);
    }
    if (!is_short) {
        booking.account->shows_progress = shows_progress(steady);
        workload->feeder = posting.feeder;
        workload->steady_causes.count = 0;
        ARRAY_COPY(&workload->steady_causes, &posting.of_threads);
        window_clear(&workload->usual);
    }
    window_merge(&workload->usual, &steady->window);
    period_clear(steady);
    posting_free(&posting);
}

static struct window reference_of(const struct workload *workload)
{
    struct window reference = {0};
    window_merge(&reference, &workload->usual);
    window_merge(&reference, &workload->steady.window);
    if (workload->pace.steady_s > 0 && reference.seconds < shortest_reference_s)
        window_merge(&reference, &workload->edges);
    window_fold(&reference);
    return reference;
}

/* A short candidate stall's threads may have stalled in its own ticks, or in those at its edges. */
static struct posting post_brief_piece(struct workload *workload, int gpu,
                                       struct attribution_context context,
                                       struct candidate_terms terms)
{
    struct period *piece = &workload->candidate.piece;
    struct window wider = {0};
    window_merge(&wider, &piece->window);
    window_merge(&wider, &workload->edges);
    struct posting narrow =
        piece->window.seconds > 0 ? post(piece, gpu, context, terms) : (struct posting){0};
    context.window = &wider;
    struct posting wide = post(piece, gpu, context, terms);
    bool is_narrow = narrow.feeder_change.number > wide.feeder_change.number + CLEAR_CHANGE / 2;
    posting_free(is_narrow ? &wide : &narrow);
    window_free(&piece->window);
    piece->window = wider;
    window_clear(&workload->edges);
    return is_narrow ? narrow : wide;
}

static struct posting post_piece(struct workload *workload, struct booking booking)
{
    struct candidate_stall *candidate = &workload->candidate;
    struct candidate_terms terms = candidate_terms_of(candidate, &workload->pace);
    struct window reference = reference_of(workload);
    double seconds = candidate->sums.of[SUM_SECONDS];
    window_fold(&candidate->piece.window);
    struct attribution_context context = workload_context(workload, booking);
    context.window = &candidate->piece.window;
    context.reference = reference.seconds > 0 ? &reference : NULL;
    context.stop_ns = candidate->stop_ns                         ? candidate->stop_ns
                      : 2 * candidate->longest_stop_s >= seconds ? candidate->start_ns
                                                                 : 0;
    context.is_brief = seconds < BRIEF_STALL_S;
    struct posting posting =
        workload->edges.seconds > 0 && (context.is_brief || candidate->piece.window.seconds <= 0)
            ? post_brief_piece(workload, booking.account->index, context, terms)
            : post(&candidate->piece, booking.account->index, context, terms);
    window_free(&reference);
    return posting;
}

/* Without a load or any progress, what the threads did is no measure of what a GPU did. */
static bool is_unjudged(const struct workload *workload)
{
    return !workload->has_begun && workload->candidate.sums.of[SUM_LOADED_S] <= 0;
}

bool workload_book_piece(struct workload *workload, struct booking booking)
{
    struct candidate_stall *candidate = &workload->candidate;
    if (candidate->piece.sums.of[SUM_SECONDS] <= 0)
        return true;
    struct posting posting = post_piece(workload, booking);
    bool is_real =
        candidate->is_confirmed || candidate_is_real(candidate, &workload->pace, &posting);
    if (is_real) {
        struct counters counters = booking.account->counters;
        /* Their window lacks the ticks at the edges. */
        for (size_t i = 0; i < posting.losses.count && !is_unjudged(workload); i++)
            gpu_account_add_heat(booking.account, &posting.losses.items[i],
                                 candidate->piece_start_ns, candidate->end_ns);
        book_posting(booking.account, &candidate->piece, &posting);
        if (is_unjudged(workload)) {
            booking.account->counters = counters;
            booking.account->counters.uses[USE_UNMEASURED] += candidate->piece.sums.of[SUM_SECONDS];
        }
        workload->steady.sums.of[SUM_CARRIED_S] += posting.carried_s;
        if (candidate->sums.of[SUM_SECONDS] > 2 * PERIOD_S)
            workload_book_steady_time(workload, booking);
        if (workload->has_begun ? candidate->sums.of[SUM_SECONDS] >= BRIEF_STALL_S
                                : !is_unjudged(workload))
            note_latest(booking.account, &candidate->piece, &posting);
        candidate_take(candidate, &posting);
    }
    posting_free(&posting);
    return is_real;
}

static void forget_candidate(struct workload *workload)
{
    /* Where work comes in bursts, the edges are all that is seen of it. */
    if (2 * workload->steady.window.seconds < workload->steady.sums.of[SUM_SECONDS])
        window_merge(&workload->steady.window, &workload->edges);
    window_clear(&workload->edges);
    candidate_free(&workload->candidate);
    workload->has_counted_stall = false;
}

static void book_episodes(const struct workload *workload, struct gpu_account *account)
{
    double stopped_s = candidate_stopped_s(&workload->candidate, &workload->pace, workload->blur_s);
    bool has_any = false;
    ARRAY_EACH (episode, &workload->candidate.episodes) {
        if (cause_is_by_design(episode->root_cause))
            continue;
        gpu_account_add_episode(account, episode);
        account->has_stopped |= MIN(stopped_s, episode->lost_s) >= SHORTEST_STOP_S;
        has_any = true;
    }
    account->counters.stalls += has_any && !workload->has_counted_stall;
}

void workload_book_candidate(struct workload *workload, struct booking booking, enum phase phase)
{
    struct gpu_account *account = booking.account;
    struct candidate_stall *candidate = &workload->candidate;
    candidate_close_episode(candidate);
    if (is_unjudged(workload) && phase == PHASE_RUNNING) {
        account->unmeasured_s += ledger_total_s(&candidate->ledger);
        ledger_merge(&account->unjudged, &candidate->ledger);
        forget_candidate(workload);
        return;
    }
    /* Where the pace is not yet known, a short wait may be what every step has. */
    bool is_usual = workload->has_begun && !candidate->shortfall &&
                    candidate->sums.of[SUM_SECONDS] < SHORTEST_HANG_S;
    account->phase_s[phase] += phase == PHASE_RUNNING ? 0 : candidate->sums.of[SUM_SECONDS];
    ARRAY_EACH (loss, &candidate->ledger) {
        /* A server that waits for its first request has started. */
        bool is_by_design = cause_is_by_design(loss->finding.root_cause);
        account->phase_s[phase] -=
            is_by_design && phase != PHASE_RUNNING ? loss->finding.lost_s : 0;
        loss->finding.phase = is_by_design ? PHASE_RUNNING : phase;
        if (is_by_design || is_usual || phase != PHASE_RUNNING)
            *loss = (struct loss){
                loss->finding, loss->largest_part_s, loss->gpus,
                .steady_s = loss->finding.phase == PHASE_RUNNING ? loss->finding.lost_s : 0};
        ledger_add_loss(&account->ledger, loss);
    }
    if (phase == PHASE_RUNNING && !is_usual)
        book_episodes(workload, account);
    forget_candidate(workload);
}

void workload_dismiss_candidate(struct workload *workload)
{
    if (workload->candidate.is_open) {
        if (candidate_was_a_step(&workload->candidate, &workload->pace))
            pace_learn_pause(&workload->pace, workload->candidate.sums.of[SUM_SECONDS]);
        pace_learn(&workload->pace, &workload->candidate.sums);
    }
    period_merge(&workload->steady, &workload->candidate.piece);
    window_merge(&workload->steady.window, &workload->edges);
    window_clear(&workload->edges);
    forget_candidate(workload);
}

struct workload workload_copy(const struct workload *workload)
{
    struct workload copy = *workload;
    copy.steady = (struct period){0};
    copy.usual = copy.edges = (struct window){0};
    copy.steady_causes = (finding_list){0};
    period_merge(&copy.steady, &workload->steady);
    window_merge(&copy.usual, &workload->usual);
    window_merge(&copy.edges, &workload->edges);
    ARRAY_COPY(&copy.steady_causes, &workload->steady_causes);
    copy.candidate = candidate_copy(&workload->candidate);
    return copy;
}

void workload_free(struct workload *workload)
{
    period_free(&workload->steady);
    window_free(&workload->usual);
    window_free(&workload->edges);
    ARRAY_FREE(&workload->steady_causes);
    candidate_free(&workload->candidate);
    *workload = (struct workload){0};
}
