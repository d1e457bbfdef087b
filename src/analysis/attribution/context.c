#include "analysis/attribution/context.h"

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

void context_gather_threads(struct attribution_context *context)
{
    (void)ARRAY_RESERVE(&context->threads, context->window->threads.count);
    ARRAY_EACH (sums, &context->window->threads) {
        bool is_judged = sums->usage[USAGE_SECONDS] > 0 && sums->role != THREAD_HELPER;
        struct profiled_thread *thread = is_judged ? ARRAY_PUSH(&context->threads) : NULL;
        if (!thread)
            continue;
        thread->sums = sums;
        thread->now = profile_of(sums);
        if (context->reference)
            thread->before = profile_of(window_find_thread(context->reference, sums));
    }
    ARRAY_EACH (thread, &context->threads) {
        struct profiled_thread *main =
            thread->sums->role == THREAD_BACKWARD
                ? (struct profiled_thread *)context_find_thread(context, thread->sums->who.pid)
                : NULL;
        if (main) {
            fold_backward(&main->now, &thread->now);
            fold_backward(&main->before, &thread->before);
        }
    }
    if (context->reference)
        ARRAY_EACH (thread, &context->threads)
            thread->change = profile_change(&thread->before, &thread->now);
}

const struct profiled_thread *context_find_thread(const struct attribution_context *context,
                                                  int tid)
{
    ARRAY_EACH (thread, &context->threads)
        if (thread->sums->who.tid == tid)
            return thread;
    return NULL;
}

double context_mean(const struct attribution_context *context, enum gauge gauge)
{
    return window_mean(context->window, gauge).number;
}

double context_rise(const struct attribution_context *context, enum gauge gauge)
{
    return context_mean(context, gauge) - window_mean(context->reference, gauge).number;
}

void context_cite(const struct attribution_context *context, struct finding *finding,
                  enum gauge gauge)
{
    finding_cite_gauges(finding, context->window, context->reference, gauge, gauge);
}

double context_presence(const struct attribution_context *context, double seconds)
{
    return MIN(ratio(2 * seconds, context->window->seconds), 1);
}

double context_step_rate(const struct attribution_context *context)
{
    const struct thread_profile *now = &context->feeder->now;
    return now->usual_wakes / (profile_runnable(now) >= spinning_share * context->busy ? 1 : 2);
}

bool name_has_any(const char *name, const char *const *parts)
{
    char lower[TASK_NAME_SIZE] = "";
    for (size_t i = 0; name[i] && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)name[i]);
    return text_has_any(lower, parts);
}
