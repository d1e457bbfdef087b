#include "analysis/account/tenure.h"

#include "analysis/account/card_limits.h"
#include "analysis/ramp.h"

/* Less steady time is too little to compare a dip with, and takes in the ticks at its edges. */
static const double shortest_reference_s = 0.4;

/* A card that is held down, or on a slow link, for less of a period was only changing gear. */
static const double lasting_fault = 0.5;

/* A load that is flat out for this much of a period has only risen to it. */
static const double nearly_always = 0.75;

/* A load below this may be a display's. */
static const double least_working_load = 0.02;

struct scene tenure_scene(const struct tenure *tenure, struct desk desk)
{
    return (struct scene){.program = desk.program,
                          .holders = &tenure->holders,
                          .named_feeder = desk.named_feeder,
                          .last_feeder = tenure->feeder,
                          .is_for_strangers = tenure->is_for_strangers,
                          .is_spare = tenure->works_elsewhere && !tenure->has_begun};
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
    if (sums->of[SUM_SECONDS] < MIN(latest->seconds, SHORT_DIP_S))
        return;
    *latest = (struct latest){sums->of[SUM_SECONDS],
                              .util = window_mean(&period->window, GAUGE_GPU_UTIL)};
    ARRAY_EACH (finding, &posting->losses) {
        latest->lost_s += finding->lost_s;
        if (finding->lost_s > latest->largest.lost_s)
            latest->largest = *finding;
    }
}

/* All but the ledger's rows for its losses, which a dip keeps until it knows their phase. */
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
    return sums[SUM_WATCHED_S] > 0 ? sums[SUM_WAKES] >= LIVELY_WAKES * sums[SUM_WATCHED_S]
                                   : window_mean(&period->window, GAUGE_MEM_UTIL).number > 0;
}

void tenure_book_steady_time(struct tenure *tenure, struct desk desk)
{
    struct period *steady = &tenure->steady;
    if (steady->sums.of[SUM_SECONDS] + steady->sums.of[SUM_CARRIED_S] <= 0)
        return;
    /* A few ticks cannot show their own causes, which are most likely those from before. */
    bool is_short = steady->window.seconds < SHORT_DIP_S && tenure->usual.seconds > 0;
    struct scene scene = tenure_scene(tenure, desk);
    window_fold(&steady->window);
    scene.window = steady->window.seconds > 0 ? &steady->window
                   : is_short                 ? &tenure->usual
                                              : &tenure->dip.piece.window;
    struct posting posting =
        post(steady, desk.account->index, scene,
             (struct dip_terms){.repeated = is_short ? &tenure->steady_causes : NULL});
    book_posting(desk.account, steady, &posting);
    note_latest(desk.account, steady, &posting);
    ARRAY_EACH (finding, &posting.losses) {
        ledger_add(&desk.account->ledger, finding, true);
        gpu_account_add_heat(desk.account, finding, finding->start_ns, finding->end_ns);
    }
    if (!is_short) {
        desk.account->shows_progress = shows_progress(steady);
        tenure->feeder = posting.feeder;
        tenure->steady_causes.count = 0;
        ARRAY_COPY(&tenure->steady_causes, &posting.of_threads);
        window_clear(&tenure->usual);
    }
    window_merge(&tenure->usual, &steady->window);
    period_clear(steady);
    posting_free(&posting);
}

static struct window reference_of(const struct tenure *tenure)
{
    struct window reference = {0};
    window_merge(&reference, &tenure->usual);
    window_merge(&reference, &tenure->steady.window);
    if (tenure->pace.steady_s > 0 && reference.seconds < shortest_reference_s)
        window_merge(&reference, &tenure->edges);
    window_fold(&reference);
    return reference;
}

/* A short dip's threads may have stalled in its own ticks, or in those at its edges. */
static struct posting post_brief_piece(struct tenure *tenure, int gpu, struct scene scene,
                                       struct dip_terms terms)
{
    struct period *piece = &tenure->dip.piece;
    struct window wider = {0};
    window_merge(&wider, &piece->window);
    window_merge(&wider, &tenure->edges);
    struct posting narrow =
        piece->window.seconds > 0 ? post(piece, gpu, scene, terms) : (struct posting){0};
    scene.window = &wider;
    struct posting wide = post(piece, gpu, scene, terms);
    bool is_narrow = narrow.feeder_change.number > wide.feeder_change.number + CLEAR_CHANGE / 2;
    posting_free(is_narrow ? &wide : &narrow);
    window_free(&piece->window);
    piece->window = wider;
    window_clear(&tenure->edges);
    return is_narrow ? narrow : wide;
}

static struct posting post_piece(struct tenure *tenure, struct desk desk)
{
    struct dip *dip = &tenure->dip;
    struct dip_terms terms = dip_terms_of(dip, &tenure->pace);
    struct window reference = reference_of(tenure);
    double seconds = dip->sums.of[SUM_SECONDS];
    window_fold(&dip->piece.window);
    struct scene scene = tenure_scene(tenure, desk);
    scene.window = &dip->piece.window;
    scene.reference = reference.seconds > 0 ? &reference : NULL;
    scene.stop_ns = dip->stop_ns                         ? dip->stop_ns
                    : 2 * dip->longest_stop_s >= seconds ? dip->start_ns
                                                         : 0;
    scene.is_brief = seconds < SHORT_DIP_S;
    struct posting posting =
        tenure->edges.seconds > 0 && (scene.is_brief || dip->piece.window.seconds <= 0)
            ? post_brief_piece(tenure, desk.account->index, scene, terms)
            : post(&dip->piece, desk.account->index, scene, terms);
    window_free(&reference);
    return posting;
}

/* Without a load or any progress, what the threads did is no measure of what a GPU did. */
static bool is_unjudged(const struct tenure *tenure)
{
    return !tenure->has_begun && tenure->dip.sums.of[SUM_LOADED_S] <= 0;
}

bool tenure_book_piece(struct tenure *tenure, struct desk desk)
{
    struct dip *dip = &tenure->dip;
    if (dip->piece.sums.of[SUM_SECONDS] <= 0)
        return true;
    struct posting posting = post_piece(tenure, desk);
    bool is_real = dip->is_confirmed || dip_is_real(dip, &tenure->pace, &posting);
    if (is_real) {
        struct counters counters = desk.account->counters;
        /* Their window lacks the ticks at the edges. */
        for (size_t i = 0; i < posting.losses.count && !is_unjudged(tenure); i++)
            gpu_account_add_heat(desk.account, &posting.losses.items[i], dip->piece_start_ns,
                                 dip->end_ns);
        book_posting(desk.account, &dip->piece, &posting);
        if (is_unjudged(tenure)) {
            desk.account->counters = counters;
            desk.account->counters.uses[USE_UNMEASURED] += dip->piece.sums.of[SUM_SECONDS];
        }
        tenure->steady.sums.of[SUM_CARRIED_S] += posting.carried_s;
        if (dip->sums.of[SUM_SECONDS] > 2 * PERIOD_S)
            tenure_book_steady_time(tenure, desk);
        if (tenure->has_begun ? dip->sums.of[SUM_SECONDS] >= SHORT_DIP_S : !is_unjudged(tenure))
            note_latest(desk.account, &dip->piece, &posting);
        dip_take(dip, &posting);
    }
    posting_free(&posting);
    return is_real;
}

static void forget_dip(struct tenure *tenure)
{
    /* Where work comes in bursts, the edges are all that is seen of it. */
    if (2 * tenure->steady.window.seconds < tenure->steady.sums.of[SUM_SECONDS])
        window_merge(&tenure->steady.window, &tenure->edges);
    window_clear(&tenure->edges);
    dip_free(&tenure->dip);
    tenure->has_counted_stall = false;
}

static void book_episodes(const struct tenure *tenure, struct gpu_account *account)
{
    double stopped_s = dip_stopped_s(&tenure->dip, &tenure->pace, tenure->blur_s);
    bool has_any = false;
    ARRAY_EACH (episode, &tenure->dip.episodes) {
        if (cause_is_by_design(episode->root_cause))
            continue;
        gpu_account_add_episode(account, episode);
        account->has_stopped |= MIN(stopped_s, episode->lost_s) >= SHORTEST_STOP_S;
        has_any = true;
    }
    account->counters.stalls += has_any && !tenure->has_counted_stall;
}

void tenure_book_dip(struct tenure *tenure, struct desk desk, enum phase phase)
{
    struct gpu_account *account = desk.account;
    struct dip *dip = &tenure->dip;
    dip_close_episode(dip);
    if (is_unjudged(tenure) && phase == PHASE_RUNNING) {
        account->unmeasured_s += ledger_total_s(&dip->ledger);
        ledger_merge(&account->unjudged, &dip->ledger);
        forget_dip(tenure);
        return;
    }
    /* Where the pace is not yet known, a short wait may be what every step has. */
    bool is_usual =
        tenure->has_begun && !dip->shortfall && dip->sums.of[SUM_SECONDS] < SHORTEST_HANG_S;
    account->phase_s[phase] += phase == PHASE_RUNNING ? 0 : dip->sums.of[SUM_SECONDS];
    ARRAY_EACH (loss, &dip->ledger) {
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
        book_episodes(tenure, account);
    forget_dip(tenure);
}

void tenure_dismiss_dip(struct tenure *tenure)
{
    if (tenure->dip.is_open) {
        if (dip_was_a_step(&tenure->dip, &tenure->pace))
            pace_learn_pause(&tenure->pace, tenure->dip.sums.of[SUM_SECONDS]);
        pace_learn(&tenure->pace, &tenure->dip.sums);
    }
    period_merge(&tenure->steady, &tenure->dip.piece);
    window_merge(&tenure->steady.window, &tenure->edges);
    window_clear(&tenure->edges);
    forget_dip(tenure);
}

struct tenure tenure_copy(const struct tenure *tenure)
{
    struct tenure copy = *tenure;
    copy.steady = (struct period){0};
    copy.usual = copy.edges = (struct window){0};
    copy.steady_causes = (finding_list){0};
    period_merge(&copy.steady, &tenure->steady);
    window_merge(&copy.usual, &tenure->usual);
    window_merge(&copy.edges, &tenure->edges);
    ARRAY_COPY(&copy.steady_causes, &tenure->steady_causes);
    copy.dip = dip_copy(&tenure->dip);
    return copy;
}

void tenure_free(struct tenure *tenure)
{
    period_free(&tenure->steady);
    window_free(&tenure->usual);
    window_free(&tenure->edges);
    ARRAY_FREE(&tenure->steady_causes);
    dip_free(&tenure->dip);
    *tenure = (struct tenure){0};
}
