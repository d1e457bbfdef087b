#include "sources/python/code_cache.h"

#include "base/clock.h"
#include "base/redact.h"
#include "base/text.h"
#include "sources/python/line_table.h"
#include "sources/stacks/remote.h"

enum {
    CODE_LIMIT = 2048,
    INSTRUCTION_LIMIT = 8192,
    HEADER_WORDS = 40,
    LINE_TABLE_LIMIT = 1 << 20,
    BYTECODE_LIMIT = 1 << 24,
    NAME_TAIL = 64, /* bytes of a name that are compared */
};

/* Code that has lasted is likely to go on, so it is checked after a quarter of its age, or this. */
static const int64_t longest_trust_ns = 2 * NS_PER_S;

/* All that tells a code object from the next one at its address. Its names may be at theirs too. */
struct identity {
    uint64_t type, name, file, lines, names, bytecode, size, first_line;
    uint8_t name_tail[NAME_TAIL], file_tail[NAME_TAIL];
};

struct python_code {
    uint64_t address;
    struct python_string name, file;
    struct identity identity;
    struct code_frame frame;
    char *names;  /* of that */
    int64_t size; /* of its bytecode */
    int64_t found_ns, checked_ns;
};

static struct remote_piece tail_of(struct python_string string, uint8_t tail[NAME_TAIL])
{
    /* With its terminator, so that a longer name differs. */
    size_t whole = (string.length + 1) * string.width, size = MIN(whole, NAME_TAIL);
    return (struct remote_piece){string.data + whole - size, tail, size};
}

static bool identify(const struct python_heap *heap, const struct python_code *code,
                     struct identity *identity)
{
    const struct python_layout *layout = &heap->layout;
    uint64_t header[HEADER_WORDS] = {0};
    size_t size = (size_t)MAX(layout->code.lines, layout->code.bytecode) + 8;
    *identity = (struct identity){0};
    struct remote_piece pieces[] = {{code->address, header, size},
                                    tail_of(code->name, identity->name_tail),
                                    tail_of(code->file, identity->file_tail)};
    int furthest = MAX(MAX(layout->code.name, layout->code.file), layout->code.first_line);
    if (size > sizeof header || (size_t)furthest >= size ||
        !remote_read_pieces(heap->pid, pieces, COUNT_OF(pieces)))
        return false;
    identity->type = header[layout->object.type / 8];
    identity->name = header[layout->code.name / 8];
    identity->file = header[layout->code.file / 8];
    identity->lines = header[layout->code.lines / 8];
    identity->names = header[layout->code.names / 8];
    memcpy(&identity->first_line, (char *)header + layout->code.first_line, sizeof(int32_t));
    if (layout->minor <= 10)
        identity->bytecode = header[layout->code.bytecode / 8];
    else
        identity->size = header[layout->object.size / 8];
    return true;
}

static bool is_unchanged(const struct python_heap *heap, struct python_code *code, int64_t now_ns)
{
    struct identity now;
    code->checked_ns = now_ns;
    return identify(heap, code, &now) && memcmp(&now, &code->identity, sizeof now) == 0;
}

/* The names count only if the code still has them afterwards: freed memory may hold any string. */
static bool read_code(struct python_heap *heap, struct python_code *code)
{
    const struct python_layout *layout = &heap->layout;
    struct identity first;
    char function[FUNCTION_NAME_SIZE], file[FILE_NAME_SIZE];
    if (!identify(heap, code, &first) || !python_is_type(heap, first.type, PYTHON_CODE) ||
        !python_string_find(heap, first.name, &code->name) ||
        !python_string_find(heap, first.file, &code->file) ||
        !identify(heap, code, &code->identity) ||
        !python_string_read(heap, code->name, function, sizeof function) ||
        !python_string_read(heap, code->file, file, sizeof file) ||
        memcmp(&first, &code->identity, offsetof(struct identity, name_tail)) != 0 ||
        !is_unchanged(heap, code, code->found_ns))
        return false;
    uint64_t size = layout->minor <= 10
                        ? remote_word(heap->pid, first.bytecode + layout->object.size)
                        : 2 * first.size;
    redact_address(file);
    size_t function_size = strlen(function) + 1, file_size = strlen(file) + 1;
    char *names = size <= BYTECODE_LIMIT ? malloc(function_size + file_size) : NULL;
    if (!names)
        return false;
    memcpy(names, function, function_size);
    memcpy(names + function_size, file, file_size);
    code->frame = code_frame_of(names, names + function_size, 0, false);
    code->names = names;
    code->size = (int64_t)size;
    return true;
}

static int line_of(const struct python_heap *heap, const struct python_code *code, int64_t offset)
{
    const struct python_layout *layout = &heap->layout;
    uint64_t address = code->identity.lines;
    uint64_t size = remote_word(heap->pid, address + layout->object.size);
    uint8_t *table = size <= LINE_TABLE_LIMIT ? malloc(size + 1) : NULL;
    int line = table && remote_read(heap->pid, address + layout->object.bytes_data, table, size)
                   ? python_line_at(layout->minor, table, size,
                                    (int)(code->identity.first_line & INT32_MAX), offset)
                   : 0;
    free(table);
    return line;
}

struct code_unit {
    uint8_t opcode, argument;
};

static struct code_unit unit_at(const struct python_heap *heap, const struct python_code *code,
                                int64_t offset)
{
    const struct python_layout *layout = &heap->layout;
    struct code_unit unit = {0};
    uint64_t start = layout->minor <= 10 ? code->identity.bytecode + layout->object.bytes_data
                                         : code->address + layout->code.bytecode;
    if (offset < 0 || !remote_read(heap->pid, start + (uint64_t)offset, &unit, sizeof unit))
        return (struct code_unit){0};
    return unit;
}

/* RETURN_VALUE and RETURN_CONST. */
static bool is_return(int minor, struct code_unit unit)
{
    return minor <= 12   ? unit.opcode == 83 || (minor == 12 && unit.opcode == 121)
           : minor == 13 ? unit.opcode == 36 || unit.opcode == 103
                         : unit.opcode == 35;
}

/*
 * A method that is written in C has no frame. But a call without arguments comes right after the
 * instruction that loads the method, `distance` bytes on, and that has its name.
 */
static const char *method_loaded(struct python_heap *heap, const struct python_code *code,
                                 int64_t offset, int distance)
{
    static const char *const waits[] = {"item",   "cpu",         "tolist",
                                        "finish", "synchronize", "block_until_ready"};
    const struct python_layout *layout = &heap->layout;
    struct code_unit load = unit_at(heap, code, offset - distance);
    bool has_flag = layout->minor >= 12;
    bool is_method = layout->minor <= 10 ? load.opcode == 160
                                         : load.opcode != 0 && (!has_flag || load.argument & 1);
    uint64_t index = load.argument >> has_flag, names = code->identity.names;
    char name[32];
    if (!is_method || index >= remote_word(heap->pid, names + layout->object.size) ||
        !python_text(heap, remote_word(heap->pid, names + layout->object.tuple_items + 8 * index),
                     name, sizeof name))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (strcmp(name, waits[i]) == 0)
            return waits[i];
    return NULL;
}

static struct instruction read_instruction(struct python_heap *heap, const struct python_code *code,
                                           struct frame_position position)
{
    int minor = heap->layout.minor;
    struct instruction instruction = {.frame = code->frame};
    instruction.frame.line = line_of(heap, code, position.offset);
    if (!position.is_innermost)
        return instruction;
    struct code_unit unit = unit_at(heap, code, position.offset);
    instruction.is_return = is_return(minor, unit);
    if (unit.argument != 0 || instruction.is_return)
        return instruction;
    /* The load has caches after it. In 3.11 either of two instructions may make the call. */
    instruction.built_in = method_loaded(heap, code, position.offset,
                                         minor <= 10   ? 2
                                         : minor == 11 ? 22
                                                       : 20);
    if (minor == 11 && !instruction.built_in)
        instruction.built_in = method_loaded(heap, code, position.offset, 26);
    return instruction;
}

static uint64_t place_of(size_t code_position, struct frame_position position)
{
    return (uint64_t)code_position << 32 | (uint64_t)(position.offset + 2) << 1 |
           position.is_innermost;
}

/* One that has replaced another gets a position of its own, so the old one's lines are not its. */
static size_t find_code(struct code_cache *cache, struct python_heap *heap,
                        struct frame_position position, int64_t now_ns)
{
    size_t known = idmap_get(&cache->code_by_address, position.code);
    if (known != IDMAP_NONE) {
        struct python_code *code = &cache->codes.items[known];
        bool is_trusted =
            !position.is_innermost &&
            now_ns - code->checked_ns < MIN((now_ns - code->found_ns) / 4, longest_trust_ns) &&
            idmap_has(&cache->instruction_by_place, place_of(known, position));
        if (is_trusted || is_unchanged(heap, code, now_ns))
            return known;
        code->found_ns = INT64_MAX / 2;
    }
    struct python_code code = {position.code, .found_ns = now_ns};
    if (!read_code(heap, &code))
        return IDMAP_NONE;
    if (!ARRAY_ADD(&cache->codes, code)) {
        free(code.names);
        return IDMAP_NONE;
    }
    idmap_put(&cache->code_by_address, code.address, cache->codes.count - 1);
    return cache->codes.count - 1;
}

bool code_cache_find(struct code_cache *cache, struct python_heap *heap,
                     struct frame_position position, int64_t now_ns,
                     struct instruction *instruction)
{
    bool is_sane = position.offset >= -2 && position.offset < BYTECODE_LIMIT;
    size_t code = is_sane ? find_code(cache, heap, position, now_ns) : IDMAP_NONE;
    if (code == IDMAP_NONE || position.offset >= cache->codes.items[code].size)
        return false;
    size_t known = idmap_get(&cache->instruction_by_place, place_of(code, position));
    if (known != IDMAP_NONE) {
        *instruction = cache->instructions.items[known];
        return true;
    }
    *instruction = read_instruction(heap, &cache->codes.items[code], position);
    if (ARRAY_ADD(&cache->instructions, *instruction))
        idmap_put(&cache->instruction_by_place, place_of(code, position),
                  cache->instructions.count - 1);
    return true;
}

void code_cache_trim(struct code_cache *cache)
{
    if (cache->codes.count > CODE_LIMIT || cache->instructions.count > INSTRUCTION_LIMIT)
        code_cache_free(cache);
}

void code_cache_free(struct code_cache *cache)
{
    ARRAY_EACH (code, &cache->codes)
        free(code->names);
    ARRAY_FREE(&cache->codes);
    ARRAY_FREE(&cache->instructions);
    idmap_free(&cache->code_by_address);
    idmap_free(&cache->instruction_by_place);
}
