/* Is fed ticks, live or replayed, and keeps an account of each GPU. Its memory is bounded. */
#pragma once

#include "analysis/account/book.h"
#include "analysis/explanation.h"
#include "model/feed.h"

/* Zeroed leaves everything to be worked out. */
struct explain_options {
    const char *progress; /* the name of the series that counts it */
    const char *thread;   /* the name or id of the one that feeds the GPU */
    uint64_t gpus;        /* a bit for each index */
    size_t episode_limit; /* of all GPUs together */

    /* For one of a job's recordings: those that all share. Its ranks are then left to be joined. */
    struct sites *sites_of_job;
};

struct engine;

/* NULL without memory. The other functions accept that, and then explain nothing. */
struct engine *engine_new(struct explain_options options);
void engine_add(struct engine *engine, const struct run_info *info, const struct tick *tick);

/* As if the run ended now. The explanation is the caller's. */
struct explanation engine_explain(const struct engine *engine);

/* The same for its jobs alone, which are judged by the last seconds. It is empty without any. */
struct explanation engine_explain_jobs(const struct engine *engine);

/* Of the last tick. */
const struct sample *engine_sample(const struct engine *engine);

/* Where that thread mostly was when it was last sampled, or NULL. It lasts until the next tick. */
const struct site *engine_site(const struct engine *engine, int tid);

/* NULL for a GPU that has had no row, and for STAND_IN once a GPU has worked. */
const struct book *engine_book(const struct engine *engine, int index);

/* That book's account as if the run ended now, without its history, for the caller to free. */
struct gpu_account engine_peek(const struct engine *engine, const struct book *book);

void engine_free(struct engine *engine);
