/* The last values of a run's probes, pooled over its processes, so that two runs can be matched. */
#pragma once

#include <stdbool.h>

#include "model/feed.h"
#include "model/signals/traced.h"

/* One series, or one frame of a profile. */
struct tally {
    char *label;
    enum series_type type;
    bool is_kernel;
    enum traced traced;
    bool is_progress;
    double unit_ns; /* 0 unless it measures time */
    double count;   /* recordings of a histogram or a frame */
    double total;
    double total_of_all;                    /* of a use of a device's time: all its time */
    double early_count, early_total;        /* the parts of those from before the recording */
    struct value quantiles[QUANTILE_COUNT]; /* of several processes, the highest */
};

typedef ARRAY(struct tally) tally_list;

/* Without its amounts. `frame` may be NULL. Its label is in the buffer. */
struct tally tally_described(const struct series *series, const struct profile_frame *frame,
                             const char *progress, struct buffer *label);

/* By which the values of a series' frames are multiplied. */
double tally_scale(const struct series *series);

/* The name of the scope whose durations it is of, or NULL. */
const char *tally_scope(const struct tally *tally);

/* False for a series that says nothing of the program, or only what another does. */
bool tallies_want(const struct signals *signals, const struct series *series);

/* What a program had already counted when the recorder came to it. Zeroed. */
struct head_start {
    tally_list tallies;
    struct idmap seen;
    int64_t run_began_ns;
};

void head_start_add(struct head_start *head_start, const struct run_info *info,
                    const struct tick *tick);
void head_start_free(struct head_start *head_start);

/* By label, less the head start. Accepts NULL for the signals, and for what counts progress. */
tally_list tallies_of(const struct signals *signals, const struct head_start *head_start,
                      const char *progress);
void tallies_free(tally_list *tallies);

/* Takes over the tallies of one of so many runs, and pools them with the others'. */
void tallies_add_run(tally_list *tallies, tally_list run, size_t runs);

/* Where each has one traced device, it is the same one, whatever its number. */
void tallies_match_device(tally_list *tallies, const tally_list *others);

/* Tallies are the same if their labels and these are. */
int tally_sort(const struct tally *tally);

/* The order of that list. */
int tally_compare(const void *left, const void *right);

/* The kernels that were timed, in nanoseconds and the longest first, with `total_of_all`. */
tally_list tallies_of_kernels(const struct signals *signals, const struct head_start *head_start);
