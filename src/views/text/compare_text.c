#include "views/text/compare_text.h"

#include "base/translate.h"
#include "views/terminal.h"
#include "views/text/explain_text.h"

enum {
    NAME_COLUMNS = 44,
    POINTS_COLUMNS = 9,
};

static void append_row(struct buffer *out, const struct difference *difference)
{
    static const int columns[DIFFERENCE_CELL_COUNT] = {10, 10, 10, 5};
    struct buffer words = {0};
    buffer_text(out, difference->fails ? "! " : "  ");
    buffer_text(&words, difference->name);
    terminal_shorten(&words, 2 * NAME_COLUMNS);
    terminal_padded(out, buffer_string(&words), NAME_COLUMNS);
    buffer_format(out, " %-8s", difference->measure);
    for (enum difference_cell cell = 0; cell < DIFFERENCE_CELL_COUNT; cell++) {
        buffer_clear(&words);
        words_difference(&words, difference, cell);
        buffer_format(out, " %*s", cell < CELL_OF_NOISE ? columns[cell] : 0,
                      cell < CELL_OF_NOISE ? buffer_string(&words) : "");
        if (cell >= CELL_OF_NOISE)
            terminal_padded(out, buffer_string(&words), columns[cell]);
    }
    buffer_char(out, '\n');
    buffer_free(&words);
}

static void append_group(struct buffer *out, const struct comparison *comparison,
                         enum difference_group group, size_t top)
{
    size_t count = 0;
    size_t shown = 0;
    ARRAY_EACH (difference, &comparison->differences) {
        if (difference->group != group)
            continue;
        if (count++ == 0) {
            buffer_char(out, '\n');
            terminal_padded(out, translate(difference_groups[group]), NAME_COLUMNS + 11);
            buffer_format(out, " %10s %10s\n", "A", "B");
        }
        if (shown < top || difference->fails) {
            append_row(out, difference);
            shown++;
        }
    }
    if (shown < count) {
        buffer_text(out, "  ");
        buffer_format(out, _("and %zu more"), count - shown);
        buffer_char(out, '\n');
    }
}

static void append_contributions(struct buffer *out, const struct comparison *comparison,
                                 size_t top)
{
    struct buffer words = {0};
    for (size_t i = 0; i < MIN(contributions_told(comparison), top); i++) {
        const struct contribution *one = &comparison->contributions.items[i];
        if (i == 0)
            buffer_format(out, "\n%s\n", _("The change, in points:"));
        buffer_format(out, "%+*.1f  ", POINTS_COLUMNS - 2, one->points);
        buffer_clear(&words);
        words_contribution(&words, comparison, one);
        terminal_wrapped(out, buffer_string(&words), POINTS_COLUMNS, TEXT_COLUMNS);
    }
    buffer_free(&words);
}

/* The answer is not wrapped, so that a script finds all of it in the first line. */
void compare_text(struct buffer *out, const struct comparison *comparison, size_t top)
{
    struct buffer words = {0};
    words_answer(&words, comparison);
    terminal_text(out, buffer_string(&words));
    buffer_char(out, '\n');
    buffer_clear(&words);
    words_measurement(&words, comparison);
    for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1)
        terminal_wrapped(out, words.data + at, 0, TEXT_COLUMNS);
    append_contributions(out, comparison, top);
    buffer_char(out, '\n');
    EACH_TRIAL (trial, comparison->sides) {
        buffer_format(out, "%c: ", 'A' + trial_side);
        terminal_text(out, trial->name);
        buffer_char(out, '\n');
        explain_text_gist(out, trial->explanation, 3);
    }
    for (enum difference_group group = 0; group < GROUP_COUNT; group++)
        append_group(out, comparison, group, top);
    buffer_clear(&words);
    words_gate(&words, comparison);
    if (words.length)
        buffer_format(out, "\n%s\n", buffer_string(&words));
    buffer_free(&words);
}
