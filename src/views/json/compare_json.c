#include "views/json/compare_json.h"

#include "base/json.h"
#include "views/code_words.h"
#include "views/json/finding_json.h"
#include "views/verdict.h"

static void json_value(struct buffer *out, const char *key, struct value value)
{
    json_real(out, key, value_or_nan(value));
}

static void append_run(struct buffer *out, const struct trial *trial)
{
    struct buffer verdict = {0};
    words_verdict(&verdict, trial->explanation);
    json_string(out, "recording", trial->name);
    json_string(out, "status", status_name(trial->explanation->status));
    json_real(out, "duration_s", trial->explanation->duration_s);
    json_real(out, "idle_s", trial->explanation->idle_s);
    json_string(out, "incomplete", words_wholeness(trial->explanation->wholeness));
    json_string(out, "verdict", buffer_string(&verdict));
    buffer_free(&verdict);
}

static void append_side(struct buffer *out, const struct comparison *comparison, enum side side)
{
    json_begin_object(out, side == SIDE_A ? "a" : "b");
    append_run(out, comparison->sides[side].items);
    json_begin_array(out, "runs");
    ARRAY_EACH (trial, &comparison->sides[side]) {
        json_begin_object(out, NULL);
        append_run(out, trial);
        json_real(out, "cost_s", comparison->criterion.kind ? trial->cost.value : NAN);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}

static void append_change(struct buffer *out, const struct comparison *comparison)
{
    static const char *const criteria[] = {NULL,    "share",  "length", "kernel", "scope",
                                           "steps", "tokens", "frames", "named"};
    struct change change = comparison->change;
    if (!comparison->criterion.kind) {
        json_null(out, "change");
        return;
    }
    json_begin_object(out, "change");
    json_string(out, "by", criteria[comparison->criterion.kind]);
    json_string(out, "name", comparison->criterion.name);
    json_real(out, "a_s", comparison->costs[SIDE_A]);
    json_real(out, "b_s", comparison->costs[SIDE_B]);
    json_rounded(out, "pct", change.percent);
    json_rounded(out, "low_pct", change.low);
    json_rounded(out, "high_pct", change.high);
    json_rounded(out, "needed_s", comparison->needed_s > 0 ? comparison->needed_s : NAN);
    json_real(out, "needed_runs", comparison->needed_runs ? (double)comparison->needed_runs : NAN);
    json_end_object(out);
}

static void append_frame(struct buffer *out, const char *key, const struct code_frame *frame)
{
    struct buffer function = {0};
    if (!frame) {
        json_null(out, key);
        return;
    }
    words_function(&function, frame);
    json_begin_object(out, key);
    json_string(out, "function", buffer_string(&function));
    json_string(out, "file", frame->file);
    json_real(out, "line", frame->line ? (double)frame->line : NAN);
    json_end_object(out);
    buffer_free(&function);
}

static void append_contributions(struct buffer *out, const struct comparison *comparison)
{
    static const char *const kinds[] = {"kernel", "gpu_work", "function", "scope", "cause"};
    struct buffer words = {0};
    json_begin_array(out, "contributions");
    for (size_t i = 0; i < contributions_told(comparison); i++) {
        const struct contribution *one = &comparison->contributions.items[i];
        const struct site *site = one->finding ? code_profile_site(&one->finding->code) : NULL;
        buffer_clear(&words);
        words_contribution(&words, comparison, one);
        json_begin_object(out, NULL);
        json_rounded(out, "points", one->points);
        json_string(out, "kind", kinds[one->kind]);
        json_string(out, "name", one->finding ? cause_name(one->finding->root_cause) : one->name);
        append_frame(out, "code", site ? &site->line->frame : one->frame);
        append_frame(out, "caller", one->caller);
        append_frame(out, "callee", one->callee);
        json_real(out, "a_s", one->seconds[SIDE_A]);
        json_real(out, "b_s", one->seconds[SIDE_B]);
        json_string(out, "summary", buffer_string(&words));
        json_end_object(out);
    }
    json_end_array(out);
    buffer_free(&words);
}

void compare_json(struct buffer *out, const struct comparison *comparison)
{
    static const char *const answers[] = {"faster", "same", NULL,     "uncertain",
                                          "slower", "hung", "failed", "hung"};
    struct buffer summary = {0};
    words_answer(&summary, comparison);
    json_begin_object(out, NULL);
    json_string(out, "answer",
                comparison_failed_row(comparison) ? "worse" : answers[comparison->answer]);
    json_string(out, "summary", buffer_string(&summary));
    buffer_free(&summary);
    append_change(out, comparison);
    append_contributions(out, comparison);
    append_side(out, comparison, SIDE_A);
    append_side(out, comparison, SIDE_B);
    json_value(out, "threshold", comparison->gate.threshold);
    json_unsigned(out, "failures", comparison->failures);
    for (enum difference_group group = 0; group < GROUP_COUNT; group++) {
        json_begin_array(out, difference_groups[group]);
        ARRAY_EACH (difference, &comparison->differences) {
            if (difference->group != group)
                continue;
            json_begin_object(out, NULL);
            json_string(out, "name", difference->name);
            json_string(out, "measure", difference->measure);
            json_value(out, "a", difference->before);
            json_value(out, "b", difference->after);
            json_value(out, difference->is_in_points ? "change_points" : "change_pct",
                       difference->change);
            json_value(out, "noise_pct", difference->noise);
            json_string(out, "outcome", difference_outcomes[difference->outcome]);
            json_boolean(out, "fails", difference->fails);
            json_end_object(out);
        }
        json_end_array(out);
    }
    buffer_text(out, "}\n");
}
