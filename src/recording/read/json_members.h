/*
 * The members of a JSON object. One of another type is as one that is missing: NULL, "", 0 or
 * absent.
 */
#pragma once

#include "base/json_parser.h"
#include "model/value.h"

/* Declares `item` as each item of the array that has that key. */
#define MEMBER_EACH(item, object, key) JSON_EACH (item, json_member(object, key), JSON_ARRAY)

static inline const struct json_value *member_object(const struct json_value *object,
                                                     const char *key)
{
    const struct json_value *found = json_member(object, key);
    return json_is(found, JSON_OBJECT) ? found : NULL;
}

static inline const struct json_value *member_item(const struct json_value *object, const char *key,
                                                   size_t position)
{
    return json_item(json_member(object, key), position);
}

static inline const char *member_text(const struct json_value *object, const char *key)
{
    return json_as_text(json_member(object, key));
}

static inline int64_t member_integer(const struct json_value *object, const char *key)
{
    return json_as_integer(json_member(object, key));
}

static inline bool member_is_true(const struct json_value *object, const char *key)
{
    return json_is(json_member(object, key), JSON_TRUE);
}

static inline struct value member_value(const struct json_value *object, const char *key)
{
    double number = json_as_real(json_member(object, key));
    return isfinite(number) ? measured(number) : absent(ABSENT_UNSUPPORTED);
}

/* One that is missing, negative or too large for an int is 0. */
static inline int json_as_small(const struct json_value *value)
{
    int64_t number = json_as_integer(value);
    return number < 0 || number > INT32_MAX ? 0 : (int)number;
}
