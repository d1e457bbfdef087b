/* Explains imported traces as one job: a file, a folder, or several of those. */
#pragma once

#include "analysis/totals/stack_times.h"
#include "analysis/totals/timeline.h"
#include "cli/input/input.h"
#include "recording/traces/trace_files.h"

/* Zeroed, with the first four set as wanted. */
struct trace_input {
    struct input_options options;
    bool keeps_parts;          /* whole, and not only their names */
    struct timeline *timeline; /* is given the charts, if there is one file */
    struct history *history;

    /* The second, if there is one, is asked for the window once a trace's start is known. */
    struct stack_times *stack_times;
    bool (*set_window)(void *context, int64_t start_ns, struct error *error);
    void *context;

    trace_file_list files;
    const char *other_name;        /* the first that is of no trace */
    ARRAY(struct explained) parts; /* by rank, if there are several files */
    struct explained whole;
    struct run_info info;
    struct signals signals;
};

/* Gives whether any of the names is of traces. A folder that also has a recording is not. */
bool trace_input_find(struct trace_input *input, char *const *names, size_t count);

bool trace_input_explain(struct trace_input *input, struct error *error);
void trace_input_close(struct trace_input *input);
