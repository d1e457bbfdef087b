/* What every command that reads a recording does first: replay it, and explain it. */
#pragma once

#include <stdbool.h>

#include "analysis/comparing/history.h"
#include "analysis/engine.h"
#include "cli/options.h"
#include "recording/replay/replay.h"
#include "views/words.h"

struct input_options {
    struct explain_options explain;
    const char *run; /* as --run was typed, or NULL */
};

void input_options(struct option_list *options, struct input_options *settings);

/* Only --run, whose value goes to `run`. */
void input_run_option(struct option_list *options, const char **run);

/* The recordings of the run that a name stands for. With NULL, that is the newest of all. */
struct choice {
    struct found_run found;
    struct recording_files first;
    int appended_run; /* for the replay of each */
};

bool input_choose(const char *name, const char *run, struct choice *choice, struct error *error);

/* For a command that shows only one rank, which this then says. There is nothing to free. */
bool input_choose_first(const char *name, const char *run, struct choice *choice,
                        struct error *error);

/* Is shown each tick too. False stops the reading, with the error set. */
typedef bool tick_visitor(void *context, const struct run_info *info, const struct tick *tick,
                          struct error *error);

/* Zeroed, with the first seven set as wanted. */
struct input {
    struct input_options options;
    bool wants_all_series;
    bool is_for_viewing;  /* its times are then those of steady_tick() */
    bool is_without_perf; /* whose samples would otherwise give the losses their lines */
    tick_visitor *visit;
    void *context;
    struct history *history;

    struct recording_files files;
    int appended_run;
    struct feed *feed;
    struct explained explained;
    const struct explained *whole; /* the job, where this is one of its recordings; or NULL */
};

/* Of several ranks it takes the first, and says so. */
bool input_open(struct input *input, const char *name, struct error *error);
bool input_open_files(struct input *input, const struct recording_files *files, int appended_run,
                      struct error *error);

/* False, with what to do instead, for a file of a tool that we know and do not read. */
bool input_refuse_format(const char *path, struct error *error);

/* False unless it has all of those GPUs. */
bool input_check_gpus(const struct explained *explained, uint64_t gpus, struct error *error);

/* Shows a progress bar on a terminal meanwhile, and notices after. */
bool input_explain(struct input *input, struct error *error);
void input_close(struct input *input);
