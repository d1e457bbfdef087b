#include "views/json/explain_json.h"

#include "analysis/explanation.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "views/code_words.h"
#include "views/json/finding_json.h"
#include "views/json/job_json.h"
#include "views/verdict.h"

/* What only an imported trace shows, as the member `trace`. It is null for anything else. */

static void append_times(struct buffer *out, const char *key, const named_time_list *list,
                         bool are_transfers)
{
    json_begin_array(out, key);
    ARRAY_EACH (time, list) {
        json_begin_object(out, NULL);
        json_string(out, "name", time->name);
        json_seconds(out, "seconds", time->seconds, true);
        if (are_transfers) {
            json_seconds(out, "exposed_s", time->exposed_s, true);
            json_real(out, "count", time->count);
            json_real(out, "bytes", time->bytes > 0 ? time->bytes : NAN);
        }
        json_end_object(out);
    }
    json_end_array(out);
}

static void trace_summary_json(struct buffer *out, const struct explanation *explanation)
{
    const struct trace_summary *summary = &explanation->trace;
    if (!format_is_trace(explanation->format)) {
        json_null(out, "trace");
        return;
    }
    json_begin_object(out, "trace");
    json_unsigned(out, "activities", summary->activities);
    json_unsigned(out, "step_count", summary->step_count);
    append_times(out, "steps", &summary->steps, false);
    json_seconds(out, "outside_s", summary->outside_s, true);
    append_times(out, "idle", &summary->idle, false);
    append_times(out, "transfers", &summary->transfers, true);
    json_begin_array(out, "collectives");
    ARRAY_EACH (arrival, &summary->arrivals) {
        json_begin_object(out, NULL);
        json_string(out, "name", trace_summary_collective(summary, arrival));
        json_integer(out, "time_ns", arrival->time_ns);
        json_integer(out, "ranks", arrival->ranks);
        json_integer(out, "last_rank", arrival->rank);
        json_seconds(out, "late_s", arrival->lag_s, true);
        json_seconds(out, "waited_s", arrival->waited_s, true);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}

static void append_finding(struct buffer *out, const char *key, const struct finding *finding)
{
    if (finding->seconds <= 0) {
        json_null(out, key);
        return;
    }
    json_begin_object(out, key);
    finding_json_members(out, finding);
    json_end_object(out);
}

static void append_causes(struct buffer *out, const char *key, const double seconds[CAUSE_COUNT],
                          double total_s)
{
    enum cause order[CAUSE_COUNT];
    int count = causes_ranked(seconds, order);
    json_begin_array(out, key);
    for (int i = 0; i < count; i++) {
        json_begin_object(out, NULL);
        json_string(out, "cause", cause_name(order[i]));
        json_rounded(out, "seconds", seconds[order[i]]);
        json_rounded(out, "share", seconds[order[i]] / total_s);
        json_end_object(out);
    }
    json_end_array(out);
}

/* Also frees the words. */
static void append_warning(struct buffer *out, enum cause cause, const char *kind, int64_t time_ns,
                           int64_t size_ns, struct buffer *words)
{
    json_begin_object(out, NULL);
    json_string(out, "cause", cause_name(cause));
    json_string(out, "kind", kind);
    json_integer(out, "time_ns", time_ns);
    json_integer(out, "size_ns", size_ns);
    json_string(out, "text", buffer_string(words));
    json_end_object(out);
    buffer_free(words);
}

static void append_warnings(struct buffer *out, const struct explanation *explanation)
{
    struct buffer words = {0};
    json_begin_array(out, "warnings");
    ARRAY_EACH (fault, &explanation->clock_faults) {
        words_clock_fault(&words, fault);
        append_warning(out, CAUSE_CLOCK_FAULT, event_type_name(fault->type), fault->time_ns,
                       fault->size_ns, &words);
    }
    ARRAY_EACH (warning, &explanation->warnings) {
        words_finding(&words, warning);
        append_warning(out, warning->root_cause, "card", warning->start_ns,
                       (int64_t)(warning->seconds * NS_PER_S), &words);
    }
    json_end_array(out);
}

static void append_account(struct buffer *out, const struct explained *explained)
{
    const struct explanation *explanation = &explained->explanation;
    double uses[USE_COUNT] = {0};
    gpu_picks picks = verdict_gpus(explanation, SIZE_MAX);
    out->failed |= picks.count < explanation->gpus.count;
    ARRAY_EACH (gpu, &explanation->gpus)
        for (enum use use = 0; use < USE_COUNT; use++)
            uses[use] += gpu->uses[use];
    json_string(out, "status", status_name(explanation->status));
    json_begin_object(out, "account");
    uses_json(out, uses, format_is_trace(explanation->format));
    json_begin_array(out, "gpus");
    ARRAY_EACH (pick, &picks) {
        json_begin_object(out, NULL);
        json_real(out, "gpu_index", pick->gpu->index >= 0 ? (double)pick->gpu->index : NAN);
        json_string(out, "host", explanation_host(explanation, pick->gpu->recording));
        json_real(out, "rank", pick->rank ? (double)pick->rank->id.number : NAN);
        uses_json(out, pick->gpu->uses, format_is_trace(explanation->format));
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
    json_begin_array(out, "losses");
    ARRAY_EACH (loss, &explanation->losses)
        loss_json(out, explained, loss, uses_total_s(uses));
    json_end_array(out);
    ARRAY_FREE(&picks);
}

static void append_frames(struct buffer *out, const struct explanation *explanation)
{
    struct value low = frame_rate_low(explanation->frames);
    if (!is_present(frame_rate_mean(explanation->frames))) {
        json_null(out, "frames");
        return;
    }
    json_begin_object(out, "frames");
    json_unsigned(out, "count", explanation->frames.count);
    json_rounded(out, "per_s", frame_rate_mean(explanation->frames).number);
    json_rounded(out, "low_1_pct_per_s", value_or_nan(low));
    json_unsigned(out, "late", explanation->late_frame_count);
    json_end_object(out);
}

static void append_kernels(struct buffer *out, const struct explained *explained)
{
    json_begin_array(out, "kernels");
    ARRAY_EACH (kernel, &explained->kernels) {
        json_begin_object(out, NULL);
        json_string(out, "name", kernel->label);
        json_real(out, "seconds", kernel->total / NS_PER_S);
        json_rounded(out, "share", kernel->total / kernel->total_of_all);
        json_real(out, "count", kernel->count);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_stacks(struct buffer *out, const struct explanation *explanation)
{
    struct buffer words = {0};
    json_begin_object(out, "stacks");
    json_unsigned(out, "reads", explanation->stack_reads);
    json_unsigned(out, "torn", explanation->torn_stacks);
    json_begin_array(out, "withheld");
    words_withheld_stacks(&words, explanation);
    const char *summary = buffer_string(&words);
    for (enum stack_obstacle obstacle = 1; obstacle < OBSTACLE_COUNT && !words.failed; obstacle++) {
        if (explanation->withheld[obstacle].count == 0)
            continue;
        json_begin_object(out, NULL);
        json_string(out, "reason", stack_obstacle_name(obstacle));
        json_integer(out, "pid", explanation->withheld[obstacle].who.pid);
        json_integer(out, "count", explanation->withheld[obstacle].count);
        json_string(out, "summary", summary);
        json_end_object(out);
        summary += strlen(summary) + 1;
    }
    json_end_array(out);
    json_end_object(out);
    buffer_free(&words);
}

static void append_members(struct buffer *out, const struct explained *explained)
{
    const struct explanation *explanation = &explained->explanation;
    struct value util = gauge_mean(&explanation->gauges, GAUGE_GPU_UTIL);
    struct buffer words = {0};
    words_verdict(&words, explanation);
    json_string(out, "verdict", buffer_string(&words));
    buffer_free(&words);
    json_string(out, "format", format_name(explanation->format));
    json_integer(out, "start_ns", explanation->start_ns);
    json_seconds(out, "duration_s", explanation->duration_s, format_is_trace(explanation->format));
    json_seconds(out, "idle_s", explanation->idle_s, format_is_trace(explanation->format));
    json_rounded(out, "startup_s", explanation->phase_s[PHASE_START_UP]);
    json_rounded(out, "shutdown_s", explanation->phase_s[PHASE_SHUT_DOWN]);
    json_rounded(out, "shortest_stall_s", explanation->shortest_stall_s);
    json_rounded(out, "gpu_util_pct", value_or_nan(util));
    struct value active = gauge_mean(&explanation->gauges, GAUGE_SM_ACTIVE);
    json_rounded(out, "sm_active_pct", value_or_nan(active));
    append_frames(out, explanation);
    append_kernels(out, explained);
    trace_summary_json(out, explanation);
    append_stacks(out, explanation);
    json_real(out, "exit_status", value_or_nan(ending_of_command(explanation->ending)));
    json_unsigned(out, "freeze_count", explanation->freeze_count);
    json_integer(out, "runs", explanation->runs);
    json_string(out, "incomplete", words_wholeness(explanation->wholeness));
    json_unsigned(out, "skipped_lines", explained->skipped_lines);
    append_causes(out, "causes", explanation->seconds_by_cause, explanation->idle_s);
    append_causes(out, "root_causes", explanation->seconds_by_root_cause, explanation->idle_s);
    json_unsigned(out, "episode_count", explanation->episode_count);
    json_begin_array(out, "episodes");
    ARRAY_EACH (episode, &explanation->episodes)
        append_finding(out, NULL, episode);
    json_end_array(out);
    append_finding(out, "steady", &explanation->steady);
    append_finding(out, "hang", &explanation->hang);
    append_warnings(out, explanation);
}

static void append_identity(struct buffer *out, const struct explained *parts, int position)
{
    json_integer(out, "index", position);
    json_string(out, "recording", parts[position].name);
    json_string(out, "host", explanation_host(&parts[position].explanation, 0));
}

static void append_parts(struct buffer *out, const struct explanation *whole,
                         const struct explained *parts, size_t count)
{
    int culprits = explanation_culprits_recording(whole);
    if (culprits >= 0) {
        json_begin_object(out, "straggler");
        append_identity(out, parts, culprits);
        json_end_object(out);
    } else {
        json_null(out, "straggler");
    }
    json_begin_array(out, "ranks");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(out, NULL);
        append_identity(out, parts, (int)i);
        append_account(out, &parts[i]);
        append_members(out, &parts[i]);
        json_end_object(out);
    }
    json_end_array(out);
}

void explain_json_members(struct buffer *out, const struct explained *whole)
{
    append_account(out, whole);
    job_json_members(out, &whole->explanation);
    append_members(out, whole);
}

void explain_json(struct buffer *out, const struct explained *whole, const struct explained *parts,
                  size_t count)
{
    json_begin_object(out, NULL);
    explain_json_members(out, whole);
    if (count > 1)
        append_parts(out, &whole->explanation, parts, count);
    buffer_text(out, "}\n");
}
