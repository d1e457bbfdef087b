/* A command that turns one recording into one file. */
#pragma once

#include "cli/result_file.h"
#include "cli/study.h"

struct conversion {
    const char *ending; /* of the file that is written beside the recording without --output */
    help_writer *append_help;

    /* Runs the study, which is open, and appends to the file. */
    bool (*convert)(struct study *study, struct result_file *file, struct error *error);
};

int conversion_run(const struct conversion *conversion, const struct invocation *invocation);
