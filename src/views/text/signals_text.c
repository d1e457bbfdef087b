#include "views/text/signals_text.h"

#include "analysis/demangle.h"
#include "base/text.h"
#include "base/translate.h"
#include "model/scopes/scope_events.h"
#include "model/signals/series_json.h"
#include "model/signals/traced.h"
#include "views/terminal.h"
#include "views/words.h"

enum {
    NAME_COLUMNS = 38,
    KERNEL_COLUMNS = 60,
    SERIES_LISTED = 40,
};

static bool is_listed(const struct series *series)
{
    if (traced_kind(series) != TRACED_NOTHING && series->frames.count == 0)
        return false;
    /* One only repeats a name of our own, at the end no scope is open, and a fault is a warning. */
    return (series->origin == ORIGIN_PROBE || series->origin == ORIGIN_GRAPHSIGNAL) &&
           series_is_shown(series) &&
           !(series->origin == ORIGIN_PROBE &&
             (text_starts_with(series->name, "graphsignal_probe_") ||
              strcmp(series->name, SCOPES_OPEN) == 0 || strcmp(series->name, SCOPES_ENDED) == 0 ||
              strcmp(series->name, TRACING_FAULT) == 0));
}

static void append_amount(struct buffer *out, const struct series *series, union amount amount)
{
    if (series->type == SERIES_GAUGE)
        buffer_format(out, "%.10g", amount.real);
    else if (series_unit_ns(series) > 0)
        words_nanoseconds(out, (double)amount.whole * series_unit_ns(series));
    else
        buffer_unsigned(out, amount.whole);
}

/* The process matters only if there are several. */
static void append_name(struct buffer *out, const struct series *series, bool names_process)
{
    struct buffer name = {0};
    series_label(&name, series);
    if (names_process)
        buffer_format(&name, " (pid %s)", series_tag(series, "process.pid"));
    buffer_text(out, "  ");
    terminal_padded(out, buffer_string(&name), series->type == SERIES_PROFILE ? 0 : NAME_COLUMNS);
    buffer_free(&name);
}

static void append_histogram(struct buffer *out, const struct series *series)
{
    static const int percentiles[] = {50, 95, 99};
    buffer_format(out, " n %llu", (unsigned long long)series->histogram.count);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        union amount quantile = {0};
        series_quantile(series, percentiles[i] / 100.0, &quantile);
        buffer_format(out, "  p%d ", percentiles[i]);
        append_amount(out, series, quantile);
    }
    buffer_format(out, "  %s ", _("max"));
    append_amount(out, series, series->histogram.max);
    if (frame_rate_of(series).count > 0) {
        buffer_text(out, "\n    ");
        words_frame_rate(out, frame_rate_of(series));
    }
}

static void append_frames(struct buffer *out, const struct series *series, size_t top)
{
    struct profile_frame *frames = series_ranked_frames(series);
    struct buffer name = {0};
    int columns = traced_kind(series) == TRACED_NOTHING ? NAME_COLUMNS - 2 : KERNEL_COLUMNS;
    double total = 0;
    ARRAY_EACH (frame, &series->frames)
        total += (double)frame->value;
    for (size_t i = 0; frames && i < MIN(top, series->frames.count); i++) {
        buffer_text(out, "\n    ");
        buffer_clear(&name);
        demangle_frame(&name, series, frames[i].name);
        if (traced_kind(series) != TRACED_NOTHING)
            terminal_shorten(&name, KERNEL_COLUMNS);
        terminal_padded(out, buffer_string(&name), columns);
        buffer_format(out, " %5.1f%%  ", total > 0 ? 100 * (double)frames[i].value / total : 0);
        append_amount(out, series, (union amount){.whole = frames[i].value});
        buffer_format(out, "  n %llu", (unsigned long long)frames[i].samples);
    }
    buffer_free(&name);
    free(frames);
}

static void append_series(struct buffer *out, const struct series *series, size_t top)
{
    if (series->type == SERIES_HISTOGRAM) {
        append_histogram(out, series);
    } else if (series->type == SERIES_PROFILE) {
        append_frames(out, series, top);
    } else {
        buffer_text(out, series->has_value ? " " : " -");
        if (series->has_value)
            append_amount(out, series, series->value);
    }
    buffer_char(out, '\n');
}

static bool spans_processes(const struct signals *signals)
{
    const char *first = NULL;
    ARRAY_EACH (series, &signals->series) {
        const char *pid = is_listed(*series) ? series_tag(*series, "process.pid") : NULL;
        if (pid && first && strcmp(pid, first) != 0)
            return true;
        first = first ? first : pid;
    }
    return false;
}

void signals_text(struct buffer *out, const struct signals *signals, size_t top)
{
    const struct series **sorted = signals_sorted(signals);
    bool names_process = spans_processes(signals);
    size_t count = 0;
    for (const struct series **series = sorted; sorted && *series; series++) {
        if (!is_listed(*series) || ++count > SERIES_LISTED)
            continue;
        if (count == 1)
            buffer_format(out, "\n%s\n", _("probes:"));
        append_name(out, *series, names_process);
        append_series(out, *series, top);
    }
    free(sorted);
    if (count > SERIES_LISTED) {
        buffer_text(out, "  ");
        buffer_format(out, _("and %zu more"), count - SERIES_LISTED);
        buffer_char(out, '\n');
    }
}

void signals_text_warnings(struct buffer *out, const struct signals *signals)
{
    if (signals->warning_count > 0)
        buffer_format(out, "\n%s\n", _("warnings:"));
    for (size_t i = signals_first_warning(signals); i < signals->warning_count; i++) {
        buffer_text(out, "  ");
        terminal_text(out, signals->warnings[i % WARNINGS_KEPT].text.message);
        buffer_char(out, '\n');
    }
}
