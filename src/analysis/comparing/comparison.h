/* Whether one side's runs are slower than the other's, why, and whether that fails a CI job. */
#pragma once

#include "analysis/comparing/contributions.h"
#include "analysis/comparing/differences.h"

/* Zeroed fails nothing. */
struct gate {
    struct value threshold;    /* in percent */
    ARRAY(const char *) names; /* of the rows that can fail too; they may be shell patterns */
};

/* From the best to the worst. */
enum answer {
    ANSWER_FASTER,
    ANSWER_SAME,
    ANSWER_NONE,      /* there is no criterion, and the rows are all that there is */
    ANSWER_UNCERTAIN, /* the noise may hide a change beyond the threshold */
    ANSWER_SLOWER,
    ANSWER_STOPPED, /* making steps; these three are of B alone */
    ANSWER_FAILED,
    ANSWER_HUNG,
};

/* Zeroed, with the first three set. */
struct comparison {
    trial_list sides[SIDE_COUNT];
    tally_list tallies[SIDE_COUNT]; /* of all of a side's runs */
    struct gate gate;

    struct criterion criterion;
    double costs[SIDE_COUNT]; /* in seconds */
    struct change change, between_pauses;
    double disturbance; /* the points that other programs took of B, beyond those of A */
    double tail_s; /* for which B went on after its last step, if that is far beyond A's; or 0 */
    double longer_pct;  /* by which B ran longer, where only shares could be compared; or 0 */
    double work_growth; /* of the GPU's time for a step, in percent */
    enum answer answer;
    double needed_s;    /* of each run, for an answer that is uncertain; or 0 */
    size_t needed_runs; /* the same, of each side */
    contribution_list contributions;
    difference_list differences;

    bool is_whole;         /* every recording has all of its run, without which it cannot pass */
    const char *gone_name; /* of the gate's, whose rows only A has; nor can it pass then */
    bool answer_fails;
    size_t failures; /* the rows that fail, and at least 1 if that does */
};

/* False if a name of the gate's is no row's, or if there is nothing in common. */
bool comparison_judge(struct comparison *comparison, const char **unknown_name);

/* The first that fails the job, if only rows do; or NULL. */
const struct difference *comparison_failed_row(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);
