#include "views/text/explain_text.h"

#include <stdio.h>

#include "base/translate.h"
#include "views/advice.h"
#include "views/code_words.h"
#include "views/figures.h"
#include "views/freeze_words.h"
#include "views/job_words.h"
#include "views/next_command.h"
#include "views/notes.h"
#include "views/terminal.h"
#include "views/text/freeze_text.h"
#include "views/trace_words.h"
#include "views/verdict.h"

enum {
    LABEL_COLUMNS = 12,
    GAIN_COLUMNS = 13,
    KERNEL_COLUMNS = 60,
    NAME_COLUMNS = 52,
    KERNELS_LISTED = 5,
    GPUS_LISTED = 16,
};

/* Less rounds to nothing. */
static const double least_use = 0.005;

static void put_field(struct buffer *out, const char *label, struct buffer *words)
{
    if (words->length == 0)
        return;
    buffer_text(out, "  ");
    terminal_padded(out, label, LABEL_COLUMNS);
    terminal_wrapped(out, buffer_string(words), LABEL_COLUMNS + 2, TEXT_COLUMNS);
    buffer_clear(words);
}

/* Each of the paragraphs ends with a NUL byte. Also frees them. */
static void put_paragraphs(struct buffer *out, struct buffer *paragraphs, int indent)
{
    for (size_t at = 0; at < paragraphs->length; at += strlen(buffer_string(paragraphs) + at) + 1) {
        buffer_format(out, "%*s", indent, "");
        terminal_wrapped(out, buffer_string(paragraphs) + at, indent, TEXT_COLUMNS);
    }
    buffer_free(paragraphs);
}

void explain_text_gist(struct buffer *out, const struct explanation *explanation, int indent)
{
    struct buffer words = {0};
    words_verdict(&words, explanation);
    buffer_char(&words, '\0');
    words_warnings(&words, explanation);
    put_paragraphs(out, &words, indent);
}

static void append_loss_line(struct buffer *out, const struct explanation *explanation,
                             const struct loss *loss)
{
    struct buffer words = {0};
    words_share(&words, explanation, loss->finding.lost_s);
    buffer_format(out, "%5s  ", buffer_string(&words));
    buffer_clear(&words);
    words_gain(&words, explanation, loss);
    terminal_padded(out, buffer_string(&words), GAIN_COLUMNS);
    buffer_clear(&words);
    words_loss(&words, explanation, loss);
    terminal_wrapped(out, buffer_string(&words), 7 + GAIN_COLUMNS, TEXT_COLUMNS);
    buffer_free(&words);
}

void explain_text_verdict(struct buffer *out, const struct explanation *explanation)
{
    const struct loss *told[LOSSES_TOLD];
    struct buffer words = {0};
    words_headline(&words, explanation);
    buffer_char(&words, '\0');
    put_paragraphs(out, &words, 0);
    for (size_t i = 0, count = verdict_losses(explanation, told); i < count; i++)
        append_loss_line(out, explanation, told[i]);
    for (enum use use = USE_UNUSED; use <= USE_UNMEASURED; use++) {
        words_share(&words, explanation, explanation->uses_in_play[use]);
        if (verdict_rest(explanation, use))
            buffer_format(out, "%5s  %*s%s\n", buffer_string(&words), GAIN_COLUMNS, "",
                          verdict_rest(explanation, use));
        buffer_clear(&words);
    }
    words_warnings(&words, explanation);
    if (verdict_advice(explanation))
        buffer_format(&words, "%s %s%c", _("Try:"), verdict_advice(explanation), '\0');
    put_paragraphs(out, &words, 0);
}

static void append_uses(struct buffer *out, const struct explanation *explanation)
{
    struct buffer words = {0};
    gpu_picks picks = verdict_gpus(explanation, GPUS_LISTED);
    buffer_char(out, '\n');
    ARRAY_EACH (pick, &picks) {
        const struct gpu_total *gpu = pick->gpu;
        char label[16];
        double total_s = uses_total_s(gpu->uses);
        snprintf(label, sizeof label, "GPU %d", gpu->index);
        if (pick->rank)
            words_ranks(&words, explanation, &pick->rank->id.number, 1, gpu->recording);
        else if (explanation->recordings.count > 1 && explanation_host(explanation, gpu->recording))
            buffer_text(&words, explanation_host(explanation, gpu->recording));
        size_t start = words.length;
        for (enum use use = 0; use < USE_COUNT; use++)
            if (gpu->uses[use] > least_use * total_s)
                buffer_format(&words, "%s%s %.0f%%",
                              words.length > start ? ", "
                              : start              ? ": "
                                                   : "",
                              use_name(use), 100 * gpu->uses[use] / total_s);
        put_field(out, gpu->index == STAND_IN ? _("program") : label, &words);
    }
    if (picks.count < explanation->gpus.count)
        buffer_format(&words, _("and %zu more, which explain --json lists"),
                      explanation->gpus.count - picks.count);
    put_field(out, "", &words);
    ARRAY_FREE(&picks);
    buffer_free(&words);
}

static void append_causes(struct buffer *out, const struct finding *finding)
{
    buffer_format(out, ": %s", cause_name(finding->cause));
    if (finding->root_cause != finding->cause)
        buffer_format(out, " → %s", cause_name(finding->root_cause));
    buffer_char(out, '\n');
}

void explain_text_stack(struct buffer *out, const struct finding *finding)
{
    struct buffer lines = {0}, words = {0};
    const char *label = _("stack");
    words_stack(&lines, finding_stack(finding));
    for (const char *line = buffer_string(&lines); *line; line += strcspn(line, "\n") + 1) {
        buffer_bytes(&words, line, strcspn(line, "\n"));
        put_field(out, label, &words);
        label = "";
    }
    buffer_free(&lines);
    buffer_free(&words);
}

static void append_loss(struct buffer *out, const struct explained *explained,
                        const struct loss *loss)
{
    const struct explanation *explanation = &explained->explanation;
    const struct finding *finding = &loss->finding;
    struct buffer words = {0};
    buffer_char(out, '\n');
    words_share(out, explanation, finding->lost_s);
    buffer_format(out, " %s, ", use_name(finding->use));
    words_length(out, explanation, finding->lost_s);
    append_causes(out, finding);
    words_loss(&words, explanation, loss);
    put_field(out, _("what"), &words);
    if (finding->chain_length > 1)
        words_chain(&words, finding);
    put_field(out, _("chain"), &words);
    if (finding->culprit.pid && !cause_is_by_design(finding->root_cause))
        words_task(&words, &finding->culprit);
    put_field(out, _("culprit"), &words);
    explain_text_stack(out, finding);
    for (int i = 0; i < finding->evidence_count; i++) {
        buffer_format(&words, "%s%s ", i ? "; " : "", figure_label(finding->evidence[i].figure));
        words_evidence(&words, &finding->evidence[i]);
    }
    put_field(out, _("evidence"), &words);
    words_basis(&words, finding);
    put_field(out, _("basis"), &words);
    buffer_text(&words, advice_for(finding));
    put_field(out, _("try"), &words);
    words_next_command(&words, explained, finding);
    put_field(out, _("next"), &words);
    buffer_free(&words);
}

static void append_episode(struct buffer *out, const struct explanation *explanation,
                           const struct finding *episode)
{
    struct buffer words = {0};
    words_when(out, explanation, episode);
    append_causes(out, episode);
    words_finding(&words, episode);
    put_field(out, _("what"), &words);
    if (episode->freeze) {
        freeze_words_gist(&words, episode->freeze);
        put_field(out, _("freeze"), &words);
        freeze_words_wait(episode->freeze, freeze_text_brief_fact, out);
    }
    buffer_free(&words);
}

static void append_kernels(struct buffer *out, const struct explained *explained)
{
    tally_list kernels = explained->kernels;
    struct buffer words = {0};
    if (kernels.count > 0)
        buffer_format(out, "\n%s\n", _("The kernels that took most time:"));
    for (size_t i = 0; i < MIN(kernels.count, KERNELS_LISTED); i++) {
        const struct tally *kernel = &kernels.items[i];
        buffer_text(&words, kernel->label);
        terminal_shorten(&words, KERNEL_COLUMNS);
        buffer_text(out, "  ");
        terminal_padded(out, buffer_string(&words), KERNEL_COLUMNS);
        buffer_clear(&words);
        words_nanoseconds(&words, kernel->total);
        buffer_format(out, " %5.1f%% %8s  n %.0f\n", 100 * kernel->total / kernel->total_of_all,
                      buffer_string(&words), kernel->count);
        buffer_clear(&words);
    }
    buffer_free(&words);
}

/* The first cell of a row is a name, and the others are figures. */
static void append_table(struct buffer *out, const char *table)
{
    struct buffer cell = {0};
    for (bool is_name = true; *table; is_name = *table++ == '\n') {
        buffer_bytes(&cell, table, strcspn(table, "\t\n"));
        table += cell.length;
        if (is_name) {
            terminal_shorten(&cell, NAME_COLUMNS);
            buffer_text(out, "  ");
            terminal_padded(out, buffer_string(&cell), NAME_COLUMNS);
        } else {
            buffer_format(out, " %8s", buffer_string(&cell));
        }
        while (*table == '\n' && out->length > 0 && out->data[out->length - 1] == ' ')
            out->length--;
        buffer_text(out, *table == '\n' ? "\n" : "");
        buffer_clear(&cell);
    }
    buffer_free(&cell);
}

static void append_trace(struct buffer *out, const struct explanation *explanation)
{
    struct buffer words = {0};
    words_steps(&words, &explanation->trace);
    if (words.length > 0)
        buffer_format(out, "\n%s\n", buffer_string(&words));
    for (enum trace_table table = 0; table < TRACE_TABLE_COUNT; table++) {
        buffer_clear(&words);
        const char *title = words_trace_table(&words, explanation, table, KERNELS_LISTED);
        if (title)
            buffer_format(out, "\n%s:\n", title);
        append_table(out, words.failed ? "" : buffer_string(&words));
    }
    buffer_free(&words);
}

void explain_text(struct buffer *out, const struct explained *explained, size_t top)
{
    const struct explanation *explanation = &explained->explanation;
    const struct loss *told[LOSSES_TOLD];
    explain_text_verdict(out, explanation);
    if (explanation->duration_s > 0)
        append_uses(out, explanation);
    for (size_t i = 0, count = verdict_losses(explanation, told); i < count; i++)
        if (told[i]->finding.phase == PHASE_RUNNING || i == 0)
            append_loss(out, explained, told[i]);
    episode_picks picks = explanation_longest(explanation, top);
    if (picks.count > 0) {
        buffer_char(out, '\n');
        buffer_format(out, clock_zone_name() ? _("Episodes, in %s:") : _("Episodes:"),
                      clock_zone_name());
        buffer_char(out, '\n');
    }
    ARRAY_EACH (episode, &picks)
        append_episode(out, explanation, *episode);
    if (picks.count < explanation->episode_count) {
        buffer_char(out, '\n');
        buffer_format(out, _("Those are the longest %zu of %llu episodes; --top shows more."),
                      picks.count, (unsigned long long)explanation->episode_count);
        buffer_char(out, '\n');
    }
    ARRAY_FREE(&picks);
    append_trace(out, explanation);
    append_kernels(out, explained);

    struct buffer notes = {0};
    words_notes(&notes, explanation);
    buffer_text(out, notes.length ? "\n" : "");
    put_paragraphs(out, &notes, 0);
}
