#include "sources/kernel/driver_jobs/job_records.h"

#include "base/text.h"
#include "sources/kernel/bpf/jobs_abi.h"
#include "sources/kernel/driver_jobs/driver_calls.h"

static struct fence_id fence_of(struct fence_numbers numbers)
{
    return (struct fence_id){numbers.context, numbers.number, 0};
}

static struct thread_id thread_of(const struct submitter *submitter)
{
    struct thread_id who = {(int)submitter->pid, (int)submitter->tid, ""};
    memcpy(who.name, submitter->name, sizeof who.name - 1);
    return who;
}

static void take_queued(const struct driver_job_sink *sink, const struct queued_record *record,
                        struct driver_job_event *event)
{
    event->step = DRIVER_JOB_QUEUED;
    event->ends_by_fence = record->head.flags & DRIVER_JOB_RECORD_ENDS_BY_FENCE;
    event->who = thread_of(&record->who);
    event->ring_address = record->ring_address;
    event->request_ns = (int64_t)record->request_ns;
    event->memory_ns = sink->times_memory ? (int64_t)record->memory_ns : -1;
    /* The kernel ends both, and leaves them empty if it cannot read them. */
    memcpy(event->ring.device, record->device, sizeof event->ring.device);
    memcpy(event->ring.name, record->ring, sizeof event->ring.name);
    if (!*record->ring)
        TEXT_COPY(event->ring.name, "?");
}

static void take_dependency(const struct driver_job_sink *sink,
                            const struct dependency_record *record, struct driver_job_event *event)
{
    event->step = DRIVER_JOB_BLOCKED;
    event->awaited = fence_of(record->awaited);
    if (record->head.time_ns)
        sink->take_event(&(struct driver_job_event){.step = DRIVER_JOB_FENCE_SIGNALLED,
                                                    .time_ns = (int64_t)record->head.time_ns,
                                                    .fence = event->awaited},
                         sink->context);
}

static void take_call(const struct driver_job_sink *sink, const struct call_record *record)
{
    struct driver_call call = {
        {thread_of(&record->who), driver_call_name(record->driver, record->command)},
        (int64_t)record->head.time_ns,
        (int64_t)record->length_ns};
    sink->take_call(&call, sink->context);
}

void driver_job_record_decode(const struct driver_job_sink *sink, const void *record)
{
    static const enum driver_job_step steps[] = {[DRIVER_JOB_RECORD_READY] = DRIVER_JOB_READY,
                                                 [DRIVER_JOB_RECORD_RUN] = DRIVER_JOB_RUN,
                                                 [DRIVER_JOB_RECORD_DONE] = DRIVER_JOB_DONE,
                                                 [DRIVER_JOB_RECORD_SIGNALLED] =
                                                     DRIVER_JOB_FENCE_SIGNALLED};
    const struct driver_job_record *head = record;
    struct driver_job_event event = {.step = steps[head->type],
                                     .has_failed = head->flags & DRIVER_JOB_RECORD_HAS_FAILED,
                                     .time_ns = (int64_t)head->time_ns,
                                     .fence = fence_of(head->fence)};
    if (head->type == DRIVER_JOB_RECORD_QUEUED)
        take_queued(sink, record, &event);
    if (head->type == DRIVER_JOB_RECORD_DEPENDENCY)
        take_dependency(sink, record, &event);
    if (head->type == DRIVER_JOB_RECORD_CALL)
        take_call(sink, record);
    else
        sink->take_event(&event, sink->context);
}
