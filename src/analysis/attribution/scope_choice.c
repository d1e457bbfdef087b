#include "analysis/attribution/scope_choice.h"

#include "base/text.h"

/* Of the window's time, beyond what the scope takes when all is well. */
static const double smallest_rise = 0.2;

/* Above 0 if the loss fell in it, and higher for one that says more. */
static double score_of(const struct scene *scene, const struct scope_time *scope)
{
    const struct window *reference = scene->reference;
    double share = scope->seconds / scene->window->seconds;
    double lost = scene->lost;
    if (reference && reference->seconds > 0) {
        double rise = share - scope_times_of(&reference->scopes, scope) / reference->seconds;
        if (rise >= smallest_rise)
            return 1 + rise;
    }
    /* However the two lie, the scope then holds at least a third of the time that was lost. */
    return share > 0.5 && share + lost - 1 >= lost / 3 ? MIN(share, 1) : 0;
}

void scope_choose(const struct scene *scene, struct finding *finding)
{
    double best = 0;
    ARRAY_EACH (scope, &scene->window->scopes) {
        int place = 0;
        while (place < finding->chain_length && finding->chain[place].who.tid != scope->tid)
            place++;
        double score = score_of(scene, scope);
        /* Any other thread may sit in one scope for ever, so there only a rise counts. */
        bool is_bystander = place == finding->chain_length && finding->chain_length > 0;
        if (score <= (is_bystander ? 1 : 0))
            continue;
        score += 3 * (CHAIN_LIMIT - place);
        if (score > best)
            TEXT_COPY(finding->scope, scope->name);
        best = MAX(best, score);
    }
}
