/* One GPU's share of one tick, as sums that can be added up over any time. */
#pragma once

#include "analysis/samples/program.h"

enum sum {
    SUM_SECONDS,
    SUM_LOADED_S, /* with a figure for the load */
    SUM_BUSY_S,   /* with the program's own work */
    SUM_THROTTLED_S,
    SUM_LINK_BUSY_S,
    SUM_LINK_IDLE_S,
    SUM_SHARED_S,
    SUM_HELD_DOWN_S, /* these two are warned of, whatever they cost */
    SUM_SLOW_LINK_S,
    SUM_REQUESTLESS_S,
    SUM_TRACING_S,
    SUM_TRACED_S,                                  /* one for each traced_use */
    SUM_LEVEL_S = SUM_TRACED_S + TRACED_USE_COUNT, /* busy, less what slowed it */
    SUM_LEVEL_SQUARES,
    SUM_TICKS, /* with a load */
    SUM_READINGS,
    SUM_FLAT_OUT_S, /* with the load of a kernel that never ends */
    SUM_COUNTED_S,  /* with a count of progress */
    SUM_MADE,
    SUM_WATCHED_S, /* with a count of the feeder's wakes */
    SUM_WAKES,
    SUM_IN_COMPANY_S, /* with another program whose load is not known */
    SUM_CARRIED_S,    /* the idle time of a candidate stall that steady work would have had too */
    SUM_COUNT,
};

struct sums {
    double of[SUM_COUNT];
};

struct slice {
    struct sums sums;
    bool is_held, is_measured;
    enum progress_kind progress;
    double rate; /* of progress, over the time since it was last counted */
    bool has_stirred, holds_requests;
    bool has_other_program;
    bool is_feeder_blocked;
    bool is_overfull; /* it brings the record of earlier ticks too */
};

/* A tick of one GPU, waiting to be booked. */
struct entry {
    const struct sample *sample;
    const struct gpu_sample *gpu; /* NULL if it has no row */
    struct slice slice;
};

/* What is carried from one tick of a GPU to the next. Zeroed. */
struct meter {
    double best_clock;
    struct value last_load;
    int unread_ticks;
    bool has_had_requests;
    bool idles_without_requests; /* so that its load can be believed */
    double requestless_s, uncounted_s;
};

/* `gpu` may be NULL, for a tick without its row. `feeder` is the id of that thread, or 0. */
struct slice measure(struct meter *meter, const struct sample *sample, const struct gpu_sample *gpu,
                     const struct program *program, int feeder);

void sums_add(struct sums *sums, const struct sums *more);
void sums_scale(struct sums *sums, double factor);

/* A second. A thread that wakes less often may only be checking a timer. */
#define LIVELY_WAKES 2

/* The share of the time in which the GPU worked at its full speed; 0 without a load. */
double sums_level(const struct sums *sums);
double sums_load(const struct sums *sums);
double sums_rate(const struct sums *sums);
