#include "recording/foreign/pickle.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/idmap.h"
#include "base/translate.h"

enum {
    CONTAINER_LIMIT = 1 << 20,
    OPCODE_LIMIT = 1 << 24,
    KEY_LIMIT = 1024,
};

/* As Python's pickletools names them. */
enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8a,
    SHORT_BINUNICODE = 0x8c,
    MEMOIZE = 0x94,
    FRAME = 0x95,
};

/* One that is in another can take nothing more, so that none comes to hold itself. */
struct container {
    struct json_value value, *last;
    bool is_sealed;
};

struct item {
    struct json_value value; /* of a container, only the type */
    size_t container;        /* its position, plus one; 0 for a plain value */
};

struct unpickler {
    struct json_document *document;
    unsigned char *at, *end;
    ARRAY(struct item) stack, memo;
    ARRAY(size_t) marks;
    ARRAY(struct container) containers;
    struct idmap memo_by_number;
    const char *problem; /* marked with N_ */
};

static const char *const malformed = N_("it is no sound pickle");
static const char *const too_large = N_("it holds more than any dump does");

static bool fail(struct unpickler *reader, const char *problem)
{
    reader->problem = reader->problem ? reader->problem : problem;
    return false;
}

/* NULL past the end. */
static unsigned char *take_bytes(struct unpickler *reader, uint64_t count)
{
    if (count > (uint64_t)(reader->end - reader->at)) {
        fail(reader, N_("it was cut short"));
        return NULL;
    }
    reader->at += count;
    return reader->at - count;
}

/* Little-endian. One that is wider than 64 bits keeps the lowest. */
static uint64_t take_number(struct unpickler *reader, size_t size, bool is_signed)
{
    const unsigned char *bytes = take_bytes(reader, size);
    uint64_t number = bytes && size > 0 && is_signed && bytes[size - 1] >> 7 ? UINT64_MAX : 0;
    for (size_t i = size; bytes && i-- > 0;)
        number = number << 8 | bytes[i];
    return number;
}

static bool push(struct unpickler *reader, struct item item)
{
    return (reader->stack.count < CONTAINER_LIMIT && ARRAY_ADD(&reader->stack, item)) ||
           fail(reader, too_large);
}

static bool push_value(struct unpickler *reader, enum json_kind type, char *text, size_t length)
{
    return push(reader, (struct item){
                            {.text = text, .length = (uint32_t)length, .type = (uint8_t)type}, 0});
}

/* JSON's numbers are digits, which get the room of one more value. */
static bool push_integer(struct unpickler *reader, size_t size, bool is_signed)
{
    int64_t number = (int64_t)take_number(reader, size, is_signed);
    struct json_value *room = json_document_add(reader->document);
    return room ? push_value(reader, JSON_INTEGER, (char *)room,
                             (size_t)snprintf((char *)room, sizeof *room, "%" PRId64, number))
                : fail(reader, too_large);
}

/* It moves back over its length, to make room for a terminator. */
static bool push_text(struct unpickler *reader, size_t length_size)
{
    uint64_t length = take_number(reader, length_size, false);
    unsigned char *text = reader->problem ? NULL : take_bytes(reader, length);
    return text && push_value(reader, JSON_STRING, memmove(text - 1, text, length), length);
}

static bool push_container(struct unpickler *reader, enum json_kind type)
{
    struct json_value empty = {.type = (uint8_t)type};
    return reader->containers.count < CONTAINER_LIMIT &&
                   ARRAY_ADD(&reader->containers, (struct container){.value = empty})
               ? push(reader, (struct item){empty, reader->containers.count})
               : fail(reader, too_large);
}

/* A container's items are shared by all its copies. */
static struct json_value *seal(struct unpickler *reader, struct item item)
{
    struct json_value *copy = json_document_add(reader->document);
    struct container *container =
        item.container ? &reader->containers.items[item.container - 1] : NULL;
    if (container)
        container->is_sealed = true;
    if (copy)
        *copy = container ? container->value : item.value;
    else
        fail(reader, too_large);
    return copy;
}

static bool insert(struct unpickler *reader, struct item target, const struct item *key,
                   struct item item)
{
    struct container *outer = &reader->containers.items[target.container - 1];
    struct json_value *value = seal(reader, item);
    if (!value || outer->is_sealed ||
        (key && (key->container || !key->value.text || key->value.length > KEY_LIMIT)))
        return fail(reader, malformed);
    value->key = key ? key->value.text : NULL;
    value->key_length = key ? (uint16_t)key->value.length : 0;
    *(outer->last ? &outer->last->next : &outer->value.first) = value;
    outer->last = value;
    outer->value.length++;
    return true;
}

/* The items from that one on go into the container beneath them. */
static bool fill(struct unpickler *reader, size_t first, enum json_kind type)
{
    const struct item *items = reader->stack.items;
    size_t step = type == JSON_OBJECT ? 2 : 1;
    if (first == 0 || first > reader->stack.count || (reader->stack.count - first) % step ||
        items[first - 1].value.type != type)
        return fail(reader, malformed);
    for (size_t i = first; i < reader->stack.count; i += step)
        if (!insert(reader, items[first - 1], step == 2 ? &items[i] : NULL, items[i + step - 1]))
            return false;
    reader->stack.count = first;
    return true;
}

static bool make_tuple(struct unpickler *reader, size_t first)
{
    size_t count = reader->stack.count;
    if (first > count)
        return fail(reader, malformed);
    if (!push_container(reader, JSON_ARRAY))
        return false;
    struct item *items = reader->stack.items, tuple = items[count];
    memmove(&items[first + 1], &items[first], (count - first) * sizeof *items);
    items[first] = tuple;
    return fill(reader, first + 1, JSON_ARRAY);
}

/* Past the stack's end if there is none. */
static size_t pop_mark(struct unpickler *reader)
{
    return reader->marks.count ? reader->marks.items[--reader->marks.count] : SIZE_MAX;
}

static bool remember(struct unpickler *reader, uint64_t number)
{
    if (reader->stack.count == 0)
        return fail(reader, malformed);
    struct item top = reader->stack.items[reader->stack.count - 1];
    if (reader->memo.count == CONTAINER_LIMIT || !ARRAY_ADD(&reader->memo, top))
        return fail(reader, too_large);
    return idmap_put(&reader->memo_by_number, number, reader->memo.count - 1) ||
           fail(reader, too_large);
}

static bool recall(struct unpickler *reader, uint64_t number)
{
    size_t position = idmap_get(&reader->memo_by_number, number);
    if (position >= reader->memo.count)
        return fail(reader, malformed);
    return push(reader, reader->memo.items[position]);
}

static bool step(struct unpickler *reader, enum opcode opcode)
{
    size_t count = reader->stack.count;
    switch (opcode) {
    case PROTO:
    case FRAME:
        return take_bytes(reader, opcode == PROTO ? 1 : 8) != NULL;
    case MARK:
        return ARRAY_ADD(&reader->marks, count) || fail(reader, too_large);
    case NONE:
        return push_value(reader, JSON_NULL, NULL, 0);
    case NEWTRUE:
    case NEWFALSE:
        return push_value(reader, opcode == NEWTRUE ? JSON_TRUE : JSON_FALSE, NULL, 0);
    case BININT1:
    case BININT2:
        return push_integer(reader, opcode == BININT1 ? 1 : 2, false);
    case BININT:
    case LONG1:
        return push_integer(reader, opcode == BININT ? 4 : take_number(reader, 1, false), true);
    case BINFLOAT: /* no dump's is needed */
        return take_bytes(reader, 8) && push_value(reader, JSON_NULL, NULL, 0);
    case BINUNICODE:
    case SHORT_BINUNICODE:
        return push_text(reader, opcode == BINUNICODE ? 4 : 1);
    case EMPTY_DICT:
        return push_container(reader, JSON_OBJECT);
    case EMPTY_LIST:
    case EMPTY_TUPLE:
        return push_container(reader, JSON_ARRAY);
    case TUPLE:
        return make_tuple(reader, pop_mark(reader));
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return make_tuple(reader, count - (opcode - TUPLE1 + 1));
    case APPEND:
    case APPENDS:
        return fill(reader, opcode == APPEND ? count - 1 : pop_mark(reader), JSON_ARRAY);
    case SETITEM:
    case SETITEMS:
        return fill(reader, opcode == SETITEM ? count - 2 : pop_mark(reader), JSON_OBJECT);
    case BINPUT:
    case LONG_BINPUT:
        return remember(reader, take_number(reader, opcode == BINPUT ? 1 : 4, false));
    case MEMOIZE:
        return remember(reader, reader->memo_by_number.count);
    case BINGET:
    case LONG_BINGET:
        return recall(reader, take_number(reader, opcode == BINGET ? 1 : 4, false));
    default:
        return fail(
            reader,
            N_("it holds more than plain data, and gpuwhy runs nothing that is in a pickle"));
    }
}

const struct json_value *pickle_read(struct json_document *document, char *bytes, size_t length,
                                     struct error *error)
{
    struct unpickler reader = {document, (unsigned char *)bytes,
                               .end = (unsigned char *)bytes + length};
    const struct json_value *whole = NULL;
    for (int steps = 0; !reader.problem && !whole; steps++) {
        const unsigned char *opcode = take_bytes(&reader, 1);
        if (steps == OPCODE_LIMIT)
            fail(&reader, too_large);
        else if (opcode && *opcode != STOP)
            step(&reader, *opcode);
        else if (opcode &&
                 (reader.stack.count != 1 || !(whole = seal(&reader, *reader.stack.items))))
            fail(&reader, malformed);
    }
    if (!whole)
        error_set(error, "%s", translate(reader.problem));
    ARRAY_FREE(&reader.stack);
    ARRAY_FREE(&reader.memo);
    ARRAY_FREE(&reader.marks);
    ARRAY_FREE(&reader.containers);
    idmap_free(&reader.memo_by_number);
    return whole;
}
