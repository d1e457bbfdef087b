/* What a program's steady work looks like, and how far a tick falls short of it. */
#pragma once

#include "analysis/account/measure.h"

enum shortfall {
    SHORTFALL_NONE,
    SHORTFALL_LOAD,
    SHORTFALL_PROGRESS,
    SHORTFALL_RHYTHM, /* with no count, a loop that has slowed on a GPU that another has filled */
    SHORTFALL_WAKES,  /* a full load, from threads that have stopped moving */
};

/* Zeroed. */
struct pace {
    struct sums recent; /* of steady time, in which the older counts for less */
    double steady_s, tick_s;
    double smallest_step; /* by which progress is counted */
    int steps_seen;
    double usual_quiet_s;            /* between ticks with progress */
    double quiet_s, longest_quiet_s; /* since the last of those, and before */
    double unseen_s;                 /* of the first, since a traced kernel last ended */
    double high_reading;
    bool has_other_readings; /* than none and the high one, so that they are not of an instant */
};

/* Is shown every tick of work, in a candidate stall or not. */
void pace_observe(struct pace *pace, const struct slice *slice, const struct gpu_sample *gpu);
void pace_learn(struct pace *pace, const struct sums *steady);

/* A pause in progress that turned out to be an ordinary step. */
void pace_learn_pause(struct pace *pace, double seconds);

enum shortfall pace_judge(const struct pace *pace, const struct slice *slice);

/* Whether a full load has gone without a count for so long that it may be no validation. */
bool pace_misses_counts(const struct pace *pace, bool has_ended);

/* Whether next to nothing got done. */
bool pace_is_stopped(const struct pace *pace, const struct slice *slice, enum shortfall shortfall);

/* The time that the usual pace would have saved. */
double pace_deficit_s(const struct pace *pace, const struct sums *sums, enum shortfall shortfall);

/* The time between two counts of progress. */
double pace_step_s(const struct pace *pace);

/* Whether so low a load, for so long, is more than this GPU's usual noise would give. */
bool pace_rules_out_chance(const struct pace *pace, const struct sums *sums);
