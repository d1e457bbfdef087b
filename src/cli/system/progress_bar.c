#include "cli/system/progress_bar.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/translate.h"
#include "cli/system/console.h"

enum {
    BAR_COLUMNS = 30
};

struct progress_bar progress_bar_begin(void)
{
    return (struct progress_bar){isatty(STDERR_FILENO), false, clock_now() + NS_PER_S / 4};
}

bool progress_bar_is_due(const struct progress_bar *bar)
{
    return bar->is_wanted && clock_now() >= bar->next_ns;
}

void progress_bar_draw(struct progress_bar *bar, double share)
{
    struct buffer line = {0};
    buffer_format(&line, "\r%s [", _("reading"));
    for (int column = 0; column < BAR_COLUMNS; column++)
        buffer_char(&line, column < share * BAR_COLUMNS ? '#' : '-');
    buffer_format(&line, "] %3.0f%%", 100 * share);
    console_write_if_ready(STDERR_FILENO, &line);
    buffer_free(&line);
    bar->is_shown = true;
    bar->next_ns = clock_now() + NS_PER_S / 10;
}

void progress_bar_erase(struct progress_bar *bar)
{
    struct buffer line = {0};
    buffer_text(&line, bar->is_shown ? "\r\033[K" : "");
    console_write(STDERR_FILENO, &line);
    buffer_free(&line);
    bar->is_shown = false;
}
