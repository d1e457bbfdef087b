#include "sources/python/layout.h"

#include <string.h>

#include "base/array.h"

/* tests/vendor/python_layout.c holds these against each version's headers. */
/* clang-format off */
static const struct python_layout layouts[] = {
    {9, .runtime = {32, 360}, .interpreter = {0, 8, .collecting = 816}, .thread = {8, 24, .id = 176},
     .frame = {24, 32, 104, 360, .state = 116}, .code = {112, 104, 64, 120, 40, 48, 0},
     .object = {8, 16, 32, 24}, .string = {16, 32, 48, 72}, .type = {24, 288, 864},
     .dict = {32, 40, .keys_size = 8, .keys_count = 32, .keys_indices = 40}},
    {10, .runtime = {32, 360}, .interpreter = {0, 8, .collecting = 816}, .thread = {8, 24, .id = 176},
     .frame = {24, 32, 96, 352, .state = 108}, .code = {112, 104, 64, 120, 40, 48, 0},
     .object = {8, 16, 32, 24}, .string = {16, 32, 48, 72}, .type = {24, 288, 872},
     .dict = {32, 40, .keys_size = 8, .keys_count = 32, .keys_indices = 40}},
    {11, .runtime = {40, 368}, .interpreter = {0, 16, .collecting = 848}, .thread = {8, 56, 152, 160},
     .cframe_frame = 8, .frame = {48, 32, 56, 72, .state = 69}, .code = {120, 112, 32, 136, 72, 184, 0},
     .object = {8, 16, 32, 24}, .string = {16, 32, 48, 72}, .type = {24, 288, 872},
     .dict = {32, 40, 24, 0, 9, 10, 24, 32}},
    {12, .runtime = {40, 0}, .interpreter = {0, 72, 312, .gil = 384}, .thread = {8, 56, 136, 144},
     .gil_holder = 8, .frame = {8, 0, 56, 72, .state = 70}, .code = {120, 112, 32, 136, 68, 192, 0},
     .object = {8, 16, 32, 24}, .string = {16, 32, 40, 56}, .type = {24, 288, 880},
     .dict = {32, 40, 24, 0, 9, 10, 24, 32}},

    /* These publish the rest. */
    {13, .code = {.names = 32}, .object = {8, 16, 32, 24}, .string = {16, 32, 40, 56},
     .type = {24, 288, 880}, .dict = {32, 40, 24, 8, 9, 10, 24, 32}},
    {13, true, .code = {.names = 48}, .object = {24, 32, 48, 40}, .string = {32, 48, 56, 72},
     .type = {40, 304, 896}, .dict = {48, 56, 8, 8, 9, 10, 24, 32}},
    {14, .code = {.names = 32}, .object = {8, 16, 32, 32}, .string = {16, 32, 40, 56},
     .type = {24, 288, 880}, .dict = {32, 40, 24, 8, 9, 10, 24, 32}},
    {14, true, .code = {.names = 48}, .object = {24, 32, 48, 48}, .string = {32, 48, 56, 72},
     .type = {40, 304, 896}, .dict = {48, 56, 8, 8, 9, 10, 24, 32}},
};
/* clang-format on */

/* Positions in _Py_DebugOffsets, in words. Each part of it starts with the size of its struct. */
enum {
    VERSION_WORD = 1,
    FREE_THREADED_WORD = 2,
    RUNTIME_PART = 3,
    INTERPRETER_PART = 6,
};

static const struct parts {
    int interpreter_gc, gil_holder; /* within the interpreter's */
    int thread, frame, code, gc;
} parts_by_version[] = {{4, 12, 19, 28, 34, 71}, {5, 13, 22, 31, 39, 81}};

const struct python_layout *python_layout_of(int minor, bool is_free_threaded)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].is_free_threaded == is_free_threaded)
            return &layouts[i];
    return NULL;
}

uint32_t python_published_version(const uint64_t words[DEBUG_OFFSETS_WORDS])
{
    return memcmp(words, "xdebugpy", sizeof *words) == 0 ? (uint32_t)words[VERSION_WORD] : 0;
}

struct publication {
    const uint64_t *words;
    bool is_sane;
};

static int field(struct publication *publication, int part, int position)
{
    uint64_t size = publication->words[part], offset = publication->words[part + position];
    bool is_sane = offset < size && size < 1 << 24;
    publication->is_sane &= is_sane;
    return is_sane ? (int)offset : 0;
}

bool python_layout_published(struct python_layout *layout,
                             const uint64_t words[DEBUG_OFFSETS_WORDS])
{
    uint32_t version = python_published_version(words);
    int minor = version >> 24 == 3 ? (int)(version >> 16 & 0xff) : 0;
    const struct python_layout *known = python_layout_of(minor, words[FREE_THREADED_WORD] != 0);
    /* Until the first release candidate, the offsets' own layout still changes. */
    if (!known || minor < 13 || (version & 0xf0) < 0xc0)
        return false;
    struct parts parts = parts_by_version[minor - 13];
    struct publication *from = &(struct publication){words, true};
    *layout = *known;
    layout->runtime.interpreters = field(from, RUNTIME_PART, 2);
    layout->interpreter.next = field(from, INTERPRETER_PART, 2);
    layout->interpreter.threads = field(from, INTERPRETER_PART, 3);
    layout->interpreter.collecting =
        field(from, INTERPRETER_PART, parts.interpreter_gc) + field(from, parts.gc, 1);
    layout->interpreter.gil_holder = field(from, INTERPRETER_PART, parts.gil_holder);
    layout->thread.next = field(from, parts.thread, 2);
    layout->thread.frame = field(from, parts.thread, 4);
    layout->thread.id = field(from, parts.thread, 5);
    layout->thread.native_id = field(from, parts.thread, 6);
    layout->frame.previous = field(from, parts.frame, 1);
    layout->frame.code = field(from, parts.frame, 2);
    layout->frame.instruction = field(from, parts.frame, 3);
    layout->frame.locals = field(from, parts.frame, 4);
    layout->frame.state = field(from, parts.frame, 5);
    layout->code.file = field(from, parts.code, 1);
    layout->code.name = field(from, parts.code, 2);
    layout->code.lines = field(from, parts.code, 4);
    layout->code.first_line = field(from, parts.code, 5);
    layout->code.bytecode = field(from, parts.code, 9);
    if (minor >= 14 && layout->is_free_threaded) {
        layout->frame.bytecode_index = field(from, parts.frame, 7);
        layout->code.bytecode_copies = field(from, parts.code, 10);
    }
    return from->is_sane;
}
