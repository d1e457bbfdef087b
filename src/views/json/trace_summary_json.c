#include "views/json/trace_summary_json.h"

#include "base/json.h"
#include "views/json/finding_json.h"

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

void trace_summary_json(struct buffer *out, const struct explanation *explanation)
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
