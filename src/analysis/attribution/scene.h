/* One window of one GPU, made ready for attribution. */
#pragma once

#include "analysis/attribution/thread_profile.h"
#include "analysis/finding.h"
#include "analysis/samples/program.h"

struct scene_thread {
    const struct thread_sums *sums;
    struct thread_profile now, before;
    double change; /* 0 without a reference */
};

/* What a thread, or a pool of them, did at one site. All three are shares of its sampled time. */
struct sighting {
    site_id site;
    enum wait_kind kind;
    double share;
    double cost; /* the part of that in which the GPU waited for it */
    double joined_s, gap_s;
    bool is_gpu_wait;
    bool has_waiting_deputy; /* the thread that it waits for waits for the GPU */
};

struct sightings {
    ARRAY(struct sighting) list;
    double seconds; /* that were sampled */
    enum {
        COSTS_BY_TIME,   /* all its time is taken to cost alike */
        COSTS_BY_CHANGE, /* against the reference */
        COSTS_BY_FIT,    /* by the order of the loop, from a wait that has the GPU's share */
        COSTS_BY_NAME,   /* the same, from a wait that is known to be for the GPU */
        COSTS_BY_TRACE,
    } costs;
};

struct scene {
    const struct program *program;
    const struct window *window;
    const struct window *reference; /* of steady time, for a dip; else NULL */
    const struct holders *holders;  /* none where the followed processes stand in */
    const char *named_feeder;       /* a thread's name or id, or NULL */
    int last_feeder;                /* its id, or 0 */
    double busy;                    /* the share of the time in which the GPU worked */
    double work;                    /* that got done, as a share of the reference's */
    double lost;                    /* the share of the time that is to be explained */
    int64_t stop_ns;                /* when work stopped, or 0 if it goes on */
    bool is_brief; /* so that `work` may be far out: a load covers only a part of its tick */
    bool is_spare; /* the program has given it no work, and works on another GPU */
    bool is_for_strangers; /* so that none of the threads feeds it */
    bool is_frame; /* the window has only a few looks at the threads, during one late frame */
    bool is_stuck; /* the GPU read busy all the same */

    /* These are filled in by attribute(). */
    ARRAY(struct scene_thread) threads;
    const struct scene_thread *feeder; /* or NULL */
    struct sightings fed;              /* the feeder's */
};

/* A GPU that is busy for this much of the time may be what a thread is waiting for. */
#define WELL_USED 0.7

/* A thread that differs this much from its reference is doing something else. */
#define CLEAR_CHANGE 0.25

void scene_gather_threads(struct scene *scene);

/* NULL if it has no rows in the window. */
const struct scene_thread *scene_find_thread(const struct scene *scene, int tid);

double scene_mean(const struct scene *scene, enum gauge gauge);

/* Above the reference. Without one, all of it counts. */
double scene_rise(const struct scene *scene, enum gauge gauge);
void scene_cite(const struct scene *scene, struct finding *finding, enum gauge gauge);

/* 1 for a thread that was there for at least half of the window, and less for one that was not. */
double scene_presence(const struct scene *scene, double seconds);

/* Steps of the feeder's loop a second: one that sleeps while the GPU works wakes twice in each. */
double scene_step_rate(const struct scene *scene);

/* Whether the name has any of these in it. They are in lower case, and end with NULL. */
bool name_has_any(const char *name, const char *const *parts);
