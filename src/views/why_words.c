#include "views/why_words.h"

#include "analysis/account/candidate_stall.h"
#include "base/clock.h"
#include "base/translate.h"
#include "views/gpu_words.h"
#include "views/job_words.h"
#include "views/process_words.h"
#include "views/words.h"

enum {
    FAULTY_CARDS_TOLD = 3
};

static enum presence status_of(const struct live_state *live, const struct why *why)
{
    const struct live_gpu *gpu = live_gpu_of(live, why);
    return gpu ? presence_named(gpu->row.status) : PRESENT;
}

static enum tone tone_of_fault(enum card_fault fault)
{
    return fault <= FAULT_ECC_UNCORRECTED ? TONE_BAD
           : fault < FAULT_COUNT          ? TONE_WARNING
                                          : TONE_PLAIN;
}

static enum tone tone_of(const struct live_state *live, const struct why *why, enum presence status)
{
    if (why->state == WHY_STALLED || (why->job && why->job->trouble == TROUBLE_DEATH) ||
        status == ABSENT_LOST || status == ABSENT_STALE)
        return TONE_BAD;
    enum tone tone = why->state == WHY_UNDERUSED
                         ? (cause_is_by_design(why->finding.root_cause) ? TONE_GOOD : TONE_WARNING)
                     : why->state == WHY_BUSY ? TONE_GOOD
                                              : TONE_ABSENT;
    if (why->last_stall.seconds >= SHORTEST_STOP_S &&
        !cause_is_by_design(why->last_stall.root_cause))
        tone = TONE_WARNING;
    return MAX(tone, tone_of_fault(live_gpu_worst_fault(live_gpu_of(live, why))));
}

static void append_fault(struct buffer *out, const struct live_gpu *gpu, enum card_fault fault)
{
    double number = gpu->faults[fault].number, limit = gpu->fault_limits[fault];
    if (fault == FAULT_XID)
        for (size_t i = 0; i < XIDS_KEPT && (i == 0 || gpu->xids[i]); i++)
            buffer_format(out, i ? ", %d" : "Xid %d", gpu->xids[i]);
    else if (fault <= FAULT_ECC_RISING)
        buffer_format(
            out, fault == FAULT_ECC_RISING ? _("ECC: %.0f corrected") : _("ECC: %.0f uncorrected"),
            number);
    else if (fault <= FAULT_NARROW_LINK)
        buffer_format(out,
                      fault == FAULT_HOT           ? _("%.0f of %.0f C")
                      : fault == FAULT_NVLINK_DOWN ? _("NVLink: %.0f of %.0f")
                                                   : _("PCIe x%.0f of x%.0f"),
                      number, limit);
    else
        buffer_text(out,
                    fault == FAULT_UNREAD_LOAD ? _("load unreadable") : _("sensor unreadable"));
}

static void append_faults(struct buffer *out, const struct live_state *live,
                          const struct live_gpu *gpu, bool is_named)
{
    const char *comma = "";
    if (live_gpu_worst_fault(gpu) == FAULT_COUNT)
        return;
    if (is_named && live->gpus.count > 1)
        buffer_format(out, _(" GPU %d needs a look: "), gpu->row.index);
    else
        buffer_text(out, _(" The card needs a look: "));
    for (enum card_fault fault = 0; fault < FAULT_COUNT; fault++) {
        if (!is_present(gpu->faults[fault]))
            continue;
        buffer_text(out, comma);
        append_fault(out, gpu, fault);
        comma = "; ";
    }
    buffer_char(out, '.');
}

void why_finding(struct buffer *out, const struct live_state *live, const struct finding *finding)
{
    const struct task *first = &finding->chain[0].who;
    struct buffer role = {0};
    if (finding->chain_length > 0)
        words_process_role(&role, live, first->pid);
    if (finding->chain_length > 0 && first->tid == first->pid) {
        words_task(out, first);
        buffer_text(out, ", ");
    }
    if (role.length > 0)
        buffer_format(out, "%s, ", buffer_string(&role));
    buffer_free(&role);
    words_finding(out, finding);
    if (finding->cause == CAUSE_UNKNOWN && finding->root_cause == CAUSE_UNKNOWN)
        return;
    buffer_format(out, " [%s", cause_name(finding->cause));
    if (finding->root_cause != finding->cause)
        buffer_format(out, ", %s", cause_name(finding->root_cause));
    buffer_char(out, ']');
}

static void append_state(struct buffer *out, const struct live_state *live, const struct why *why,
                         bool has_stalled)
{
    struct buffer length = {0};
    words_seconds(&length, why->finding.seconds);
    if (why->is_hung)
        buffer_format(out, _("Hung for %s"), buffer_string(&length));
    else if (why->state == WHY_STALLED)
        buffer_format(out, _("Stalled for %s"), buffer_string(&length));
    else if (why->state == WHY_UNDERUSED && why->finding.symptom == SYMPTOM_GPU_SLOW)
        buffer_text(out, _("Slowed"));
    else if (why->state == WHY_UNDERUSED)
        buffer_format(out, _("Idle %.0f%% of the time"), 100 * why->lost_share);
    else if (why->state == WHY_BUSY && has_stalled)
        buffer_text(out, _("Working again"));
    else if (why->state == WHY_BUSY && is_present(why->util))
        buffer_format(out, _("Busy %.0f%% of the time, with no stall"), why->util.number);
    else if (why->state == WHY_BUSY)
        buffer_text(out, _("Making progress, with no stall"));
    else if (why->state == WHY_VACANT)
        buffer_text(out, _("Idle: no process is using the GPU"));
    else
        buffer_text(out, _("Nothing to judge by yet: no GPU load, and no progress"));
    buffer_free(&length);
    if (why->finding.seconds > 0) {
        buffer_text(out, ": ");
        why_finding(out, live, &why->finding);
    }
}

static void append_last_stall(struct buffer *out, const struct live_state *live,
                              const struct finding *stall)
{
    double ago_s = (double)(live_time_ns(live) - stall->end_ns) / NS_PER_S;
    struct buffer length = {0};
    words_seconds(&length, stall->seconds);
    buffer_format(out, _(" Stalled %.0f s ago, for %s: "), ago_s, buffer_string(&length));
    why_finding(out, live, stall);
    buffer_char(out, '.');
    buffer_free(&length);
}

static void append_job(struct buffer *out, const struct live_state *live, const struct why *why)
{
    if (why->is_hung) {
        struct buffer length = {0};
        words_seconds(&length, why->job->hang_s);
        buffer_format(out, _("Hung for %s"), buffer_string(&length));
        buffer_text(out, ": ");
        buffer_free(&length);
        words_trouble(out, &live->of_jobs, why->job);
        return;
    }
    words_trouble_as_sentence(out, &live->of_jobs, why->job);
    if (job_blames(why->job, why->rank->id.number) && why->finding.seconds > 0) {
        buffer_text(out, ": ");
        why_finding(out, live, &why->finding);
    }
}

enum tone why_words(struct buffer *out, const struct live_state *live, const struct why *why)
{
    enum presence status = status_of(live, why);
    bool has_stalled = why->last_stall.seconds > 0;
    if (live->gpus.count > 1)
        buffer_format(out, "GPU %d: ", why->gpu);
    if (status == PRESENT && why->job)
        append_job(out, live, why);
    else if (status == PRESENT)
        append_state(out, live, why, has_stalled);
    else
        buffer_format(out, _("No readings: %s"), words_card_status(status));
    buffer_char(out, '.');
    if (has_stalled && why->state != WHY_STALLED && !why->job)
        append_last_stall(out, live, &why->last_stall);
    append_faults(out, live, live_gpu_of(live, why), false);
    return tone_of(live, why, status);
}

enum tone why_of_machine(struct buffer *out, const struct live_state *live)
{
    const struct why *worst = live_worst(live);
    const struct live_gpu *told = NULL;
    enum why_state state = worst->state;
    enum tone tone;
    int busy = 0, faulty = 0;
    ARRAY_EACH (gpu, &live->gpus)
        busy += (*gpu)->why.state == WHY_BUSY;
    if (live->gpus.count < 2 || worst->job || (state != WHY_BUSY && state != WHY_VACANT) ||
        status_of(live, worst) != PRESENT || worst->last_stall.seconds > 0) {
        tone = why_words(out, live, worst);
        told = live_gpu_of(live, worst);
    } else {
        buffer_format(out, _("Busy: %d of %zu GPUs, with no stall."), busy, live->gpus.count);
        tone = busy ? TONE_GOOD : TONE_ABSENT;
    }
    for (enum card_fault fault = 0; fault < FAULT_COUNT; fault++) {
        ARRAY_EACH (gpu, &live->gpus) {
            if (live_gpu_worst_fault(*gpu) != fault)
                continue;
            if (*gpu != told && faulty++ < FAULTY_CARDS_TOLD)
                append_faults(out, live, *gpu, true);
            tone = MAX(tone, tone_of_fault(fault));
        }
    }
    if (faulty > FAULTY_CARDS_TOLD)
        buffer_format(out, _(" More cards that need a look: %d."), faulty - FAULTY_CARDS_TOLD);
    if (live->is_recording_paused)
        buffer_text(out, _(" The recording is paused: its disk is full, or does not answer."));
    return live->is_recording_paused ? MAX(tone, TONE_WARNING) : tone;
}

enum tone why_brief(struct buffer *out, const struct live_state *live, const struct why *why)
{
    enum presence status = status_of(live, why);
    enum card_fault fault = live_gpu_worst_fault(live_gpu_of(live, why));
    if (status != PRESENT)
        buffer_text(out, presence_name(status));
    else if (why->job && why->job->culprits.count > 0 &&
             !job_blames(why->job, why->rank->id.number) && !why->rank->end_ns)
        buffer_format(out, _("awaits rank %d%s"), why->job->culprits.items[0],
                      why->job->culprits.count > 1 ? "+" : "");
    else if (why->is_hung)
        buffer_text(out, _("hung"));
    else if (fault < FAULT_COUNT && why->state != WHY_STALLED)
        append_fault(out, live_gpu_of(live, why), fault);
    else if (why->finding.seconds > 0 && why->finding.root_cause != CAUSE_UNKNOWN)
        buffer_text(out, cause_name(why->finding.root_cause));
    else if (why->state == WHY_BUSY && why->last_stall.seconds >= SHORTEST_STOP_S)
        buffer_text(out, _("had a stall"));
    else
        buffer_text(out, why->state == WHY_UNKNOWN ? "-" : why_state_name(why->state));
    return tone_of(live, why, status);
}
