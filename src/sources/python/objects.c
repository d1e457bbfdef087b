#include "sources/python/objects.h"

#include "base/text.h"
#include "model/stacks/stack.h"
#include "sources/stacks/remote.h"

enum {
    STRING_HEADER_LIMIT = 56,
    ATTRIBUTE_LIMIT = 64, /* that are looked through */
};

/* By its name, since a stripped program need not have the symbols. */
bool python_is_type(struct python_heap *heap, uint64_t type_address, enum python_type type)
{
    static const char *const names[PYTHON_TYPE_COUNT] = {"code", "str"};
    char name[8];
    size_t size = strlen(names[type]) + 1;
    if (!heap->types[type] &&
        remote_read(heap->pid, remote_word(heap->pid, type_address + heap->layout.type.name), name,
                    size) &&
        memcmp(name, names[type], size) == 0)
        heap->types[type] = type_address;
    return heap->types[type] && type_address == heap->types[type];
}

bool python_string_find(struct python_heap *heap, uint64_t address, struct python_string *string)
{
    const struct python_layout *layout = &heap->layout;
    uint64_t header[STRING_HEADER_LIMIT / 8];
    if (!remote_read(heap->pid, address, header, (size_t)layout->string.state + 8) ||
        !python_is_type(heap, header[layout->object.type / 8], PYTHON_STRING))
        return false;
    /*
     * Past the bits that say whether it is interned: its width, and whether it is compact and
     * ASCII.
     */
    uint64_t state = header[layout->string.state / 8] >>
                     (layout->is_free_threaded && layout->minor >= 14 ? 8 : 2);
    bool is_compact = state & 8, is_ascii = state & 16;
    *string = (struct python_string){
        address + (uint64_t)(is_ascii ? layout->string.ascii_data : layout->string.compact_data),
        header[layout->string.length / 8], state & 7};
    return is_compact && (string->width == 1 || string->width == 2 || string->width == 4);
}

bool python_string_read(const struct python_heap *heap, struct python_string string, char *text,
                        size_t size)
{
    uint8_t bytes[4 * FILE_NAME_SIZE];
    size_t length = MIN(string.length, MIN(size, FILE_NAME_SIZE));
    if (!remote_read(heap->pid, string.data, bytes, length * string.width))
        return false;
    struct buffer out = {0};
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, bytes + i * string.width, string.width);
        bool is_valid =
            character > 0 && character <= 0x10ffff && (character < 0xd800 || character > 0xdfff);
        text_append_character(&out, is_valid ? character : 0xfffd);
    }
    text_copy(text, size, buffer_string(&out));
    buffer_free(&out);
    return true;
}

bool python_text(struct python_heap *heap, uint64_t address, char *text, size_t size)
{
    struct python_string string;
    return python_string_find(heap, address, &string) &&
           python_string_read(heap, string, text, size);
}

/*
 * Instances of a class share their keys, and each has an array of values; else the keys have them.
 */
struct attributes {
    uint64_t keys, values;
};

static struct attributes attributes_of(const struct python_heap *heap, uint64_t instance)
{
    const struct python_layout *layout = &heap->layout;
    int pid = heap->pid;
    uint64_t type = remote_word(pid, instance + layout->object.type), values = 0;
    uint64_t dict = remote_word(
        pid, layout->minor <= 10 ? instance + remote_word(pid, type + layout->type.dict_offset)
                                 : instance - layout->dict.before_instance);
    if (layout->minor == 11 && !dict)
        values = remote_word(pid, instance - layout->dict.before_instance - 8);
    else if (layout->minor == 12 && dict & 1)
        values = dict + 1;
    else if (layout->minor >= 13 && !dict)
        values = instance + layout->object.size;
    uint64_t keys =
        remote_word(pid, values ? type + layout->type.cached_keys : dict + layout->dict.keys);
    values = values ? values : remote_word(pid, dict + layout->dict.values);
    return (struct attributes){keys, values ? values + layout->dict.values_items : 0};
}

uint64_t python_attribute(struct python_heap *heap, uint64_t instance, const char *name)
{
    const struct python_layout *layout = &heap->layout;
    struct attributes attributes = attributes_of(heap, instance);
    uint64_t header[5];
    if (!remote_read(heap->pid, attributes.keys, header, sizeof header))
        return 0;
    const uint8_t *bytes = (const uint8_t *)header;
    /* A small dictionary has an index of one byte for each slot. An entry may start with a hash. */
    uint64_t index_size = layout->minor <= 10 ? header[layout->dict.keys_size / 8]
                                              : UINT64_C(1) << bytes[layout->dict.keys_size] % 32;
    bool has_hashes = layout->minor <= 10 || bytes[layout->dict.keys_kind] == 0;
    uint64_t entry = attributes.keys + layout->dict.keys_indices + index_size;
    for (uint64_t i = 0; i < MIN(header[layout->dict.keys_count / 8], ATTRIBUTE_LIMIT); i++) {
        char key[32];
        entry += has_hashes ? 8 : 0;
        if (python_text(heap, remote_word(heap->pid, entry), key, sizeof key) &&
            strcmp(key, name) == 0)
            return remote_word(heap->pid,
                               attributes.values ? attributes.values + 8 * i : entry + 8);
        entry += 16;
    }
    return 0;
}
