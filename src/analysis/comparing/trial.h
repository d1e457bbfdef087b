/* One run of one side of a comparison, and what can be measured in its steady part. */
#pragma once

#include "analysis/comparing/estimate.h"
#include "analysis/comparing/history.h"
#include "analysis/explanation.h"

enum {
    LEAST_STEPS = 3 /* that are needed to time one */
};

struct trial {
    const char *name;
    const struct explanation *explanation; /* of its whole job */
    const struct explanation *own;         /* of the recording that the history is of */
    const struct history *history;
    const char *command_line; /* or NULL */

    /* These are set when it is measured. */
    size_t first, last; /* the checkpoints between which it was steady */
    bool is_by_share;
    double seconds;       /* between those */
    double steps;         /* of the whole run, if the criterion counts any */
    struct estimate cost; /* the seconds of a step, or of whatever else is the criterion */
    struct estimate between_pauses; /* in proportion to that, but without them; or not known */
};

/* A is the one before, and B the one after. */
enum side {
    SIDE_A,
    SIDE_B,
    SIDE_COUNT
};

typedef ARRAY(struct trial) trial_list;

/* Takes its steady part to be where that curve kept growing, and its cost the time of one count. */
void trial_measure_steps(struct trial *trial, size_t position);

/*
 * Takes it to be where the GPUs were busy, and the cost the time for each second that they worked.
 */
void trial_measure_share(struct trial *trial);

/* Of the stretches of its steady part, the share in which that curve grew. */
double trial_regularity(const struct trial *trial, size_t curve);

/* The share of the steady part that lies between its first growth there and its last. */
double trial_extent(const struct trial *trial, size_t curve);

/* By how much the curve grew in each second of the steady part. */
struct rate {
    double count, total;
};
struct rate trial_rate(const struct trial *trial, size_t curve);

/* By the clock: the length of its running phase, and the time after its steady part. */
double trial_running_s(const struct trial *trial);
double trial_tail_s(const struct trial *trial);

/* The mean of its GPUs, from 0 to 1. */
double trial_busy_share(const struct trial *trial);

/* Of the running phase. */
double trial_loss_share(const struct trial *trial, const struct loss *loss);

/* Over the whole run: the curve's total for each count, or its count for each second. */
struct estimate trial_estimate(const struct trial *trial, size_t curve, bool is_rate);
