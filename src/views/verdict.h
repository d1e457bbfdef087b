/* What is told of an explanation. Only here does a threshold decide what is shown. */
#pragma once

#include "views/words.h"

/* The share that worked, and the status: "The GPU worked 61% of 12.5 s. Losing time." */
void words_headline(struct buffer *out, const struct explanation *explanation);

/* That and the largest loss, for where there is room for one paragraph. */
void words_verdict(struct buffer *out, const struct explanation *explanation);

enum {
    LOSSES_TOLD = 5
};

/* Puts the losses that are worth a line into `told`, largest first, and counts them. */
size_t verdict_losses(const struct explanation *explanation, const struct loss *told[LOSSES_TOLD]);

/* The words for USE_UNUSED or USE_UNMEASURED, or NULL if that is not worth a line. */
const char *verdict_rest(const struct explanation *explanation, enum use use);

/* The finding to act on first, or NULL if all is well. */
const struct finding *verdict_culprit(const struct explanation *explanation);

/* "24%", of the time of the GPUs in play. */
void words_share(struct buffer *out, const struct explanation *explanation, double gpu_seconds);

/*
 * With its GPUs, its phase and its rhythm: "main thread sleeping, every 2.5 s, for 0.4 s, 4 times"
 */
void words_loss(struct buffer *out, const struct explanation *explanation, const struct loss *loss);

/* "up to 1.3x", "by design", or nothing. */
void words_gain(struct buffer *out, const struct explanation *explanation, const struct loss *loss);

/* Each ends with a NUL byte. */
void words_warnings(struct buffer *out, const struct explanation *explanation);

/* What to try first, translated; or NULL if all is well. */
const char *verdict_advice(const struct explanation *explanation);

struct gpu_pick {
    const struct gpu_total *gpu;
    const struct rank *rank; /* the one that has it to itself, or NULL */
    bool is_culprit;
};

/*
 * So many of the GPUs, in their order, for the caller to free. The culprits' are sure of a place.
 */
typedef ARRAY(struct gpu_pick) gpu_picks;
gpu_picks verdict_gpus(const struct explanation *explanation, size_t count);
