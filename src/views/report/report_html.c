#include "views/report/report_html.h"

#include "analysis/totals/tallies.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/translate.h"
#include "views/advice.h"
#include "views/code_words.h"
#include "views/figures.h"
#include "views/job_words.h"
#include "views/notes.h"
#include "views/report/report_charts.h"
#include "views/report/report_stacks.h"
#include "views/trace_words.h"
#include "views/verdict.h"
#include "views/web_assets.h"

enum {
    RANKS_LISTED = 16,
    EPISODES_OPEN = 3,
    TRACE_ROWS_LISTED = 10,
    TALLIES_LISTED = 300,
};

static void append_head(struct page *page, const struct explained *explained)
{
    /* The policy makes sure that the page can fetch nothing, whatever is in a name. */
    buffer_format(page->out,
                  "<!doctype html>\n<html lang=\"%s\"><head><meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
                  _("en"));
    buffer_format(&page->words, "%s · gpuwhy", path_last_part(explained->name));
    html_words(page, "title");
    buffer_format(page->out, "\n<style>%s%s</style></head>\n", (const char *)web_uPlot_min_css,
                  (const char *)web_report_css);
}

static void append_verdict(struct page *page, const struct explained *explained)
{
    const struct explanation *explanation = &explained->explanation;
    html_markup(page, "<header>");
    buffer_format(&page->words, "gpuwhy · %s", path_last_part(explained->name));
    html_words(page, "p class=\"brand\"");
    html_element(page, "button id=\"theme\" hidden", _("Light or dark"));
    html_markup(page, "</header>\n");
    words_verdict(&page->words, explanation);
    html_words(page, "h1");
    words_frame_rate(&page->words, explanation->frames);
    words_steps(&page->words, &explanation->trace);
    if (page->words.length > 0)
        html_words(page, "p");
    struct buffer warnings = {0};
    words_warnings(&warnings, explanation);
    for (size_t at = 0; at < warnings.length; at += strlen(buffer_string(&warnings) + at) + 1)
        html_element(page, "p class=\"warning\"", buffer_string(&warnings) + at);
    buffer_free(&warnings);
}

static void append_losses(struct page *page, const struct explanation *explanation)
{
    const struct loss *told[LOSSES_TOLD];
    html_markup(page, "\n<table class=\"causes\">");
    for (size_t i = 0, count = verdict_losses(explanation, told); i < count; i++) {
        const struct finding *finding = &told[i]->finding;
        html_markup(page, "<tr>");
        words_share(&page->words, explanation, finding->lost_s);
        html_words(page, "td");
        buffer_format(page->out, "<td class=\"bar\"><div style=\"width:%.1f%%\"></div></td>",
                      100 * explanation_share(explanation, finding->lost_s));
        html_element(page, "td class=\"cause\"", cause_name(finding->root_cause));
        words_loss(&page->words, explanation, told[i]);
        html_words(page, "td class=\"loss\"");
        words_gain(&page->words, explanation, told[i]);
        html_words(page, "td");
        html_markup(page, "</tr>");
    }
    html_markup(page, "</table>\n");
}

static void append_rank(struct page *page, const struct explanation *explanation,
                        const struct job *job, const struct rank *rank)
{
    const char *host = explanation_host(explanation, rank->recording);
    html_markup(page, job_blames(job, rank->id.number) ? "<tr class=\"culprit\">" : "<tr>");
    buffer_format(page->out, "<td>%d</td>", rank->id.number);
    html_element(page, "td", host ? host : "-");
    buffer_format(page->out, rank->gpu >= 0 ? "<td>%d</td>" : "<td>-</td>", rank->gpu);
    buffer_format(page->out, rank->who.pid ? "<td>%d</td>" : "<td>-</td>", rank->who.pid);
    for (int i = 0; i < 2; i++) {
        words_seconds(&page->words, i ? rank->waited_s : rank->lag_s);
        html_words(page, "td");
    }
    ARRAY_EACH (party, &job->parties)
        if (party_has(party, rank->id.number))
            words_plight(&page->words, party, false);
    html_words(page, "td class=\"loss\"");
    html_markup(page, "</tr>\n");
}

/* The culprits come first, and only so many of the others after them. */
static void append_ranks(struct page *page, const struct explanation *explanation,
                         const struct job *job)
{
    const char *headings[] = {"rank", _("host"), "GPU", "PID", _("late by"), _("waited"), ""};
    size_t listed = 0;
    buffer_format(&page->words, _("A job of %d ranks"), job->size);
    html_words(page, "h2");
    html_markup(page, "<div class=\"scrolls\"><table class=\"ranks\"><tr>");
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        html_element(page, "th", headings[i]);
    html_markup(page, "</tr>\n");
    for (int is_culprit = 1; is_culprit >= 0; is_culprit--)
        ARRAY_EACH (rank, &job->ranks)
            if (job_blames(job, rank->id.number) == is_culprit && listed++ < RANKS_LISTED)
                append_rank(page, explanation, job, rank);
    html_markup(page, "</table></div>\n");
    if (listed > RANKS_LISTED) {
        buffer_format(&page->words, _("and %zu more, which explain --json lists"),
                      listed - RANKS_LISTED);
        html_words(page, "p class=\"note\"");
    }
}

static void append_stack(struct page *page, const struct stack *stack)
{
    struct buffer lines = {0};
    if (!stack)
        return;
    words_stack(&lines, stack);
    html_element(page, "dt", _("stack"));
    html_markup(page, "<dd>");
    for (const char *line = buffer_string(&lines); *line; line += strcspn(line, "\n") + 1) {
        buffer_bytes(&page->words, line, strcspn(line, "\n"));
        html_words(page, "div");
    }
    html_markup(page, "</dd>");
    buffer_free(&lines);
}

static void append_finding(struct page *page, const struct explanation *explanation,
                           const struct finding *finding, const struct flames *flames, bool is_open)
{
    buffer_format(page->out, "<details class=\"finding\"%s><summary>", is_open ? " open" : "");
    html_element(page, "span class=\"cause\"", cause_name(finding->cause));
    words_finding(&page->words, finding);
    html_words(page, "span class=\"what\"");
    words_when(&page->words, explanation, finding);
    html_words(page, "span class=\"when\"");
    html_markup(page, "</summary><div><dl>");
    words_chain(&page->words, finding);
    html_field(page, _("chain"));
    buffer_text(&page->words, cause_name(finding->root_cause));
    html_field(page, _("root cause"));
    if (finding->culprit.pid && !cause_is_by_design(finding->root_cause))
        words_task(&page->words, &finding->culprit);
    html_field(page, _("culprit"));
    append_stack(page, finding_stack(finding));
    words_basis(&page->words, finding);
    html_field(page, _("basis"));
    buffer_text(&page->words, advice_for(finding));
    html_field(page, _("try"));
    buffer_format(page->out, "<dd><button hidden data-from=\"%.6f\" data-to=\"%.6f\">",
                  (double)(finding->start_ns - explanation->start_ns) / NS_PER_S,
                  (double)(finding->end_ns - explanation->start_ns) / NS_PER_S);
    html_text(page, _("Show in the charts"));
    html_markup(page, "</button></dd></dl><dl class=\"evidence\">");
    for (int i = 0; i < finding->evidence_count; i++) {
        words_evidence(&page->words, &finding->evidence[i]);
        html_field(page, figure_label(finding->evidence[i].figure));
    }
    html_markup(page, "</dl></div>");
    const struct stack_tally *samples = finding->freeze ? &finding->freeze->samples : NULL;
    if (finding->freeze)
        report_freeze(page, finding->freeze);
    for (size_t i = 0; i < flames->episodes.count; i++)
        if (flames->episodes.items[i] == finding && flames->windows[i].samples.total > 0)
            samples = &flames->windows[i].samples;
    if (samples)
        report_flame(page, samples);
    html_markup(page, "</details>\n");
}

static void append_findings(struct page *page, const struct explanation *explanation,
                            const struct flames *flames)
{
    episode_picks picks = explanation_longest(explanation, EPISODES_LISTED);
    if (picks.count > 0 || explanation->steady.seconds > 0)
        html_element(page, "h2", _("Findings"));
    if (explanation->steady.seconds > 0)
        append_finding(page, explanation, &explanation->steady, flames, true);
    ARRAY_EACH (episode, &picks)
        append_finding(page, explanation, *episode, flames, picks.count <= EPISODES_OPEN);
    if (picks.count < explanation->episode_count) {
        buffer_format(&page->words, _("and %zu more"),
                      (size_t)explanation->episode_count - picks.count);
        html_words(page, "p");
    }
    report_other_freezes(page, explanation, &picks);
    ARRAY_FREE(&picks);
}

static void append_trace(struct page *page, const struct explanation *explanation,
                         enum trace_table first, enum trace_table last)
{
    struct buffer cells = {0};
    for (enum trace_table table = first; table <= last; table++, buffer_clear(&cells)) {
        const char *title = words_trace_table(&cells, explanation, table, TRACE_ROWS_LISTED),
                   *tag = "th";
        if (!title || cells.failed)
            continue;
        html_element(page, "h2", title);
        html_markup(page, "<div class=\"scrolls\"><table class=\"tallies\"><tr>");
        for (const char *at = buffer_string(&cells); *at; at++) {
            buffer_bytes(&page->words, at, strcspn(at, "\t\n"));
            at += strcspn(at, "\t\n");
            html_words(page, tag);
            tag = *at == '\n' ? "td" : tag;
            html_markup(page, *at != '\n' ? "" : at[1] ? "</tr>\n<tr>" : "</tr></table></div>\n");
        }
    }
    buffer_free(&cells);
}

static void put_amount(struct page *page, const struct tally *tally, struct value amount)
{
    if (is_present(amount))
        words_amount(&page->words, amount.number, tally->unit_ns);
    html_words(page, "td");
}

enum tally_group {
    OF_SCOPES,
    OF_KERNELS,
    OF_DEVICE_TIME,
    OF_GAPS,
    OF_PROBES,
    OF_NOTHING,
};

static const char scope_label[] = SCOPE_DURATIONS " scope=";
static const char unfinished_label[] = SCOPES_UNFINISHED " scope=";

static enum tally_group group_of(const struct tally *tally)
{
    if (text_starts_with(tally->label, scope_label) ||
        text_starts_with(tally->label, unfinished_label))
        return OF_SCOPES;
    if (text_starts_with(tally->label, SCOPES_OPEN " scope="))
        return OF_NOTHING;
    if (tally->traced == TRACED_DEVICE_TIME || tally->traced == TRACED_GAPS)
        return tally->traced == TRACED_GAPS ? OF_GAPS : OF_DEVICE_TIME;
    return tally->is_kernel ? OF_KERNELS : OF_PROBES;
}

static int compare_totals(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    if (group_of(a) != group_of(b))
        return COMPARE(group_of(a), group_of(b));
    return group_of(a) != OF_PROBES && a->total != b->total ? COMPARE(b->total, a->total)
                                                            : tally_compare(a, b);
}

static void append_tallies(struct page *page, const tally_list *tallies, enum tally_group group)
{
    const char *titles[] = {_("Scopes"), _("Kernels"), _("The GPU's time"),
                            _("Gaps, by what came next"), _("Probes")};
    const char *headings[] = {_("name"), _("count"), _("total"), _("mean"), "p50", "p95", "p99"};
    size_t quantiles = group == OF_SCOPES || group == OF_PROBES ? QUANTILE_COUNT : 0;
    size_t count = 0;
    ARRAY_EACH (tally, tallies) {
        if (group_of(tally) != group || ++count > TALLIES_LISTED)
            continue;
        if (count == 1) {
            html_element(page, "h2", titles[group]);
            html_markup(page, "<div class=\"scrolls\"><table class=\"tallies\"><tr>");
            for (size_t i = 0; i < COUNT_OF(headings) - QUANTILE_COUNT + quantiles; i++)
                html_element(page, "th", headings[i]);
            html_markup(page, "</tr>\n");
        }
        html_markup(page, "<tr>");
        if (text_starts_with(tally->label, unfinished_label)) {
            buffer_format(&page->words, _("%s, unfinished"),
                          tally->label + strlen(unfinished_label));
            html_words(page, "td");
            words_number(&page->words, tally->total);
            html_words(page, "td");
            html_markup(page, "</tr>\n");
            continue;
        }
        html_element(page, "td", tally->label + (group == OF_SCOPES ? strlen(scope_label) : 0));
        if (tally->count > 0)
            words_number(&page->words, tally->count);
        html_words(page, "td");
        put_amount(page, tally, measured(tally->total));
        put_amount(page, tally,
                   tally->count > 0 ? measured(tally->total / tally->count)
                                    : absent(ABSENT_UNSUPPORTED));
        for (size_t i = 0; i < quantiles; i++)
            put_amount(page, tally, tally->quantiles[i]);
        html_markup(page, "</tr>\n");
    }
    html_markup(page, count ? "</table></div>\n" : "");
    if (count > TALLIES_LISTED) {
        buffer_format(&page->words, _("and %zu more"), count - TALLIES_LISTED);
        html_words(page, "p");
    }
}

static void append_about(struct page *page, const struct explained *explained)
{
    const struct run_info *info = explained->info;
    char timestamp[TIMESTAMP_SIZE];
    html_element(page, "h2", _("About this recording"));
    html_markup(page, "<dl>");
    clock_format_local(explained->explanation.start_ns, timestamp);
    if (explained->explanation.start_ns)
        buffer_format(&page->words, "%.10s %.8s", timestamp, timestamp + TIME_OF_DAY);
    html_field(page, _("started"));
    buffer_text(&page->words, info->command_line ? info->command_line : "");
    html_field(page, _("command"));
    if (info->host[0])
        buffer_format(&page->words, _("%s, kernel %s, %d cores"), info->host, info->kernel,
                      info->cpu_count);
    html_field(page, _("host"));
    ARRAY_EACH (device, &info->devices) {
        buffer_format(&page->words, "%d: %s", device->index, device->name);
        if (*device->driver)
            buffer_format(&page->words, " (%s%s%s)", device->driver,
                          *device->driver_version ? " " : "", device->driver_version);
        html_field(page, _("GPU"));
    }
    html_markup(page, "</dl>\n");

    struct buffer notes = {0};
    words_notes(&notes, &explained->explanation);
    for (size_t at = 0; at < notes.length; at += strlen(buffer_string(&notes) + at) + 1)
        html_element(page, "p class=\"note\"", buffer_string(&notes) + at);
    buffer_free(&notes);
    if (explained->skipped_lines > 0) {
        buffer_format(&page->words, _("Damaged lines that were skipped: %llu."),
                      (unsigned long long)explained->skipped_lines);
        html_words(page, "p class=\"warning\"");
    }
}

static void append_scripts(struct page *page, const struct explained *explained,
                           const struct timeline *timeline)
{
    report_charts_json(&page->words, explained, timeline);
    page->out->failed |= page->words.failed;
    html_markup(page, "<script id=\"data\" type=\"application/json\">");
    /* In JSON it can only be inside a string, and there it could end the script. */
    for (const char *at = buffer_string(&page->words); *at; at++) {
        if (*at == '<')
            html_markup(page, "\\u003c");
        else
            buffer_char(page->out, *at);
    }
    buffer_format(page->out,
                  "</script>\n<!-- uPlot: %s-->\n<script>%s</script>\n<script>%s%s</script>\n",
                  (const char *)web_LICENSE, (const char *)web_uPlot_iife_min_js,
                  (const char *)web_charts_js, (const char *)web_report_js);
}

bool report_has_charts(void)
{
    return web_uPlot_iife_min_js[0] != '\0';
}

void report_html(struct buffer *out, const struct explained *whole,
                 const struct explained *explained, const struct timeline *timeline,
                 const struct flames *flames)
{
    struct page page = {.out = out};
    append_head(&page, explained);
    html_markup(&page, "<body><main>\n");
    append_verdict(&page, whole);
    append_losses(&page, &whole->explanation);
    ARRAY_EACH (job, &whole->explanation.jobs)
        append_ranks(&page, &whole->explanation, job);
    append_trace(&page, &whole->explanation, TABLE_OF_LATE_RANKS, TABLE_OF_ARRIVALS);
    if (whole != explained) {
        buffer_format(&page.words, _("From here on, the page is of one recording: %s"),
                      path_last_part(explained->name));
        html_words(&page, "h2");
    }
    html_markup(&page, "<section id=\"charts\" hidden>");
    buffer_text(&page.words, _("Time is from the start. Stalls are shaded. Drag to zoom, and "
                               "double-click to see it all."));
    if (timeline->halvings > 0)
        buffer_format(&page.words,
                      _(" Each %llu samples are drawn as their lowest and their highest."),
                      1ULL << timeline->halvings);
    html_words(&page, "p class=\"note\"");
    html_markup(&page, "</section>\n");
    append_findings(&page, &explained->explanation, flames);
    append_trace(&page, &explained->explanation, TABLE_OF_IDLE_TIME, TABLE_OF_TRANSFERS);

    tally_list tallies = tallies_of(explained->info->signals, &explained->head_start, NULL);
    ARRAY_SORT(&tallies, compare_totals);
    for (enum tally_group group = 0; group < OF_NOTHING; group++)
        append_tallies(&page, &tallies, group);
    tallies_free(&tallies);
    append_about(&page, explained);
    html_markup(&page, "</main>\n");
    if (report_has_charts())
        append_scripts(&page, explained, timeline);
    html_markup(&page, "</body></html>\n");
    buffer_free(&page.words);
}
