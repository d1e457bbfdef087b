#include "views/text/compare_text.h"

#include <math.h>

#include "base/translate.h"
#include "views/terminal.h"
#include "views/text/explain_text.h"

enum {
    NAME_COLUMNS = 44
};

static void append_side(struct buffer *out, const struct difference *difference, struct value value)
{
    struct buffer text = {0};
    if (!is_present(value))
        buffer_char(&text, '-');
    else if (difference->is_in_points)
        buffer_format(&text, "%.1f%%", value.number);
    else
        words_amount(&text, value.number, difference->unit_ns);
    buffer_format(out, " %10s", buffer_string(&text));
    buffer_free(&text);
}

static void append_row(struct buffer *out, const struct comparison *comparison,
                       const struct difference *difference)
{
    buffer_text(out, comparison_fails(comparison, difference) ? "! " : "  ");
    struct buffer name = {0};
    buffer_text(&name, difference->name);
    terminal_shorten(&name, 2 * NAME_COLUMNS);
    terminal_padded(out, buffer_string(&name), NAME_COLUMNS);
    buffer_free(&name);
    buffer_format(out, " %-8s", difference->measure);
    append_side(out, difference, difference->before);
    append_side(out, difference, difference->after);
    if (is_present(difference->change))
        buffer_format(out, " %+8.1f%-3s",
                      fabs(difference->change.number) < 0.05 ? 0 : difference->change.number,
                      difference->is_in_points ? " pt" : "%");
    else
        buffer_format(out, "%12s", "");
    buffer_format(out, " %s\n", translate(difference_outcomes[difference->outcome]));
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
        if (shown < top || comparison_fails(comparison, difference)) {
            append_row(out, comparison, difference);
            shown++;
        }
    }
    if (shown < count) {
        buffer_text(out, "  ");
        buffer_format(out, _("and %zu more"), count - shown);
        buffer_char(out, '\n');
    }
}

void compare_text(struct buffer *out, const struct comparison *comparison, size_t top)
{
    const struct explained *sides[] = {comparison->before, comparison->after};
    for (int side = 0; side < 2; side++) {
        buffer_format(out, "%c: ", 'A' + side);
        terminal_text(out, sides[side]->name);
        buffer_char(out, '\n');
        explain_text_gist(out, &sides[side]->explanation, 3);
    }
    for (enum difference_group group = 0; group < GROUP_COUNT; group++)
        append_group(out, comparison, group, top);
    if (!is_present(comparison->threshold))
        return;
    buffer_char(out, '\n');
    if (comparison->failures > 0)
        buffer_format(out,
                      _("Failed. The rows with ! are worse by more than %g percent, or points."),
                      comparison->threshold.number);
    else if (!comparison_is_whole(comparison))
        buffer_text(out,
                    _("Not passed. A recording is incomplete, and what it lacks may be worse."));
    else
        buffer_format(out, _("Passed. Nothing is worse by more than %g percent, or points."),
                      comparison->threshold.number);
    buffer_char(out, '\n');
}
