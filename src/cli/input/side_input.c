#include "cli/input/side_input.h"

#include <stdio.h>

#include "cli/input/job_input.h"
#include "cli/input/trace_input.h"

struct explain_input {
    struct trace_input traces;
    struct job_input job;
    struct input culprit; /* of a job's recordings, the one that its history is of */
    struct history history;
    const struct explained *whole, *own;
    char number[16];
};

static bool read_run(struct explain_input *run, char *name, struct input_options options,
                     struct error *error)
{
    run->history.progress = options.explain.progress;
    run->traces = (struct trace_input){options, .history = &run->history};
    run->job.options = options;
    run->culprit = (struct input){options, .wants_all_series = true, .is_without_perf = true,
                                  .history = &run->history};
    bool are_traces = trace_input_find(&run->traces, &name, 1);
    if (are_traces ? !trace_input_explain(&run->traces, error)
                   : !job_input_choose(&run->job, &(word_list){&name, 1, 1}, error) ||
                         !job_input_open_culprit(&run->job, &run->culprit, error) ||
                         !input_explain(&run->culprit, error))
        return false;
    run->own = are_traces ? &run->traces.whole : &run->culprit.explained;
    run->whole = run->culprit.whole ? run->culprit.whole : run->own;
    history_finish(&run->history, run->own->info->signals);
    return true;
}

/* `number` is 0 for the one that the options name. */
static bool add_run(struct side_input *side, char *name, int number, struct error *error)
{
    struct input_options options = side->options;
    if (side->runs.count == RUN_LIMIT)
        return error_usage(error, "a side may have at most %d runs", RUN_LIMIT);
    struct explain_input *run = calloc(1, sizeof *run);
    if (!run || !ARRAY_ADD(&side->runs, run)) {
        free(run);
        return error_out_of_memory(error);
    }
    snprintf(run->number, sizeof run->number, "%d", number);
    options.run = number ? run->number : options.run;
    return read_run(run, name, options, error);
}

/* They have files of their own, or are appended to one recording's. */
static int count_runs(const char *name)
{
    struct found_run found = {0};
    struct recording_files files;
    struct error ignored;
    int number, count = catalogue_find(name, true, LATEST_RUN, &found, &ignored) ? found.count : 0;
    struct feed *feed =
        count == 1 && catalogue_locate(found.ranks.items, &files, &ignored)
            ? replay_open(&files, (struct replay_options){true, .run = LATEST_RUN}, &ignored)
            : NULL;
    if (feed) {
        replay_run(feed, &number, &count);
        feed->close(feed);
    }
    found_run_free(&found);
    return count;
}

bool side_input_add(struct side_input *side, char *name, struct error *error)
{
    bool wants_all = side->options.run && strcmp(side->options.run, "all") == 0;
    int count = wants_all ? count_runs(name) : 0;
    if (side->runs.count + (size_t)count > RUN_LIMIT)
        return error_usage(error, "a side may have at most %d runs", RUN_LIMIT);
    for (int number = 1; number <= count; number++)
        if (!add_run(side, name, number, error))
            return false;
    return count > 0 || add_run(side, name, 0, error);
}

bool side_input_give(const struct side_input *side, trial_list *trials, tally_list *tallies)
{
    ARRAY_EACH (each, &side->runs) {
        const struct explain_input *run = *each;
        const struct run_info *info = run->own->info;
        if (!ARRAY_ADD(trials, (struct trial){run->own->name, &run->whole->explanation,
                                              &run->own->explanation, &run->history,
                                              .command_line = info->command_line}))
            return false;
        tallies_add_run(tallies,
                        tallies_of(info->signals, &run->own->head_start, run->history.progress),
                        side->runs.count);
    }
    return true;
}

void side_input_close(struct side_input *side)
{
    ARRAY_EACH (each, &side->runs) {
        input_close(&(*each)->culprit);
        job_input_close(&(*each)->job);
        trace_input_close(&(*each)->traces);
        history_free(&(*each)->history);
        free(*each);
    }
    ARRAY_FREE(&side->runs);
}
