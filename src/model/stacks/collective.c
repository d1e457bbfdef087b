#include "model/stacks/collective.h"

#include <ctype.h>

#include "base/text.h"

enum {
    /*
     * A collective of the user's own may call helpers, but a frame further out is the training
     * loop.
     */
    OWN_FRAME_LIMIT = 4,
    LONGEST_OWN_NAME = 20,
};

/* Names are compared in lower case, and without underscores. */
static const char *const rendezvous[] = {
    "initprocessgroup", "destroyprocessgroup", "newgroup",     "rendezvous",
    "mpiinit",          "mpifinalize",         "ncclcomminit", NULL};
static const char *const collectives[] = {"allreduce", "allgather", "reducescatter",
                                          "alltoall",  "barrier",   NULL};
static const char *const own_collectives[] = {"broadcast",  "bcast",       "collective", "syncgrad",
                                              "reducegrad", "averagegrad", "exchange",   NULL};
static const char *const point_to_point[] = {"send", "recv", "receive", NULL};
static const char *const pipeline_files[] = {"/p2p_communication.py", "/pipe/p2p.py",
                                             "distributed/pipelining/schedules.py", NULL};
static const char *const libraries[] = {"libmpi", "libnccl", "librccl", "libgloo", NULL};

static void normalise(const char *function, char name[FUNCTION_NAME_SIZE])
{
    size_t length = 0;
    for (; *function && length + 1 < FUNCTION_NAME_SIZE; function++)
        if (*function != '_')
            name[length++] = (char)tolower((unsigned char)*function);
    name[length] = '\0';
}

static enum meeting meeting_of_library(const char *name)
{
    return text_has_any(name, rendezvous)       ? MEETING_RENDEZVOUS
           : text_has_any(name, point_to_point) ? MEETING_POINT_TO_POINT
                                                : MEETING_COLLECTIVE;
}

/* Only multiprocessing's Barrier has threading.py call its locks, but for a thread's own start. */
static bool is_process_barrier(const struct stack *level)
{
    const struct stack *caller = level->caller;
    return caller && text_ends_with(level->frame.file, "multiprocessing/synchronize.py") &&
           text_ends_with(caller->frame.file, "/threading.py") &&
           strcmp(caller->frame.function, "run") != 0;
}

static enum meeting meeting_of_frame(const struct stack *level, bool is_innermost)
{
    const struct code_frame *frame = &level->frame;
    char name[FUNCTION_NAME_SIZE];
    normalise(frame->function, name);
    if (level->author == AUTHOR_SYSTEM)
        return is_process_barrier(level) ? MEETING_COLLECTIVE : MEETING_NONE;
    if (level->author == AUTHOR_USER) {
        if (strlen(name) > LONGEST_OWN_NAME || text_starts_with(name, "train") ||
            text_starts_with(name, "run"))
            return MEETING_NONE;
        return text_has_any(name, rendezvous) ? MEETING_RENDEZVOUS
               : text_has_any(name, collectives) || text_has_any(name, own_collectives)
                   ? MEETING_COLLECTIVE
               : text_starts_with(name, "recv") || text_starts_with(name, "receive") ||
                       text_starts_with(name, "send")
                   ? MEETING_POINT_TO_POINT
                   : MEETING_NONE;
    }
    if (frame->is_native)
        return text_has_any(frame->file, libraries) ||
                       (strstr(name, "c10d") && strstr(name, "wait"))
                   ? meeting_of_library(name)
                   : MEETING_NONE;
    if (strstr(frame->file, "torch/distributed/distributed_c10d.py"))
        return *frame->function == '_' || text_starts_with(name, "get") ? MEETING_NONE
                                                                        : meeting_of_library(name);
    if (text_has_any(name, collectives))
        return MEETING_COLLECTIVE;
    if (is_innermost && text_has_any(frame->file, pipeline_files))
        return MEETING_POINT_TO_POINT;
    return is_innermost && strstr(frame->file, "torch/autograd/") && strstr(name, "backward")
               ? MEETING_BACKWARD
               : MEETING_NONE;
}

struct collective_call collective_call_of(const struct stack *stack)
{
    struct collective_call found = {0};
    bool is_innermost = true;
    int own_frames = 0;
    for (const struct stack *level = stack; level && own_frames < OWN_FRAME_LIMIT;
         level = level->caller) {
        enum meeting meeting = meeting_of_frame(level, is_innermost);
        /* A library knows what its call is, and the user's name for a helper of that says less. */
        bool is_settled =
            found.call && found.call->author != AUTHOR_USER && level->author == AUTHOR_USER;
        if (meeting && !is_settled &&
            !(meeting == MEETING_POINT_TO_POINT && found.meeting && level->author == AUTHOR_USER))
            found = (struct collective_call){meeting, level, NULL};
        own_frames += level->author == AUTHOR_USER;
        is_innermost &= level->frame.is_native || level->author == AUTHOR_SYSTEM;
    }
    const struct stack *outside = found.call && found.call->caller ? found.call->caller : stack;
    found.caller = outside ? stack_telling_frame(outside) : NULL;
    return found;
}

enum meeting meeting_while(enum meeting meeting, enum wait_kind kind, bool has_backward_thread)
{
    if (meeting != MEETING_BACKWARD)
        return meeting;
    return kind == WAIT_FUTEX && !has_backward_thread ? MEETING_COLLECTIVE : MEETING_NONE;
}
