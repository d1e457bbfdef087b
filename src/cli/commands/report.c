/* gpuwhy report */
#include "base/translate.h"
#include "cli/input/conversion.h"
#include "cli/perf/perf.h"
#include "cli/system/console.h"
#include "views/report/report_html.h"

struct drawings {
    struct timeline timeline;
    struct stack_times times;
};

static bool add_tick(void *context, const struct run_info *info, const struct tick *tick,
                     struct error *error)
{
    struct drawings *drawings = context;
    (void)error;
    timeline_add(&drawings->timeline, info, tick);
    stack_times_add(&drawings->times, tick);
    return true;
}

/* A report without them is better than none. */
static struct flames read_flames(const struct input *input)
{
    struct error error;
    struct flames flames = {0};
    if (!perf_has_samples(input->files.prefix))
        return flames;
    flames.episodes = explanation_longest(&input->explained.explanation, EPISODES_LISTED);
    flames.windows = calloc(flames.episodes.count + 1, sizeof *flames.windows);
    flames.episodes.count = flames.windows ? flames.episodes.count : 0;
    for (size_t i = 0; i < flames.episodes.count; i++)
        flames.windows[i] = (struct stack_window){.from_ns = flames.episodes.items[i]->start_ns,
                                                  .until_ns = flames.episodes.items[i]->end_ns};
    if (flames.episodes.count > 0 &&
        !perf_read(input->files.prefix, NULL, flames.windows, flames.episodes.count, &error)) {
        error_prefix(&error, N_("the report has no flame graphs"), ": ");
        console_notice(&error);
    }
    return flames;
}

static void free_flames(struct flames *flames)
{
    for (size_t i = 0; i < flames->episodes.count; i++)
        stack_tally_free(&flames->windows[i].samples);
    free(flames->windows);
    ARRAY_FREE(&flames->episodes);
}

static bool write_page(const struct explained *whole, const struct explained *explained,
                       const struct timeline *timeline, const struct flames *flames,
                       struct result_file *file, struct error *error)
{
    struct buffer page = {0};
    if (!report_has_charts()) {
        error_set(error, "this gpuwhy was built without uPlot, so the report has no charts; run "
                         "make again with npm and a network");
        console_notice(error);
    }
    report_html(&page, whole, explained, timeline, flames);
    bool is_written = result_file_append(file, &page, error);
    buffer_free(&page);
    return is_written;
}

static bool convert(struct input *input, struct result_file *file, struct error *error)
{
    struct drawings drawings = {
        .timeline = {input->options.explain.gpus,
                     .reducer.progress.wanted = input->options.explain.progress}};
    input->visit = add_tick;
    input->context = &drawings;
    bool is_written = input_explain(input, error);
    if (is_written) {
        struct flames flames = read_flames(input);
        stack_times_finish(&drawings.times, &input->explained.explanation);
        flames.lost = &drawings.times;
        is_written = write_page(input->whole ? input->whole : &input->explained, &input->explained,
                                &drawings.timeline, &flames, file, error);
        free_flames(&flames);
    }
    timeline_free(&drawings.timeline);
    stack_times_free(&drawings.times);
    return is_written;
}

/* Of several ranks, the details are the straggler's, which is known only once all are read. */
static bool convert_traces(struct trace_input *traces, struct result_file *file,
                           struct error *error)
{
    struct drawings drawings = {0};
    struct trace_input culprit = {traces->options, .timeline = &drawings.timeline,
                                  .stack_times = &drawings.times};
    bool is_of_many = traces->files.count > 1;
    traces->timeline = &drawings.timeline;
    traces->stack_times = is_of_many ? NULL : &drawings.times;
    culprit.options.explain.gpus = 0;
    bool is_written =
        trace_input_explain(traces, error) &&
        (!is_of_many || (trace_files_add(&culprit.files, traces->whole.name) &&
                         trace_input_explain(&culprit, error))) &&
        write_page(&traces->whole, is_of_many ? &culprit.whole : &traces->whole, &drawings.timeline,
                   &(struct flames){.lost = &drawings.times}, file, error);
    trace_input_close(&culprit);
    timeline_free(&drawings.timeline);
    stack_times_free(&drawings.times);
    return is_written;
}

static bool run_report(struct invocation *invocation, struct error *error)
{
    return conversion_run(invocation, (struct product){"-report.html", REPORT_MARK}, convert,
                          convert_traces, error);
}

const struct command report_command = {
    .name = "report",
    .summary = N_("write a recording and its verdict as one HTML page"),
    .synopsis = N_("[RECORDING] [OPTION]..."),
    .description =
        N_("Writes the verdict, charts and probes of a recording as one HTML file, which "
           "needs\nno network."),
    .examples = "gpuwhy report train.csv -o report.html",
    .operands = ONE_RECORDING,
    .common_options = {"output", "run", "gpu"},
    .declare = conversion_declare,
    .run = run_report,
};
