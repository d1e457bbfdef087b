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

struct clerk {
    struct posting posting;
    const struct period *period;
    struct scene scene;
    struct dip_terms terms;
    struct division division;
    struct finding blank;
};

static struct finding blank_of(const struct clerk *clerk, enum use use, double lost_s)
{
    struct finding finding = clerk->blank;
    finding.use = use;
    finding.lost_s = lost_s;
    return finding;
}

static void add(struct clerk *clerk, const struct finding *finding)
{
    if (finding->lost_s > 0)
        (void)ARRAY_ADD(&clerk->posting.losses, *finding);
}

static double take(struct clerk *clerk, enum part part, double most_s)
{
    double taken_s = MIN(clerk->division.seconds[part], most_s);
    clerk->division.seconds[part] -= taken_s;
    return taken_s;
}

static void post_card(struct clerk *clerk)
{
    const double *parts = clerk->division.seconds;
    const struct window *window = clerk->scene.window;
    struct finding finding = blank_of(clerk, USE_SLOWED, parts[PART_THROTTLED]);
    finding.symptom = SYMPTOM_GPU_SLOW;
    card_blame_clock(&finding, window, clerk->scene.reference);
    add(clerk, &finding);

    finding = blank_of(clerk, USE_SLOWED, parts[PART_SLOW_LINK]);
    finding.symptom = SYMPTOM_GPU_SLOW;
    card_blame_link(&finding, window);
    add(clerk, &finding);
    double link_s = clerk->period->sums.of[SUM_LINK_IDLE_S];
    finding.use = USE_COPYING;
    link_s -= finding.lost_s = take(clerk, PART_COPYING, link_s);
    add(clerk, &finding);
    finding.use = USE_IDLE;
    finding.lost_s = take(clerk, PART_IDLE, link_s);
    add(clerk, &finding);

    finding = blank_of(clerk, USE_SLOWED, parts[PART_SHARED]);
    finding.symptom = SYMPTOM_GPU_SLOW;
    finding_blame_machine(&finding, CAUSE_GPU_SHARED, BASIS_SAMPLED);
    finding.culprit = card_busiest_other(window);
    scene_cite(&clerk->scene, &finding, GAUGE_GPU_UTIL);
    finding_cite_number(&finding, FIGURE_SHARED, 100 * ratio(finding.lost_s, finding.seconds));
    add(clerk, &finding);
}

static void post_trace(struct clerk *clerk)
{
    static const struct {
        enum part part;
        enum use use;
        enum cause cause;
    } parts[] = {{PART_COPYING, USE_COPYING, CAUSE_TRANSFER_BOUND},
                 {PART_COMMUNICATING, USE_COMMUNICATING, CAUSE_COMMUNICATION_BOUND},
                 {PART_LAUNCH_GAPS, USE_IDLE, CAUSE_LAUNCH_BOUND},
                 {PART_SYNC_GAPS, USE_IDLE, CAUSE_SYNC_BOUND}};
    for (size_t i = 0; i < COUNT_OF(parts) && clerk->division.is_traced; i++) {
        struct finding finding =
            blank_of(clerk, parts[i].use, clerk->division.seconds[parts[i].part]);
        finding = attribute_to_launcher(&clerk->scene, &finding, parts[i].cause);
        add(clerk, &finding);
    }
}

/*
 * Without a load, all steady time passes for work, and so a late frame takes from that. Gives what
 * is left of the time in which the GPU read busy to no end.
 */
static double post_late_frames(struct clerk *clerk, double vain_s)
{
    double late_s = ledger_total_s(&clerk->period->late);
    double idle_s = take(clerk, PART_IDLE, late_s), stuck_s = MIN(late_s - idle_s, vain_s);
    if (clerk->period->sums.of[SUM_LOADED_S] <= 0)
        idle_s += take(clerk, PART_WORKING, late_s - idle_s);
    clerk->posting.late_s = idle_s + stuck_s;
    clerk->posting.late_use = stuck_s > idle_s ? USE_STUCK : USE_IDLE;
    return vain_s - stuck_s;
}

static void post_lull(struct clerk *clerk)
{
    double requestless_s = clerk->period->sums.of[SUM_REQUESTLESS_S];
    if (requestless_s <= 0)
        return;
    struct finding finding = blank_of(
        clerk, USE_IDLE, take(clerk, PART_IDLE, lull_factor * requestless_s + lull_edges_s));
    finding_blame_machine(&finding, CAUSE_NO_REQUESTS, BASIS_SAMPLED);
    scene_cite(&clerk->scene, &finding, GAUGE_GPU_UTIL);
    scene_cite(&clerk->scene, &finding, GAUGE_REQUESTS);
    add(clerk, &finding);
}

static void post_to_threads(struct clerk *clerk, enum use use, double lost_s)
{
    finding_list *findings = &clerk->posting.of_threads;
    const finding_list *repeated = clerk->terms.repeated;
    struct finding like = blank_of(clerk, use, lost_s);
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
        attribute(&clerk->scene, &like, findings);
    for (size_t i = first; i < findings->count; i++)
        add(clerk, &findings->items[i]);
}

/* Gives the time in which the GPU read busy to no end. */
static double discount_by_progress(struct clerk *clerk)
{
    const struct sums *sums = &clerk->period->sums;
    double *parts = clerk->division.seconds;
    double deficit = ratio(clerk->terms.deficit_s, sums->of[SUM_SECONDS]);
    if (clerk->terms.shortfall == SHORTFALL_LOAD)
        return 0;
    if (sums->of[SUM_LOADED_S] <= 0) {
        if (!clerk->division.is_traced)
            parts[PART_IDLE] += take(clerk, PART_WORKING, clerk->terms.deficit_s);
        return 0;
    }
    if (clerk->terms.shortfall == SHORTFALL_NONE)
        return 0;
    return take(clerk, PART_WORKING,
                parts[PART_WORKING] * deficit * ramp_at(vain_load, sums_load(sums)));
}

static void prepare_scene(struct clerk *clerk, double vain_s)
{
    struct scene *scene = &clerk->scene;
    const double *parts = clerk->division.seconds;
    double seconds = clerk->period->sums.of[SUM_SECONDS];
    if (scene->reference) {
        scene->lost = MIN(ratio(clerk->terms.deficit_s, scene->window->seconds), 1);
        scene->work = 1 - scene->lost;
    } else {
        double carried_s = clerk->period->sums.of[SUM_CARRIED_S];
        scene->lost = seconds > 0 ? (parts[PART_IDLE] + vain_s) / seconds : carried_s > 0;
    }
    scene->busy = 1 - (seconds > 0 ? (parts[PART_IDLE] + vain_s) / seconds : 0);
    scene->is_stuck = vain_s > parts[PART_IDLE];
    attribution_begin(scene);
    clerk->posting.feeder = scene->feeder ? scene->feeder->sums->who.tid : 0;
    clerk->posting.evidence_s = scene->window->seconds;
    clerk->posting.feeder_keeps_rhythm = attribution_feeder_keeps_rhythm(scene);
    clerk->posting.feeder_change = attribution_feeder_change(scene);
}

struct posting post(const struct period *period, int gpu, struct scene scene,
                    struct dip_terms terms)
{
    double seconds = period->sums.of[SUM_SECONDS];
    struct clerk clerk = {
        .period = period,
        .scene = scene,
        .terms = terms,
        .division = divide(&period->sums, terms.is_dip),
        .blank = {scene.window->start_ns, scene.window->end_ns, seconds, .gpu = gpu,
                  .symptom =
                      terms.shortfall > SHORTFALL_LOAD ? SYMPTOM_NO_PROGRESS : SYMPTOM_GPU_IDLE}};
    double *parts = clerk.division.seconds;
    double vain_s = terms.is_dip ? discount_by_progress(&clerk) : 0;
    prepare_scene(&clerk, vain_s);
    parts[PART_IDLE] += period->sums.of[SUM_CARRIED_S];
    double usual_idle_s = terms.shortfall ? MAX(parts[PART_IDLE] - terms.deficit_s, 0) : 0;
    vain_s = post_late_frames(&clerk, vain_s);
    post_lull(&clerk);
    post_card(&clerk);
    post_trace(&clerk);
    /* What late frames leave of a dip is only the blur of its edges. */
    if (terms.is_dip && clerk.posting.late_s >= parts[PART_IDLE] + vain_s) {
        usual_idle_s = parts[PART_IDLE];
        parts[PART_WORKING] += vain_s;
        vain_s = 0;
    }
    clerk.posting.carried_s = take(&clerk, PART_IDLE, usual_idle_s);
    post_to_threads(&clerk, USE_IDLE, parts[PART_IDLE]);
    post_to_threads(&clerk,
                    terms.shortfall != SHORTFALL_RHYTHM &&
                            terms.deficit_s >= stuck_deficit * seconds
                        ? USE_STUCK
                        : USE_SLOWED,
                    vain_s);
    clerk.posting.working_s = parts[PART_WORKING];
    attribution_end(&clerk.scene);
    return clerk.posting;
}

void posting_free(struct posting *posting)
{
    ARRAY_FREE(&posting->losses);
    ARRAY_FREE(&posting->of_threads);
}
