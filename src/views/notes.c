#include "views/notes.h"

#include "base/translate.h"
#include "views/code_words.h"
#include "views/trace_words.h"
#include "views/verdict.h"

static void note_freezes(struct buffer *out, const struct explanation *explanation)
{
    uint64_t others = explanation->freeze_count;
    ARRAY_EACH (episode, &explanation->episodes)
        others -= episode->freeze && others > 0;
    if (others == 0)
        return;
    buffer_format(out, _("Freezes that are no episode: %llu. The report and the events have them."),
                  (unsigned long long)others);
    buffer_char(out, '\0');
}

static void note_gpu(struct buffer *out, const struct explanation *explanation)
{
    const struct load_window *window = &explanation->window;
    struct value memory = gauge_mean(&explanation->gauges, GAUGE_MEM_UTIL);
    struct value power = gauge_mean(&explanation->gauges, GAUGE_POWER);
    buffer_format(out,
                  _("GPU busy %.0f%% while it was held: that is time with any work running, not "
                    "how much of the chip "
                    "was used."),
                  gauge_mean(&explanation->gauges, GAUGE_GPU_UTIL).number);
    struct value active = gauge_mean(&explanation->gauges, GAUGE_SM_ACTIVE);
    struct value occupancy = gauge_mean(&explanation->gauges, GAUGE_SM_OCCUPANCY);
    if (is_present(active))
        buffer_format(out, _(" %.0f%% of its multiprocessors had work."), active.number);
    if (is_present(occupancy))
        buffer_format(out, _(" They held %.0f%% of the warps that they can."), occupancy.number);
    if (is_present(memory))
        buffer_format(out, _(" Its memory bus was busy %.0f%%."), memory.number);
    if (is_present(power))
        buffer_format(out, _(" It drew %.0f W."), power.number);
    if (*window->source && window->longest_ms)
        buffer_format(out, _(" The source is %s, averaged over %d to %d ms."), window->source,
                      window->shortest_ms, window->longest_ms);
    else if (*window->source)
        buffer_format(
            out, _(" The source is %s, averaged over a window that the firmware does not publish."),
            window->source);
    buffer_char(out, '\0');
}

static void note_stacks(struct buffer *out, const struct explanation *explanation)
{
    bool is_inferred = false;
    ARRAY_EACH (loss, &explanation->losses)
        is_inferred |= loss->steady_s > 0 && loss_counts(loss) && loss->finding.code.count > 0 &&
                       loss->finding.basis != BASIS_TRACED;
    if (explanation->stack_reads > 0) {
        buffer_format(out, _("Stacks were read %llu times. Torn ones, which were left out: %llu."),
                      (unsigned long long)explanation->stack_reads,
                      (unsigned long long)explanation->torn_stacks);
        if (is_inferred)
            buffer_text(out, _(" Without a trace of the device, which lines kept it waiting is "
                               "inferred from their time and their order."));
        buffer_char(out, '\0');
    }
    if (!stacks_are_missed(explanation, verdict_culprit(explanation)))
        words_withheld_stacks(out, explanation);
}

void words_notes(struct buffer *out, const struct explanation *explanation)
{
    if (explanation->runs > 1) {
        buffer_format(out, _("The files hold %d runs. Each is judged by its own pace."),
                      explanation->runs);
        buffer_char(out, '\0');
    }
    words_import_notes(out, explanation);
    if (format_is_trace(explanation->format))
        return;
    note_freezes(out, explanation);
    note_stacks(out, explanation);
    size_t length = out->length;
    words_frame_rate(out, explanation->frames);
    if (out->length > length) {
        buffer_text(out, explanation->log_limits.samples_frames
                             ? "."
                             : _(". A frame that is 15 ms late can show, whatever the interval."));
        buffer_char(out, '\0');
    }
    if (is_present(gauge_mean(&explanation->gauges, GAUGE_GPU_UTIL)))
        note_gpu(out, explanation);
    if (explanation->has_gpu || explanation->has_progress) {
        buffer_format(
            out,
            _("With a sample every %.0f ms, the shortest stall that can show is about %.1f s."),
            1000 * explanation->interval_s, explanation->shortest_stall_s);
        buffer_char(out, '\0');
    }
}
