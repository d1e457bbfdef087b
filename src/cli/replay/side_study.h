/* Reads the runs of one side of a comparison, which may be recordings, jobs, logs or traces. */
#pragma once

#include "analysis/comparing/comparison.h"
#include "cli/replay/study.h"

struct run_study;

/* Zeroed, with the first set. */
struct side_study {
    struct study_options options;
    ARRAY(struct run_study *) runs;
};

/* With `--run all`, each of that name's runs is added. */
bool side_study_add(struct side_study *side, char *name, struct error *error);

/* What it gives the comparison lasts until it is closed. */
bool side_study_give(const struct side_study *side, trial_list *trials, tally_list *tallies);
void side_study_close(struct side_study *side);
