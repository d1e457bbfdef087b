#include "views/json/explain_json.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

enum {
    KERNELS_LISTED = 20
};

static void append_rounded(struct buffer *out, const char *key, double number)
{
    json_real(out, key, round(1e4 * number) / 1e4);
}

/* Appends the words as a string, and empties them. */
static void append_words(struct buffer *out, const char *key, struct buffer *words)
{
    json_string(out, key, buffer_string(words));
    buffer_free(words);
}

static void append_task(struct buffer *out, const struct task *who)
{
    json_integer(out, "pid", who->pid);
    json_integer(out, "tid", who->tid);
    json_string(out, "name", who->name);
}

static void append_chain(struct buffer *out, const struct finding *finding)
{
    json_begin_array(out, "chain");
    for (const struct link *link = finding->chain; link < finding->chain + finding->chain_length;
         link++) {
        json_begin_object(out, NULL);
        append_task(out, &link->who);
        json_integer(out, "count", link->members);
        json_string(out, "cause", link->is_observed ? causes[link->cause].name : NULL);
        json_string(out, "wait", link->is_observed ? wait_kind_name(link->kind) : NULL);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_evidence(struct buffer *out, const struct finding *finding)
{
    json_begin_object(out, "evidence");
    for (const struct evidence *item = finding->evidence;
         item < finding->evidence + finding->evidence_count; item++) {
        char key[64];
        snprintf(key, sizeof key, "healthy_%s", item->key);
        append_rounded(out, item->key, item->number);
        if (is_present(item->healthy))
            append_rounded(out, key, item->healthy.number);
    }
    json_end_object(out);
}

void explain_json_finding(struct buffer *out, const struct finding *finding)
{
    static const char *const symptoms[SYMPTOM_COUNT] = {[SYMPTOM_GPU_SLOW] = "gpu_slow",
                                                        [SYMPTOM_NO_PROGRESS] = "no_progress",
                                                        [SYMPTOM_GPU_IDLE] = "gpu_idle",
                                                        [SYMPTOM_LATE_FRAME] = "late_frame",
                                                        [SYMPTOM_FREEZE] = "freeze"};
    struct buffer words = {0};
    json_integer(out, "start_ns", finding->start_ns);
    json_integer(out, "end_ns", finding->end_ns);
    append_rounded(out, "idle_s", finding->lost_s);
    json_string(out, "symptom", symptoms[finding->symptom]);
    if (finding->gpu >= 0)
        json_integer(out, "gpu_index", finding->gpu);
    else
        json_null(out, "gpu_index");
    json_string(out, "cause", causes[finding->cause].name);
    json_string(out, "root_cause", causes[finding->root_cause].name);
    append_chain(out, finding);
    if (finding->culprit.pid) {
        json_begin_object(out, "culprit");
        append_task(out, &finding->culprit);
        json_end_object(out);
    } else {
        json_null(out, "culprit");
    }
    json_string(out, "scope", text_or_null(finding->scope));
    json_real(out, "confidence", finding->confidence);
    append_evidence(out, finding);
    words_finding(&words, finding);
    append_words(out, "summary", &words);
    json_string(out, "advice", finding->advice);
    if (finding->freeze) {
        json_begin_object(out, "freeze");
        freeze_json_members(out, finding->freeze);
        json_end_object(out);
    }
}

static void append_finding(struct buffer *out, const char *key, const struct finding *finding)
{
    if (finding->seconds <= 0) {
        json_null(out, key);
        return;
    }
    json_begin_object(out, key);
    explain_json_finding(out, finding);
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
        json_string(out, "cause", causes[order[i]].name);
        append_rounded(out, "seconds", seconds[order[i]]);
        append_rounded(out, "share", seconds[order[i]] / total_s);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_warnings(struct buffer *out, const struct explanation *explanation)
{
    json_begin_array(out, "warnings");
    ARRAY_EACH (fault, &explanation->clock_faults) {
        struct buffer words = {0};
        words_clock_fault(&words, fault);
        json_begin_object(out, NULL);
        json_string(out, "cause", causes[CAUSE_CLOCK_FAULT].name);
        json_string(out, "kind", event_type_name(fault->type));
        json_integer(out, "time_ns", fault->time_ns);
        json_integer(out, "size_ns", fault->size_ns);
        append_words(out, "text", &words);
        json_end_object(out);
    }
    json_end_array(out);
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
    append_rounded(out, "per_s", frame_rate_mean(explanation->frames).number);
    append_rounded(out, "low_1_pct_per_s", value_or_nan(low));
    json_unsigned(out, "late", explanation->late_frame_count);
    json_end_object(out);
}

static void append_kernels(struct buffer *out, const struct account *account)
{
    tally_list kernels = tallies_of_kernels(account->info->signals, &account->head_start);
    json_begin_array(out, "kernels");
    for (size_t i = 0; i < MIN(kernels.count, KERNELS_LISTED); i++) {
        const struct tally *kernel = &kernels.items[i];
        json_begin_object(out, NULL);
        json_string(out, "name", kernel->label);
        json_real(out, "seconds", kernel->total / NS_PER_S);
        append_rounded(out, "share", kernel->total / kernel->total_of_all);
        json_real(out, "count", kernel->count);
        json_end_object(out);
    }
    json_end_array(out);
    tallies_free(&kernels);
}

static void append_members(struct buffer *out, const struct account *account)
{
    const struct explanation *explanation = &account->explanation;
    struct value util = explanation_gpu_mean(explanation, GAUGE_GPU_UTIL);
    struct buffer words = {0};
    words_verdict(&words, explanation);
    append_words(out, "verdict", &words);
    json_integer(out, "start_ns", explanation->start_ns);
    append_rounded(out, "duration_s", explanation->duration_s);
    append_rounded(out, "idle_s", explanation->idle_s);
    append_rounded(out, "startup_s", explanation->start_up_s);
    append_rounded(out, "shutdown_s", explanation->shut_down_s);
    append_rounded(out, "shortest_stall_s", explanation->shortest_stall_s);
    append_rounded(out, "gpu_util_pct", value_or_nan(util));
    struct value active = explanation_gpu_mean(explanation, GAUGE_SM_ACTIVE);
    append_rounded(out, "sm_active_pct", value_or_nan(active));
    append_frames(out, explanation);
    append_kernels(out, account);
    json_real(out, "exit_status", value_or_nan(explanation->exit_status));
    json_unsigned(out, "freeze_count", explanation->freeze_count);
    json_integer(out, "runs", explanation->runs);
    json_string(out, "incomplete", words_wholeness(explanation->wholeness));
    json_unsigned(out, "skipped_lines", account->skipped_lines);
    append_causes(out, "causes", explanation->seconds_by_cause, explanation->idle_s);
    append_causes(out, "root_causes", explanation->seconds_by_root_cause, explanation->idle_s);
    json_unsigned(out, "episode_count", explanation->episode_count);
    json_begin_array(out, "episodes");
    ARRAY_EACH (episode, &explanation->episodes)
        append_finding(out, NULL, episode);
    json_end_array(out);
    append_finding(out, "steady", &explanation->steady);
    append_warnings(out, explanation);
}

static void append_identity(struct buffer *out, const struct account *ranks,
                            const struct account *rank)
{
    json_integer(out, "index", rank - ranks);
    json_string(out, "recording", rank->name);
    json_string(out, "host", rank->info->host[0] ? rank->info->host : NULL);
}

void explain_json(struct buffer *out, const struct account *ranks, size_t count,
                  const struct account *straggler)
{
    json_begin_object(out, NULL);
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
        for (const struct account *rank = ranks; rank < ranks + count; rank++) {
            json_begin_object(out, NULL);
            append_identity(out, ranks, rank);
            append_members(out, rank);
            json_end_object(out);
        }
        json_end_array(out);
    }
    buffer_text(out, "}\n");
}
