#include "views/json/finding_json.h"

#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "views/advice.h"
#include "views/code_words.h"
#include "views/figures.h"
#include "views/next_command.h"
#include "views/verdict.h"

void json_rounded(struct buffer *out, const char *key, double number)
{
    json_real(out, key, round(1e4 * number) / 1e4);
}

void json_seconds(struct buffer *out, const char *key, double seconds, bool is_exact)
{
    double steps = is_exact ? 1e9 : 1e4;
    json_real(out, key, round(steps * seconds) / steps);
}

void uses_json(struct buffer *out, const double uses[USE_COUNT], bool is_exact)
{
    json_seconds(out, "seconds", uses_total_s(uses), is_exact);
    json_begin_object(out, "uses");
    for (enum use use = 0; use < USE_COUNT; use++)
        json_seconds(out, use_name(use), uses[use], is_exact);
    json_end_object(out);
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
        json_string(out, "cause", link->is_observed ? cause_name(link->cause) : NULL);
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
        snprintf(key, sizeof key, "healthy_%s", figure_key(item->figure));
        json_rounded(out, figure_key(item->figure), item->number);
        if (!isnan(item->usual))
            json_rounded(out, key, item->usual);
    }
    json_end_object(out);
}

static void append_target(struct buffer *out, const struct wait_target *target)
{
    if (!target->name[0]) {
        json_null(out, "waits_on");
        return;
    }
    json_begin_object(out, "waits_on");
    json_string(out, "name", target->name);
    json_string(out, "mount", text_or_null(target->mount));
    json_string(out, "file_system", text_or_null(target->file_system));
    json_end_object(out);
}

static void append_frame(struct buffer *out, const char *key, const struct stack *level)
{
    struct buffer function = {0};
    if (!level) {
        json_null(out, key);
        return;
    }
    json_begin_object(out, key);
    words_function(&function, &level->frame);
    append_words(out, "function", &function);
    json_string(out, "file", level->frame.file);
    json_real(out, "line", level->frame.line ? (double)level->frame.line : NAN);
    json_end_object(out);
}

static void append_code(struct buffer *out, const struct finding *finding)
{
    const struct code_profile *code = &finding->code;
    bool is_loader = finding->detail == DETAIL_LOADER || finding->detail == DETAIL_LOADER_WORKERS;
    const struct site *own = code_profile_own_site(code),
                      *waiter = sites_get(code->sites, code->waiter);
    append_frame(out, "code", own ? own->line : NULL);
    append_frame(out, "waiter_code",
                 waiter && waiter->line->author == AUTHOR_USER ? waiter->line : NULL);
    json_string(
        out, "routine",
        routine_name(is_loader ? ROUTINE_DATA_LOADER : site_routine(code_profile_site(code))));
}

static void append_stack(struct buffer *out, const struct finding *finding)
{
    json_begin_array(out, "stack");
    for (const struct stack *level = finding_stack(finding); level; level = level->caller)
        append_frame(out, NULL, level);
    json_end_array(out);
}

static void append_cause(struct buffer *out, const struct finding *finding)
{
    static const char *const bases[] = {
        [BASIS_SAMPLED] = "sampled", [BASIS_INFERRED] = "inferred", [BASIS_TRACED] = "traced"};
    json_string(out, "use", use_name(finding->use));
    json_string(out, "cause", cause_name(finding->cause));
    json_string(out, "root_cause", cause_name(finding->root_cause));
    append_chain(out, finding);
    if (finding->culprit.pid) {
        json_begin_object(out, "culprit");
        append_task(out, &finding->culprit);
        json_end_object(out);
    } else {
        json_null(out, "culprit");
    }
    append_target(out, &finding->target);
    append_code(out, finding);
    append_stack(out, finding);
    json_string(out, "scope", text_or_null(finding->scope));
    json_string(out, "operator", text_or_null(finding->operation));
    json_string(out, "basis", bases[finding->basis]);
    json_real(out, "confidence", finding_confidence(finding));
    append_evidence(out, finding);
    json_string(out, "advice", advice_for(finding));
}

void finding_json_members(struct buffer *out, const struct finding *finding)
{
    static const char *const symptoms[SYMPTOM_COUNT] = {[SYMPTOM_GPU_SLOW] = "gpu_slow",
                                                        [SYMPTOM_NO_PROGRESS] = "no_progress",
                                                        [SYMPTOM_GPU_IDLE] = "gpu_idle",
                                                        [SYMPTOM_LATE_FRAME] = "late_frame",
                                                        [SYMPTOM_FREEZE] = "freeze"};
    struct buffer words = {0};
    json_integer(out, "start_ns", finding->start_ns);
    json_integer(out, "end_ns", finding->end_ns);
    json_rounded(out, "idle_s", finding->lost_s);
    json_string(out, "symptom", symptoms[finding->symptom]);
    json_real(out, "gpu_index", finding->gpu >= 0 ? (double)finding->gpu : NAN);
    append_cause(out, finding);
    words_finding(&words, finding);
    append_words(out, "summary", &words);
    if (finding->freeze) {
        json_begin_object(out, "freeze");
        freeze_json_members(out, finding->freeze);
        json_end_object(out);
    }
}

void loss_json(struct buffer *out, const struct explained *explained, const struct loss *loss,
               double account_s)
{
    const struct explanation *explanation = &explained->explanation;
    const struct finding *finding = &loss->finding;
    struct buffer words = {0};
    json_begin_object(out, NULL);
    bool is_exact = format_is_trace(explanation->format);
    json_seconds(out, "seconds", finding->lost_s, is_exact);
    json_rounded(out, "share", finding->lost_s / account_s);
    json_string(out, "phase", phase_name(finding->phase));
    json_boolean(out, "by_design", cause_is_by_design(finding->root_cause));
    json_string(
        out, "host",
        explanation_host(explanation, loss->ranks.count ? loss->ranks.host : finding->recording));
    json_begin_array(out, "gpus");
    for (uint64_t gpus = loss->gpus; gpus; gpus &= gpus - 1)
        json_integer(out, NULL, __builtin_ctzll(gpus));
    json_end_array(out);
    json_begin_array(out, "ranks");
    for (size_t i = 0; i < loss->ranks.count; i++)
        json_integer(out, NULL, explanation->row_ranks.items[loss->ranks.first + i]);
    json_end_array(out);
    if (loss_waited_s(loss) > 0) {
        json_begin_object(out, "waited");
        json_integer(out, "ranks", loss->waiters);
        uses_json(out, loss->waited_s, is_exact);
        json_end_object(out);
    } else {
        json_null(out, "waited");
    }
    append_cause(out, finding);
    json_unsigned(out, "episode_count", loss->episode_count);
    json_rounded(out, "speedup", explanation_speedup(explanation, loss));
    words_next_command(&words, explained, finding);
    json_string(out, "next_command", text_or_null(buffer_string(&words)));
    buffer_clear(&words);
    words_loss(&words, explanation, loss);
    append_words(out, "summary", &words);
    json_end_object(out);
}
