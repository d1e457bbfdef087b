#include "views/words.h"

#include <math.h>

#include "base/clock.h"
#include "base/translate.h"

/* What the feeding thread was doing, and what the last link did meanwhile. */
static const struct {
    const char *doing, *did;
} phrases[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = {N_("waiting for something unknown"), N_("waited for something unknown")},
    [CAUSE_CPU_BOUND] = {N_("computing instead of feeding the GPU"), N_("used a full core")},
    [CAUSE_CPU_STARVED] = {N_("waiting for a CPU"), N_("waited for a CPU")},
    [CAUSE_LOCK_WAIT] = {N_("waiting on a lock"), N_("waited on a lock")},
    [CAUSE_GIL_WAIT] = {N_("waiting for the GIL"), N_("waited for the GIL")},
    [CAUSE_PEER_WAIT] = {N_("waiting for another process"), N_("waited for another process")},
    [CAUSE_NETWORK_WAIT] = {N_("waiting for the network"), N_("waited for the network")},
    [CAUSE_DISK_IO] = {N_("waiting for the disk"), N_("waited for the disk")},
    [CAUSE_MEMORY_PRESSURE] = {N_("held up by a lack of memory"),
                               N_("was held up by a lack of memory")},
    [CAUSE_SLEEPING] = {N_("sleeping"), N_("slept")},
    [CAUSE_PACED] = {N_("keeping to vsync or a frame cap"), N_("kept to vsync or a frame cap")},
    [CAUSE_STOPPED] = {N_("stopped"), N_("was stopped")},
    [CAUSE_LAUNCH_BOUND] = {N_("launching kernels that are too short to keep the GPU busy"), NULL},
    [CAUSE_TRANSFER_BOUND] = {N_("copying to or from the GPU while no kernel ran"), NULL},
    [CAUSE_SYNC_BOUND] = {N_("waiting for the GPU to finish before giving it more"), NULL},
};

/* The same where no thread is to blame. */
static const char *const conditions[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = N_("cause unknown"),
    [CAUSE_CPU_STARVED] = N_("a CPU quota held the program back"),
    [CAUSE_MEMORY_PRESSURE] = N_("the machine was short of memory"),
    [CAUSE_GPU_THROTTLED] = N_("the GPU's clock was held down"),
    [CAUSE_GPU_SHARED] = N_("another program was using the GPU"),
    [CAUSE_VRAM_FULL] = N_("VRAM was full"),
    [CAUSE_GPU_LOST] = N_("the GPU did not answer"),
    [CAUSE_CLOCK_FAULT] = N_("the machine's clock was at fault"),
    [CAUSE_LAUNCH_BOUND] = N_("the kernels were too short to keep the GPU busy"),
    [CAUSE_TRANSFER_BOUND] = N_("data was copied while no kernel ran"),
    [CAUSE_SYNC_BOUND] = N_("the program waited for the GPU to finish before giving it more"),
    [CAUSE_DRIVER_PREP] = N_("the driver took long to prepare the jobs"),
    [CAUSE_FENCE_WAIT] = N_("the jobs waited for fences"),
    [CAUSE_QUEUE_WAIT] = N_("the jobs waited for their turn on the GPU"),
};

static void append_last_link(struct buffer *out, const struct link *link)
{
    struct buffer who = {0};
    struct buffer did = {0};
    if (link->members > 1)
        buffer_format(&who, _("each of %d × %s"), link->members, link->who.name);
    else
        words_task(&who, &link->who);
    if (link->cause == CAUSE_CPU_BOUND && link->cpu_share < 0.85)
        buffer_format(&did, _("used %.0f%% of a core"), 100 * link->cpu_share);
    else
        buffer_text(&did, translate(phrases[link->cause].did));
    if (link->is_observed)
        buffer_format(out, _(" while %s %s"), buffer_string(&who), buffer_string(&did));
    else
        buffer_format(out, _(", because of %s, which was not recorded"), buffer_string(&who));
    buffer_free(&who);
    buffer_free(&did);
}

void words_finding(struct buffer *out, const struct finding *finding)
{
    const struct link *first = finding->chain;
    const struct link *last = &finding->chain[MAX(finding->chain_length - 1, 0)];
    if (finding->chain_length == 0 || (finding->cause == CAUSE_UNKNOWN && first->share <= 0)) {
        buffer_text(out, translate(conditions[finding->cause]));
    } else {
        if (first->who.tid == first->who.pid)
            buffer_text(out, _("main thread"));
        else
            words_task(out, &first->who);
        const char *doing = first->kind == WAIT_FUTEX && first->cause == CAUSE_LOCK_WAIT
                                ? N_("waiting on a lock or a queue")
                                : phrases[first->cause].doing;
        buffer_format(out, " %s", translate(doing));
        if (last != first)
            append_last_link(out, last);
    }
    if (finding->is_deadlock)
        buffer_text(out, _(": a deadlock"));
    if (finding->culprit.pid &&
        (finding->chain_length == 0 || finding->culprit.tid != last->who.tid)) {
        buffer_text(out, _(", because of "));
        words_task(out, &finding->culprit);
    }
    if (finding->scope[0])
        buffer_format(out, _(", in the scope \"%s\""), finding->scope);
}

void words_chain(struct buffer *out, const struct finding *finding)
{
    for (int i = 0; i < finding->chain_length; i++) {
        const struct link *link = &finding->chain[i];
        buffer_text(out, i > 0 ? " → " : "");
        if (link->members > 1)
            buffer_format(out, "%d × %s", link->members, link->who.name);
        else if (i == 0 && link->who.tid == link->who.pid)
            buffer_text(out, "main");
        else
            words_task(out, &link->who);
    }
    const char *resource = causes[finding->root_cause].resource;
    if (resource)
        buffer_format(out, "%s%s", finding->chain_length ? " → " : "", translate(resource));
}

static void append_time_of_day(struct buffer *out, int64_t epoch_ns, bool with_date)
{
    char timestamp[TIMESTAMP_SIZE];
    clock_format_local(epoch_ns, timestamp);
    if (with_date)
        buffer_format(out, "%.10s ", timestamp);
    buffer_format(out, "%.10s", timestamp + TIME_OF_DAY);
}

void words_when(struct buffer *out, const struct explanation *explanation,
                const struct finding *finding)
{
    struct buffer length = {0};
    words_seconds(&length, finding->seconds);
    if (finding == &explanation->steady) {
        buffer_format(out, _("steadily, over %s"), buffer_string(&length));
    } else {
        append_time_of_day(out, finding->start_ns,
                           explanation->end_ns - explanation->start_ns > NS_PER_S * 12 * 3600);
        buffer_text(out, " (+");
        words_seconds(out, (double)MAX(finding->start_ns - explanation->start_ns, 0) / NS_PER_S);
        buffer_format(out, _("), for %s"), buffer_string(&length));
    }
    if (finding->symptom == SYMPTOM_LATE_FRAME)
        buffer_text(out, _(", a late frame"));
    if (finding->gpu >= 0 && explanation->gpus.count > 1)
        buffer_format(out, ", GPU %d", finding->gpu);
    buffer_free(&length);
}

static void append_amount(struct buffer *out, double number, const char *unit)
{
    words_number(out, *unit == '%' ? round(number) : number);
    buffer_text(out, unit);
}

void words_evidence(struct buffer *out, const struct evidence *evidence)
{
    append_amount(out, evidence->number, evidence->unit);
    if (!is_present(evidence->healthy))
        return;
    buffer_format(out, " (%s ", _("healthy"));
    append_amount(out, evidence->healthy.number, evidence->unit);
    buffer_char(out, ')');
}

void words_confidence(struct buffer *out, const struct finding *finding)
{
    double confidence = finding->confidence;
    buffer_text(out, finding->freeze && confidence >= 1 ? _("proved by the kernel's own record")
                     : confidence >= 0.75               ? _("high")
                     : confidence >= 0.5                ? _("medium")
                     : confidence > 0                   ? _("low")
                                                        : _("none"));
}

static void append_loss(struct buffer *out, const struct explanation *explanation,
                        const char *length)
{
    double percent = 100 * explanation->idle_s / explanation->duration_s;
    int decimals = percent < 0.95 ? 1 + (percent < 0.095) : 0;
    if (explanation->gpu_idle_s >= 0.9 * explanation->idle_s)
        buffer_format(out, _("GPU idle %.*f%% of %s."), decimals, percent, length);
    else
        buffer_format(out, _("Stalled %.*f%% of %s."), decimals, percent, length);
}

/* Its scope is said of the whole cause, so it must hold for nearly all of that. */
static void append_example(struct buffer *out, const struct explanation *explanation,
                           struct finding example)
{
    double elsewhere_s = 0;
    ARRAY_EACH (episode, &explanation->episodes)
        if (episode->cause == example.cause && strcmp(episode->scope, example.scope) != 0)
            elsewhere_s += episode->lost_s;
    if (elsewhere_s > explanation->seconds_by_cause[example.cause] / 5)
        example.scope[0] = '\0';
    words_finding(out, &example);
}

void words_frame_rate(struct buffer *out, struct frame_rate rate)
{
    struct buffer mean = {0}, low = {0};
    words_number(&mean, frame_rate_mean(rate).number);
    words_number(&low, frame_rate_low(rate).number);
    if (is_present(frame_rate_mean(rate)) && is_present(frame_rate_low(rate)))
        buffer_format(out, _("%s frames a second, with a 1%% low of %s"), buffer_string(&mean),
                      buffer_string(&low));
    buffer_free(&mean);
    buffer_free(&low);
}

/* They are little of the time that is lost, and all that a player notices. */
static void append_late_frames(struct buffer *out, const struct explanation *explanation,
                               const struct finding *told)
{
    const struct finding *longest = NULL;
    ARRAY_EACH (episode, &explanation->episodes)
        if (episode->symptom == SYMPTOM_LATE_FRAME &&
            episode->seconds >= explanation->longest_frame_s)
            longest = episode;
    buffer_format(out, _(" Late frames: %llu. The longest took "),
                  (unsigned long long)explanation->late_frame_count);
    words_nanoseconds(out, explanation->longest_frame_s * NS_PER_S);
    if (longest && longest != told) {
        buffer_text(out, ": ");
        words_finding(out, longest);
    }
    buffer_char(out, '.');
}

/* Too briefly for a steady finding, and too idly for an all-clear. */
static bool has_hardly_worked(const struct explanation *explanation)
{
    double worked_s = explanation->healthy_util_s;
    return !explanation->has_progress && worked_s > 0 && worked_s < SHORTEST_STEADY_S &&
           explanation->healthy_util_sum < WELL_USED_PCT * worked_s;
}

static void append_exit(struct buffer *out, const struct explanation *explanation)
{
    if (explanation->exit_status.number > 0 && explanation->exit_signal)
        buffer_format(out, _(" The command was ended by signal %d."), explanation->exit_signal);
    else if (explanation->exit_status.number > 0)
        buffer_format(out, _(" The command failed, with status %.0f."),
                      explanation->exit_status.number);
}

void words_verdict(struct buffer *out, const struct explanation *explanation)
{
    enum cause order[CAUSE_COUNT];
    bool has_causes = causes_ranked(explanation->seconds_by_cause, order) > 0;
    const struct finding *example = has_causes ? explanation_example(explanation, order[0]) : NULL;
    struct buffer length = {0};
    words_seconds(&length, explanation->duration_s);
    bool is_only_paced = explanation->idle_s <= explanation->seconds_by_cause[CAUSE_PACED];

    if (explanation->wholeness == RUN_CUT_SHORT)
        buffer_text(out, _("The recording was cut short, so it is incomplete. "));
    else if (explanation->wholeness == RUN_LIMITED)
        buffer_text(out, _("The recording hit a limit, so it is incomplete. "));
    if (explanation->duration_s <= 0) {
        buffer_text(out, _("Too short to judge: there are fewer than two samples."));
    } else if (!explanation->has_gpu && !explanation->has_progress && !has_causes) {
        buffer_text(out, _("Nothing to judge by: there is no GPU load and no progress. Record a "
                           "GPU, or name a probe with --progress."));
    } else if (!has_causes && has_hardly_worked(explanation)) {
        buffer_clear(&length);
        words_seconds(&length, explanation->healthy_util_s);
        buffer_format(out, _("Too short to judge: the program worked for only %s."),
                      buffer_string(&length));
    } else if (is_only_paced) {
        if (explanation->wholeness > RUN_GROWING)
            buffer_format(out, _("Nothing stalled in the %s that it has."), buffer_string(&length));
        else
            buffer_format(out, _("There were no stalls in %s."), buffer_string(&length));
        if (explanation->healthy_util_s > 0)
            buffer_format(out, _(" While the program worked, the GPU was busy %.0f%% of the time."),
                          explanation->healthy_util_sum / explanation->healthy_util_s);
    } else {
        append_loss(out, explanation, buffer_string(&length));
    }
    if (has_causes && !is_only_paced) {
        buffer_format(out, _(" %.0f%% of that: "),
                      100 * explanation->seconds_by_cause[order[0]] / explanation->idle_s);
    } else if (explanation->steady.seconds > 0 || example) {
        example = example ? example : &explanation->steady;
        buffer_text(out, example->cause == CAUSE_PACED ? _(" The rest is by design: ")
                                                       : _(" But all along, "));
    }
    if (example)
        append_example(out, explanation, *example);
    else if (has_causes)
        buffer_text(out, causes[order[0]].name);
    buffer_text(out, example || has_causes ? "." : "");
    if (explanation->late_frame_count > 0)
        append_late_frames(out, explanation, example);
    append_exit(out, explanation);
    buffer_free(&length);
}

void words_clock_fault(struct buffer *out, const struct clock_fault *fault)
{
    double ms = (double)fault->size_ns / NS_PER_MS;
    append_time_of_day(out, fault->time_ns, false);
    buffer_text(out, ": ");
    if (fault->type == EVENT_CLOCKSOURCE)
        buffer_format(out, _("the kernel changed its clocksource from %s to %s."), fault->from,
                      fault->to);
    else if (fault->type == EVENT_CLOCK_STEP)
        buffer_format(out, _("the time was stepped by %+.0f ms."), ms);
    else
        buffer_format(out, _("the clock of core %d is %+.0f ms from that of core %d."), fault->cpu,
                      ms, fault->other_cpu);
}

static void note_end(struct buffer *out, const char *label, double seconds,
                     const struct finding *finding)
{
    if (seconds < 0.05)
        return;
    buffer_format(out, "%s ", label);
    words_seconds(out, seconds);
    if (finding->seconds > 0 && finding->root_cause != CAUSE_UNKNOWN) {
        buffer_text(out, ", ");
        words_finding(out, finding);
    }
    buffer_bytes(out, ".", 2);
}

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
    const struct origin *window = &explanation->window;
    struct value memory = explanation_gpu_mean(explanation, GAUGE_MEM_UTIL);
    struct value power = explanation_gpu_mean(explanation, GAUGE_POWER);
    buffer_format(
        out,
        _("GPU busy %.0f%% overall: that is time with any work running, not how much of the chip "
          "was used."),
        explanation_gpu_mean(explanation, GAUGE_GPU_UTIL).number);
    struct value active = explanation_gpu_mean(explanation, GAUGE_SM_ACTIVE);
    struct value occupancy = explanation_gpu_mean(explanation, GAUGE_SM_OCCUPANCY);
    if (is_present(active))
        buffer_format(out, _(" %.0f%% of its multiprocessors had work."), active.number);
    if (is_present(occupancy))
        buffer_format(out, _(" They held %.0f%% of the warps that they can."), occupancy.number);
    if (is_present(memory))
        buffer_format(out, _(" Its memory bus was busy %.0f%%."), memory.number);
    if (is_present(power))
        buffer_format(out, _(" It drew %.0f W."), power.number);
    if (window->source && window->longest_window_ms)
        buffer_format(out, _(" The source is %s, averaged over %d to %d ms."), window->source,
                      window->shortest_window_ms, window->longest_window_ms);
    else if (window->source)
        buffer_format(
            out, _(" The source is %s, averaged over a window that the firmware does not publish."),
            window->source);
    buffer_char(out, '\0');
}

void words_notes(struct buffer *out, const struct explanation *explanation)
{
    note_end(out, _("Set apart as start-up:"), explanation->start_up_s, &explanation->start_up);
    note_end(out, _("Set apart as shut-down:"), explanation->shut_down_s, &explanation->shut_down);
    if (explanation->runs > 1) {
        buffer_format(out, _("The files hold %d runs. Each is judged by its own pace."),
                      explanation->runs);
        buffer_char(out, '\0');
    }
    note_freezes(out, explanation);
    size_t length = out->length;
    words_frame_rate(out, explanation->frames);
    if (out->length > length) {
        buffer_text(out, _(". A frame that is 15 ms late can show, whatever the interval."));
        buffer_char(out, '\0');
    }
    if (explanation->has_gpu)
        note_gpu(out, explanation);
    if (explanation->has_gpu || explanation->has_progress) {
        buffer_format(
            out,
            _("With a sample every %.0f ms, the shortest stall that can show is about %.1f s."),
            1000 * explanation->interval_s, explanation->shortest_stall_s);
        buffer_char(out, '\0');
    }
}

void words_straggler(struct buffer *out, const struct account *straggler)
{
    if (straggler)
        buffer_format(
            out,
            _("The straggler is %s. The other ranks wait for it, even where their GPUs look busy."),
            straggler->name);
    else
        buffer_text(out,
                    _("There is no straggler: no rank loses clearly more time than the others."));
}

const char *words_wholeness(enum wholeness wholeness)
{
    return (const char *[]){NULL, "growing", "hit_limit", "cut_short"}[wholeness];
}
