#include "views/report/report_tables.h"

#include "analysis/ramp.h"
#include "analysis/totals/activity.h"
#include "base/text.h"
#include "base/translate.h"
#include "views/job_words.h"

enum {
    RANKS_LISTED = 16,
    TRACE_ROWS_LISTED = 10,
    TALLIES_LISTED = 300,
};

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
    ARRAY_EACH (rank_group, &job->groups)
        if (rank_group_has(rank_group, rank->id.number))
            words_rank_state(&page->words, rank_group, false);
    html_words(page, "td class=\"words\"");
    html_markup(page, "</tr>\n");
}

/* The culprits come first, and only so many of the others after them. */
void report_ranks(struct page *page, const struct explanation *explanation, const struct job *job)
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

void report_trace_tables(struct page *page, const struct explanation *explanation,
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
    const char *unit = strstr(tally->label, "_bytes");
    if (is_present(amount) && unit && strchr(" :_", unit[strlen("_bytes")]))
        words_bytes(&page->words, amount.number);
    else if (is_present(amount))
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

/* A device's time goes by the names that its chart has. */
static void put_name(struct page *page, const struct tally *tally, enum tally_group group)
{
    const char *name = tally->label + (group == OF_SCOPES ? strlen(scope_label) : 0),
               *use_name = strstr(name, ": ");
    enum traced_use use = 0;
    while (group == OF_DEVICE_TIME && use_name && use < TRACED_USE_COUNT &&
           strcmp(use_name + 2, traced_use_name(use)) != 0)
        use++;
    if (group == OF_DEVICE_TIME && use_name && use < TRACED_USE_COUNT)
        buffer_format(&page->words, "%.*s: %s", (int)(use_name - name), name,
                      traced_use_label(use));
    else
        buffer_text(&page->words, name);
    html_words(page, "td");
}

static void put_share(struct page *page, double share)
{
    buffer_format(page->out, "<td class=\"share\"><i style=\"width:%.0fpx\"></i>%.1f%%</td>",
                  60 * CLAMP(share, 0, 1), 100 * share);
}

static void append_tallies(struct page *page, const tally_list *tallies, enum tally_group group)
{
    const char *titles[] = {_("Scopes"), _("Kernels"), _("The GPU's time"),
                            _("Gaps, by what came next"), _("Probes")};
    const char *headings[] = {_("name"), _("share"), _("count"), _("total"),
                              _("mean"), "p50",      "p95",      "p99"};
    size_t quantiles = group == OF_SCOPES || group == OF_PROBES ? QUANTILE_COUNT : 0;
    size_t count = 0;
    bool has_shares = quantiles == 0;
    double all = 0;
    ARRAY_EACH (tally, tallies)
        all += group_of(tally) == group ? tally->total : 0;
    ARRAY_EACH (tally, tallies) {
        if (group_of(tally) != group || ++count > TALLIES_LISTED)
            continue;
        if (count == 1) {
            html_element(page, "h2", titles[group]);
            html_markup(page, "<div class=\"scrolls\"><table class=\"tallies\"><tr>");
            for (size_t i = 0; i < COUNT_OF(headings) - QUANTILE_COUNT + quantiles; i++)
                if (i != 1 || has_shares)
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
        put_name(page, tally, group);
        if (has_shares)
            put_share(page,
                      ratio(tally->total, group == OF_DEVICE_TIME ? tally->total_of_all : all));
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

void report_tallies(struct page *page, const struct explained *explained)
{
    tally_list tallies = tallies_of(explained->info->signals, &explained->head_start, NULL);
    ARRAY_SORT(&tallies, compare_totals);
    for (enum tally_group group = 0; group < OF_NOTHING; group++)
        append_tallies(page, &tallies, group);
    tallies_free(&tallies);
}
