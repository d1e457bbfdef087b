#include "recording/read/freeze_reader.h"

#include "base/text.h"
#include "model/filter.h"

/* Some years, which keeps all sums from overflowing. */
static const int64_t longest_ns = INT64_MAX / 64;

static int64_t bounded(const struct json_value *object, const char *key, int64_t most)
{
    int64_t number = member_integer(object, key);
    return number < 0 || number > most ? 0 : number;
}

static int position_in(const char *const *names, int count, const char *name, int otherwise)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return otherwise;
}

static struct thread_id thread_of(const struct json_value *object)
{
    struct thread_id who = {(int)bounded(object, "pid", PID_LIMIT),
                            (int)bounded(object, "tid", PID_LIMIT), ""};
    TEXT_COPY(who.name, member_text(object, "name"));
    return who;
}

static enum wait_kind wait_of(const struct json_value *object)
{
    const char *word = member_text(object, "wait");
    struct thread_wait wait;
    return wait_scan(&word, &wait) ? wait.kind : WAIT_OTHER;
}

static char *stack_of(const struct json_value *object)
{
    struct buffer frames = {0};
    size_t depth = 0;
    MEMBER_EACH (frame, object, "stack") {
        char line[STACK_FRAME_LIMIT];
        if (depth++ > STACK_DEPTH_LIMIT || !json_is(frame, JSON_STRING))
            continue;
        TEXT_COPY(line, json_as_text(frame));
        buffer_text(&frames, frames.length ? "\n" : "");
        text_append_clean(&frames, line, '?', "");
    }
    char *stack = frames.length ? strdup(buffer_string(&frames)) : NULL;
    buffer_free(&frames);
    return stack;
}

static int descriptor_of(const struct json_value *object)
{
    int64_t fd = member_integer(object, "fd");
    return is_present(member_value(object, "fd")) && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
}

static void take_call(struct freeze *freeze, const struct json_value *call)
{
    TEXT_COPY(freeze->call, member_text(call, "name"));
    TEXT_COPY(freeze->operation, member_text(call, "operation"));
    TEXT_COPY(freeze->file, member_text(call, "file"));
    freeze->address = strtoull(member_text(call, "address"), NULL, 16);
    freeze->fd = descriptor_of(call);
    freeze->timeout_ns = is_present(member_value(call, "timeout_ns"))
                             ? MAX(member_integer(call, "timeout_ns"), TIMEOUT_NONE)
                             : TIMEOUT_UNKNOWN;
    freeze->is_deadline = member_is_true(call, "deadline");
    freeze->has_result = is_present(member_value(call, "result"));
    freeze->result = member_integer(call, "result");
}

static void take_others(struct freeze *freeze, const struct json_value *line)
{
    const struct json_value *holder = member_object(line, "holder");
    const struct json_value *waker = member_object(line, "waker");
    freeze->holder = thread_of(holder);
    freeze->holder_wait = wait_of(holder);
    freeze->holder_stack = stack_of(holder);
    freeze->waker_kind =
        position_in(waker_kind_names, WAKER_KIND_COUNT, member_text(waker, "kind"), WAKER_NONE);
    freeze->waker = thread_of(waker);
    freeze->waker_wait = wait_of(waker);
    freeze->waker_stack = stack_of(waker);
    TEXT_COPY(freeze->waker_call, member_text(waker, "syscall"));

    MEMBER_EACH (wake, line, "futex_wakes")
        if (freeze->wake_count < FREEZE_LIST_LIMIT)
            freeze->wakes[freeze->wake_count++] =
                (struct futex_wake){thread_of(wake), bounded(wake, "after_ns", longest_ns)};
    MEMBER_EACH (event, line, "epoll_events") {
        if (freeze->ready_count == FREEZE_LIST_LIMIT)
            break;
        struct ready_descriptor *ready = &freeze->ready[freeze->ready_count++];
        *ready = (struct ready_descriptor){descriptor_of(event),
                                           (uint32_t)member_integer(event, "events"),
                                           strtoull(member_text(event, "data"), NULL, 16), ""};
        TEXT_COPY(ready->file, member_text(event, "file"));
    }
}

static struct freeze_cover take_tally(struct stack_tally *tally, const struct json_value *object)
{
    MEMBER_EACH (item, object, "counts") {
        struct thread_id who = thread_of(item);
        char *stack = stack_of(item), call[CALL_NAME_SIZE];
        TEXT_COPY(call, member_text(item, "syscall"));
        if (bounded(item, "count", INT32_MAX))
            stack_tally_add(tally, &who, stack ? stack : call,
                            (uint64_t)member_integer(item, "count"));
        free(stack);
    }
    stack_tally_sort(tally);
    return (struct freeze_cover){bounded(object, "from_ns", longest_ns),
                                 bounded(object, "until_ns", longest_ns)};
}

struct freeze *freeze_from_json(const struct json_value *line)
{
    struct freeze read = {
        .who = thread_of(line),
        .start_ns = bounded(line, "start_ns", INT64_MAX / 2),
        .length_ns = bounded(line, "duration_ns", longest_ns),
        .queued_ns = bounded(line, "queued_ns", longest_ns),
        .began_earlier = member_is_true(line, "began_earlier"),
        .has_ended = member_is_true(line, "ended"),
        .is_final = strcmp(member_text(line, "type"), "freeze") == 0,
        .kind = position_in(freeze_kind_names, FREEZE_KIND_COUNT, member_text(line, "kind"),
                            FREEZE_CALL),
        .wait = wait_of(line),
        .lost = (uint64_t)bounded(line, "lost", INT64_MAX),
    };
    struct freeze *freeze =
        read.who.tid && read.start_ns && read.length_ns ? malloc(sizeof read) : NULL;
    if (!freeze)
        return NULL;
    *freeze = read;
    freeze->stack = stack_of(line);
    TEXT_COPY(freeze->wchan, member_text(line, "wchan"));
    take_call(freeze, member_object(line, "syscall"));
    take_others(freeze, line);
    freeze->sampled = take_tally(&freeze->samples, member_object(line, "samples"));
    freeze->hooked = take_tally(&freeze->calls, member_object(line, "syscalls"));
    return freeze;
}
