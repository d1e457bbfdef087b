#include "analysis/attribution/sightings.h"

#include "analysis/ramp.h"

/* A trace is believed if it has told of this share of the samples, and of this much time. */
static const double least_joined = 0.4, least_joined_s = 0.3;

/* A site's share of few samples differs from its usual one by this factor, by chance alone. */
static const double usual_noise = 1.25;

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
        *sighting = (struct sighting){time->site,
                                      time->kind,
                                      sighting->share + time->seconds,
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
    return sightings;
}
