#include "views/words.h"

#include "base/clock.h"
#include "base/translate.h"
#include "views/code_words.h"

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
    [CAUSE_PEER_DIED] = {N_("waiting for a process that had died"), N_("had died")},
    [CAUSE_TERMINAL_WAIT] = {N_("waiting for its terminal"), N_("waited for its terminal")},
    [CAUSE_NO_REQUESTS] = {N_("waiting for requests"), N_("waited for requests")},
    [CAUSE_COMMUNICATION_BOUND] = {N_("in collectives while no other kernel ran"), NULL},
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
    [CAUSE_PEER_DIED] = N_("a process that held the GPU died"),
    [CAUSE_NO_REQUESTS] = N_("there were no requests"),
    [CAUSE_PACED] = N_("the frames kept to vsync or a frame cap"),
    [CAUSE_PCIE_DEGRADED] = N_("the PCIe link was slower than it can be"),
    [CAUSE_COMMUNICATION_BOUND] = N_("only collectives ran"),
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

/* What stands at the end of a chain. */
static const char *const resources[CAUSE_COUNT] = {
    [CAUSE_CPU_BOUND] = N_("CPU"),
    [CAUSE_CPU_STARVED] = N_("run queue"),
    [CAUSE_NETWORK_WAIT] = N_("network"),
    [CAUSE_TERMINAL_WAIT] = N_("terminal"),
    [CAUSE_DISK_IO] = N_("disk"),
    [CAUSE_MEMORY_PRESSURE] = N_("memory"),
    [CAUSE_SLEEPING] = N_("timer"),
    [CAUSE_PACED] = N_("frame cap"),
    [CAUSE_GPU_THROTTLED] = N_("GPU clock"),
    [CAUSE_PCIE_DEGRADED] = N_("PCIe link"),
    [CAUSE_GPU_SHARED] = N_("GPU"),
    [CAUSE_VRAM_FULL] = N_("VRAM"),
    [CAUSE_GPU_LOST] = N_("GPU"),
    [CAUSE_CLOCK_FAULT] = N_("clock"),
    [CAUSE_LAUNCH_BOUND] = N_("kernel launches"),
    [CAUSE_TRANSFER_BOUND] = N_("copies"),
    [CAUSE_COMMUNICATION_BOUND] = N_("collectives"),
    [CAUSE_SYNC_BOUND] = N_("synchronisation"),
    [CAUSE_DRIVER_PREP] = N_("driver"),
    [CAUSE_FENCE_WAIT] = N_("fence"),
    [CAUSE_QUEUE_WAIT] = N_("ring"),
};

/* What a trace shows, in place of the words for the cause. */
static const char *const traced_phrases[DETAIL_COUNT] = {
    [DETAIL_HOST_CODE] = N_("busy on the host instead of feeding the GPU"),
    [DETAIL_UNTRACED_CODE] = N_("in code that the trace does not show"),
    [DETAIL_QUEUED] = N_("work had been launched, and did not start"),
    [DETAIL_LOADER] = N_("loading batches in its DataLoader"),
    [DETAIL_LOADER_WORKERS] = N_("waiting for its DataLoader"),
    [DETAIL_ALLOCATION] = N_("allocating or freeing memory"),
    [DETAIL_IN_RUNTIME] = N_("held up inside the GPU's runtime"),
    [DETAIL_SYSTEM_CALL] = N_("held up by a system call"),
    [DETAIL_UNREADABLE_WAIT] = N_("in a wait that gpuwhy is not allowed to read"),
    [DETAIL_PROFILER] = N_("held up by the profiler itself"),
    [DETAIL_HOST_COLLECTIVE] = N_("waiting for the other ranks"),
    [DETAIL_TO_DEVICE] = N_("copying from the host while no kernel ran"),
    [DETAIL_TO_DEVICE_PAGEABLE] = N_("copying from the host's pageable memory while no kernel ran"),
    [DETAIL_TO_HOST] = N_("copying to the host while no kernel ran"),
    [DETAIL_TO_HOST_PAGEABLE] = N_("copying to the host's pageable memory while no kernel ran"),
    [DETAIL_WITHIN_DEVICE] = N_("copying within the GPU while no kernel ran"),
    [DETAIL_TO_PEER] = N_("copying between GPUs while no kernel ran"),
};

/* These follow the rest. */
static const char *const details[DETAIL_COUNT] = {
    [DETAIL_DEADLOCK] = N_(": a deadlock"),
    [DETAIL_QUOTA] = N_(", under a CPU quota"),
    [DETAIL_NEW_WORKERS] = N_(", having only just been started"),
    [DETAIL_HEAT] = N_(" by heat"),
    [DETAIL_BRAKE] = N_(" by a hardware brake"),
    [DETAIL_POWER_LIMIT] = N_(" by its power limit"),
    [DETAIL_CLOCK_SET] = N_(" by a clock setting"),
    [DETAIL_OVERSUBSCRIBED] = N_(", with more workers than free cores"),
};

/* Below this, a thread's share of a core is worth giving. */
static const double full_core = 0.85;

static void append_last_link(struct buffer *out, const struct link *link)
{
    struct buffer who = {0};
    struct buffer did = {0};
    if (link->members > 1)
        buffer_format(&who, _("each of %d × %s"), link->members, link->who.name);
    else
        words_task(&who, &link->who);
    if (link->cause == CAUSE_CPU_BOUND && link->cpu_share < full_core)
        buffer_format(&did, _("used %.0f%% of a core"), 100 * link->cpu_share);
    else
        buffer_text(&did, translate(phrases[link->cause].did));
    if (link->is_observed)
        buffer_format(out, _(" while %s %s"), buffer_string(&who), buffer_string(&did));
    else if (link[-1].kind == WAIT_PIPE_WRITE)
        buffer_format(out, _(", which %s did not read"), buffer_string(&who));
    else
        buffer_format(out, _(", because of %s"), buffer_string(&who));
    buffer_free(&who);
    buffer_free(&did);
}

static void append_threads(struct buffer *out, const struct finding *finding)
{
    const struct link *first = finding->chain, *last = finding_last_link(finding);
    const char *doing = phrases[first->cause].doing;
    const struct site *waiter = sites_get(finding->code.sites, finding->code.waiter);
    if (traced_phrases[finding->detail])
        doing = traced_phrases[finding->detail];
    else if (site_routine(waiter) == ROUTINE_DATA_LOADER)
        doing = N_("waiting for its DataLoader");
    else if (first->cause == CAUSE_COMMUNICATION_BOUND && finding->basis != BASIS_TRACED)
        doing = finding->detail == DETAIL_PIPELINE ? N_("waiting for another stage")
                                                   : N_("waiting for the other ranks");
    else if (first->cause == CAUSE_CPU_BOUND && code_profile_site(&finding->code))
        doing = N_("computing");
    else if (first->kind == WAIT_FUTEX && first->cause == CAUSE_LOCK_WAIT)
        doing = N_("waiting on a lock or a queue");
    else if (first->kind == WAIT_PIPE_WRITE && first->cause == CAUSE_PEER_WAIT)
        doing = N_("blocked writing to a full pipe");
    else if (first->kind == WAIT_GPU && first->cause == CAUSE_UNKNOWN)
        doing = N_("waiting for the GPU");
    if (first->who.tid == first->who.pid)
        buffer_text(out, _("main thread"));
    else
        words_task(out, &first->who);
    buffer_format(out, " %s", translate(doing));
    if (last != first)
        append_last_link(out, last);
}

static void append_target(struct buffer *out, const struct wait_target *target)
{
    if (target->name[0] && target->mount[0])
        buffer_format(out, _(" (%s, on the %s mount %s)"), target->name, target->file_system,
                      target->mount);
    else if (target->name[0])
        buffer_format(out, " (%s)", target->name);
}

static double figure_of(const struct finding *finding, int figure)
{
    return finding_figure(finding, figure).number;
}

static void append_figures(struct buffer *out, const struct finding *finding)
{
    enum cause root = finding->root_cause;
    if (root == CAUSE_GPU_THROTTLED && figure_of(finding, GAUGE_MAX_CLOCK) > 0)
        buffer_format(out, _(", to %.0f of %.0f MHz"), figure_of(finding, GAUGE_CLOCK),
                      figure_of(finding, GAUGE_MAX_CLOCK));
    if (root == CAUSE_GPU_THROTTLED && figure_of(finding, GAUGE_POWER) > 0)
        buffer_format(out, _(", at %.0f W"), figure_of(finding, GAUGE_POWER));
    if (root == CAUSE_PCIE_DEGRADED && figure_of(finding, GAUGE_BEST_LINK_WIDTH) > 0)
        buffer_format(out, _(": generation %.0f of %.0f, with %.0f of %.0f lanes"),
                      figure_of(finding, GAUGE_LINK_GENERATION),
                      figure_of(finding, GAUGE_BEST_LINK_GENERATION),
                      figure_of(finding, GAUGE_LINK_WIDTH),
                      figure_of(finding, GAUGE_BEST_LINK_WIDTH));
    if (finding->detail == DETAIL_AFFINITY)
        buffer_format(out, _(", pinned to %.0f of the cores"),
                      figure_of(finding, FIGURE_ALLOWED_CPUS));
    if (figure_of(finding, FIGURE_SIGNAL) > 0)
        buffer_format(out, _(", of signal %.0f"), figure_of(finding, FIGURE_SIGNAL));
    if (figure_of(finding, FIGURE_EXIT_STATUS) > 0)
        buffer_format(out, _(", with status %.0f"), figure_of(finding, FIGURE_EXIT_STATUS));
    if (figure_of(finding, FIGURE_XID) > 0)
        buffer_format(out, _(", with Xid error %.0f"), figure_of(finding, FIGURE_XID));
}

void words_finding(struct buffer *out, const struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    if (finding->use == USE_STUCK)
        buffer_text(out, finding_holds_requests(finding)
                             ? _("requests were held and no token came: ")
                             : _("the GPU read busy with no progress: "));
    if (finding->detail == DETAIL_SHORT_GAPS)
        buffer_text(out, _("gaps too short to see"));
    else if (finding->detail == DETAIL_SLOWER_GPU)
        buffer_text(out, _("its GPU took longer over a step than the others'"));
    else if (finding->detail == DETAIL_SPARE_GPU)
        buffer_text(out, _("held and given no work, while the program worked on another GPU"));
    else if (!last && traced_phrases[finding->detail])
        buffer_text(out, translate(traced_phrases[finding->detail]));
    else if (!last && !conditions[finding->cause])
        buffer_format(out, _("various threads %s"), translate(phrases[finding->cause].doing));
    else if (finding->detail == DETAIL_XID)
        buffer_text(out, _("the driver reported a fault"));
    else if (!last || (finding->cause == CAUSE_UNKNOWN && finding->chain[0].share <= 0))
        buffer_text(out, translate(conditions[finding->cause]));
    else
        append_threads(out, finding);
    append_target(out, &finding->target);
    if (details[finding->detail] && (last || finding->detail != DETAIL_QUOTA))
        buffer_text(out, translate(details[finding->detail]));
    append_figures(out, finding);
    if (finding->culprit.pid && (!last || finding->culprit.tid != last->who.tid)) {
        buffer_text(out, finding->root_cause == CAUSE_PEER_DIED ? ": " : _(", because of "));
        words_task(out, &finding->culprit);
    }
    words_code(out, finding);
    if (finding->operation[0])
        buffer_format(out, _(", in %s"), finding->operation);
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
    const char *resource = resources[finding->root_cause];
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

void words_length(struct buffer *out, const struct explanation *explanation, double seconds)
{
    if (format_is_trace(explanation->format) && seconds < 20)
        words_nanoseconds(out, seconds * NS_PER_S);
    else
        words_seconds(out, seconds);
}

void words_when(struct buffer *out, const struct explanation *explanation,
                const struct finding *finding)
{
    struct buffer length = {0};
    int64_t start_ns = finding->recording
                           ? explanation->recordings.items[finding->recording].start_ns
                           : explanation->start_ns;
    if (finding->symptom == SYMPTOM_LATE_FRAME && finding->seconds < 20)
        words_nanoseconds(&length, finding->seconds * NS_PER_S);
    else
        words_length(&length, explanation, finding->seconds);
    if (finding == &explanation->steady) {
        buffer_format(out, _("steadily, over %s"), buffer_string(&length));
    } else {
        append_time_of_day(out, finding->start_ns,
                           explanation->end_ns - explanation->start_ns > NS_PER_S * 12 * 3600);
        buffer_text(out, " (+");
        words_length(out, explanation, (double)MAX(finding->start_ns - start_ns, 0) / NS_PER_S);
        buffer_format(out, _("), for %s"), buffer_string(&length));
    }
    if (finding->symptom == SYMPTOM_LATE_FRAME)
        buffer_text(out, _(", a late frame"));
    if (finding->rank_plus_one)
        buffer_format(out, _(", rank %d"), finding->rank_plus_one - 1);
    if (finding->gpu >= 0 && explanation->gpus.count > 1)
        buffer_format(out, ", GPU %d", finding->gpu);
    buffer_free(&length);
}

void words_basis(struct buffer *out, const struct finding *finding)
{
    buffer_text(out, finding->freeze && finding->basis == BASIS_TRACED
                         ? _("the kernel's own record")
                     : finding->basis == BASIS_TRACED  ? _("traced")
                     : finding->basis == BASIS_SAMPLED ? _("sampled")
                                                       : _("inferred from samples"));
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

const char *words_wholeness(enum wholeness wholeness)
{
    return (const char *[]){
        NULL, "ended_early", "growing", "hit_limit", "hit_limit", "cut_short"}[wholeness];
}

void explained_list_kernels(struct explained *explained)
{
    tally_list all = tallies_of_kernels(explained->info->signals, &explained->head_start);
    for (size_t i = 0;
         i < MIN(all.count, KERNELS_KEPT) && ARRAY_ADD(&explained->kernels, all.items[i]); i++)
        all.items[i].label = NULL;
    tallies_free(&all);
}

void explained_free(struct explained *explained)
{
    ARRAY_FREE(&explained->part_names);
    explanation_free(&explained->explanation);
    head_start_free(&explained->head_start);
    tallies_free(&explained->kernels);
}
