/*
 * Explains what the user has named as one job: a recording, a folder, several of those, or dumps.
 */
#pragma once

#include "cli/input/input.h"

struct chosen {
    struct found_recording found;
    int appended_run;
};

/* Zeroed, with the first two set. */
struct job_input {
    struct input_options options;
    bool keeps_parts; /* whole, and not only their names and kernels */

    ARRAY(struct chosen) chosen;
    ARRAY(struct explained) parts; /* one for each of those, if they are several */
    struct explained whole;
};

/* With no names, it takes the newest recording. Each counts once, however often it is named. */
bool job_input_choose(struct job_input *job, const word_list *names, struct error *error);

/* They are read one after the other, so that a thousand take little more memory than one. */
bool job_input_explain(struct job_input *job, struct error *error);

/* For what shows one recording in detail: opens the culprit's, or else the first, and says so. */
bool job_input_open_culprit(struct job_input *job, struct input *input, struct error *error);

/*
 * In place of choosing and running, for flight-recorder dumps. False, with `*are_dumps` false too,
 * if the names are of none.
 */
bool job_input_dumps(struct job_input *job, const word_list *names, bool *are_dumps,
                     struct error *error);

void job_input_close(struct job_input *job);
