#include "views/json/job_json.h"

#include <math.h>

#include "base/json.h"
#include "base/text.h"
#include "views/job_words.h"
#include "views/json/finding_json.h"

static void append_numbers(struct buffer *out, const char *key, const number_list *numbers)
{
    json_begin_array(out, key);
    for (size_t i = 0; numbers && i < numbers->count; i++)
        json_integer(out, NULL, numbers->items[i]);
    json_end_array(out);
}

static void append_unless_zero(struct buffer *out, const char *key, int64_t number)
{
    json_real(out, key, number ? (double)number : NAN);
}

static void append_ending(struct buffer *out, struct ending ending, int xid)
{
    json_real(out, "exit_status", value_or_nan(ending.status));
    append_unless_zero(out, "signal", ending.signal);
    json_string(out, "oom", (const char *[]){NULL, "kernel", "cgroup"}[ending.oom]);
    append_unless_zero(out, "xid", xid);
}

static void append_group(struct buffer *out, const struct explanation *explanation,
                         const struct rank_group *rank_group)
{
    const struct place *place = &rank_group->place;
    struct buffer words = {0};
    json_begin_object(out, NULL);
    append_numbers(out, "ranks", &rank_group->ranks);
    json_string(out, "host", explanation_host(explanation, rank_group->host));
    json_boolean(out, "is_culprit", rank_group->is_culprit);
    json_string(out, "state", rank_state_name(rank_group->state));
    json_string(out, "collective", text_or_null(place->collective));
    json_string(out, "process_group", text_or_null(rank_group->process_group));
    json_real(out, "sequence", *rank_group->process_group ? (double)rank_group->sequence : NAN);
    if (*place->file) {
        json_begin_object(out, "code");
        json_string(out, "function", place->function);
        json_string(out, "file", place->file);
        append_unless_zero(out, "line", place->line);
        json_end_object(out);
    } else {
        json_null(out, "code");
    }
    append_ending(out, rank_group->ending, rank_group->xid);
    words_rank_state(&words, rank_group, rank_group->ranks.count > 1);
    json_string(out, "summary", buffer_string(&words));
    json_end_object(out);
    buffer_free(&words);
}

static void append_rank(struct buffer *out, const struct explanation *explanation,
                        const struct rank *rank)
{
    json_begin_object(out, NULL);
    json_integer(out, "rank", rank->id.number);
    json_string(out, "host", explanation_host(explanation, rank->recording));
    append_unless_zero(out, "pid", rank->who.pid);
    json_real(out, "gpu_index", rank->gpu >= 0 ? (double)rank->gpu : NAN);
    json_rounded(out, "late_s", rank->lag_s);
    json_rounded(out, "waited_s", rank->waited_s);
    append_ending(out, rank->ending, rank->xid);
    json_end_object(out);
}

static void append_job(struct buffer *out, const struct explanation *explanation,
                       const struct job *job)
{
    struct buffer words = {0};
    json_begin_object(out, NULL);
    json_string(out, "id", text_or_null(job->name));
    json_string(out, "launcher", launcher_name(job->launcher));
    json_integer(out, "size", job->size);
    json_string(out, "trouble", trouble_name(job->trouble));
    append_numbers(out, "culprit_ranks", &job->culprits);
    json_string(out, "culprit_host", explanation_host(explanation, job->bad_host));
    if (job->trouble)
        words_trouble(&words, explanation, job);
    json_string(out, "summary", text_or_null(buffer_string(&words)));
    json_begin_array(out, "groups");
    ARRAY_EACH (rank_group, &job->groups)
        append_group(out, explanation, rank_group);
    json_end_array(out);
    json_begin_array(out, "ranks");
    ARRAY_EACH (rank, &job->ranks)
        append_rank(out, explanation, rank);
    json_end_array(out);
    json_end_object(out);
    buffer_free(&words);
}

void job_json_members(struct buffer *out, const struct explanation *explanation)
{
    const struct job *troubled = explanation_troubled_job(explanation);
    append_numbers(out, "culprit_ranks", troubled ? &troubled->culprits : NULL);
    json_begin_array(out, "jobs");
    ARRAY_EACH (job, &explanation->jobs)
        append_job(out, explanation, job);
    json_end_array(out);
}
