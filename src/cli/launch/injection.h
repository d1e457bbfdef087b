/* Has the runtimes of a command load the libraries of src/inject, by setting their variables. */
#pragma once

#include "cli/options.h"
#include "model/feed.h"

/* Zeroed. */
struct injection_settings {
    const char *list, *graph_trace, *cuda_risks;
    bool wants_timeline;
    bool wants_launch_stages; /* as --jobs does */
};

void injection_options(struct option_list *options, struct injection_settings *settings);

/* False for a bad option. What has to be left out is only a notice. */
bool injection_prepare(const struct injection_settings *settings, notice_list *notices,
                       struct error *error);
