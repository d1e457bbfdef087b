/*
 * Who comes late, bucket by bucket. Ranks in step all take the same time, so the one that waits
 * least is the one that is waited for.
 */
#pragma once

#include "analysis/job/job.h"

/* What shows that a rank waits. */
enum sign {
    SIGN_NAMED,   /* its stack, or a trace */
    SIGN_LOAD,    /* its GPU, which reads busy meanwhile */
    SIGN_BLOCKED, /* a wait that could be for a rank */
    SIGN_COUNT,
};

struct lag {
    double steady_s;  /* behind the middle rank, where that is more than noise; else 0 */
    double bouts_s;   /* in buckets in which it was far behind */
    double longest_s; /* of those in which the others all but stood still */
    bool is_late;     /* for the caller to decide */
    double waited_s, caused_s;
};

/* Zeroed is empty. */
struct lags {
    size_t rank_count, bucket_count;
    double bucket_s, span_s;
    float *behind; /* for each rank and bucket, as a share of it; NaN where it was not seen */
    bool *in_bout; /* the same */
    struct lag *of_rank;
};

/* The job is aligned. False where the sign cannot be had, or the ranks were not seen together. */
bool lags_measure(struct lags *lags, const struct job *job, enum sign sign);

/* Once `is_late` is set, says who waited how long, and gives all that time. */
double lags_charge(struct lags *lags);

void lags_free(struct lags *lags);
