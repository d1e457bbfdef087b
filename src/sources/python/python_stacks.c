#include "sources/python/python_stacks.h"

#include "base/text.h"

enum {
    INTERPRETER_LIMIT = 16,
    TRIES = 3,
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C = 3, /* this and above: a frame that only marks where C called Python */
};

static void offer(const struct python_process *process, struct python_thread thread,
                  python_thread_taker *take, void *context)
{
    /* Where glibc and musl keep the id in a pthread_t, on x86-64 and on arm64. */
    static const uint64_t id_offsets[] = {0x2d0, 0xd0, 0x30, 0x20};
    const struct python_heap *heap = &process->heap;
    /* Python's own is missing before 3.11, and in some releases it is stale after a fork. */
    int native_id = heap->layout.thread.native_id;
    if (native_id &&
        take(context, (int)(remote_word(heap->pid, thread.state + native_id) & INT32_MAX), thread))
        return;
    for (size_t i = 0; i < COUNT_OF(id_offsets); i++)
        if (take(context, (int)(remote_word(heap->pid, thread.id + id_offsets[i]) & INT32_MAX),
                 thread))
            return;
}

void python_list_threads(const struct python_process *process, python_thread_taker *take,
                         void *context)
{
    const struct python_layout *layout = &process->heap.layout;
    int pid = process->heap.pid, threads = 0;
    uint64_t interpreter = remote_word(pid, process->runtime + layout->runtime.interpreters);
    for (int i = 0; interpreter && i < INTERPRETER_LIMIT; i++) {
        for (uint64_t state = remote_word(pid, interpreter + layout->interpreter.threads);
             state && threads++ < PYTHON_THREAD_LIMIT;
             state = remote_word(pid, state + layout->thread.next))
            offer(process,
                  (struct python_thread){state, interpreter,
                                         .id = remote_word(pid, state + layout->thread.id)},
                  take, context);
        interpreter = remote_word(pid, interpreter + layout->interpreter.next);
    }
}

static uint64_t word_at(struct remote_copy *copy, uint64_t address)
{
    return remote_copy_number(copy, address, 8);
}

/* From 3.14 on, a reference has flags in its lowest bits. */
static uint64_t reference_at(struct remote_copy *copy, uint64_t address)
{
    return word_at(copy, address) & ~UINT64_C(3);
}

/* With free threads, each but the first runs a copy of the bytecode. */
static uint64_t bytecode_of(const struct python_heap *heap, struct remote_copy *copy,
                            uint64_t frame, uint64_t code)
{
    const struct python_layout *layout = &heap->layout;
    uint64_t index = layout->frame.bytecode_index
                         ? remote_copy_number(copy, frame + layout->frame.bytecode_index, 4)
                         : 0;
    if (index == 0)
        return code + layout->code.bytecode;
    return word_at(copy, word_at(copy, code + layout->code.bytecode_copies) + 8 + 8 * index);
}

static struct frame_position position_of(const struct python_heap *heap, struct remote_copy *copy,
                                         uint64_t frame, bool is_innermost)
{
    const struct python_layout *layout = &heap->layout;
    uint64_t code = reference_at(copy, frame + layout->frame.code);
    uint64_t at = frame + layout->frame.instruction;
    int64_t offset = layout->minor <= 10
                         ? (int32_t)remote_copy_number(copy, at, 4) * (int64_t)(layout->minor - 8)
                         : (int64_t)(word_at(copy, at) - bytecode_of(heap, copy, frame, code));
    return (struct frame_position){code, offset, is_innermost};
}

static bool is_collecting(const struct python_process *process, const struct python_thread *thread,
                          struct remote_copy *copy)
{
    const struct python_layout *layout = &process->heap.layout;
    if (remote_copy_number(copy, thread->interpreter + layout->interpreter.collecting, 4) != 1)
        return false;
    uint64_t holder =
        layout->runtime.gil_holder ? process->runtime + layout->runtime.gil_holder
        : layout->interpreter.gil
            ? word_at(copy, thread->interpreter + layout->interpreter.gil) + layout->gil_holder
            : thread->interpreter + layout->interpreter.gil_holder;
    /* With free threads, the collector has stopped all the others. */
    return layout->is_free_threaded || word_at(copy, holder) == thread->state;
}

/* The frames outside it are those of the parent, as they were when it forked. */
static bool starts_forked_worker(const struct code_frame *frame)
{
    return frame->function[0] == '_' && strcmp(frame->function, "_bootstrap") == 0 &&
           text_ends_with(frame->file, "multiprocessing/process.py");
}

static void add_innermost(struct python_stack *stack, const struct instruction *instruction,
                          bool collects)
{
    if (collects)
        stack->frames[stack->depth++] = code_frame_of("collect", STACK_COLLECTOR, 0, false);
    else if (instruction->built_in)
        stack->frames[stack->depth++] =
            code_frame_of(instruction->built_in, STACK_BUILT_IN, 0, false);
}

/*
 * The thread goes on meanwhile, so a frame may have ended before it was copied, and its caller's
 * place may be another's. Such a frame is known by its state, or by standing at its return.
 */
static bool walk(struct python_process *process, uint64_t frame, bool collects, int64_t now_ns,
                 struct python_stack *stack)
{
    const struct python_layout *layout = &process->heap.layout;
    struct remote_copy *copy = &stack->copy;
    uint64_t state = 0;
    for (int steps = 0; frame && stack->depth < PYTHON_DEPTH_LIMIT;
         frame = word_at(copy, frame + layout->frame.previous)) {
        struct instruction instruction;
        state = remote_copy_number(copy, frame + layout->frame.state, 1);
        if (++steps > 2 * PYTHON_DEPTH_LIMIT || copy->has_failed ||
            (layout->minor <= 10 && state != (layout->minor == 9)))
            return false;
        if (layout->minor >= 12 && state >= OWNED_BY_C)
            continue;
        if (!code_cache_find(&process->codes, &process->heap,
                             position_of(&process->heap, copy, frame, stack->depth == 0), now_ns,
                             &instruction) ||
            (instruction.is_return && !collects))
            return false;
        /* From 3.13 on, a frame of that file checks what __init__ returns. */
        if (instruction.frame.file[0] == '_' && strcmp(instruction.frame.file, "__init__") == 0)
            continue;
        if (stack->depth == 0)
            add_innermost(stack, &instruction, collects);
        stack->frames[stack->depth++] = instruction.frame;
        stack->outermost_frame = frame;
        if (starts_forked_worker(&instruction.frame))
            return true;
    }
    if (frame)
        stack->frames[stack->depth++] = code_frame_of(STACK_GOES_ON, "", 0, false);
    /* A generator that has yielded has no caller any more. */
    return !copy->has_failed && (frame || layout->minor <= 10 || state != OWNED_BY_GENERATOR);
}

enum python_outcome python_read_stack(struct python_process *process, struct python_thread *thread,
                                      bool is_running, int64_t now_ns, struct python_stack *stack)
{
    const struct python_layout *layout = &process->heap.layout;
    struct remote_copy *copy = &stack->copy;
    code_cache_trim(&process->codes);
    for (int tries = 0; tries < TRIES; tries++) {
        stack->depth = 0;
        remote_copy_take(copy, process->heap.pid, &thread->pages);
        if (word_at(copy, thread->state + layout->thread.id) != thread->id || copy->has_failed)
            return PYTHON_THREAD_GONE;
        uint64_t frame = word_at(copy, thread->state + layout->thread.frame);
        if (layout->minor == 11 || layout->minor == 12)
            frame = word_at(copy, frame + layout->cframe_frame);
        bool collects = is_running && is_collecting(process, thread, copy);
        bool is_whole = walk(process, frame, collects, now_ns, stack);
        remote_copy_list(copy, &thread->pages);
        if (is_whole)
            return PYTHON_STACK_READ;
    }
    return PYTHON_STACK_TORN;
}

bool python_thread_name(struct python_process *process, const struct python_stack *stack,
                        char *name, size_t size)
{
    struct python_heap *heap = &process->heap;
    const struct code_frame *outermost = stack->depth ? &stack->frames[stack->depth - 1] : NULL;
    if (!outermost || strcmp(outermost->function, "_bootstrap") != 0 ||
        !text_ends_with(outermost->file, "/threading.py"))
        return false;
    uint64_t self =
        remote_word(heap->pid, stack->outermost_frame + heap->layout.frame.locals) & ~UINT64_C(3);
    return python_text(heap, python_attribute(heap, self, "_name"), name, size);
}
