#include "analysis/account/posting.h"

#include "analysis/account/card_limits.h"
#include "analysis/attribution/attribute.h"
#include "analysis/attribution/card_causes.h"
#include "analysis/ramp.h"

/* An engine's counts are read once a second, so they miss the edges of a lull. */
static const double lull_factor = 1.5, lull_edges_s = 1.5;

/* Without progress, a load is in vain from here on. A lower one may be a display's. */
static const struct ramp vain_load = {0.5, 0.9};

/* Below this share of the time, progress has only slowed. */
static const double stuck_deficit = 0.8;

struct draft {
    struct posting posting;
    const struct period *period;
    struct attribution_context context;
    struct candidate_terms terms;
    struct division division;
    struct finding blank;
};

static struct finding blank_of(const struct draft *draft, enum use use, double lost_s)
{
    struct finding finding = draft->blank;
    finding.use = use;
    finding.lost_s = lost_s;
    return finding;
}

static void add(struct draft *draft, const struct finding *finding)
{
    if (finding->lost_s > 0)
        (void)ARRAY_ADD(&draft->posting.losses, *finding);
}

static double take(struct draft *draft, enum part part, double most_s)
{
    double taken_s = MIN(draft->division.seconds[part], most_s);
    draft->division.seconds[part] -= taken_s;
    return taken_s;
}

static void post_card(struct draft *draft)
{
    const double *parts = draft->division.seconds;
    const struct window *window = draft->context.window;
    struct finding finding = blank_of(draft, USE_SLOWED, parts[PART_THROTTLED]);
    finding.symptom = SYMPTOM_GPU_SLOW;
    card_blame_clock(&finding, window, draft->context.reference);
    add(draft, &finding);

    finding = blank_of(draft, USE_SLOWED, parts[PART_SLOW_LINK]);
    finding.symptom = SYMPTOM_GPU_SLOW;
    card_blame_link(&finding, window);
    add(draft, &finding);
    double link_s = draft->period->sums.of[SUM_LINK_IDLE_S];
    finding.use = USE_COPYING;
    link_s -= finding.lost_s = take(draft, PART_COPYING, link_s);
    add(draft, &finding);
    finding.use = USE_IDLE;
    finding.lost_s = take(draft, PART_IDLE, link_s);
    add(draft, &finding);

    finding = blank_of(draft, USE_SLOWED, parts[PART_SHARED]);
    finding.symptom = SYMPTOM_GPU_SLOW;
    finding_blame_machine(&finding, CAUSE_GPU_SHARED, BASIS_SAMPLED);
    finding.culprit = card_busiest_other(window);
    context_cite(&draft->context, &finding, GAUGE_GPU_UTIL);
    finding_cite_number(&finding, FIGURE_SHARED, 100 * ratio(finding.lost_s, finding.seconds));
    add(draft, &finding);
}

static void post_trace(struct draft *draft)
{
    static const struct {
        enum part part;
        enum use use;
        enum cause cause;
    } parts[] = {{PART_COPYING, USE_COPYING, CAUSE_TRANSFER_BOUND},
                 {PART_COMMUNICATING, USE_COMMUNICATING, CAUSE_COMMUNICATION_BOUND},
                 {PART_LAUNCH_GAPS, USE_IDLE, CAUSE_LAUNCH_BOUND},
                 {PART_SYNC_GAPS, USE_IDLE, CAUSE_SYNC_BOUND}};
    for (size_t i = 0; i < COUNT_OF(parts) && draft->division.is_traced; i++) {
        struct finding finding =
            blank_of(draft, parts[i].use, draft->division.seconds[parts[i].part]);
        finding = attribute_to_launcher(&draft->context, &finding, parts[i].cause);
        add(draft, &finding);
    }
}

/*
 * Without a load, all steady time passes for work, and so a late frame takes from that. Gives what
 * is left of the time in which the GPU read busy to no end.
 */
static double post_late_frames(struct draft *draft, double vain_s)
{
    double late_s = ledger_total_s(&draft->period->late);
    double idle_s = take(draft, PART_IDLE, late_s), stuck_s = MIN(late_s - idle_s, vain_s);
    if (draft->period->sums.of[SUM_LOADED_S] <= 0)
        idle_s += take(draft, PART_WORKING, late_s - idle_s);
    draft->posting.late_s = idle_s + stuck_s;
    draft->posting.late_use = stuck_s > idle_s ? USE_STUCK : USE_IDLE;
    return vain_s - stuck_s;
}

static void post_lull(struct draft *draft)
{
    double requestless_s = draft->period->sums.of[SUM_REQUESTLESS_S];
    if (requestless_s <= 0)
        return;
    struct finding finding = blank_of(
        draft, USE_IDLE, take(draft, PART_IDLE, lull_factor * requestless_s + lull_edges_s));
    finding_blame_machine(&finding, CAUSE_NO_REQUESTS, BASIS_SAMPLED);
    context_cite(&draft->context, &finding, GAUGE_GPU_UTIL);
    context_cite(&draft->context, &finding, GAUGE_REQUESTS);
    add(draft, &finding);
}

static void post_to_threads(struct draft *draft, enum use use, double lost_s)
{
    finding_list *findings = &draft->posting.of_threads;
    const finding_list *repeated = draft->terms.repeated;
    struct finding like = blank_of(draft, use, lost_s);
    size_t first = findings->count;
    double repeated_s = 0;
    if (lost_s <= 0)
        return;
    for (size_t i = 0; repeated && i < repeated->count; i++)
        repeated_s += repeated->items[i].lost_s;
    for (size_t i = 0; repeated && repeated_s > 0 && i < repeated->count; i++) {
        struct finding again = like;
        finding_take_cause(&again, &repeated->items[i]);
        again.lost_s *= repeated->items[i].lost_s / repeated_s;
        (void)ARRAY_ADD(findings, again);
    }
    if (repeated_s <= 0)
        attribute(&draft->context, &like, findings);
    for (size_t i = first; i < findings->count; i++)
        add(draft, &findings->items[i]);
}

/* Gives the time in which the GPU read busy to no end. */
static double discount_by_progress(struct draft *draft)
{
    const struct sums *sums = &draft->period->sums;
    double *parts = draft->division.seconds;
    double deficit = ratio(draft->terms.deficit_s, sums->of[SUM_SECONDS]);
    if (draft->terms.shortfall == SHORTFALL_LOAD)
        return 0;
    if (sums->of[SUM_LOADED_S] <= 0) {
        if (!draft->division.is_traced)
            parts[PART_IDLE] += take(draft, PART_WORKING, draft->terms.deficit_s);
        return 0;
    }
    if (draft->terms.shortfall == SHORTFALL_NONE)
        return 0;
    return take(draft, PART_WORKING,
                parts[PART_WORKING] * deficit * ramp_at(vain_load, sums_load(sums)));
}

static void prepare_context(struct draft *draft, double vain_s)
{
    struct attribution_context *context = &draft->context;
    const double *parts = draft->division.seconds;
    double seconds = draft->period->sums.of[SUM_SECONDS];
    if (context->reference) {
        context->lost = MIN(ratio(draft->terms.deficit_s, context->window->seconds), 1);
        context->work = 1 - context->lost;
    } else {
        double carried_s = draft->period->sums.of[SUM_CARRIED_S];
        context->lost = seconds > 0 ? (parts[PART_IDLE] + vain_s) / seconds : carried_s > 0;
    }
    context->busy = 1 - (seconds > 0 ? (parts[PART_IDLE] + vain_s) / seconds : 0);
    context->is_stuck = vain_s > parts[PART_IDLE];
    attribution_begin(context);
    draft->posting.feeder = context->feeder ? context->feeder->sums->who.tid : 0;
    draft->posting.evidence_s = context->window->seconds;
    draft->posting.feeder_keeps_rhythm = attribution_feeder_keeps_rhythm(context);
    draft->posting.feeder_change = attribution_feeder_change(context);
}

struct posting post(const struct period *period, int gpu, struct attribution_context context,
                    struct candidate_terms terms)
{
    double seconds = period->sums.of[SUM_SECONDS];
    struct draft draft = {
        .period = period,
        .context = context,
        .terms = terms,
        .division = divide(&period->sums, terms.is_candidate_stall),
        .blank = {context.window->start_ns, context.window->end_ns, seconds, .gpu = gpu,
                  .symptom =
                      terms.shortfall > SHORTFALL_LOAD ? SYMPTOM_NO_PROGRESS : SYMPTOM_GPU_IDLE}};
    double *parts = draft.division.seconds;
    double vain_s = terms.is_candidate_stall ? discount_by_progress(&draft) : 0;
    prepare_context(&draft, vain_s);
    parts[PART_IDLE] += period->sums.of[SUM_CARRIED_S];
    double usual_idle_s = terms.shortfall ? MAX(parts[PART_IDLE] - terms.deficit_s, 0) : 0;
    vain_s = post_late_frames(&draft, vain_s);
    post_lull(&draft);
    post_card(&draft);
    post_trace(&draft);
    /* What late frames leave of a candidate stall is only the blur of its edges. */
    if (terms.is_candidate_stall && draft.posting.late_s >= parts[PART_IDLE] + vain_s) {
        usual_idle_s = parts[PART_IDLE];
        parts[PART_WORKING] += vain_s;
        vain_s = 0;
    }
    draft.posting.carried_s = take(&draft, PART_IDLE, usual_idle_s);
    post_to_threads(&draft, USE_IDLE, parts[PART_IDLE]);
    post_to_threads(&draft,
                    terms.shortfall != SHORTFALL_RHYTHM &&
                            terms.deficit_s >= stuck_deficit * seconds
                        ? USE_STUCK
                        : USE_SLOWED,
                    vain_s);
    draft.posting.working_s = parts[PART_WORKING];
    attribution_end(&draft.context);
    return draft.posting;
}

void posting_free(struct posting *posting)
{
    ARRAY_FREE(&posting->losses);
    ARRAY_FREE(&posting->of_threads);
}
