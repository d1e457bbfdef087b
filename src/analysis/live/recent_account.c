#include "analysis/live/recent_account.h"

#include "analysis/ramp.h"
#include "analysis/totalling.h"

static const int64_t period_ns = 2 * NS_PER_S;
static const double between_marks_s = 300;

static uint64_t function_of(const struct loss *loss)
{
    const struct site *site = code_profile_site(&loss->finding.code);
    return site ? site->function : 0;
}

/* Gives the seconds that it could not take. */
static double take_from(struct loss *row, const struct loss *earlier, double seconds,
                        int64_t since_ns)
{
    double taken_s = MIN(seconds, row->finding.lost_s),
           left = 1 - ratio(taken_s, row->finding.lost_s);
    uint64_t episodes = row->episode_count - MIN(earlier->episode_count, row->episode_count);
    row->finding.lost_s -= taken_s;
    row->steady_s *= left;
    row->reach_s *= left;
    for (enum use use = 0; use < USE_COUNT; use++)
        row->waited_s[use] *= left;
    row->episodes_s = MAX(row->episodes_s - earlier->episodes_s, 0);
    if (episodes < row->episode_count && episodes > 0)
        row->first_episode_ns =
            MAX(since_ns, row->last_episode_ns - (row->last_episode_ns - row->first_episode_ns) /
                                                     (int64_t)(row->episode_count - 1) *
                                                     (int64_t)(episodes - 1));
    row->episode_count = episodes;
    return seconds - taken_s;
}

/* A row may have been split by its functions since, or have been found to be of another phase. */
static void take_loss(struct explanation *now, const struct loss *earlier, int64_t since_ns)
{
    double left_s = earlier->finding.lost_s;
    for (int looseness = 0; looseness < 3; looseness++)
        ARRAY_EACH (row, &now->losses)
            if (left_s > 1e-6 &&
                (looseness == 2
                     ? row->finding.use == earlier->finding.use &&
                           row->finding.start_ns < since_ns && (row->gpus & earlier->gpus)
                     : findings_are_alike(&row->finding, &earlier->finding) &&
                           (looseness == 1 || function_of(row) == function_of(earlier))))
                left_s = take_from(row, earlier, left_s, since_ns);
}

static void subtract(struct explanation *now, const struct explanation *earlier)
{
    ARRAY_EACH (gpu, &now->gpus) {
        ARRAY_EACH (before, &earlier->gpus)
            for (enum use use = 0; use < USE_COUNT && before->index == gpu->index; use++)
                gpu->uses[use] = MAX(gpu->uses[use] - before->uses[use], 0);
        gpu->is_in_play &= uses_held_s(gpu->uses) > 0;
    }
    ARRAY_EACH (loss, &earlier->losses)
        take_loss(now, loss, earlier->end_ns);
    now->duration_s -= earlier->duration_s;
    now->start_ns = earlier->end_ns;
    explanation_total(now);
}

void recent_account_update(struct recent_account *recent, const struct engine *engine,
                           int64_t now_ns)
{
    struct explanation *marks = recent->marks;
    if (llabs(now_ns - recent->updated_ns) < period_ns)
        return;
    recent->updated_ns = now_ns;
    explanation_free(&recent->explanation);
    recent->explanation = engine_explain(engine);
    if (recent->explanation.duration_s >= marks[1].duration_s + between_marks_s) {
        explanation_free(&marks[0]);
        marks[0] = marks[1];
        marks[1] = engine_explain(engine);
        ARRAY_FREE(&marks[1].episodes);
    }
    if (marks[0].duration_s > 0)
        subtract(&recent->explanation, &marks[0]);
}

void recent_account_free(struct recent_account *recent)
{
    explanation_free(&recent->explanation);
    explanation_free(&recent->marks[0]);
    explanation_free(&recent->marks[1]);
    memset(recent, 0, sizeof *recent);
}
