/* Losses that the card or its driver accounts for, however the threads looked meanwhile. */
#pragma once

#include "analysis/attribution/context.h"

/* Gives the finding such a cause, if there is one. */
bool card_causes_apply(const struct attribution_context *context, struct finding *finding);

/* The other program with most load on the GPU, or with pid 0. */
struct task card_busiest_other(const struct window *window);

/* Names who holds most of the VRAM, of the other programs if any holds much. */
void card_blame_vram(struct finding *finding, const struct window *window);

/* Whether other programs hold so much of it that the program may not fit. */
bool card_is_crowded(const struct window *window);

/* In percent. An allocator that caches leaves less than the rest free. */
#define VRAM_FULL_PCT 93
