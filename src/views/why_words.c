#include "views/why_words.h"

#include "base/clock.h"
#include "base/translate.h"
#include "views/gpu_words.h"
#include "views/job_words.h"
#include "views/words.h"

static enum presence status_of(const struct board *board, const struct why *why)
{
    ARRAY_EACH (gpu, &board->gpus)
        if (&(*gpu)->why == why)
            return presence_named((*gpu)->row.status);
    return PRESENT;
}

static enum tone tone_of(const struct why *why, enum presence status)
{
    if (why->state == WHY_STALLED || (why->job && why->job->trouble == TROUBLE_DEATH) ||
        status == ABSENT_LOST || status == ABSENT_STALE)
        return TONE_BAD;
    if (why->state == WHY_UNDERUSED)
        return cause_is_by_design(why->finding.root_cause) ? TONE_GOOD : TONE_WARNING;
    return why->state == WHY_BUSY ? TONE_GOOD : TONE_ABSENT;
}

void why_finding(struct buffer *out, const struct finding *finding)
{
    const struct task *first = &finding->chain[0].who;
    if (finding->chain_length > 0 && first->tid == first->pid) {
        words_task(out, first);
        buffer_text(out, ", ");
    }
    words_finding(out, finding);
    if (finding->cause == CAUSE_UNKNOWN && finding->root_cause == CAUSE_UNKNOWN)
        return;
    buffer_format(out, " [%s", cause_name(finding->cause));
    if (finding->root_cause != finding->cause)
        buffer_format(out, ", %s", cause_name(finding->root_cause));
    buffer_char(out, ']');
}

static void append_state(struct buffer *out, const struct why *why, bool has_stalled)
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
        why_finding(out, &why->finding);
    }
}

static void append_last_stall(struct buffer *out, const struct finding *stall, int64_t now_ns)
{
    double ago_s = (double)(now_ns - stall->end_ns) / NS_PER_S;
    struct buffer length = {0};
    words_seconds(&length, stall->seconds);
    buffer_format(out, _(" Stalled %.0f s ago, for %s: "), ago_s, buffer_string(&length));
    why_finding(out, stall);
    buffer_char(out, '.');
    buffer_free(&length);
}

static void append_job(struct buffer *out, const struct board *board, const struct why *why)
{
    if (why->is_hung) {
        struct buffer length = {0};
        words_seconds(&length, why->job->hang_s);
        buffer_format(out, _("Hung for %s"), buffer_string(&length));
        buffer_text(out, ": ");
        buffer_free(&length);
        words_trouble(out, &board->of_jobs, why->job);
        return;
    }
    words_trouble_as_sentence(out, &board->of_jobs, why->job);
    if (job_blames(why->job, why->rank->id.number) && why->finding.seconds > 0) {
        buffer_text(out, ": ");
        why_finding(out, &why->finding);
    }
}

enum tone why_words(struct buffer *out, const struct board *board, const struct why *why)
{
    enum presence status = status_of(board, why);
    bool has_stalled = why->last_stall.seconds > 0;
    if (board->gpus.count > 1)
        buffer_format(out, "GPU %d: ", why->gpu);
    if (status == PRESENT && why->job)
        append_job(out, board, why);
    else if (status == PRESENT)
        append_state(out, why, has_stalled);
    else
        buffer_format(out, _("No readings: %s"), words_card_status(status));
    buffer_char(out, '.');
    if (has_stalled && why->state != WHY_STALLED && !why->job)
        append_last_stall(out, &why->last_stall, board_time_ns(board));
    return tone_of(why, status);
}

enum tone why_of_machine(struct buffer *out, const struct board *board)
{
    const struct why *worst = board_worst(board);
    enum why_state state = worst->state;
    if (board->gpus.count < 2 || worst->job || (state != WHY_BUSY && state != WHY_VACANT) ||
        status_of(board, worst) != PRESENT || worst->last_stall.seconds > 0)
        return why_words(out, board, worst);
    int busy = 0;
    ARRAY_EACH (gpu, &board->gpus)
        busy += (*gpu)->why.state == WHY_BUSY;
    buffer_format(out, _("Busy: %d of %zu GPUs, with no stall."), busy, board->gpus.count);
    return busy ? TONE_GOOD : TONE_ABSENT;
}

enum tone why_brief(struct buffer *out, const struct board *board, const struct why *why)
{
    enum presence status = status_of(board, why);
    if (status != PRESENT)
        buffer_text(out, presence_name(status));
    else if (why->job && why->job->culprits.count > 0 &&
             !job_blames(why->job, why->rank->id.number) && !why->rank->end_ns)
        buffer_format(out, _("awaits rank %d%s"), why->job->culprits.items[0],
                      why->job->culprits.count > 1 ? "+" : "");
    else if (why->finding.seconds > 0 && why->finding.root_cause != CAUSE_UNKNOWN)
        buffer_text(out, cause_name(why->finding.root_cause));
    else
        buffer_text(out, why->state == WHY_UNKNOWN ? "-" : why_state_name(why->state));
    return tone_of(why, status);
}
