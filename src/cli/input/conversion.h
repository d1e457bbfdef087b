/* A command that turns one recording into one file. */
#pragma once

#include "cli/command.h"
#include "cli/input/trace_input.h"
#include "cli/system/result_file.h"

/* Explains the input, which is open, and appends to the file. */
typedef bool converter(struct input *input, struct result_file *file, struct error *error);

/* The same for imported traces, which are found and not yet read. */
typedef bool trace_converter(struct trace_input *traces, struct result_file *file,
                             struct error *error);

void conversion_declare(struct option_list *options);

struct product {
    const char *ending; /* without --output, the file is written beside the recording, with this */
    const char *mark;   /* as in struct result_kind */
};

/* `convert_traces` may be NULL. */
bool conversion_run(const struct invocation *invocation, struct product product, converter *convert,
                    trace_converter *convert_traces, struct error *error);
