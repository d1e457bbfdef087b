/*
 * The lines of X-signals.ndjson. Values are cumulative, so a large series may skip ticks and lose
 * nothing of its totals. What stalls are judged by is written at every tick.
 */
#pragma once

#include "base/buffer.h"
#include "base/idmap.h"
#include "model/signals/signals.h"

/* Zeroed, and then begun. */
struct signal_lines {
    const char *progress;       /* as --progress names it, or NULL */
    double credit, most_credit; /* bytes that series may take to be written whole */
    int64_t now_ns;
    int64_t whole_since_ns, brief_since_ns; /* what changed from then on is still to be written */
    struct idmap ended;                     /* series that were written whole as they ended */

    /* Of the pass that is under way. */
    enum signal_pass {
        PASS_JUDGED, /* only what stalls are judged by */
        PASS_BRIEF,  /* also counters, gauges, and histograms and profiles in short */
        PASS_WHOLE,
    } pass;
    bool has_device_time;
};

/* With a budget of 0, every series is written whole at every tick. */
void signal_lines_begin(struct signal_lines *lines, const char *progress, uint64_t budget);

/* The pass is the fullest one that the credit allows, up to `fullest`. */
void signal_lines_begin_pass(struct signal_lines *lines, const struct signals *signals,
                             int64_t now_ns, enum signal_pass fullest);

/* The last pass, which writes all that is still to be written. */
void signal_lines_begin_last_pass(struct signal_lines *lines);

void signal_lines_add(struct signal_lines *lines, struct buffer *out, const struct series *series,
                      int64_t epoch_ns);

/* Without this, as after a write that failed, the next pass writes it all again. */
void signal_lines_end_pass(struct signal_lines *lines);

void signal_lines_free(struct signal_lines *lines);
