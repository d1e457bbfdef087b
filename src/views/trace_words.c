#include "views/trace_words.h"

#include <stdio.h>

#include "base/text.h"
#include "base/translate.h"
#include "views/basic_words.h"
#include "views/verdict.h"

/* Of the GPUs' time. A table with less in its first row is no news. */
static const double least_listed = 0.005;

static void append_time(struct buffer *out, double seconds)
{
    words_nanoseconds(out, seconds * NS_PER_S);
}

void words_steps(struct buffer *out, const struct trace_summary *summary)
{
    double lengths_s[3];
    struct buffer words[3] = {0};
    if (!trace_summary_step_lengths(summary, &lengths_s[0], &lengths_s[1], &lengths_s[2]))
        return;
    for (int i = 0; i < 3; i++)
        append_time(&words[i], lengths_s[i]);
    if (summary->step_count == 1)
        buffer_format(out, _("One step, which took %s on the host."), buffer_string(&words[1]));
    else
        buffer_format(out, _("%llu steps, which took a median of %s on the host (from %s to %s)."),
                      (unsigned long long)summary->step_count, buffer_string(&words[1]),
                      buffer_string(&words[0]), buffer_string(&words[2]));
    for (int i = 0; i < 3; i++)
        buffer_free(&words[i]);
}

static void append_name(struct buffer *out, const char *name)
{
    text_append_clean(out, name, '?', "");
}

static void append_cost(struct buffer *out, const struct explanation *explanation, double seconds)
{
    buffer_char(out, '\t');
    append_time(out, seconds);
    buffer_char(out, '\t');
    words_share(out, explanation, seconds);
}

static void list_idle_time(struct buffer *out, const struct explanation *explanation, size_t rows)
{
    const named_time_list *list = &explanation->trace.idle;
    if (list->count == 0 || explanation_share(explanation, list->items->seconds) < least_listed)
        return;
    buffer_format(out, "\t%s\t\n", _("idle"));
    for (size_t i = 0; i < MIN(list->count, rows); i++) {
        append_name(out, list->items[i].name);
        append_cost(out, explanation, list->items[i].seconds);
        buffer_char(out, '\n');
    }
}

static void list_transfers(struct buffer *out, const struct explanation *explanation, size_t rows)
{
    const named_time_list *list = &explanation->trace.transfers;
    if (list->count == 0 || explanation_share(explanation, list->items->exposed_s) < least_listed)
        return;
    buffer_format(out, "\t%s\t\t%s\t%s\tMB\n", _("exposed"), _("total"), _("count"));
    for (const struct named_time *time = list->items; time < list->items + MIN(list->count, rows);
         time++) {
        append_name(out, time->name);
        append_cost(out, explanation, time->exposed_s);
        buffer_char(out, '\t');
        append_time(out, time->seconds);
        buffer_format(out, time->bytes > 0 ? "\t%.0f\t%.0f\n" : "\t%.0f\t\n", time->count,
                      time->bytes / 1e6);
    }
}

static void list_late_ranks(struct buffer *out, const struct explanation *explanation, size_t rows)
{
    named_time_list ranks = {0};
    ARRAY_EACH (arrival, &explanation->trace.arrivals) {
        struct named_time rank = {.seconds = arrival->waited_s, .count = 1};
        snprintf(rank.name, sizeof rank.name, "rank %d", arrival->rank);
        if (arrival->waited_s > 0)
            named_times_add(&ranks, rank);
    }
    named_times_rank(&ranks, rows);
    if (ranks.count > 0)
        buffer_format(out, "\t%s\t\t%s\n", _("waited"), _("count"));
    ARRAY_EACH (rank, &ranks) {
        buffer_text(out, rank->name);
        append_cost(out, explanation, rank->seconds);
        buffer_format(out, "\t%.0f\n", rank->count);
    }
    ARRAY_FREE(&ranks);
}

static int compare_waits(const void *left, const void *right)
{
    const struct arrival *a = left, *b = right;
    return a->waited_s != b->waited_s ? COMPARE(b->waited_s, a->waited_s)
                                      : COMPARE(a->time_ns, b->time_ns);
}

static void list_arrivals(struct buffer *out, const struct explanation *explanation, size_t rows)
{
    const struct trace_summary *summary = &explanation->trace;
    ARRAY(struct arrival) arrivals = {0};
    ARRAY_COPY(&arrivals, &summary->arrivals);
    ARRAY_SORT(&arrivals, compare_waits);
    for (size_t i = 0; i < MIN(arrivals.count, rows) && arrivals.items[i].waited_s > 0; i++) {
        const struct arrival *arrival = &arrivals.items[i];
        if (i == 0)
            buffer_format(out, "\t%s\t\t%s\t%s\n", _("waited"), _("at"), _("last"));
        append_name(out, trace_summary_collective(summary, arrival));
        append_cost(out, explanation, arrival->waited_s);
        buffer_char(out, '\t');
        append_time(out, (double)MAX(arrival->time_ns - explanation->start_ns, 0) / NS_PER_S);
        buffer_format(out, "\trank %d\n", arrival->rank);
    }
    ARRAY_FREE(&arrivals);
}

const char *words_trace_table(struct buffer *out, const struct explanation *explanation,
                              enum trace_table table, size_t rows)
{
    static const struct {
        const char *title;
        void (*list)(struct buffer *out, const struct explanation *explanation, size_t rows);
    } tables_of_trace[TRACE_TABLE_COUNT] = {
        {N_("Idle time, by what the launching thread was in"), list_idle_time},
        {N_("Collectives and copies, by the time that no kernel hid"), list_transfers},
        {N_("The ranks that came last to collectives, by the others' wait"), list_late_ranks},
        {N_("The collectives with the longest waits"), list_arrivals},
    };
    size_t length = out->length;
    tables_of_trace[table].list(out, explanation, rows);
    return out->length > length ? translate(tables_of_trace[table].title) : NULL;
}

static void append_note(struct buffer *out, const char *note)
{
    buffer_bytes(out, note, strlen(note) + 1);
}

static void note_ranks(struct buffer *out, const struct trace_summary *summary)
{
    if (summary->world_size > summary->ranks) {
        buffer_format(out,
                      _("The job has %d ranks, and the traces are of %d. Whoever came last may be "
                        "among the others."),
                      summary->world_size, summary->ranks);
        buffer_char(out, '\0');
    }
    if (summary->matched_collectives < summary->collectives) {
        buffer_format(
            out,
            _("Of the ranks' %llu collective kernels, %llu could be matched with another rank's."),
            (unsigned long long)summary->collectives,
            (unsigned long long)summary->matched_collectives);
        buffer_char(out, '\0');
    }
    if (summary->has_more_collectives)
        append_note(out, _("Only each rank's first collectives were matched."));
}

static void note_trace(struct buffer *out, const struct explanation *explanation)
{
    const struct trace_summary *summary = &explanation->trace;
    struct buffer outside = {0};
    buffer_text(out, _("The account runs from each GPU's first activity to its last."));
    append_time(&outside, summary->outside_s);
    if (summary->outside_s >= least_listed * explanation->duration_s)
        buffer_format(out, _(" The steps have %s more, which is not in it."),
                      buffer_string(&outside));
    append_note(out,
                _(" A trace shows where a thread was, and not whether it computed or waited there. "
                  "The profiler slows the host down, so the gaps are shorter without it."));
    if (!summary->has_calls)
        append_note(out, _("The trace has no launches, so no gap could be tied to a thread."));
    else if (!summary->has_frames && explanation->format == FORMAT_PYTORCH &&
             explanation->status != STATUS_HEALTHY)
        append_note(out,
                    _("With with_stack=True, the profiler would also show the Python functions."));
    note_ranks(out, summary);
    buffer_free(&outside);
}

void words_import_notes(struct buffer *out, const struct explanation *explanation)
{
    struct log_limits limits = explanation->log_limits;
    if (format_is_trace(explanation->format) && explanation->has_gpu)
        note_trace(out, explanation);
    if (format_is_log(explanation->format))
        append_note(out, explanation->format == FORMAT_MANGOHUD
                             ? _("A log of MangoHud cannot show what the game's threads did, and "
                                 "so not why a frame was late. gpuwhy run records that.")
                             : _("A log of nvidia-smi cannot show processes, threads or kernels, "
                                 "and so not why a GPU was idle, or whether a busy one got "
                                 "anything done. gpuwhy run records those."));
    if (format_is_log(explanation->format) && !explanation->has_gpu && explanation->duration_s > 0)
        append_note(out, _("The log has no load of a GPU: utilization.gpu, sm or gpu_load."));
    if (limits.samples_frames)
        append_note(out, _("The log has one frame of each interval, so most late frames are "
                           "missing from it. With log_interval=0, it has them all."));
    if (limits.lacks_times)
        append_note(out, _("The log has no times, so its rows are taken to be a second apart. The "
                           "shares do not depend on that."));
    if (limits.lacks_indexes && explanation->gpus.count > 1)
        append_note(out, _("The log does not number its GPUs, so they are told apart by the order "
                           "and the times of its rows."));
    else if (limits.lacks_indexes && limits.lacks_times)
        append_note(out,
                    _("The log does not number its GPUs, so all its rows are taken to be of one."));
}
