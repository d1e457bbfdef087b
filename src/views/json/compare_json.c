#include "views/json/compare_json.h"

#include "base/json.h"
#include "views/verdict.h"

static void json_value(struct buffer *out, const char *key, struct value value)
{
    json_real(out, key, value_or_nan(value));
}

static void json_side(struct buffer *out, const char *key, const struct explained *explained)
{
    struct buffer verdict = {0};
    words_verdict(&verdict, &explained->explanation);
    json_begin_object(out, key);
    json_string(out, "recording", explained->name);
    json_string(out, "status", status_name(explained->explanation.status));
    json_real(out, "duration_s", explained->explanation.duration_s);
    json_real(out, "idle_s", explained->explanation.idle_s);
    json_string(out, "incomplete", words_wholeness(explained->explanation.wholeness));
    json_string(out, "verdict", buffer_string(&verdict));
    json_end_object(out);
    buffer_free(&verdict);
}

void compare_json(struct buffer *out, const struct comparison *comparison)
{
    json_begin_object(out, NULL);
    json_side(out, "a", comparison->before);
    json_side(out, "b", comparison->after);
    json_value(out, "threshold", comparison->threshold);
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
            json_string(out, "outcome", difference_outcomes[difference->outcome]);
            json_boolean(out, "fails", comparison_fails(comparison, difference));
            json_end_object(out);
        }
        json_end_array(out);
    }
    buffer_text(out, "}\n");
}
