#include "cli/input/trace_input.h"

#include "analysis/joining.h"
#include "analysis/traces/arrivals.h"
#include "analysis/traces/trace_totals.h"
#include "base/text.h"
#include "cli/system/console.h"
#include "cli/system/progress_bar.h"

enum {
    TRACE_EPISODE_LIMIT = 1000,
    LEAST_EPISODES = 8, /* of each device */
};

struct trace_part {
    struct explained explained;
    int rank; /* or -1 */
    size_t file;
    int turn; /* in which it was read */
};

struct reading {
    struct trace_input *input;
    struct sites *sites;
    struct arrivals arrivals;
    ARRAY(struct trace_part) parts;
    struct idmap part_by_rank;
    size_t superseded;
    int64_t newest_ns;    /* when the newest of those with a stamp began */
    notice_list refusals; /* of a folder's other files */
    struct progress_bar bar;
    double bytes, bytes_done, file_bytes;
};

/* Any CSV file would pass for a recording, so one counts here only if it has its events. */
static bool has_recording(const char *name)
{
    struct found_run found = {0};
    struct recording_files files;
    struct error ignored;
    bool has_it = catalogue_find(name, true, LATEST_RUN, &found, &ignored) &&
                  catalogue_locate(found.ranks.items, &files, &ignored) &&
                  *files.paths[FILE_EVENTS];
    found_run_free(&found);
    return has_it;
}

bool trace_input_find(struct trace_input *input, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!*names[i] || (i == 0 && has_recording(names[i])))
            return false;
        if (!trace_files_add(&input->files, names[i]) && !input->other_name &&
            !text_ends_with(names[i], "-report.html"))
            input->other_name = names[i];
    }
    trace_files_sort(&input->files);
    return input->files.count > 0;
}

static void show_progress(void *context, double share)
{
    struct reading *reading = context;
    if (progress_bar_is_due(&reading->bar))
        progress_bar_draw(&reading->bar,
                          (reading->bytes_done + share * reading->file_bytes) / reading->bytes);
}

static void tell_damage(struct reading *reading, const struct trace *trace, const char *path)
{
    struct error notice;
    if (trace->damaged_events || trace->events_past_limits || trace->is_cut_short)
        progress_bar_erase(&reading->bar);
    error_set(&notice, "%s was cut short", path);
    if (trace->is_cut_short)
        console_notice(&notice);
    error_set(&notice, "%s: damaged events skipped: %llu", path,
              (unsigned long long)trace->damaged_events);
    if (trace->damaged_events)
        console_notice(&notice);
    error_set(&notice,
              "%s: events left out, since a trace may have devices 0 to %d, %d threads and %d "
              "processes: %llu",
              path, GPU_LIMIT - 1, TRACE_THREAD_LIMIT, TRACE_PROCESS_LIMIT,
              (unsigned long long)trace->events_past_limits);
    if (trace->events_past_limits)
        console_notice(&notice);
}

static void list_kernels(const struct trace *trace, const struct trace_account *account,
                         struct explained *explained)
{
    struct signals signals;
    signals_init(&signals);
    trace_add_signals(trace, account, &signals);
    explained->info = &(struct run_info){.signals = &signals};
    explained_list_kernels(explained);
    explained->info = NULL;
    signals_free(&signals);
}

static void keep_totals(struct trace_input *input, const struct trace *trace,
                        struct trace_account *account, struct explained *explained)
{
    trace_add_signals(trace, account, &input->signals);
    if (input->history && input->history->checkpoints.count == 0)
        trace_add_history(&account->swept, input->history);
    if (input->stack_times)
        trace_add_stack_times(trace, account, input->stack_times);
    if (input->files.count > 1 && input->keeps_parts)
        list_kernels(trace, account, explained);
    if (input->files.count > 1)
        return;
    if (input->timeline)
        trace_add_charts(trace, account, input->timeline);
    for (int index = 0; index < GPU_LIMIT; index++)
        if (account->swept.devices[index] && *trace->devices[index].name &&
            ARRAY_ADD(&input->info.devices, (struct device){.index = index, .vendor = ""}))
            TEXT_COPY(input->info.devices.items[input->info.devices.count - 1].name,
                      trace->devices[index].name);
}

static bool explain(struct reading *reading, struct trace *trace, struct trace_part *part,
                    struct error *error)
{
    struct trace_input *input = reading->input;
    struct stack_times *times = input->stack_times;
    size_t files = input->files.count;
    uint64_t gpus = input->options.explain.gpus;
    if (input->set_window &&
        !input->set_window(input->context, trace->base_ns + trace->earliest_ns, error))
        return false;
    struct trace_account account = {
        {gpus ? gpus : UINT64_MAX, .collective_limit = COLLECTIVE_LIMIT / files},
        {.walk = {.keeps_times = times != NULL,
                  .from_ns = times && times->until_ns ? times->from_ns - trace->base_ns : INT64_MIN,
                  .until_ns =
                      times && times->until_ns ? times->until_ns - trace->base_ns : INT64_MAX}}};
    bool is_done = trace_explain(trace, &account, reading->sites,
                                 MAX(TRACE_EPISODE_LIMIT / files, LEAST_EPISODES),
                                 &part->explained.explanation, error);
    if (is_done) {
        arrivals_add(&reading->arrivals, trace, &account.swept, part->turn);
        keep_totals(input, trace, &account, &part->explained);
    }
    trace_account_free(&account);
    return is_done;
}

/* A profiler's folder keeps earlier runs and cycles too. Hosts' clocks may differ by minutes. */
static bool is_earlier(struct reading *reading, const struct trace_file *file,
                       const struct trace *trace)
{
    if (trace->has_rank && idmap_has(&reading->part_by_rank, (uint64_t)trace->rank))
        return true;
    if (!file->stamp || trace->activities.count == 0)
        return false;
    reading->newest_ns =
        reading->newest_ns ? reading->newest_ns : trace->base_ns + trace->earliest_ns;
    return trace->base_ns + trace->latest_ns <
           reading->newest_ns - (trace->has_rank ? 600 * NS_PER_S : 0);
}

static bool read_part(struct reading *reading, size_t position, struct error *error)
{
    const struct trace_file *file = &reading->input->files.items[position];
    struct trace trace = {.progress = {show_progress, reading}};
    reading->file_bytes = (double)file->size;
    bool is_read = trace_file_read(file, &trace, error);
    bool is_blank =
        is_read && !trace.is_cut_short && trace.threads.count + trace.activities.count == 0;
    if (is_blank)
        error_set(error, "%s has no events", file->path);
    if (file->is_of_folder && (trace.is_foreign || is_blank)) {
        is_read = ARRAY_ADD(&reading->refusals, *error) || error_out_of_memory(error);
    } else if (is_read && is_earlier(reading, file, &trace)) {
        reading->superseded++;
    } else if (is_read) {
        struct trace_part part = {{file->path, .skipped_lines = trace.damaged_events},
                                  trace.has_rank ? trace.rank : -1,
                                  position,
                                  (int)reading->parts.count};
        tell_damage(reading, &trace, file->path);
        is_read = (ARRAY_ADD(&reading->parts, part) || error_out_of_memory(error)) &&
                  explain(reading, &trace, &reading->parts.items[part.turn], error);
        if (trace.has_rank)
            idmap_put(&reading->part_by_rank, (uint64_t)trace.rank, 0);
    }
    reading->bytes_done += reading->file_bytes;
    trace_free(&trace);
    return is_read;
}

static int compare_parts(const void *left, const void *right)
{
    const struct trace_part *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->file, b->file);
}

/* Hosts' clocks may differ, but not by minutes. */
static void warn_unless_side_by_side(const struct reading *reading)
{
    const struct trace_part *first = reading->parts.items;
    struct error notice;
    ARRAY_EACH (part, &reading->parts) {
        const struct explanation *a = &first->explained.explanation,
                                 *b = &part->explained.explanation;
        int64_t slack_ns = part->rank >= 0 && first->rank >= 0 ? 60 * NS_PER_S : 0;
        if (!a->has_gpu || !b->has_gpu ||
            (a->start_ns - slack_ns <= b->end_ns && b->start_ns - slack_ns <= a->end_ns))
            continue;
        error_set(&notice,
                  "%s and %s did not run at the same time, so they are no ranks of one job; did "
                  "you mean compare?",
                  first->explained.name, part->explained.name);
        console_notice(&notice);
        return;
    }
}

static bool join(struct reading *reading, struct error *error)
{
    struct trace_input *input = reading->input;
    struct joining joining = {0};
    int *recordings = calloc(reading->parts.count, sizeof *recordings);
    if (!recordings || !ARRAY_RESERVE(&input->parts, reading->parts.count)) {
        free(recordings);
        return error_out_of_memory(error);
    }
    ARRAY_SORT(&reading->parts, compare_parts);
    warn_unless_side_by_side(reading);
    ARRAY_EACH (part, &reading->parts) {
        recordings[part->turn] = (int)input->parts.count;
        joining_add(&joining, &part->explained.explanation);
        input->whole.skipped_lines += part->explained.skipped_lines;
        (void)ARRAY_ADD(&input->whole.part_names, part->explained.name);
        input->parts.items[input->parts.count++] = part->explained;
    }
    reading->parts.count = 0;
    input->whole.explanation = joining_finish(&joining);
    arrivals_judge(&reading->arrivals, recordings, &input->whole.explanation);
    input->whole.name =
        input->parts.items[MAX(explanation_culprits_recording(&input->whole.explanation), 0)].name;
    free(recordings);
    return true;
}

static bool check_request(const struct trace_input *input, struct error *error)
{
    const struct explain_options *options = &input->options.explain;
    if (input->other_name)
        return input_refuse_format(input->other_name, error) &&
               error_set(error, "%s is no trace, so it cannot be explained together with %s",
                         input->other_name, input->files.items->path);
    if (input->files.count > RANK_LIMIT)
        return error_usage(error, "at most %d recordings can be explained together", RANK_LIMIT);
    const char *option = options->progress    ? "--progress"
                         : options->thread    ? "--thread"
                         : input->options.run ? "--run"
                                              : NULL;
    return !option || error_usage(error, "%s is for recordings, and %s is a trace", option,
                                  input->files.items->path);
}

static bool tell_what_was_left_out(const struct reading *reading, struct error *error)
{
    struct error notice;
    if (reading->parts.count == 0) {
        *error = reading->refusals.items[reading->refusals.count - 1];
        return false;
    }
    ARRAY_EACH (refusal, &reading->refusals)
        console_notice(refusal);
    error_set(&notice, "traces left out, since they are of an earlier run or cycle: %zu",
              reading->superseded);
    if (reading->superseded)
        console_notice(&notice);
    return true;
}

/* The newest is read first, and so is the one that is kept. */
bool trace_input_explain(struct trace_input *input, struct error *error)
{
    struct reading reading = {input, sites_new(), .bar = progress_bar_begin(), .bytes = 1};
    signals_init(&input->signals);
    input->info.signals = &input->signals;
    ARRAY_EACH (file, &input->files)
        reading.bytes += (double)file->size;
    bool is_read = check_request(input, error);
    for (size_t position = input->files.count; is_read && position-- > 0;)
        is_read = read_part(&reading, position, error);
    progress_bar_erase(&reading.bar);
    is_read = is_read && tell_what_was_left_out(&reading, error);
    if (is_read && reading.parts.count == 1) {
        input->whole = reading.parts.items[--reading.parts.count].explained;
        tallies_free(&input->whole.kernels);
        arrivals_judge(&reading.arrivals, NULL, &input->whole.explanation);
    } else {
        is_read = is_read && join(&reading, error);
    }
    input->info.format = input->whole.explanation.format;
    input->whole.info = &input->info;
    explained_list_kernels(&input->whole);
    ARRAY_EACH (part, &reading.parts)
        explained_free(&part->explained);
    ARRAY_FREE(&reading.parts);
    ARRAY_FREE(&reading.refusals);
    idmap_free(&reading.part_by_rank);
    arrivals_free(&reading.arrivals);
    sites_release(reading.sites);
    return is_read && input_check_gpus(&input->whole, input->options.explain.gpus, error);
}

void trace_input_close(struct trace_input *input)
{
    explained_free(&input->whole);
    ARRAY_EACH (part, &input->parts)
        explained_free(part);
    ARRAY_FREE(&input->parts);
    ARRAY_FREE(&input->info.devices);
    if (input->info.signals)
        signals_free(&input->signals);
    trace_files_free(&input->files);
}
