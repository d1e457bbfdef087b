#include "views/text/compare_markdown.h"

#include "base/text.h"
#include "base/translate.h"
#include "views/terminal.h"
#include "views/verdict.h"

enum {
    NAME_COLUMNS = 100
};

/* No name becomes markup. An invisible space keeps it from being a link, an issue or a mention. */
static void put_text(struct buffer *out, const char *text)
{
    struct buffer clean = {0};
    terminal_text(&clean, text);
    for (const char *at = buffer_string(&clean); *at; at++) {
        if (strchr("\\`*_[]<>|~&$", *at))
            buffer_char(out, '\\');
        buffer_char(out, *at);
        if (*at == '@' || *at == '#' || (*at == ':' && at[1] == '/') || text_starts_with(at, "w."))
            buffer_text(out, "&#8203;");
    }
    buffer_free(&clean);
}

static void put_words(struct buffer *out, const char *before, struct buffer *words,
                      const char *after)
{
    buffer_text(out, before);
    put_text(out, buffer_string(words));
    buffer_text(out, after);
    buffer_clear(words);
}

static void put_contributions(struct buffer *out, const struct comparison *comparison, size_t top,
                              struct buffer *words)
{
    for (size_t i = 0; i < MIN(contributions_told(comparison), top); i++) {
        if (i == 0)
            buffer_format(out, "\n| %s | %s |\n|--:|---|\n", _("Points"), _("What changed"));
        buffer_format(out, "| %+.1f ", comparison->contributions.items[i].points);
        words_contribution(words, comparison, &comparison->contributions.items[i]);
        put_words(out, "| ", words, " |\n");
    }
}

static void put_group(struct buffer *out, const struct comparison *comparison,
                      enum difference_group group, size_t top, struct buffer *words)
{
    size_t shown = 0;
    ARRAY_EACH (difference, &comparison->differences) {
        if (difference->group != group ||
            (!difference->fails && (shown >= top || difference->outcome == OUTCOME_SAME)))
            continue;
        if (shown++ == 0)
            buffer_format(out, "\n| %s | | A | B | | | |\n|---|---|--:|--:|--:|--:|---|\n",
                          translate(difference_groups[group]));
        buffer_text(words, difference->name);
        terminal_shorten(words, NAME_COLUMNS);
        put_words(out, difference->fails ? "| **!** " : "| ", words, " ");
        buffer_text(words, difference->measure);
        put_words(out, "| ", words, " ");
        for (enum difference_cell cell = 0; cell < DIFFERENCE_CELL_COUNT; cell++) {
            words_difference(words, difference, cell);
            put_words(out, "| ", words, " ");
        }
        buffer_text(out, "|\n");
    }
}

void compare_markdown(struct buffer *out, const struct comparison *comparison, size_t top)
{
    struct buffer words = {0}, notes = {0};
    words_change(&words, comparison);
    put_words(out, "### gpuwhy: ", &words, "\n");
    words_gate(&words, comparison);
    if (words.length)
        put_words(out, "\n**", &words, "**\n");
    words_measurement(&notes, comparison);
    for (size_t at = 0; at < notes.length; at += strlen(notes.data + at) + 1) {
        buffer_text(&words, notes.data + at);
        put_words(out, "\n", &words, "\n");
    }
    put_contributions(out, comparison, top, &words);
    buffer_format(out, "\n<details%s><summary>%s</summary>\n\n",
                  comparison_failed_row(comparison) ? " open" : "",
                  _("The runs, and all that differs"));
    EACH_TRIAL (trial, comparison->sides) {
        buffer_format(&words, "%c: %s. ", 'A' + trial_side, trial->name);
        words_verdict(&words, trial->explanation);
        put_words(out, "- ", &words, "\n");
    }
    for (enum difference_group group = 0; group < GROUP_COUNT; group++)
        put_group(out, comparison, group, top, &words);
    buffer_text(out, "\n</details>\n");
    buffer_free(&words);
    buffer_free(&notes);
}
