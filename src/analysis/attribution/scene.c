#include "analysis/attribution/scene.h"

#include <ctype.h>

#include "analysis/ramp.h"
#include "base/text.h"

/* A feeder that is runnable for this much of the GPU's busy time spins while it waits. */
static const double spinning_share = 0.8;

/* While the backward thread runs, the main thread waits for it, and the two are one feeder. */
static void fold_backward(struct thread_profile *main, const struct thread_profile *backward)
{
    for (enum wait_kind kind = WAIT_RUNNING; kind <= WAIT_QUEUED; kind++) {
        double share = MIN(backward->share[kind], main->share[WAIT_FUTEX]);
        main->share[WAIT_FUTEX] -= share;
        main->share[kind] += share;
    }
}

void scene_gather_threads(struct scene *scene)
{
    (void)ARRAY_RESERVE(&scene->threads, scene->window->threads.count);
    ARRAY_EACH (sums, &scene->window->threads) {
        bool is_judged = sums->usage[USAGE_SECONDS] > 0 && sums->role != THREAD_HELPER;
        struct scene_thread *thread = is_judged ? ARRAY_PUSH(&scene->threads) : NULL;
        if (!thread)
            continue;
        thread->sums = sums;
        thread->now = profile_of(sums);
        if (scene->reference)
            thread->before = profile_of(window_find_thread(scene->reference, sums));
    }
    ARRAY_EACH (thread, &scene->threads) {
        struct scene_thread *main =
            thread->sums->role == THREAD_BACKWARD
                ? (struct scene_thread *)scene_find_thread(scene, thread->sums->who.pid)
                : NULL;
        if (main) {
            fold_backward(&main->now, &thread->now);
            fold_backward(&main->before, &thread->before);
        }
    }
    if (scene->reference)
        ARRAY_EACH (thread, &scene->threads)
            thread->change = profile_change(&thread->before, &thread->now);
}

const struct scene_thread *scene_find_thread(const struct scene *scene, int tid)
{
    ARRAY_EACH (thread, &scene->threads)
        if (thread->sums->who.tid == tid)
            return thread;
    return NULL;
}

double scene_mean(const struct scene *scene, enum gauge gauge)
{
    return window_mean(scene->window, gauge).number;
}

double scene_rise(const struct scene *scene, enum gauge gauge)
{
    return scene_mean(scene, gauge) - window_mean(scene->reference, gauge).number;
}

void scene_cite(const struct scene *scene, struct finding *finding, enum gauge gauge)
{
    finding_cite_gauges(finding, scene->window, scene->reference, gauge, gauge);
}

double scene_presence(const struct scene *scene, double seconds)
{
    return MIN(ratio(2 * seconds, scene->window->seconds), 1);
}

double scene_step_rate(const struct scene *scene)
{
    const struct thread_profile *now = &scene->feeder->now;
    return now->usual_wakes / (profile_runnable(now) >= spinning_share * scene->busy ? 1 : 2);
}

bool name_has_any(const char *name, const char *const *parts)
{
    char lower[TASK_NAME_SIZE] = "";
    for (size_t i = 0; name[i] && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)name[i]);
    return text_has_any(lower, parts);
}
