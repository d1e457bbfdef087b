/*
 * Findings as sentences, for the terminal, the report and JSON alike. Names are in them as they
 * are, so each view escapes the result in its own way.
 */
#pragma once

#include "analysis/explanation.h"
#include "analysis/totals/tallies.h"
#include "base/buffer.h"
#include "views/basic_words.h"

/* A recording, explained. */
struct explained {
    const char *name;
    const struct run_info *info; /* NULL for a job's recordings, which are closed one by one */
    struct explanation explanation;
    uint64_t skipped_lines;
    struct head_start head_start;
    tally_list kernels; /* the longest first */
    int run;            /* its number among those that are appended, unless it is the latest */
    int run_count;      /* that are appended; 0 if all were read */
    ARRAY(const char *) part_names; /* of a job's recordings */
};

enum {
    KERNELS_KEPT = 20
};

/* Once it has its info and its head start. */
void explained_list_kernels(struct explained *explained);
void explained_free(struct explained *explained);

/* "main thread waiting on a lock while AssetLoader (tid 812) used a full core" */
void words_finding(struct buffer *out, const struct finding *finding);

/* "main → 4 × worker → disk" */
void words_chain(struct buffer *out, const struct finding *finding);

/* As words_seconds(), but with three digits for what a trace has timed exactly. */
void words_length(struct buffer *out, const struct explanation *explanation, double seconds);

/* When it was and what it cost, as a heading. */
void words_when(struct buffer *out, const struct explanation *explanation,
                const struct finding *finding);

/* What its cause rests on. */
void words_basis(struct buffer *out, const struct finding *finding);

/* "59.8 frames a second, with a 1% low of 31.0", or nothing. */
void words_frame_rate(struct buffer *out, struct frame_rate rate);

void words_clock_fault(struct buffer *out, const struct clock_fault *fault);

/* For JSON's `incomplete`: NULL for a recording that is whole. */
const char *words_wholeness(enum wholeness wholeness);
