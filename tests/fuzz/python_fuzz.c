/* Input is the memory of an interpreter, at a fixed address of our own, whose stacks are read. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "sources/python/line_table.h"
#include "sources/python/python_stacks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Low in the address space, where the sanitizers keep nothing. */
enum {
    BASE = 0x10000000,
    SIZE = 1 << 15,
    INTERPRETER = 0x1000,
    THREAD = 0x3000,
    C_FRAME = 0x3100,
    FRAMES = 0x3200, /* two, this far apart */
    FRAME_SIZE = 0x200,
    CODE = 0x3600,
    CODE_TYPE = 0x3800,
    STRING_TYPE = 0x3840,
    TYPE_NAMES = 0x3880,
    NAME = 0x3900,
    FILE_NAME = 0x3980,
    BYTES = 0x3a00,
    END = 0x3c00,
};

static uint8_t *memory;

static void put_word(size_t offset, uint64_t word)
{
    memcpy(memory + offset % (SIZE - 8), &word, sizeof word);
}

static void put_string(const struct python_layout *layout, size_t at, const char *text)
{
    put_word(at + layout->object.type, BASE + STRING_TYPE);
    put_word(at + layout->string.length, strlen(text));
    put_word(at + layout->string.state,
             25U << (layout->is_free_threaded && layout->minor >= 14 ? 8 : 2));
    memcpy(memory + at + layout->string.ascii_data, text, strlen(text) + 1);
}

/* Random bytes would never be a stack, so they only damage one that is whole. */
static void lay_out(const struct python_layout *layout)
{
    bool has_c_frame = layout->minor == 11 || layout->minor == 12;
    memset(memory, 0, SIZE);
    put_word(layout->runtime.interpreters, BASE + INTERPRETER);
    put_word(INTERPRETER + layout->interpreter.threads, BASE + THREAD);
    put_word(THREAD + layout->thread.frame, BASE + (has_c_frame ? C_FRAME : FRAMES));
    put_word(C_FRAME + layout->cframe_frame, BASE + FRAMES);
    put_word(FRAMES + layout->frame.previous, BASE + FRAMES + FRAME_SIZE);
    for (size_t frame = FRAMES; frame < CODE; frame += FRAME_SIZE) {
        put_word(frame + layout->frame.code, BASE + CODE);
        put_word(frame + layout->frame.locals, BASE + BYTES + 64);
        put_word(frame + layout->frame.instruction,
                 layout->minor <= 10 ? 30 : BASE + CODE + layout->code.bytecode + 30);
        memory[frame + layout->frame.state] = layout->minor == 9;
    }
    put_word(CODE + layout->object.size, 40);
    put_word(CODE + layout->object.type, BASE + CODE_TYPE);
    put_word(CODE + layout->code.name, BASE + NAME);
    put_word(CODE + layout->code.file, BASE + FILE_NAME);
    put_word(CODE + layout->code.lines, BASE + BYTES);
    put_word(CODE + layout->code.names, BASE + BYTES);
    put_word(CODE + layout->code.bytecode, layout->minor <= 10 ? BASE + BYTES : 0);
    put_word(BYTES + layout->object.size, 80);
    put_word(CODE_TYPE + layout->type.name, BASE + TYPE_NAMES);
    put_word(STRING_TYPE + layout->type.name, BASE + TYPE_NAMES + 5);
    memcpy(memory + TYPE_NAMES, "code\0str", 9);
    put_string(layout, NAME, "_bootstrap");
    put_string(layout, FILE_NAME, "/threading.py");
}

/* The offsets that the newer versions publish may be anything too. */
static struct python_layout layout_for(const uint8_t *data, size_t size)
{
    struct python_layout layout = *python_layout_of(OLDEST_PYTHON + data[0] % 4, false);
    uint64_t words[DEBUG_OFFSETS_WORDS] = {0, 0x030d00f0 + (data[0] & 8 ? 0x10000 : 0),
                                           data[0] & 16};
    memcpy(words, "xdebugpy", 8);
    for (size_t i = 3; i < COUNT_OF(words); i++)
        words[i] = i < size ? data[i] * (data[0] & 32 ? 1U : 8U) : 0;
    const size_t sizes[] = {3, 6, 19, 22, 28, 31, 34, 39, 71, 81};
    for (size_t i = 0; i < COUNT_OF(sizes) && data[0] & 64; i++)
        words[sizes[i]] = 2048;
    struct python_layout published;
    return data[0] & 4 && python_layout_published(&published, words) ? published : layout;
}

static bool take(void *context, int tid, struct python_thread thread)
{
    (void)tid;
    *(struct python_thread *)context = thread;
    return true;
}

static size_t read_stack(struct python_process *process, int64_t now_ns)
{
    static struct python_stack stack;
    static struct python_thread thread;
    struct stack_table table = {0};
    char name[64] = "";
    thread = (struct python_thread){0};
    python_list_threads(process, take, &thread);
    if (!thread.state ||
        python_read_stack(process, &thread, true, now_ns, &stack) != PYTHON_STACK_READ)
        return 0;
    python_thread_name(process, &stack, name, sizeof name);
    for (const struct stack *level = stack_table_add(&table, stack.frames, stack.depth); level;
         level = level->caller)
        if (!text_is_valid(level->frame.function) || !text_is_valid(level->frame.file) ||
            !text_is_valid(name) || level->frame.line < 0)
            abort();
    stack_table_free(&table);
    return stack.depth;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!memory)
        memory =
            mmap((void *)BASE, SIZE, PROT_READ | PROT_WRITE, /* NOLINT(performance-no-int-to-ptr) */
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (size == 0)
        return 0;
    struct python_process process = {.heap = {.pid = getpid(), .layout = layout_for(data, size)},
                                     .runtime = BASE};
    lay_out(&process.heap.layout);
    if (read_stack(&process, 1) != 2 && process.heap.layout.minor <= 12)
        abort();
    /* Each four bytes change a word to a pointer, or a byte to any value. */
    for (size_t i = 1; i + 4 <= size; i += 4) {
        size_t at = THREAD + (size_t)(data[i] | data[i + 1] << 8) % (END - THREAD);
        if (data[i + 2] & 128)
            put_word(at / 8 * 8,
                     BASE + THREAD + 8 * (size_t)((data[i + 2] & 1) << 8 | data[i + 3]));
        else
            memory[at] = data[i + 3];
    }
    read_stack(&process, 2);
    code_cache_free(&process.codes);
    python_line_at(OLDEST_PYTHON + data[0] % 3, data, size, 1, data[size - 1]);
    return 0;
}
