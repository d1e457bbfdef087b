/*
 * Parses JSON where it lies. A value only points into the text, and is decoded when it is asked
 * for, so that what nobody reads costs one pass over its bytes.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"

enum {
    JSON_DEPTH_LIMIT = 32
};

enum json_kind {
    JSON_NULL, /* NaN and infinity too */
    JSON_FALSE,
    JSON_TRUE,
    JSON_INTEGER,
    JSON_REAL,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json_value {
    struct json_value *next; /* in its array or object */
    char *key;
    union {
        char *text;
        struct json_value *first;
    };
    uint32_t length; /* in bytes or in items */
    uint16_t key_length;
    uint8_t type;
    uint8_t escapes; /* which of the key and the text have some that are not decoded yet */
};

/* Zeroed, with the first two set as wanted. Its values last until the next parse. */
struct json_document {
    size_t value_limit;

    /*
     * If this is set, a string may hold bare quotes and backslashes, and ends where what follows
     * looks like JSON again. In the outermost object that is one of these keys, which end with
     * NULL.
     */
    const char *const *repair_keys;

    ARRAY(struct json_value *) blocks;
    size_t blocks_used;
    struct json_value *free, *end;
};

enum json_result {
    JSON_PARSED,
    JSON_UNFINISHED,
    JSON_MALFORMED,
    JSON_TOO_DEEP,
    JSON_TOO_MANY,
};

/*
 * Parses one value, and moves the cursor past it. The text is changed only later, by those below
 * that give a string, and within that value.
 */
enum json_result json_parse(struct json_document *document, char **cursor, const char *end,
                            const struct json_value **value);

/* A zeroed value, for those who build a document from another format. NULL past the limit. */
struct json_value *json_document_add(struct json_document *document);
void json_document_free(struct json_document *document);

static inline char *json_skip_space(char *at, const char *end)
{
    while (at < end && (unsigned char)*at <= ' ' && *at)
        at++;
    return at;
}

/* Whether one of those keys starts here, with its quotes and its colon. NULL stands for any. */
bool json_is_at_key(char *at, const char *end, const char *const *keys);

/* All that follow accept NULL, and take a value of another type as one that is missing. */

static inline bool json_is(const struct json_value *value, enum json_kind type)
{
    return value && value->type == type;
}

static inline bool json_is_number(const struct json_value *value)
{
    return json_is(value, JSON_INTEGER) || json_is(value, JSON_REAL);
}

#define JSON_EACH(item, container, kind) \
    for (const struct json_value *item = json_first(container, kind); item; item = item->next)

static inline const struct json_value *json_first(const struct json_value *container,
                                                  enum json_kind type)
{
    return json_is(container, type) ? container->first : NULL;
}

static inline bool json_has_key(const struct json_value *member, const char *key)
{
    return member->key_length == strlen(key) && memcmp(member->key, key, strlen(key)) == 0;
}

static inline const struct json_value *json_member(const struct json_value *object, const char *key)
{
    JSON_EACH (member, object, JSON_OBJECT)
        if (json_has_key(member, key))
            return member;
    return NULL;
}

static inline const struct json_value *json_item(const struct json_value *array, size_t position)
{
    const struct json_value *item = json_first(array, JSON_ARRAY);
    while (item && position-- > 0)
        item = item->next;
    return item;
}

/* These give "" for what is missing. The second also takes a number, as it is written. */
const char *json_as_text(const struct json_value *value);
const char *json_as_spelled(const struct json_value *value);
const char *json_key(const struct json_value *member);

/* It stays far from the ends of the type, so that sums and differences cannot overflow. */
int64_t json_as_integer(const struct json_value *value);

/* Any number, without its fraction; 0 for a negative one. */
uint64_t json_as_count(const struct json_value *value);

/* NaN for what is missing. */
double json_as_real(const struct json_value *value);

/* A thousand times the number, with all 19 digits that a double would lose. False past that. */
bool json_as_thousandths(const struct json_value *value, int64_t *thousandths);
