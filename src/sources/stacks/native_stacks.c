#include "sources/stacks/native_stacks.h"

#include <errno.h>

#include "base/text.h"
#include "model/stacks/stack.h"
#include "sources/stacks/frame_pointer.h"
#include "sources/stacks/remote.h"

enum {
    BENEATH_PYTHON_LIMIT = 40
};

static struct address_space *space_of(struct native_stacks *stacks, int pid, int tid)
{
    struct kept_space *chosen = stacks->spaces;
    for (struct kept_space *kept = chosen; kept < stacks->spaces + SPACE_LIMIT; kept++)
        if (chosen->space.pid != pid && (kept->space.pid == pid || kept->used < chosen->used))
            chosen = kept;
    if (chosen->space.pid != pid) {
        address_space_close(&chosen->space);
        chosen->space = (struct address_space){.procfs = stacks->procfs, .pid = pid};
    }
    chosen->used = ++stacks->uses;
    chosen->space.tid = tid;
    return &chosen->space;
}

static bool copy_running(struct native_stacks *stacks, struct native_thread thread,
                         struct stack_copy *copy)
{
    struct kept_snapshot *chosen = stacks->snapshots;
    for (struct kept_snapshot *kept = chosen; kept < stacks->snapshots + SNAPSHOT_LIMIT; kept++)
        if (chosen->tid != thread.tid && (kept->tid == thread.tid || kept->used < chosen->used))
            chosen = kept;
    if (chosen->tid != thread.tid) {
        perf_snapshot_close(&chosen->snapshot);
        int failure = perf_snapshot_open(&chosen->snapshot, thread.tid);
        stacks->is_perf_refused = failure && failure != ESRCH && failure != ENOMEM &&
                                  failure != EMFILE && failure != EBUSY;
        chosen->tid = failure ? 0 : thread.tid;
    }
    chosen->used = ++stacks->uses;
    return chosen->tid && perf_snapshot_take(&chosen->snapshot, copy, stacks->bytes);
}

static bool copy_blocked(struct native_stacks *stacks, struct native_thread thread,
                         struct stack_copy *copy)
{
    stack_copy_begin(copy, thread.stack_pointer, thread.instruction);
    copy->bytes = stacks->bytes;
    copy->size =
        remote_read_some(thread.tid, thread.stack_pointer, stacks->bytes, sizeof stacks->bytes);
    return copy->size > 0 && thread.instruction > 0;
}

static bool is_users(const char *file)
{
    return author_of(&(struct code_frame){"", file, .line = 1, .is_native = true}) == AUTHOR_USER;
}

static void add_frame(struct native_stacks *stacks, const char *function, const char *file,
                      int line)
{
    if (stacks->depth == STACK_DEPTH_LIMIT)
        return;
    char *symbol = stacks->symbols[stacks->depth];
    text_copy(symbol, FUNCTION_NAME_SIZE, *function ? function : "?");
    stacks->frames[stacks->depth++] = code_frame_of(symbol, file, line, true);
}

static void add_frames_at(struct native_stacks *stacks, struct code_address place, uint64_t address)
{
    struct code_file *file = place.file;
    const struct source_line *source = file && file->module && is_users(file->path)
                                           ? source_lines_at(&file->lines, file->module, address)
                                           : NULL;
    for (; source && source->function; source++)
        if (source->file && source->line > 0)
            add_frame(stacks, source->function, source->file, source->line);
    if (source && source->file && source->line > 0)
        add_frame(stacks, place.symbol, source->file, source->line);
    else
        add_frame(stacks, place.symbol, file ? file->path : "", 0);
}

static bool is_interpreter_loop(const char *symbol)
{
    return text_starts_with(symbol, "_PyEval_EvalFrame") || text_starts_with(symbol, "_TAIL_CALL_");
}

static void name_frames(struct native_stacks *stacks, const struct address_space *space,
                        struct native_thread thread, const struct unwound *unwound)
{
    const struct code_file *nameless_file = NULL;
    for (size_t i = 0; i < unwound->depth; i++) {
        uint64_t address = unwound->addresses[i];
        struct code_address place = address_space_locate(space, address);
        bool is_interpreter = address >= thread.python_start && address < thread.python_end;
        if (is_interpreter && is_interpreter_loop(place.symbol))
            return;
        /* Of several frames in a row that have no name, one says as much. */
        bool is_repeated = !*place.symbol && i > 0 && place.file == nameless_file;
        nameless_file = *place.symbol ? NULL : place.file;
        if (is_interpreter || (is_repeated && place.file))
            continue;
        add_frames_at(stacks, place, address);
    }
    if (unwound->is_cut && !thread.python_end)
        stacks->frames[stacks->depth++] = code_frame_of(STACK_GOES_ON, "", 0, true);
}

bool native_stacks_copy(struct native_stacks *stacks, struct native_thread thread,
                        struct stack_copy *copy)
{
    return thread.stack_pointer ? copy_blocked(stacks, thread, copy)
                                : !stacks->is_perf_refused && copy_running(stacks, thread, copy);
}

bool native_stacks_unwind(struct native_stacks *stacks, struct native_thread thread,
                          struct stack_copy *copy)
{
    struct unwound unwound;
    size_t depth_limit = thread.python_end ? BENEATH_PYTHON_LIMIT : STACK_DEPTH_LIMIT;
    stacks->depth = 0;
    struct address_space *space = space_of(stacks, thread.pid, thread.tid);
    space->frugality = thread.python_end ? FRUGAL_WITH_ALL : FRUGAL_WITH_RUNTIMES;
    if (!unwind(space, copy, depth_limit, &unwound))
        return false;
    /* A library that was loaded lately may be anywhere on the stack. */
    if (!address_space_file(space, unwound.addresses[unwound.depth - 1]) &&
        address_space_refresh_if_due(space) && !unwind(space, copy, depth_limit, &unwound))
        return false;
    if (thread.stack_pointer)
        frame_pointer_recover(space, copy, depth_limit, &unwound);
    stacks->ends_in_unknown_code = !address_space_file(space, unwound.addresses[unwound.depth - 1]);
    name_frames(stacks, space, thread, &unwound);
    return true;
}

bool native_stacks_are_open(const struct native_stacks *stacks, int pid)
{
    for (size_t i = 0; i < SPACE_LIMIT; i++)
        if (stacks->spaces[i].space.pid == pid)
            return true;
    return false;
}

void native_stacks_forget(struct native_stacks *stacks, int pid)
{
    for (struct kept_space *kept = stacks->spaces; kept < stacks->spaces + SPACE_LIMIT; kept++) {
        if (kept->space.pid != pid)
            continue;
        address_space_close(&kept->space);
        kept->used = 0;
    }
}

void native_stacks_close(struct native_stacks *stacks)
{
    for (size_t i = 0; i < SPACE_LIMIT; i++)
        address_space_close(&stacks->spaces[i].space);
    for (size_t i = 0; i < SNAPSHOT_LIMIT; i++)
        perf_snapshot_close(&stacks->snapshots[i].snapshot);
}
