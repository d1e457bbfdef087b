#include "analysis/totalling.h"

/* Less is left by rounding. */
static const double no_time_s = 1e-9;

static void sum_by_the_clock(struct explanation *explanation)
{
    double gpus = MAX(explanation->gpus_in_play, 1), steady_s = 0;
    const struct loss *steadiest = NULL;
    explanation->idle_s = 0;
    explanation->steady = (struct finding){0};
    memset(explanation->seconds_by_cause, 0, sizeof explanation->seconds_by_cause);
    memset(explanation->seconds_by_root_cause, 0, sizeof explanation->seconds_by_root_cause);
    explanation->running_s = explanation->uses_in_play[USE_WORKING];
    ARRAY_EACH (loss, &explanation->losses) {
        const struct finding *finding = &loss->finding;
        if (finding->phase != PHASE_RUNNING)
            continue;
        explanation->running_s += finding->lost_s;
        explanation->idle_s += finding->lost_s / gpus;
        explanation->seconds_by_cause[finding->cause] += finding->lost_s / gpus;
        explanation->seconds_by_root_cause[finding->root_cause] += finding->lost_s / gpus;
        steady_s += loss->steady_s;
        steadiest = !steadiest || loss->steady_s > steadiest->steady_s ? loss : steadiest;
    }
    if (steadiest && steady_s > 0 &&
        steady_s >= LOSING_SHARE * (steady_s + explanation->uses_in_play[USE_WORKING])) {
        explanation->steady = steadiest->finding;
        explanation->steady.lost_s = steadiest->steady_s / gpus;
        explanation->steady.seconds = MIN(explanation->steady.seconds, explanation->duration_s);
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->start_ns != b->start_ns
               ? COMPARE(a->start_ns, b->start_ns)
               : COMPARE(gpu_seat(a->recording, a->gpu), gpu_seat(b->recording, b->gpu));
}

void explanation_total(struct explanation *explanation)
{
    explanation->gpus_in_play = 0;
    memset(explanation->uses_in_play, 0, sizeof explanation->uses_in_play);
    ARRAY_EACH (gpu, &explanation->gpus) {
        explanation->gpus_in_play += gpu->is_in_play;
        for (enum use use = 0; use < USE_COUNT && gpu->is_in_play; use++)
            explanation->uses_in_play[use] += gpu->uses[use];
    }
    loss_list *losses = &explanation->losses;
    ledger_sort(losses);
    while (losses->count > 0 && losses->items[losses->count - 1].finding.lost_s <= no_time_s)
        losses->count--;
    ARRAY_SORT(&explanation->episodes, compare_starts);
    sum_by_the_clock(explanation);
}
