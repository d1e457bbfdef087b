/* One window of one GPU, made ready for attribution. */
#pragma once

#include "analysis/attribution/thread_profile.h"
#include "analysis/finding.h"
#include "analysis/samples/program.h"

struct profiled_thread {
    const struct thread_sums *sums;
    struct thread_profile now, before;
    double change; /* 0 without a reference */
};

/* What a thread, or a pool of them, did at one site. All three are shares of its sampled time. */
struct site_cost {
    site_id site;
    enum wait_kind kind;
    double share;
    double cost; /* the part of that in which the GPU waited for it */
    double joined_s, gap_s;
    bool is_gpu_wait;
    bool has_waiting_deputy; /* the thread that it waits for waits for the GPU */
};

struct site_costs {
    ARRAY(struct site_cost) list;
    double seconds; /* that were sampled */
    enum {
        COSTS_BY_TIME,   /* all its time is taken to cost alike */
        COSTS_BY_CHANGE, /* against the reference */
        COSTS_BY_FIT,    /* by the order of the loop, from a wait that has the GPU's share */
        COSTS_BY_NAME,   /* the same, from a wait that is known to be for the GPU */
        COSTS_BY_TRACE,
    } costs;
};

struct attribution_context {
    const struct program *program;
    const struct window *window;
    const struct window *reference; /* of steady time, for a candidate stall; else NULL */
    const struct holders *holders;  /* none where the followed processes stand in */
    const char *named_feeder;       /* a thread's name or id, or NULL */
    int last_feeder;                /* its id, or 0 */
    double busy;                    /* the share of the time in which the GPU worked */
    double work;                    /* that got done, as a share of the reference's */
    double lost;                    /* the share of the time that is to be explained */
    int64_t stop_ns;                /* when work stopped, or 0 if it goes on */
    bool is_brief; /* so that `work` may be far out: a load covers only a part of its tick */
    bool is_spare; /* the program has given it no work, and works on another GPU */
    bool has_hidden_users; /* so that none of the threads feeds it */
    bool is_frame; /* the window has only a few looks at the threads, during one late frame */
    bool is_stuck; /* the GPU read busy all the same */

    /* These are filled in by attribute(). */
    ARRAY(struct profiled_thread) threads;
    const struct profiled_thread *feeder; /* or NULL */
    struct site_costs fed;                /* the feeder's */
};

/* A GPU that is busy for this much of the time may be what a thread is waiting for. */
#define WELL_USED 0.7

/* A thread that differs this much from its reference is doing something else. */
#define CLEAR_CHANGE 0.25

void context_gather_threads(struct attribution_context *context);

/* NULL if it has no rows in the window. */
const struct profiled_thread *context_find_thread(const struct attribution_context *context,
                                                  int tid);

double context_mean(const struct attribution_context *context, enum gauge gauge);

/* Above the reference. Without one, all of it counts. */
double context_rise(const struct attribution_context *context, enum gauge gauge);
void context_cite(const struct attribution_context *context, struct finding *finding,
                  enum gauge gauge);

/* 1 for a thread that was there for at least half of the window, and less for one that was not. */
double context_presence(const struct attribution_context *context, double seconds);

/* Steps of the feeder's loop a second: one that sleeps while the GPU works wakes twice in each. */
double context_step_rate(const struct attribution_context *context);

/* Whether the name has any of these in it. They are in lower case, and end with NULL. */
bool name_has_any(const char *name, const char *const *parts);
