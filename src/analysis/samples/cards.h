/* Each GPU's readings, and the limits that its sensors have told of. */
#pragma once

#include "analysis/samples/program.h"
#include "model/feed.h"

/* Zeroed. */
struct cards {
    sensor_list sensors;           /* the latest of those that the account uses */
    uint64_t instances[GPU_LIMIT]; /* a bit for each MIG instance that the program is in, or none */
    uint64_t measured;             /* a bit for each GPU that has ever had a load */
    double late_s[GPU_LIMIT];      /* for how long each has been stale */
};

/* Adds the sample's GPUs. */
void cards_take(struct cards *cards, struct sample *sample, const struct program *program,
                const struct run_info *info, const struct tick *tick);
void cards_free(struct cards *cards);
