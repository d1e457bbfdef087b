#include "views/report/account_html.h"

#include "base/translate.h"
#include "views/account_parts.h"
#include "views/advice.h"
#include "views/code_words.h"
#include "views/figures.h"
#include "views/next_command.h"
#include "views/verdict.h"

enum {
    SMALLER_LOSSES_LISTED = 20
};

static const double least_listed_share = 0.001;

void html_cause(struct page *page, const struct finding *finding)
{
    buffer_format(page->out, "<span class=\"cause\"><i class=\"%s\"></i>%s</span>",
                  family_name(finding->phase == PHASE_RUNNING ? cause_family(finding->root_cause)
                                                              : FAMILY_NO_FAULT),
                  cause_name(finding->root_cause));
}

/* Causes of one family have one colour, which gets paler with each. */
static double opacity_of(const struct account_part *parts, size_t position)
{
    double opacity = 1;
    for (size_t i = 0; i < position; i++)
        opacity *= parts[i].family == parts[position].family ? 0.6 : 1;
    return opacity;
}

void html_account_bar(struct page *page, const struct explanation *explanation)
{
    struct account_part parts[ACCOUNT_PART_LIMIT];
    size_t count = account_parts(explanation, parts);
    if (count == 0)
        return;
    html_markup(page, "<div class=\"account\" aria-hidden=\"true\">");
    for (size_t i = 0; i < count; i++)
        buffer_format(page->out, "<i class=\"%s\" style=\"opacity:%.2f;flex-grow:%.2f\"></i>",
                      family_name(parts[i].family), opacity_of(parts, i),
                      100 * explanation_share(explanation, parts[i].seconds));
    html_markup(page, "</div>\n<ul class=\"key\">");
    for (size_t i = 0; i < count; i++) {
        buffer_format(page->out, "<li><i class=\"%s\" style=\"opacity:%.2f\"></i>",
                      family_name(parts[i].family), opacity_of(parts, i));
        words_share(&page->words, explanation, parts[i].seconds);
        html_words(page, "b");
        html_markup(page, " ");
        html_text(page, parts[i].label);
        html_markup(page, "</li>");
    }
    html_markup(page, "</ul>\n");
}

static void append_stack(struct page *page, const struct stack *stack)
{
    struct buffer lines = {0};
    if (!stack)
        return;
    words_stack(&lines, stack);
    html_element(page, "dt", _("stack"));
    html_markup(page, "<dd class=\"stack\">");
    for (const char *line = buffer_string(&lines); *line; line += strcspn(line, "\n") + 1) {
        buffer_bytes(&page->words, line, strcspn(line, "\n"));
        html_words(page, "div");
    }
    html_markup(page, "</dd>");
    buffer_free(&lines);
}

void html_finding_facts(struct page *page, const struct finding *finding, const char *advice)
{
    html_markup(page, "<div class=\"facts\"><dl>");
    words_chain(&page->words, finding);
    html_field(page, _("chain"));
    if (finding->culprit.pid && !cause_is_by_design(finding->root_cause))
        words_task(&page->words, &finding->culprit);
    html_field(page, _("culprit"));
    append_stack(page, finding_stack(finding));
    words_basis(&page->words, finding);
    html_field(page, _("basis"));
    buffer_text(&page->words, advice ? advice : "");
    html_field(page, _("try"));
    html_markup(page, "</dl><dl class=\"evidence\">");
    for (int i = 0; i < finding->evidence_count; i++) {
        words_evidence(&page->words, &finding->evidence[i]);
        html_field(page, figure_label(finding->evidence[i].figure));
    }
    html_markup(page, "</dl></div>");
}

static void append_loss(struct page *page, const struct explained *explained,
                        const struct loss *loss, const char *advice)
{
    const struct explanation *explanation = &explained->explanation;
    html_markup(page, "<details class=\"loss\"><summary><span class=\"cost\">");
    words_share(&page->words, explanation, loss->finding.lost_s);
    html_words(page, "b");
    words_length(&page->words, explanation, loss->finding.lost_s);
    html_words(page, "span");
    html_markup(page, "</span><span class=\"about\">");
    words_loss(&page->words, explanation, loss);
    html_words(page, "span class=\"what\"");
    if (advice) {
        buffer_format(&page->words, "%s %s", _("Try:"), advice);
        html_words(page, "span class=\"try\"");
    }
    html_markup(page, "</span><span class=\"side\">");
    html_cause(page, &loss->finding);
    words_gain(&page->words, explanation, loss);
    html_words(page, "b");
    html_markup(page, "</span></summary>");
    html_finding_facts(page, &loss->finding, NULL);
    words_next_command(&page->words, explained, &loss->finding);
    if (page->words.length > 0) {
        buffer_format(page->out, "<p class=\"note\">%s ", _("For more evidence:"));
        html_words(page, "code");
        html_markup(page, "</p>");
    }
    html_markup(page, "</details>\n");
}

/* No advice is given twice, and none on a start-up, or where all is well. */
void html_losses(struct page *page, const struct explained *explained, const char *told)
{
    const struct loss *losses[LOSSES_TOLD];
    const char *given[LOSSES_TOLD + 1] = {told};
    for (size_t i = 0, count = verdict_losses(&explained->explanation, losses); i < count; i++) {
        const char *advice =
            loss_counts(losses[i]) && explained->explanation.status != STATUS_HEALTHY
                ? advice_for(&losses[i]->finding)
                : NULL;
        for (size_t earlier = 0; earlier <= i; earlier++)
            advice = advice == given[earlier] ? NULL : advice;
        append_loss(page, explained, losses[i], given[i + 1] = advice);
    }
}

void html_smaller_losses(struct page *page, const struct explained *explained)
{
    const struct explanation *explanation = &explained->explanation;
    const struct loss *told[LOSSES_TOLD];
    size_t told_count = verdict_losses(explanation, told), next = 0, count = 0;
    ARRAY_EACH (loss, &explanation->losses) {
        if (next < told_count && loss == told[next]) {
            next++;
        } else if (count < SMALLER_LOSSES_LISTED &&
                   explanation_share(explanation, loss->finding.lost_s) >= least_listed_share) {
            if (count++ == 0)
                buffer_format(page->out, "<details class=\"more\"><summary>%s</summary>",
                              _("Other losses"));
            append_loss(page, explained, loss,
                        loss_counts(loss) ? advice_for(&loss->finding) : NULL);
        }
    }
    html_markup(page, count ? "</details>\n" : "");
}
