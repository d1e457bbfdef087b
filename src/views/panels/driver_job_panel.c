#include <stdio.h>

#include "base/clock.h"
#include "base/translate.h"
#include "views/panels/panels.h"
#include "views/words.h"

/* Gives whether it mostly waited. */
static bool describe_done(struct buffer *text, const struct driver_job_line *line, double seconds)
{
    const struct driver_job_row *sum = &line->sum;
    enum stage longest = STAGE_ON_CHIP;
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        longest = sum->stages_ms[stage].number > sum->stages_ms[longest].number ? stage : longest;
    buffer_format(text, "%.0f/s × ", sum->count.number / seconds);
    words_nanoseconds(text, sum->whole_ms.number * NS_PER_MS / sum->count.number);
    if (!line->is_of_calls && sum->whole_ms.number > 0)
        buffer_format(text, ", %.0f%% %s",
                      100 * sum->stages_ms[longest].number / sum->whole_ms.number,
                      stage_names[longest]);
    return longest != STAGE_ON_CHIP;
}

static void add_line(struct panel *panel, const struct driver_job_line *line, double seconds)
{
    const struct driver_job_row *sum = &line->sum;
    struct buffer text = {0};
    char label[sizeof sum->name + sizeof sum->ring.name + 2], source[sizeof sum->ring.device + 24];
    snprintf(label, sizeof label, "%s, %s", sum->name, sum->ring.name);
    snprintf(source, sizeof source, "pid %d, %s", sum->pid, sum->ring.device);
    bool waits = line->open_stage != STAGE_ON_CHIP;
    if (sum->count.number > 0) {
        waits = describe_done(&text, line, seconds);
    } else {
        words_nanoseconds(&text, line->open_ms * NS_PER_MS);
        buffer_format(&text, _(" so far, in %s"), stage_names[line->open_stage]);
    }
    bool is_held = waits && is_present(sum->holder_pid);
    if (is_held)
        buffer_format(&text, ", %s %s", _("held up by"), sum->holder_name);
    struct readout *readout =
        panel_add(panel, label, source, KIND_INTERVAL, "%s", buffer_string(&text));
    if (is_held || (waits && sum->count.number <= 0))
        readout->tone = TONE_WARNING;
    buffer_free(&text);
}

void panel_of_jobs(struct panel *panel, const struct board *board)
{
    panel_start(panel, _("Jobs in the driver"));
    ARRAY_EACH (line, &board->driver_jobs.lines)
        add_line(panel, line, board->driver_jobs.seconds);
    if (board->driver_jobs.are_timed && board->driver_jobs.lines.count == 0)
        panel_add(panel, "", "", KIND_INTERVAL, "%s", _("none at present"))->tone = TONE_ABSENT;
}
