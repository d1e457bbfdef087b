#include "recording/foreign/ftrace.h"

#include "base/scan.h"
#include "base/text.h"
#include "model/filter.h"

static const struct known_event {
    const char *name;
    enum driver_job_step step;
    bool is_amdgpus;
} known_events[] = {
    {"drm_sched_job_queue", DRIVER_JOB_QUEUED, false},
    {"drm_sched_job_add_dep", DRIVER_JOB_DEPENDS, false},
    {"drm_sched_job_unschedulable", DRIVER_JOB_BLOCKED, false},
    {"drm_sched_job_run", DRIVER_JOB_RUN, false},
    {"drm_sched_job_done", DRIVER_JOB_DONE, false},
    /* Their names before Linux 6.17. */
    {"drm_sched_job", DRIVER_JOB_QUEUED, false},
    {"drm_sched_job_wait_dep", DRIVER_JOB_BLOCKED, false},
    {"drm_run_job", DRIVER_JOB_RUN, false},
    {"drm_sched_process_job", DRIVER_JOB_DONE, false},
    {"amdgpu_cs_ioctl", DRIVER_JOB_QUEUED, true},
    {"amdgpu_sched_run_job", DRIVER_JOB_RUN, true},
    {"dma_fence_signaled", DRIVER_JOB_FENCE_SIGNALLED, false},
};

/* What follows "KEY=", where that begins a word; or NULL. */
static const char *field(const char *fields, const char *key)
{
    for (const char *at = fields; at && (at = strstr(at, key)); at++)
        if ((at == fields || at[-1] == ' ') && at[strlen(key)] == '=')
            return at + strlen(key) + 1;
    return NULL;
}

static uint64_t number_field(const char *fields, const char *key)
{
    const char *at = field(fields, key);
    uint64_t number;
    return at && scan_unsigned(&at, &number) ? number : 0;
}

static void copy_field(char *text, size_t size, const char *value)
{
    if (value)
        text_copy_span(text, size, value, strcspn(value, ","));
}

/* "fence=CONTEXT:NUMBER", "fence=ADDRESS", or fields of their own. */
static struct fence_id fence_in(const char *fields)
{
    struct fence_id fence = {number_field(fields, "context"),
                             number_field(fields, field(fields, "seq") ? "seq" : "seqno"), 0};
    const char *value = field(fields, "fence"), *at = value;
    if (value && value[strspn(value, "0123456789")] != ':')
        fence.address = strtoull(value, NULL, 16);
    else if (value &&
             (!scan_unsigned(&at, &fence.context) || (at++, !scan_unsigned(&at, &fence.number))))
        return (struct fence_id){0};
    return fence;
}

static bool is_known(struct fence_id fence)
{
    return fence.context || fence.number || fence.address;
}

static bool take_fields(struct driver_job_event *event, const char *fields)
{
    const char *ring = field(fields, "ring");
    copy_field(event->ring.name, sizeof event->ring.name,
               event->is_amdgpus ? field(fields, "timeline") : ring);
    copy_field(event->ring.device, sizeof event->ring.device, field(fields, "dev"));
    event->number_on_ring = number_field(fields, "id");
    event->fence = fence_in(fields);
    if (event->step == DRIVER_JOB_FENCE_SIGNALLED)
        return field(fields, "context") && field(fields, "seqno");
    if (event->step != DRIVER_JOB_DEPENDS && event->step != DRIVER_JOB_BLOCKED)
        return is_known(event->fence) && (event->step == DRIVER_JOB_DONE || *event->ring.name);
    event->awaited = fence_in(strstr(fields, " depends "));
    if (ring)
        event->fence = (struct fence_id){0};
    return strstr(fields, " depends ") && (ring || is_known(event->fence));
}

/* "NAME-TID", perhaps "(PID)", and then the bracket. */
static bool take_thread(struct thread_id *who, const char *line, const char *bracket)
{
    uint64_t pid = 0, tid;
    const char *end = bracket;
    while (end > line && end[-1] == ' ')
        end--;
    if (end > line && end[-1] == ')') {
        while (end > line && *--end != '(')
            continue;
        scan_unsigned(&(const char *){end + 1}, &pid);
    }
    while (end > line && end[-1] == ' ')
        end--;
    const char *digits = end;
    while (digits > line && is_digit(digits[-1]))
        digits--;
    if (digits == end || digits == line || digits[-1] != '-' ||
        !scan_unsigned(&(const char *){digits}, &tid) || tid > PID_LIMIT || pid > PID_LIMIT)
        return false;
    line += strspn(line, " \t");
    *who = (struct thread_id){(int)(pid ? pid : tid), (int)tid, ""};
    if (!text_starts_with(line, "<...>"))
        text_copy_span(who->name, sizeof who->name, line, (size_t)(digits - 1 - line));
    return true;
}

/* After "[CPU]": perhaps flags, and then "TIME: EVENT: FIELDS". */
static enum ftrace_line take_event(struct driver_job_event *event, const char *at)
{
    at += strspn(at, " ");
    size_t length = strcspn(at, " ");
    if (length > 0 && at[length - 1] != ':')
        at += length;
    const char *start = at;
    if (!scan_seconds(&at, &event->time_ns) || *at != ':')
        return scan_unsigned(&start, &(uint64_t){0}) && *start == ':' ? FTRACE_TICKS
                                                                      : FTRACE_NO_EVENT;
    at += 1 + strspn(at + 1, " ");
    length = strcspn(at, ":");
    for (const struct known_event *known = known_events;
         known < known_events + COUNT_OF(known_events); known++) {
        if (at[length] != ':' || strlen(known->name) != length ||
            memcmp(known->name, at, length) != 0)
            continue;
        event->step = known->step;
        event->is_amdgpus = known->is_amdgpus;
        return take_fields(event, at + length + 1) ? FTRACE_JOB_EVENT : FTRACE_DAMAGED;
    }
    return FTRACE_OTHER_EVENT;
}

enum ftrace_line ftrace_parse(const char *line, struct driver_job_event *event, uint64_t *lost)
{
    line += text_mark_length(line);
    /* A thread's name may have anything in it, so each bracket is tried. */
    for (const char *bracket = line; (bracket = strchr(bracket, '[')) && bracket - line < 128;
         bracket++) {
        const char *end = bracket + 1 + strspn(bracket + 1, "0123456789");
        *event = (struct driver_job_event){0};
        enum ftrace_line kind =
            end > bracket + 1 && *end == ']' && take_thread(&event->who, line, bracket)
                ? take_event(event, end + 1)
                : FTRACE_NO_EVENT;
        if (kind != FTRACE_NO_EVENT)
            return kind;
    }
    /* "CPU:2 [LOST 31 EVENTS]", or "CPU:2 [31 EVENTS DROPPED]" */
    const char *count =
        text_starts_with(line, "CPU:") && strstr(line, "EVENTS") ? strchr(line, '[') : NULL;
    if (!count)
        return FTRACE_NO_EVENT;
    count += strcspn(count, "0123456789");
    if (!scan_unsigned(&count, lost) || *lost > UINT32_MAX)
        *lost = 1;
    return FTRACE_LOSS;
}
