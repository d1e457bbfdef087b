#include "views/report/report_html.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/translate.h"
#include "views/advice.h"
#include "views/notes.h"
#include "views/report/account_html.h"
#include "views/report/report_charts.h"
#include "views/report/report_stacks.h"
#include "views/report/report_tables.h"
#include "views/verdict.h"
#include "views/web_assets.h"

enum {
    WARNINGS_SHOWN = 2,
    EPISODES_OPEN = 3,
    EPISODES_SHOWN = 10, /* of each kind; the others are folded away */
};

static void append_subject(struct buffer *out, const struct explained *explained)
{
    if (explained->explanation.recordings.count > 1)
        buffer_format(out, _("%zu recordings"), explained->explanation.recordings.count);
    else
        buffer_text(out, path_last_part(explained->name));
    if (explained->run_count > 1)
        buffer_format(out, _(", run %d of %d"),
                      explained->run ? explained->run : explained->run_count, explained->run_count);
}

static void append_head(struct page *page, const struct explained *explained)
{
    buffer_format(page->out,
                  "<!doctype html>\n<html lang=\"%s\"><head><meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"" REPORT_MARK "\">\n",
                  _("en"));
    append_subject(&page->words, explained);
    buffer_text(&page->words, " · gpuwhy");
    html_words(page, "title");
    buffer_format(page->out, "\n<style>%s%s</style></head>\n", (const char *)web_uPlot_min_css,
                  (const char *)web_report_css);
}

/* The advice stands with its loss, unless it is for a hang, a job or a card. */
static const char *advice_apart(const struct explanation *explanation)
{
    const struct loss *losses[LOSSES_TOLD];
    const char *advice = verdict_advice(explanation);
    size_t count = verdict_losses(explanation, losses);
    return count > 0 && loss_counts(losses[0]) && advice == advice_for(&losses[0]->finding)
               ? NULL
               : advice;
}

/* One for each of many GPUs would push the account off the first screen. */
static void append_warnings(struct page *page, const struct explanation *explanation)
{
    struct buffer warnings = {0};
    size_t count = 0;
    words_warnings(&warnings, explanation);
    for (size_t at = 0; at < warnings.length; at += strlen(warnings.data + at) + 1)
        count++;
    for (size_t i = 0, at = 0; i < count; i++, at += strlen(warnings.data + at) + 1) {
        if (i == WARNINGS_SHOWN && count > WARNINGS_SHOWN + 1) {
            buffer_format(&page->words, _("and %zu more"), count - i);
            html_markup(page, "<details class=\"more\">");
            html_words(page, "summary");
        }
        html_element(page, "p class=\"warning\"", warnings.data + at);
    }
    html_markup(page, count > WARNINGS_SHOWN + 1 ? "</details>" : "");
    buffer_free(&warnings);
}

static void append_answer(struct page *page, const struct explained *explained)
{
    const struct explanation *explanation = &explained->explanation;
    const char *advice = advice_apart(explanation);
    html_markup(page, "<header>");
    buffer_text(&page->words, "gpuwhy · ");
    append_subject(&page->words, explained);
    html_words(page, "p class=\"brand\"");
    html_element(page, "button id=\"theme\" hidden", _("Light or dark"));
    buffer_format(page->out, "</header>\n<section class=\"answer %s\">",
                  explanation->status == STATUS_HEALTHY       ? "good"
                  : explanation->status == STATUS_UNKNOWN     ? "absent"
                  : explanation->status == STATUS_LOSING_TIME ? "caution"
                                                              : "bad");
    /* The page outlives the notice that its maker got. */
    if (explanation->wholeness == RUN_GROWING)
        buffer_text(&page->words, _("The recording had not ended when this page was made. "));
    words_headline(&page->words, explanation);
    html_words(page, "h1");
    words_frame_rate(&page->words, explanation->frames);
    words_steps(&page->words, &explanation->trace);
    if (page->words.length > 0)
        html_words(page, "p");
    append_warnings(page, explanation);
    if (advice) {
        buffer_format(&page->words, "%s %s", _("Try:"), advice);
        html_words(page, "p class=\"try\"");
    }
    html_markup(page, "</section>\n");
    html_account_bar(page, explanation);
    html_losses(page, explained, advice);
    html_smaller_losses(page, explained);
}

static void append_episode(struct page *page, const struct explanation *explanation,
                           const struct finding *finding, const struct flames *flames, bool is_open)
{
    ptrdiff_t number = finding - explanation->episodes.items;
    buffer_format(page->out, "<details class=\"finding\" id=\"episode-%td\"%s><summary>", number,
                  is_open ? " open" : "");
    words_when(&page->words, explanation, finding);
    html_words(page, "span class=\"when\"");
    words_finding(&page->words, finding);
    html_words(page, "span class=\"what\"");
    html_cause(page, finding);
    buffer_format(page->out, "</summary><p><button hidden data-episode=\"%td\">", number);
    html_text(page, _("Show in the charts"));
    html_markup(page, "</button></p>");
    html_finding_facts(page, finding, advice_for(finding));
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

static int compare_longest_first(const void *left, const void *right)
{
    const struct finding *a = *(const struct finding *const *)left,
                         *b = *(const struct finding *const *)right;
    return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds) : COMPARE(a, b);
}

static void append_episodes(struct page *page, const struct explanation *explanation,
                            const struct flames *flames)
{
    episode_picks picks = explanation_longest(explanation, EPISODES_LISTED);
    ARRAY_SORT(&picks, compare_longest_first);
    for (int of_frames = 0; of_frames <= 1; of_frames++) {
        size_t count = 0;
        ARRAY_EACH (episode, &picks) {
            if (((*episode)->symptom == SYMPTOM_LATE_FRAME) != of_frames)
                continue;
            if (count == 0)
                html_element(page, "h2",
                             of_frames ? _("Late frames, the longest first")
                                       : _("Stalls, the longest first"));
            if (count++ == EPISODES_SHOWN)
                buffer_format(page->out, "<details class=\"more\"><summary>%s</summary>",
                              _("Shorter ones"));
            append_episode(page, explanation, *episode, flames, picks.count <= EPISODES_OPEN);
        }
        html_markup(page, count > EPISODES_SHOWN ? "</details>\n" : "");
    }
    if (picks.count < explanation->episode_count) {
        buffer_format(&page->words, _("and %zu more"),
                      (size_t)explanation->episode_count - picks.count);
        html_words(page, "p class=\"note\"");
    }
    report_other_freezes(page, explanation, &picks);
    ARRAY_FREE(&picks);
}

static void append_charts(struct page *page, const struct explanation *explanation,
                          const struct timeline *timeline)
{
    const char *const buttons[][3] = {{"+", "+", _("Zoom in")},
                                      {"-", "−", _("Zoom out")},
                                      {"ArrowLeft", "←", _("Earlier")},
                                      {"ArrowRight", "→", _("Later")},
                                      {"0", _("Show all"), _("Show all")}};
    html_markup(page, "<section id=\"charts\" tabindex=\"0\" hidden><header class=\"tools\">");
    html_element(page, "h2", _("Over time"));
    html_markup(page, "<nav>");
    for (size_t i = 0; i < COUNT_OF(buttons); i++)
        buffer_format(page->out, "<button data-key=\"%s\" aria-label=\"%s\">%s</button>",
                      buttons[i][0], buttons[i][2], buttons[i][1]);
    html_markup(page, "</nav><a id=\"marked\" hidden></a></header>");
    if (format_is_trace(explanation->format))
        buffer_text(&page->words, _("Time is from the start."));
    else if (clock_zone_name())
        buffer_format(&page->words, _("Times are the recording's, in %s."), clock_zone_name());
    buffer_text(&page->words, _(" A shaded stall leads to its finding. To zoom, drag or pinch, or "
                                "press +, - and the arrows."));
    if (timeline->halvings > 0)
        buffer_format(&page->words,
                      _(" Each %llu samples are drawn as their lowest and their highest."),
                      1ULL << timeline->halvings);
    if (timeline->halvings > 0 && timeline->sample_ns.count > 0)
        buffer_text(&page->words, _(" Zoom in, and GPU busy has every sample."));
    html_words(page, "p class=\"note\"");
    html_markup(page, "</section>\n");
}

static void append_about(struct page *page, const struct explained *explained)
{
    const struct run_info *info = explained->info;
    char timestamp[TIMESTAMP_SIZE];
    html_element(page, "h2", _("About this recording"));
    html_markup(page, "<dl>");
    clock_format_local(explained->explanation.start_ns, timestamp);
    if (explained->explanation.start_ns)
        buffer_format(&page->words, "%.10s %.8s %s", timestamp, timestamp + TIME_OF_DAY,
                      clock_zone_name() ? clock_zone_name() : "");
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

static void append_scripts(struct page *page, const struct explanation *whole,
                           const struct explained *explained, const struct timeline *timeline)
{
    report_charts_json(&page->words, whole, explained, timeline);
    page->out->failed |= page->words.failed;
    html_markup(page, "<script id=\"data\" type=\"application/json\">");
    /* In JSON it can only be inside a string, and there it could end the script. */
    for (const char *at = buffer_string(&page->words); *at; at++) {
        if (*at == '<')
            html_markup(page, "\\u003c");
        else
            buffer_char(page->out, *at);
    }
    buffer_format(
        page->out, "</script>\n<!-- uPlot: %s-->\n<script>%s</script>\n<script>%s%s%s</script>\n",
        (const char *)web_LICENSE, (const char *)web_uPlot_iife_min_js, (const char *)web_charts_js,
        (const char *)web_zoom_js, (const char *)web_report_js);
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
    append_head(&page, whole);
    html_markup(&page, "<body><main>\n");
    append_answer(&page, whole);
    ARRAY_EACH (job, &whole->explanation.jobs)
        report_ranks(&page, &whole->explanation, job);
    report_trace_tables(&page, &whole->explanation, TABLE_OF_LATE_RANKS, TABLE_OF_ARRIVALS);
    if (whole != explained) {
        buffer_format(
            &page.words,
            _("The heat map has every rank. All else from here on is of one recording: %s"),
            path_last_part(explained->name));
        html_words(&page, "p class=\"warning\"");
    }
    report_lost_flame(&page, flames->lost);
    append_charts(&page, &explained->explanation, timeline);
    append_episodes(&page, &explained->explanation, flames);
    report_trace_tables(&page, &explained->explanation, TABLE_OF_IDLE_TIME, TABLE_OF_TRANSFERS);
    report_tallies(&page, explained);
    append_about(&page, explained);
    html_markup(&page, "</main>\n");
    if (report_has_charts())
        append_scripts(&page, &whole->explanation, explained, timeline);
    html_markup(&page, "</body></html>\n");
    buffer_free(&page.words);
}
