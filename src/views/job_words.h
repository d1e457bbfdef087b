/*
 * A job's ranks and its trouble in words. Names are in them as they are, for each view to escape.
 */
#pragma once

#include "analysis/explanation.h"
#include "base/buffer.h"

/* "rank 5 on node2", "ranks 0-3, 7". The host is told only of a job that has several. */
void words_ranks(struct buffer *out, const struct explanation *explanation, const int *numbers,
                 size_t count, int host);

/* "waits in all_reduce (train.py:54)" */
void words_rank_state(struct buffer *out, const struct rank_group *rank_group, bool is_plural);

/*
 * Without a capital or a full stop: "rank 5 waits in fetch (data.py:36); the other 63 wait for it
 * in ..."
 */
void words_trouble(struct buffer *out, const struct explanation *explanation,
                   const struct job *job);

/* The same with a capital. */
void words_trouble_as_sentence(struct buffer *out, const struct explanation *explanation,
                               const struct job *job);

/* Translated; or NULL where the culprit's own cause says more. */
const char *advice_for_job(const struct job *job);
