/* The report's stacks: flame graphs, and freezes. */
#pragma once

#include "analysis/totals/stack_times.h"
#include "views/report/html.h"

/* Each thread has a tree of its own, with its outermost frames at the top. */
void report_flame(struct page *page, const struct stack_tally *samples);

/* Weighted by the GPU time that was lost; nothing where none has a stack. */
void report_lost_flame(struct page *page, const struct stack_times *times);

/* All that was seen of it. */
void report_freeze(struct page *page, const struct freeze *freeze);

/* Those that are not in a listed finding. */
void report_other_freezes(struct page *page, const struct explanation *explanation,
                          const episode_picks *listed);
