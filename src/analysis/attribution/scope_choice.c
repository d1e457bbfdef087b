#include "analysis/attribution/scope_choice.h"

#include "base/text.h"

/* Of the window's time, beyond what the scope takes when all is well. */
static const double smallest_rise = 0.2;

/*
 * By this share of its time, a thread runs more or less in the ticks of a scope that is its fault.
 */
static const double marked_difference = 0.15;

/*
 * One that comes and goes in steady time, and in whose ticks the thread does what it is blamed for.
 */
static bool goes_with_loss(const struct scene *scene, const struct scope_time *scope,
                           const struct finding *finding)
{
    const struct scene_thread *thread = scene_find_thread(scene, scope->tid);
    if (!thread || scene->reference || finding->chain_length == 0 || thread != scene->feeder ||
        scope->seconds < scene->lost * scene->window->seconds / 2)
        return false;
    double more = scope->running_s / scope->seconds - thread->now.share[WAIT_RUNNING];
    return (finding->cause == CAUSE_CPU_BOUND ? more : -more) >= marked_difference &&
           finding->cause != CAUSE_UNKNOWN;
}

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
        double score = goes_with_loss(scene, scope, finding) ? 1 : score_of(scene, scope);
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
