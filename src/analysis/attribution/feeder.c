#include "analysis/attribution/feeder.h"

#include <math.h>

#include "base/scan.h"

/* How likely a thread is to be the feeder, by its place. Only their order matters much. */
static const double certain = 1, top_of_tree = 0.98, named_so = 0.95, beside_idle_main = 0.9,
                    likely = 0.85, unlikely = 0.6, worker = 0.5, inactive = 0.05;

/* How well its time fits, from 0 to 1, where nothing more exact is known. */
static const double mixed_fit = 0.8, spinning_fit = 0.6, steady_spinning_fit = 0.5, timer_fit = 0.3;

/* It keeps its place unless another is clearly better, so that one loss stays on one row. */
static const double incumbent_bonus = 1.15;

/* A launcher rests nearly all the time, and looks at its child a few times a second at most. */
static const double launcher_idle = 0.95, launcher_cpu = 0.01, launcher_wakes = 12;

/* Shares of a thread's time. */
static const double some_gpu_wait = 0.05, some_cpu = 0.02, mostly = 0.6, nearly_all = 0.85;

/* A feeder that spins is runnable for the GPU's busy time, within the error of a sampled load. */
static const double load_error = 0.12, least_load = 0.05;

/* One that always waits in one way is a timer, unless it wakes this often a second. */
static const double lively_wakes = 20;

/* The least change that is more than noise. */
static const double slight_change = 0.1;

enum {
    ANCESTOR_LIMIT = 8
};

static bool was_active(const struct attribution_context *context,
                       const struct profiled_thread *thread)
{
    return profile_is_active(context->reference ? &thread->before : &thread->now);
}

/* Work has stopped, and there is no earlier time to tell which thread used to do it. */
static bool is_blind(const struct attribution_context *context)
{
    return context->stop_ns && !context->reference;
}

static bool is_launcher(const struct attribution_context *context,
                        const struct profiled_thread *thread)
{
    const struct thread_profile *now = &thread->now;
    double resting = now->share[WAIT_SLEEP] + now->share[WAIT_DEADLINE] + now->share[WAIT_CHILD] +
                     now->share[WAIT_OTHER];
    if (thread->change >= CLEAR_CHANGE || resting < launcher_idle ||
        now->share[WAIT_RUNNING] >= launcher_cpu || now->wakes.number > launcher_wakes ||
        holders_have(context->holders, thread->sums->who.pid))
        return false;
    ARRAY_EACH (other, &context->threads)
        if (other->sums->who.ppid == thread->sums->who.pid &&
            (was_active(context, other) || is_blind(context)))
            return true;
    return false;
}

/* A shell or a launcher that only waits hands its place on to its children. */
static bool has_active_ancestor(const struct attribution_context *context, int ppid)
{
    for (int depth = 0; ppid && depth < ANCESTOR_LIMIT; depth++) {
        int next = 0;
        ARRAY_EACH (thread, &context->threads) {
            if (thread->sums->who.pid != ppid)
                continue;
            if ((was_active(context, thread) || is_blind(context)) && !is_launcher(context, thread))
                return true;
            next = thread->sums->who.ppid;
        }
        ppid = next;
    }
    return false;
}

static double likelihood_of_process(const struct attribution_context *context,
                                    const struct task *who)
{
    if (context->holders->count > 0 || context->has_hidden_users)
        return holders_have(context->holders, who->pid) ? certain : 0;
    ARRAY_EACH (target, &context->program->targets)
        if (*target == who->pid)
            return certain;
    if (who->ppid)
        return has_active_ancestor(context, who->ppid) ? worker : top_of_tree;
    /* monitor's files have no parents, but a child mostly has the higher id. */
    ARRAY_EACH (thread, &context->threads)
        if (thread->sums->who.pid < who->pid && was_active(context, thread))
            return unlikely;
    return certain;
}

static double likelihood_of_thread(const struct attribution_context *context,
                                   const struct profiled_thread *thread)
{
    static const char *const names[] = {"render", "submit", "rhi", "gfx", NULL};
    const struct task *who = &thread->sums->who;
    const struct thread_profile *usual = context->reference ? &thread->before : &thread->now;
    if (who->tid == who->pid)
        return is_launcher(context, thread) ? unlikely : certain;
    if (usual->share[WAIT_GPU] + usual->share[WAIT_VSYNC] > some_gpu_wait &&
        usual->share[WAIT_RUNNING] > some_cpu)
        return certain;
    if (name_has_any(who->name, names))
        return named_so;
    const struct profiled_thread *main = context_find_thread(context, who->pid);
    return main && (was_active(context, main) || is_blind(context)) ? unlikely : beside_idle_main;
}

/* A feeder spends the GPU's busy time in one way and the rest in another. */
static double steady_fit(const struct attribution_context *context,
                         const struct thread_profile *now)
{
    double largest = profile_runnable(now);
    for (int kind = WAIT_QUEUED + 1; kind < WAIT_KIND_COUNT; kind++)
        largest = MAX(largest, now->share[kind]);
    if (context->busy > least_load && fabs(profile_runnable(now) - context->busy) < load_error)
        return 1;
    return largest < nearly_all ? mixed_fit : timer_fit * MIN(now->wakes.number / lively_wakes, 1);
}

static double fit_of(const struct attribution_context *context,
                     const struct profiled_thread *thread, bool is_likely)
{
    double fit = context->reference ? thread->change : steady_fit(context, &thread->now);
    /* One that spins while the GPU works looks no different when it computes instead. */
    if (is_likely && profile_runnable(&thread->now) > mostly)
        fit = MAX(fit, context->reference ? spinning_fit : steady_spinning_fit);
    /* One that waits for a thread whether the GPU works or starves changes only its pace. */
    if (is_likely && thread->change >= slight_change && thread->now.share[WAIT_FUTEX] > mostly)
        fit = MAX(fit, spinning_fit);
    return fit;
}

static double score_of(const struct attribution_context *context,
                       const struct profiled_thread *thread)
{
    double likelihood = likelihood_of_process(context, &thread->sums->who);
    if (likelihood <= 0 && !context->named_feeder)
        return -1;
    likelihood *= likelihood_of_thread(context, thread);
    if (thread->sums->who.tid == context->last_feeder && !is_blind(context))
        likelihood *= incumbent_bonus;
    /* A thread that stops running also stops having rows, some time into a long stop. */
    bool is_regular =
        context->reference && thread->before.seconds >= context->reference->seconds / 2;
    double presence = is_regular ? 1 : context_presence(context, thread->now.seconds);
    if (is_blind(context))
        return likelihood * presence;
    return likelihood * (0.5 + fit_of(context, thread, likelihood >= likely)) * presence *
           (was_active(context, thread) ? 1 : inactive);
}

bool task_is_named(const char *wanted, const struct task *who)
{
    uint64_t tid;
    return parse_unsigned(wanted, &tid) ? tid == (uint64_t)who->tid
                                        : strcmp(wanted, who->name) == 0;
}

const struct profiled_thread *feeder_choose(const struct attribution_context *context)
{
    const struct profiled_thread *best = NULL;
    double best_score = -1;
    ARRAY_EACH (thread, &context->threads) {
        if (context->named_feeder ? !task_is_named(context->named_feeder, &thread->sums->who)
                                  : thread->sums->role != THREAD_ORDINARY)
            continue;
        double score = score_of(context, thread);
        if (score > best_score) {
            best = thread;
            best_score = score;
        }
    }
    return best;
}
