#include "views/panels/panels.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/translate.h"
#include "views/words.h"

void panel_start(struct panel *panel, const char *title)
{
    panel->title = title;
    panel->readouts.count = 0;
}

static const char *tag_of(enum value_kind kind)
{
    if (kind == KIND_AVERAGE)
        return _("avg");
    if (kind == KIND_ESTIMATE)
        return _("estimate");
    return kind == KIND_PROXY ? _("proxy") : "";
}

struct readout *panel_add(struct panel *panel, const char *label, const char *source,
                          enum value_kind kind, const char *format, ...)
{
    static _Thread_local struct readout scratch;
    struct readout *readout = ARRAY_PUSH(&panel->readouts);
    readout = readout ? readout : &scratch;
    TEXT_COPY(readout->label, label);
    TEXT_COPY(readout->source, source);
    readout->tag = tag_of(kind);
    readout->share = -1;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(readout->text, sizeof readout->text, format, arguments);
    va_end(arguments);
    return readout;
}

void readout_fill(struct readout *readout, double share, double warning_share)
{
    readout->share = share >= 0 ? MIN(share, 1) : 0;
    if (share >= warning_share)
        readout->tone = share >= (1 + warning_share) / 2 ? TONE_BAD : TONE_WARNING;
}

void words_origin(struct buffer *out, const struct origin *origin)
{
    if (!origin)
        return;
    buffer_text(out, origin->source);
    if (origin->kind == KIND_AVERAGE && !origin->longest_window_ms)
        buffer_text(out, _(", the firmware's average"));
    else if (origin->kind == KIND_AVERAGE &&
             origin->shortest_window_ms == origin->longest_window_ms)
        buffer_format(out, _(", average of %d ms"), origin->longest_window_ms);
    else if (origin->kind == KIND_AVERAGE)
        buffer_format(out, _(", average of %d-%d ms"), origin->shortest_window_ms,
                      origin->longest_window_ms);
    else if (*tag_of(origin->kind))
        buffer_format(out, ", %s", tag_of(origin->kind));
}

struct size_text size_text(struct value mib)
{
    struct size_text size = {"-"};
    if (is_present(mib) && mib.number < 10240)
        snprintf(size.text, sizeof size.text, "%.0f MiB", mib.number);
    else if (is_present(mib))
        snprintf(size.text, sizeof size.text, "%.1f GiB", MIN(mib.number / 1024, 1e9));
    return size;
}

struct size_text number_text(struct value value, int decimals, const char *unit)
{
    struct size_text number = {"-"};
    if (is_present(value))
        snprintf(number.text, sizeof number.text, "%.*f%s", decimals,
                 CLAMP(value.number, -1e15, 1e15), unit);
    return number;
}

static void add_percent(struct panel *panel, const char *label, const char *source,
                        struct value percent, double warning_share)
{
    if (is_present(percent))
        readout_fill(panel_add(panel, label, source, KIND_INTERVAL, "%.0f%%", percent.number),
                     percent.number / 100, warning_share);
}

static void add_pressure(struct panel *panel, const struct system_row *row)
{
    if (!is_present(row->psi_cpu_pct)) {
        panel_add(panel, _("pressure"), "/proc/pressure", KIND_INTERVAL, "n/a: %s",
                  _("the kernel has no PSI"))
            ->tone = TONE_ABSENT;
        return;
    }
    struct readout *readout = panel_add(
        panel, _("pressure"), "/proc/pressure", KIND_INTERVAL, "cpu %s mem %s io %s",
        number_text(row->psi_cpu_pct, 0, "%").text, number_text(row->psi_mem_pct, 0, "%").text,
        number_text(row->psi_io_pct, 0, "%").text);
    if (row->psi_cpu_pct.number >= 40 || MAX(row->psi_mem_pct.number, row->psi_io_pct.number) >= 10)
        readout->tone = TONE_WARNING;
}

static void add_disk(struct panel *panel, const struct live_disk *disk)
{
    struct readout *readout = panel_add(
        panel, disk->name, "/proc/diskstats", KIND_INTERVAL, _("%s r %s w %s MiB/s"),
        number_text(disk->row.util_pct, 0, "%").text, number_text(disk->row.read_mb_s, 1, "").text,
        number_text(disk->row.write_mb_s, 1, "").text);
    readout->tone = disk->row.util_pct.number >= 80 ? TONE_WARNING : TONE_PLAIN;
}

void panel_of_host(struct panel *panel, const struct live_state *live)
{
    const struct system_row *row = &live->system;
    panel_start(panel, _("Host"));
    if (!is_present(row->cpu_util_pct) && !is_present(row->mem_used_mib)) {
        panel_add(panel, "CPU", "/proc/stat", KIND_INTERVAL, "n/a: %s",
                  live->tick_count > 1 ? _("no reading") : _("no reading yet"))
            ->tone = TONE_ABSENT;
    } else {
        add_percent(panel, "CPU", "/proc/stat", row->cpu_util_pct, 0.9);
        struct value total = value_sum(row->mem_used_mib, row->mem_avail_mib);
        if (is_present(row->mem_used_mib) && is_present(row->mem_avail_mib) && total.number > 0)
            readout_fill(panel_add(panel, _("memory"), "/proc/meminfo", KIND_INSTANT, "%s/%s",
                                   size_text(row->mem_used_mib).text, size_text(total).text),
                         row->mem_used_mib.number / total.number, 0.9);
        add_pressure(panel, row);
    }
    /* The busiest disk is the one that a small screen should have. */
    const struct live_disk *busiest = live->disks.items;
    ARRAY_EACH (disk, &live->disks)
        busiest = disk->row.util_pct.number > busiest->row.util_pct.number ? disk : busiest;
    if (live->disks.count > 0)
        add_disk(panel, busiest);
    add_percent(panel, _("busiest core"), "/proc/stat", row->cpu_max_core_pct, NEVER);
    ARRAY_EACH (disk, &live->disks)
        if (disk != busiest)
            add_disk(panel, disk);
}

static void append_amount(struct buffer *out, const struct probe_line *line, struct value amount)
{
    if (!is_present(amount))
        buffer_char(out, '-');
    else
        words_amount(out, amount.number, line->unit_ns);
}

static void describe_probe(struct buffer *out, const struct probe_line *line)
{
    if (line->type == SERIES_HISTOGRAM) {
        buffer_text(out, "p50 ");
        append_amount(out, line, line->p50);
        buffer_text(out, "  p99 ");
        append_amount(out, line, line->p99);
        buffer_format(out, "  n %.0f", line->amount.number);
    } else {
        if (is_present(line->share))
            buffer_format(out, "%.1f%%  ", 100 * line->share.number);
        append_amount(out, line, line->amount);
    }
    if (!is_present(line->rate) || line->is_frame)
        return;
    buffer_text(out, "  ");
    if (line->type == SERIES_HISTOGRAM)
        words_number(out, line->rate.number);
    else
        append_amount(out, line, line->rate);
    buffer_text(out, "/s");
}

void panel_of_probes(struct panel *panel, const struct live_state *live)
{
    struct buffer text = {0};
    panel_start(panel, _("Probes and kernels"));
    ARRAY_EACH (line, &live->probes.lines) {
        char label[sizeof line->name + 2];
        char source[32];
        snprintf(label, sizeof label, "%s%s", line->is_frame ? "  " : "", line->name);
        snprintf(source, sizeof source, "pid %d", line->pid);
        buffer_clear(&text);
        describe_probe(&text, line);
        struct readout *readout = panel_add(panel, label, line->pid ? source : "", KIND_INSTANT,
                                            "%s", buffer_string(&text));
        if (is_present(line->share))
            readout_fill(readout, line->share.number, NEVER);
    }
    if (live->probes.left_out > 0)
        panel_add(panel, "", "", KIND_INSTANT, _("and %zu more"), live->probes.left_out)->tone =
            TONE_ABSENT;
    buffer_free(&text);
}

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

void panel_of_driver_jobs(struct panel *panel, const struct live_state *live)
{
    panel_start(panel, _("Jobs in the driver"));
    ARRAY_EACH (line, &live->driver_jobs.lines)
        add_line(panel, line, live->driver_jobs.seconds);
    if (live->driver_jobs.are_timed && live->driver_jobs.lines.count == 0)
        panel_add(panel, "", "", KIND_INTERVAL, "%s", _("none at present"))->tone = TONE_ABSENT;
}
