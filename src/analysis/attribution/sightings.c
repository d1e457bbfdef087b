#include "analysis/attribution/sightings.h"

#include <math.h>

#include "analysis/ramp.h"

/* A trace is believed if it has told of this share of the samples, and of this much time. */
static const double least_joined = 0.4, least_joined_s = 0.3;

/* A site's share of few samples differs from its usual one by this factor, by chance alone. */
static const double usual_noise = 1.25;

/* A function whose share rises by this much has not done so by chance, even among a few samples. */
static const double clear_move = 0.4;

static struct sighting *find(const struct sightings *sightings, const struct site_time *time)
{
    ARRAY_EACH (sighting, &sightings->list)
        if (sighting->site == time->site && sighting->kind == time->kind)
            return sighting;
    return NULL;
}

static bool is_of(const struct site_time *time, const struct task *who, uint32_t kin)
{
    return time->tid == who->tid || (kin && time->kin == kin);
}

static void weigh_by_change(const struct scene *scene, struct sightings *sightings,
                            const struct task *who, uint32_t kin)
{
    double usual_s = 0;
    /* A late frame has the samples of its whole tick, in which the other frames were as usual. */
    double work = usual_noise * (scene->is_frame ? 1 : scene->work);
    ARRAY_EACH (time, &scene->reference->sites)
        usual_s += is_of(time, who, kin) ? time->seconds : 0;
    ARRAY_EACH (time, &scene->reference->sites) {
        struct sighting *sighting = is_of(time, who, kin) ? find(sightings, time) : NULL;
        if (sighting)
            sighting->cost = MAX(sighting->cost - work * ratio(time->seconds, usual_s), 0);
    }
    sightings->costs = usual_s > 0 ? COSTS_BY_CHANGE : COSTS_BY_TIME;
}

/* A device tells of its gaps late, so only each site's ratio is taken from those samples. */
static void weigh_by_trace(struct sightings *sightings)
{
    double joined_s = 0, gap_s = 0;
    ARRAY_EACH (sighting, &sightings->list) {
        joined_s += sighting->share > 0 ? sighting->joined_s : 0;
        gap_s += sighting->share > 0 ? sighting->gap_s : 0;
    }
    if (joined_s < MAX(least_joined * sightings->seconds, least_joined_s))
        return;
    ARRAY_EACH (sighting, &sightings->list)
        sighting->cost *=
            sighting->joined_s > 0 ? sighting->gap_s / sighting->joined_s : gap_s / joined_s;
    sightings->costs = COSTS_BY_TRACE;
}

/* While PyTorch's backward thread runs, the main thread's wait for it stands for what it does. */
static void fold_backward(const struct scene *scene, struct sightings *sightings, int pid)
{
    double runnable = 0, gpu_wait_s = 0, asleep_s = 0;
    struct sighting *wait = NULL;
    ARRAY_EACH (thread, &scene->threads) {
        if (thread->sums->role != THREAD_BACKWARD || thread->sums->who.pid != pid)
            continue;
        runnable += profile_runnable(&thread->now);
        ARRAY_EACH (time, &scene->window->sites) {
            const struct site *site = time->tid == thread->sums->who.tid
                                          ? sites_get(scene->program->sites, time->site)
                                          : NULL;
            if (!site || routine_between(site->example, NULL) != ROUTINE_GPU_WAIT)
                continue;
            gpu_wait_s += time->seconds;
            asleep_s += time->kind == WAIT_RUNNING ? 0 : time->seconds;
        }
    }
    double asleep = ratio(asleep_s, sightings->seconds);
    ARRAY_EACH (sighting, &sightings->list)
        if (sighting->kind == WAIT_FUTEX && sighting->share <= 2 * (runnable + asleep) &&
            (!wait || sighting->share > wait->share))
            wait = sighting;
    if (!wait)
        return;
    wait->kind = runnable >= asleep ? WAIT_RUNNING : wait->kind;
    wait->has_waiting_deputy = 2 * gpu_wait_s >= wait->share * sightings->seconds;
}

static double share_of_function(const struct scene *scene, const struct window *window, int tid,
                                uint64_t function)
{
    double own_s = 0, all_s = 0;
    ARRAY_EACH (time, &window->sites) {
        all_s += time->tid == tid ? time->seconds : 0;
        own_s += time->tid == tid && sites_function(scene->program->sites, time->site) == function
                     ? time->seconds
                     : 0;
    }
    return all_s > 0 ? own_s / all_s : NAN;
}

double sightings_feeder_move(const struct scene *scene)
{
    const struct sighting *most = NULL;
    ARRAY_EACH (sighting, &scene->fed.list)
        most = !most || sighting->share > most->share ? sighting : most;
    uint64_t function =
        most && scene->reference ? sites_function(scene->program->sites, most->site) : 0;
    int tid = scene->feeder->sums->who.tid;
    double rise = function ? share_of_function(scene, scene->window, tid, function) -
                                 share_of_function(scene, scene->reference, tid, function)
                           : 0;
    return rise >= clear_move ? rise : 0;
}

/* A sample of a stack does not ask who is at a socket's other end, which may be the loop itself. */
static void settle_event_loops(const struct scene *scene, struct sightings *sightings, int tid)
{
    const struct scene_thread *thread = scene_find_thread(scene, tid);
    if (!thread || thread->now.share[WAIT_SOCKET] > 0)
        return;
    ARRAY_EACH (sighting, &sightings->list)
        if (sighting->kind == WAIT_SOCKET &&
            site_routine(sites_get(scene->program->sites, sighting->site)) == ROUTINE_EVENT_LOOP)
            sighting->kind = thread->now.share[WAIT_SLEEP] > 0 ? WAIT_SLEEP : WAIT_FUTEX;
}

struct sightings sightings_of(const struct scene *scene, const struct task *who, bool is_pool)
{
    struct sightings sightings = {0};
    uint32_t kin = is_pool ? task_kin(who) : 0;
    ARRAY_EACH (time, &scene->window->sites) {
        if (!is_of(time, who, kin))
            continue;
        struct sighting *sighting = find(&sightings, time);
        if (!sighting && !(sighting = ARRAY_PUSH(&sightings.list)))
            continue;
        *sighting = (struct sighting){time->site, time->kind, sighting->share + time->seconds,
                                      .joined_s = sighting->joined_s + time->joined_s,
                                      .gap_s = sighting->gap_s + time->gap_s};
        sightings.seconds += time->seconds;
    }
    ARRAY_EACH (sighting, &sightings.list)
        sighting->cost = sighting->share = ratio(sighting->share, sightings.seconds);
    if (scene->reference)
        weigh_by_change(scene, &sightings, who, kin);
    else if (!scene->stop_ns && !scene->is_stuck)
        weigh_by_trace(&sightings);
    settle_event_loops(scene, &sightings, who->tid);
    if (who->tid == who->pid)
        fold_backward(scene, &sightings, who->pid);
    return sightings;
}
