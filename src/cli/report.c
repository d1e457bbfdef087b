/* gpuwhy report */
#include "base/translate.h"
#include "cli/console.h"
#include "cli/conversion.h"
#include "views/report_html.h"

static void append_help(struct buffer *out, const struct invocation *invocation,
                        const struct option_group *groups, size_t group_count)
{
    buffer_format(out, _("Usage: %s [RECORDING] [OPTION]..."), invocation->usage);
    buffer_format(out, "\n\n%s\n",
                  _("Writes the verdict, charts and probes of a recording as one HTML file, which "
                    "needs\nno network."));
    options_help(out, groups, group_count);
    buffer_format(out, "\n%s\n  %s train.csv -o report.html\n", _("Examples:"), invocation->usage);
}

static bool add_tick(void *context, const struct run_info *info, const struct tick *tick,
                     struct error *error)
{
    (void)error;
    timeline_add(context, info, tick);
    return true;
}

static bool convert(struct study *study, struct result_file *file, struct error *error)
{
    struct timeline timeline = {.digester = {.progress = study->options.progress}};
    struct buffer page = {0};
    study->visit = add_tick;
    study->context = &timeline;
    bool is_written = study_run(study, error);
    if (is_written && !report_has_charts()) {
        error_set(error, "this gpuwhy was built without uPlot, so the report has no charts; run "
                         "make again with npm and a network");
        console_notice(error);
    }
    if (is_written) {
        report_html(&page, &study->account, &timeline);
        is_written = result_file_append(file, &page, error);
    }
    timeline_free(&timeline);
    buffer_free(&page);
    return is_written;
}

static int run_report(struct invocation *invocation)
{
    return conversion_run(&(struct conversion){"-report.html", append_help, convert}, invocation);
}

const struct command report_command = {
    .name = "report",
    .summary = N_("write a recording and its verdict as one HTML page"),
    .run = run_report,
};
