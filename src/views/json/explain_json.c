#include "views/json/explain_json.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "views/code_words.h"
#include "views/json/finding_json.h"
#include "views/verdict.h"

enum {
    KERNELS_LISTED = 20
};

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

static void append_uses(struct buffer *out, const double uses[USE_COUNT])
{
    json_rounded(out, "seconds", uses_total_s(uses));
    json_begin_object(out, "uses");
    for (enum use use = 0; use < USE_COUNT; use++)
        json_rounded(out, use_name(use), uses[use]);
    json_end_object(out);
}

struct ranks_loss {
    const struct explained *rank;
    const struct loss *loss;
};

static int compare_losses(const void *left, const void *right)
{
    const struct ranks_loss *a = left, *b = right;
    if (a->loss->finding.lost_s != b->loss->finding.lost_s)
        return COMPARE(b->loss->finding.lost_s, a->loss->finding.lost_s);
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->loss, b->loss);
}

/* Of all the ranks together. */
static void append_account(struct buffer *out, const struct explained *ranks, size_t count)
{
    ARRAY(struct ranks_loss) losses = {0};
    double uses[USE_COUNT] = {0};
    enum status status = STATUS_HEALTHY;
    for (const struct explained *rank = ranks; rank < ranks + count; rank++) {
        status = MAX(status, rank->explanation.status);
        ARRAY_EACH (gpu, &rank->explanation.gpus)
            for (enum use use = 0; use < USE_COUNT; use++)
                uses[use] += gpu->uses[use];
        ARRAY_EACH (loss, &rank->explanation.losses)
            out->failed |= !ARRAY_ADD(&losses, (struct ranks_loss){rank, loss});
    }
    json_string(out, "status", status_name(status));
    json_begin_object(out, "account");
    append_uses(out, uses);
    json_begin_array(out, "gpus");
    for (const struct explained *rank = ranks; rank < ranks + count; rank++) {
        ARRAY_EACH (gpu, &rank->explanation.gpus) {
            json_begin_object(out, NULL);
            json_real(out, "gpu_index", gpu->index >= 0 ? (double)gpu->index : NAN);
            json_string(out, "host", text_or_null(rank->info->host));
            append_uses(out, gpu->uses);
            json_end_object(out);
        }
    }
    json_end_array(out);
    json_end_object(out);
    ARRAY_SORT(&losses, compare_losses);
    json_begin_array(out, "losses");
    ARRAY_EACH (one, &losses)
        loss_json(out, one->rank, one->loss, uses_total_s(uses));
    json_end_array(out);
    ARRAY_FREE(&losses);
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
    tally_list kernels = tallies_of_kernels(explained->info->signals, &explained->head_start);
    json_begin_array(out, "kernels");
    for (size_t i = 0; i < MIN(kernels.count, KERNELS_LISTED); i++) {
        const struct tally *kernel = &kernels.items[i];
        json_begin_object(out, NULL);
        json_string(out, "name", kernel->label);
        json_real(out, "seconds", kernel->total / NS_PER_S);
        json_rounded(out, "share", kernel->total / kernel->total_of_all);
        json_real(out, "count", kernel->count);
        json_end_object(out);
    }
    json_end_array(out);
    tallies_free(&kernels);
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
    json_integer(out, "start_ns", explanation->start_ns);
    json_rounded(out, "duration_s", explanation->duration_s);
    json_rounded(out, "idle_s", explanation->idle_s);
    json_rounded(out, "startup_s", explanation->phase_s[PHASE_START_UP]);
    json_rounded(out, "shutdown_s", explanation->phase_s[PHASE_SHUT_DOWN]);
    json_rounded(out, "shortest_stall_s", explanation->shortest_stall_s);
    json_rounded(out, "gpu_util_pct", value_or_nan(util));
    struct value active = gauge_mean(&explanation->gauges, GAUGE_SM_ACTIVE);
    json_rounded(out, "sm_active_pct", value_or_nan(active));
    append_frames(out, explanation);
    append_kernels(out, explained);
    append_stacks(out, explanation);
    json_real(out, "exit_status", value_or_nan(explanation->ending.status));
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

static void append_identity(struct buffer *out, const struct explained *ranks,
                            const struct explained *rank)
{
    json_integer(out, "index", rank - ranks);
    json_string(out, "recording", rank->name);
    json_string(out, "host", rank->info->host[0] ? rank->info->host : NULL);
}

void explain_json(struct buffer *out, const struct explained *ranks, size_t count,
                  const struct explained *straggler)
{
    json_begin_object(out, NULL);
    append_account(out, ranks, count);
    json_begin_array(out, "culprit_ranks");
    if (straggler)
        json_integer(out, NULL,
                     straggler->info->rank.launch[0] ? straggler->info->rank.number
                                                     : straggler - ranks);
    json_end_array(out);
    append_members(out, straggler ? straggler : ranks);
    if (straggler) {
        json_begin_object(out, "straggler");
        append_identity(out, ranks, straggler);
        json_end_object(out);
    } else if (count > 1) {
        json_null(out, "straggler");
    }
    if (count > 1) {
        json_begin_array(out, "ranks");
        for (const struct explained *rank = ranks; rank < ranks + count; rank++) {
            json_begin_object(out, NULL);
            append_identity(out, ranks, rank);
            append_account(out, rank, 1);
            append_members(out, rank);
            json_end_object(out);
        }
        json_end_array(out);
    }
    buffer_text(out, "}\n");
}
