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
struct account {
    const char *name;
    const struct run_info *info;
    struct explanation explanation;
    uint64_t skipped_lines;
    struct head_start head_start;
};

/* "main thread waiting on a lock while AssetLoader (tid 812) used a full core" */
void words_finding(struct buffer *out, const struct finding *finding);

/* "main → 4 × worker → disk" */
void words_chain(struct buffer *out, const struct finding *finding);

/* When it was and what it cost, as a heading. */
void words_when(struct buffer *out, const struct explanation *explanation,
                const struct finding *finding);

/* A piece of evidence without its label: "3% (healthy 92%)". */
void words_evidence(struct buffer *out, const struct evidence *evidence);
void words_confidence(struct buffer *out, const struct finding *finding);

/* "59.8 frames a second, with a 1% low of 31.0", or nothing. */
void words_frame_rate(struct buffer *out, struct frame_rate rate);

void words_verdict(struct buffer *out, const struct explanation *explanation);
void words_clock_fault(struct buffer *out, const struct clock_fault *fault);

/* What was set apart, and what the figures can and cannot show. Each ends with a NUL byte. */
void words_notes(struct buffer *out, const struct explanation *explanation);

void words_straggler(struct buffer *out, const struct account *straggler);

/* For JSON's `incomplete`: NULL for a recording that is whole. */
const char *words_wholeness(enum wholeness wholeness);
