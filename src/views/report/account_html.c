#include "views/report/account_html.h"

#include "base/translate.h"
#include "views/account_parts.h"
#include "views/advice.h"
#include "views/code_words.h"
#include "views/figures.h"
#include "views/next_command.h"
#include "views/verdict.h"

void html_cause(struct page *page, enum cause cause)
{
    buffer_format(page->out, "<span class=\"cause\"><i class=\"%s\"></i>%s</span>",
                  family_name(cause_family(cause)), cause_name(cause));
}

void html_account_bar(struct page *page, const struct explanation *explanation)
{
    struct account_part parts[ACCOUNT_PART_LIMIT];
    size_t count = account_parts(explanation, parts);
    if (count == 0)
        return;
    html_markup(page, "<div class=\"account\" aria-hidden=\"true\">");
    for (size_t i = 0; i < count; i++)
        buffer_format(page->out, "<i class=\"%s\" style=\"flex-grow:%.2f\"></i>",
                      family_name(parts[i].family),
                      100 * explanation_share(explanation, parts[i].seconds));
    html_markup(page, "</div>\n<ul class=\"key\">");
    for (size_t i = 0; i < count; i++) {
        buffer_format(page->out, "<li><i class=\"%s\"></i>", family_name(parts[i].family));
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
    html_cause(page, loss->finding.root_cause);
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
