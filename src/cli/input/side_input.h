/* Reads the runs of one side of a comparison, which may be recordings, jobs, logs or traces. */
#pragma once

#include "analysis/comparing/comparison.h"
#include "cli/input/input.h"

struct explain_input;

/* Zeroed, with the first set. */
struct side_input {
    struct input_options options;
    ARRAY(struct explain_input *) runs;
};

/* With `--run all`, each of that name's runs is added. */
bool side_input_add(struct side_input *side, char *name, struct error *error);

/* What it gives the comparison lasts until it is closed. */
bool side_input_give(const struct side_input *side, trial_list *trials, tally_list *tallies);
void side_input_close(struct side_input *side);
