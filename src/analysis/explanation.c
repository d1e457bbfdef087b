#include "analysis/explanation.h"

#include <math.h>

#include "analysis/ramp.h"
#include "base/text.h"

const char *status_name(enum status status)
{
    return (const char *[]){"healthy", "unknown", "losing_time", "failed", "hung"}[status];
}

const char *explanation_host(const struct explanation *explanation, int recording)
{
    return recording >= 0 && (size_t)recording < explanation->recordings.count
               ? text_or_null(explanation->recordings.items[recording].host)
               : NULL;
}

const struct job *explanation_troubled_job(const struct explanation *explanation)
{
    bool has_any = explanation->jobs.count > 0 && explanation->jobs.items->trouble;
    return has_any && explanation->status != STATUS_HEALTHY ? explanation->jobs.items : NULL;
}

int explanation_culprits_recording(const struct explanation *explanation)
{
    const struct job *job = explanation_troubled_job(explanation);
    const struct rank *worst = NULL;
    for (size_t i = 0; job && i < job->culprits.count; i++) {
        const struct rank *rank = job_rank(job, job->culprits.items[i]);
        worst = rank && (!worst || rank->caused_s > worst->caused_s) ? rank : worst;
    }
    return worst ? worst->recording : -1;
}

void explanation_set_wholeness(struct explanation *explanation, enum wholeness wholeness)
{
    explanation->wholeness = wholeness;
    if (explanation->status == STATUS_HEALTHY && wholeness >= RUN_GAPPED) {
        explanation->status = STATUS_UNKNOWN;
        explanation->doubt = DOUBT_INCOMPLETE;
    }
}

double explanation_share(const struct explanation *explanation, double gpu_seconds)
{
    return ratio(gpu_seconds, uses_total_s(explanation->uses_in_play));
}

/* The usual time for which one sample of a stack stands. */
static const double stack_sample_s = 0.01;

/* The GPUs of a row lose their time side by side, and the others may be waiting for them. */
double explanation_speedup(const struct explanation *explanation, const struct loss *loss)
{
    double lost_s = MAX(loss->finding.lost_s, loss->reach_s);
    /* It is a bound, and a line's time is a count of samples: so two deviations are added. */
    if (code_profile_site(&loss->finding.code) && !format_is_trace(explanation->format))
        lost_s +=
            2 * sqrt(stack_sample_s * lost_s * MAX(1 - ratio(lost_s, explanation->running_s), 0));
    /* The longer a run, the less its start counts, so that is no part of what could be faster. */
    double share = (loss->finding.phase == PHASE_RUNNING ? ratio(lost_s, explanation->running_s)
                                                         : explanation_share(explanation, lost_s)) *
                   explanation->gpus_in_play /
                   MIN(loss_gpu_count(loss) + loss->waiters, MAX(explanation->gpus_in_play, 1));
    return 1 / MAX(1 - share, 1.0 / HIGHEST_SPEEDUP);
}

static int compare_places(const void *left, const void *right)
{
    return COMPARE(*(const struct finding *const *)left, *(const struct finding *const *)right);
}

static int compare_picks(const void *left, const void *right)
{
    double a = (*(const struct finding *const *)left)->lost_s;
    double b = (*(const struct finding *const *)right)->lost_s;
    return a != b ? COMPARE(b, a) : compare_places(left, right);
}

episode_picks explanation_longest(const struct explanation *explanation, size_t count)
{
    episode_picks picks = {0};
    ARRAY_EACH (episode, &explanation->episodes)
        (void)ARRAY_ADD(&picks, episode);
    ARRAY_SORT(&picks, compare_picks);
    picks.count = MIN(picks.count, count);
    ARRAY_SORT(&picks, compare_places);
    return picks;
}

void explanation_forget_targets(struct explanation *explanation)
{
    finding_forget_targets(&explanation->hang);
    finding_forget_targets(&explanation->steady);
    ARRAY_EACH (loss, &explanation->losses)
        finding_forget_targets(&loss->finding);
    ARRAY_EACH (episode, &explanation->episodes)
        finding_forget_targets(episode);
    ARRAY_EACH (warning, &explanation->warnings)
        finding_forget_targets(warning);
    ARRAY_EACH (job, &explanation->jobs)
        ARRAY_EACH (rank_group, &job->groups)
            rank_group->place =
                (struct place){.stance = rank_group->place.stance, .kind = rank_group->place.kind};
}

void explanation_free(struct explanation *explanation)
{
    ARRAY_EACH (freeze, &explanation->freezes)
        freeze_free(*freeze);
    ARRAY_FREE(&explanation->freezes);
    ARRAY_FREE(&explanation->episodes);
    ARRAY_FREE(&explanation->clock_faults);
    trace_summary_free(&explanation->trace);
    ARRAY_FREE(&explanation->gpus);
    ARRAY_FREE(&explanation->losses);
    ARRAY_FREE(&explanation->warnings);
    ARRAY_EACH (job, &explanation->jobs)
        job_free(job);
    ARRAY_FREE(&explanation->jobs);
    ranks_free(&explanation->ranks);
    ARRAY_FREE(&explanation->row_ranks);
    ARRAY_FREE(&explanation->recordings);
    sites_release(explanation->sites);
    explanation->sites = NULL;
}
