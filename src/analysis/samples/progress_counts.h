/* How far the program got in a tick, by the best count that it keeps; and an engine's requests. */
#pragma once

#include "analysis/samples/program.h"

/* Of one process, or with the id 0 of an engine. */
struct progress_source {
    int pid;
    bool has[PROGRESS_KIND_COUNT];
    double made[PROGRESS_KIND_COUNT]; /* in this tick */
    bool has_stirred;
    struct value requests;
};

/* Zeroed, with `wanted` set to a name or NULL. */
struct progress_counts {
    const char *wanted;
    ARRAY(double) totals; /* of each series, as last seen */
    struct idmap total_by_series;
    ARRAY(struct progress_source) sources;
    bool has_any;
};

/* Call once the holders and the traces of the sample's GPUs are known. */
void progress_counts_take(struct progress_counts *counts, struct sample *sample,
                          const struct program *program, const struct run_info *info,
                          const struct tick *tick);

/* Keeps `wanted` and `has_any`. */
void progress_counts_free(struct progress_counts *counts);
