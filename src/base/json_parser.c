#include "base/json_parser.h"

#include <math.h>
#include <strings.h>

#include "base/scan.h"
#include "base/text.h"

enum {
    BLOCK_VALUES = 1024,
    LONGEST_KEY = 128, /* that shows where a broken string ends */
    TEXT_HAS_ESCAPES = 1,
    KEY_HAS_ESCAPES = 2,
};

static bool next_block(struct json_document *document)
{
    if (document->blocks_used * BLOCK_VALUES >= document->value_limit)
        return false;
    if (document->blocks_used == document->blocks.count) {
        struct json_value *block = malloc(BLOCK_VALUES * sizeof *block);
        if (!block || !ARRAY_ADD(&document->blocks, block)) {
            free(block);
            return false;
        }
    }
    document->free = document->blocks.items[document->blocks_used++];
    document->end = document->free + BLOCK_VALUES;
    return true;
}

struct json_value *json_document_add(struct json_document *document)
{
    if (document->free == document->end && !next_block(document))
        return NULL;
    *document->free = (struct json_value){0};
    return document->free++;
}

void json_document_free(struct json_document *document)
{
    ARRAY_EACH (block, &document->blocks)
        free(*block);
    ARRAY_FREE(&document->blocks);
    document->blocks_used = 0;
    document->free = document->end = NULL;
}

/* The highest bit of the first byte that is so, and perhaps of later ones. */
static inline uint64_t bytes_equal_to(uint64_t word, unsigned char byte)
{
    const uint64_t ones = UINT64_MAX / 255;
    word ^= ones * byte;
    return (word - ones) & ~word & ones << 7;
}

/* The next quote or backslash, or the end. */
static inline char *find_special(char *at, const char *end)
{
    for (uint64_t word; __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        uint64_t found = bytes_equal_to(word, '"') | bytes_equal_to(word, '\\');
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* The closing quote, or the end. */
static inline char *find_string_end(char *at, const char *end, bool *has_escapes)
{
    while ((at = find_special(at, end)) < end && *at != '"') {
        *has_escapes = true;
        at += MIN(2, end - at);
    }
    return at;
}

bool json_is_at_key(char *at, const char *end, const char *const *keys)
{
    char *close = end - at > 1 && *at == '"'
                      ? memchr(at + 1, '"', (size_t)MIN(end - at - 1, LONGEST_KEY))
                      : NULL;
    char *colon = close ? json_skip_space(close + 1, end) : NULL;
    if (!colon || colon == end || *colon != ':')
        return false;
    for (size_t length = (size_t)(close - at - 1); keys && *keys; keys++)
        if (strlen(*keys) == length && memcmp(*keys, at + 1, length) == 0)
            return true;
    return !keys;
}

static bool goes_on_as_json(char *at, const char *end, enum json_kind container,
                            const char *const *keys)
{
    at = json_skip_space(at, end);
    char *next = at < end ? json_skip_space(at + 1, end) : at;
    if (at == end || (*at == ',' && container == JSON_OBJECT))
        return at == end || json_is_at_key(next, end, keys);
    if (*at == (container == JSON_OBJECT ? '}' : ']'))
        return next == end || (!keys && (*next == ',' || *next == '}' || *next == ']'));
    return *at == ',';
}

static char *find_broken_string_end(char *at, const char *end, enum json_kind container,
                                    const char *const *keys)
{
    while (at < end && (*at != '"' || !goes_on_as_json(at + 1, end, container, keys)))
        at++;
    return at;
}

static inline char *skip_digits(char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

static inline char *take_number(struct json_value *value, char *at, const char *end)
{
    value->type = JSON_INTEGER;
    at = skip_digits(at, end);
    if (at < end && *at == '.') {
        value->type = JSON_REAL;
        at = skip_digits(at + 1, end);
    }
    if (at < end && (*at == 'e' || *at == 'E')) {
        value->type = JSON_REAL;
        at = skip_digits(at + 1 + (end - at > 1 && (at[1] == '-' || at[1] == '+')), end);
    }
    return at;
}

/* NULL if it is none. In a repair, whatever stands in place of a value is null. */
static char *take_word(struct json_value *value, char *at, const char *end, bool repairs)
{
    static const char *const words[] = {[JSON_NULL] = "null",
                                        [JSON_FALSE] = "false",
                                        [JSON_TRUE] = "true",
                                        "nan",
                                        "inf",
                                        "infinity"};
    char *start = at;
    while (at < end && !strchr(repairs ? ",]}" : ",]} \t\r\n", *at))
        at++;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == (size_t)(at - start) &&
            strncasecmp(words[i], start, strlen(words[i])) == 0) {
            value->type = (uint8_t)(i <= JSON_TRUE ? i : JSON_NULL);
            return at;
        }
    }
    return repairs || at == end ? at : NULL;
}

/* These give what follows, which is the end for a text that is unfinished; or NULL. */
static inline char *take_key(struct json_value *member, char *at, const char *end)
{
    bool has_escapes = false;
    if (*at != '"')
        return NULL;
    member->key = at + 1;
    at = find_string_end(at + 1, end, &has_escapes);
    member->key_length = (uint16_t)MIN(at - member->key, UINT16_MAX);
    member->escapes = has_escapes ? KEY_HAS_ESCAPES : 0;
    at = json_skip_space(at + (at < end), end);
    return at == end ? at : *at == ':' ? json_skip_space(at + 1, end) : NULL;
}

static inline char *take_scalar(struct json_value *value, char *at, const char *end,
                                const struct json_value *container, bool is_outermost,
                                const char *const *repair_keys)
{
    if (*at != '"') {
        char *digits = at + (*at == '-');
        value->text = at;
        at = digits < end && is_digit(*digits) ? take_number(value, digits, end)
                                               : take_word(value, digits, end, repair_keys);
        value->length = at ? (uint32_t)(at - value->text) : 0;
        return at;
    }
    bool has_escapes = repair_keys;
    value->type = JSON_STRING;
    value->text = ++at;
    at = repair_keys ? find_broken_string_end(at, end, container ? container->type : JSON_OBJECT,
                                              is_outermost ? repair_keys : NULL)
                     : find_string_end(at, end, &has_escapes);
    value->length = (uint32_t)(at - value->text);
    value->escapes |= has_escapes ? TEXT_HAS_ESCAPES : 0;
    return at + (at < end);
}

enum json_result json_parse(struct json_document *document, char **cursor, const char *end,
                            const struct json_value **value)
{
    struct json_value *open[JSON_DEPTH_LIMIT], *container = NULL, *root = NULL, **link = &root;
    const char *const *repair_keys = document->repair_keys;
    size_t depth = 0;
    char *at = *cursor;
    bool wants_value = true;
    *value = NULL;
    document->blocks_used = 0;
    document->free = document->end = NULL;
    while (wants_value || container) {
        if ((at = json_skip_space(at, end)) == end)
            return JSON_UNFINISHED;
        if (container && *at == (container->type == JSON_OBJECT ? '}' : ']')) {
            link = &container->next;
            container = open[--depth];
            wants_value = false;
            at++;
            continue;
        }
        if (!wants_value) {
            if (*at++ != ',')
                return JSON_MALFORMED;
            wants_value = true;
            continue;
        }
        struct json_value *item = json_document_add(document);
        if (!item)
            return JSON_TOO_MANY;
        *link = item;
        if (container && (container->length++, container->type == JSON_OBJECT) &&
            (!(at = take_key(item, at, end)) || at == end))
            return at ? JSON_UNFINISHED : JSON_MALFORMED;
        if (*at == '{' || *at == '[') {
            if (depth == JSON_DEPTH_LIMIT)
                return JSON_TOO_DEEP;
            item->type = *at++ == '{' ? JSON_OBJECT : JSON_ARRAY;
            open[depth++] = container;
            container = item;
            link = &item->first;
            continue;
        }
        at = take_scalar(item, at, end, container, depth == 1, repair_keys);
        if (!at || at == end)
            return at ? JSON_UNFINISHED : JSON_MALFORMED;
        link = &item->next;
        wants_value = container && *at == ',';
        at += wants_value;
    }
    *cursor = at;
    *value = root;
    return JSON_PARSED;
}

static bool take_code_unit(const char *at, const char *end, uint32_t *unit)
{
    char digits[5] = "";
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    memcpy(digits, at + 2, 4);
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    return strspn(digits, "0123456789abcdefABCDEF") == 4;
}

/* Gives the new length. A backslash that starts no escape stays, as in a Windows path. */
static size_t decode(char *text, size_t length)
{
    static const char escaped[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    const char *at = text, *end = text + length;
    char *to = text;
    while (at < end) {
        uint32_t high, low;
        const char *known = *at == '\\' && end - at > 1 && at[1] ? strchr(escaped, at[1]) : NULL;
        if (known) {
            *to++ = meant[known - escaped];
            at += 2;
        } else if (*at == '\\' && take_code_unit(at, end, &high)) {
            bool is_pair =
                high >> 10 == 0x36 && take_code_unit(at + 6, end, &low) && low >> 10 == 0x37;
            to +=
                text_encode_character(to, is_pair ? 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff)
                                          : high >> 11 == 0x1b ? 0xfffd
                                                               : high);
            at += is_pair ? 12 : 6;
        } else {
            *to++ = *at++;
        }
    }
    return (size_t)(to - text);
}

/* To its readers a value is constant, since it means the same before and after. */
const char *json_as_spelled(const struct json_value *value)
{
    struct json_value *own = (struct json_value *)value;
    if (!json_is(value, JSON_STRING) && !json_is_number(value))
        return "";
    if (own->escapes & TEXT_HAS_ESCAPES) {
        own->length = (uint32_t)decode(own->text, own->length);
        own->escapes ^= TEXT_HAS_ESCAPES;
    }
    own->text[own->length] = '\0';
    return own->text;
}

const char *json_as_text(const struct json_value *value)
{
    return json_is(value, JSON_STRING) ? json_as_spelled(value) : "";
}

const char *json_key(const struct json_value *member)
{
    struct json_value *own = (struct json_value *)member;
    if (own->escapes & KEY_HAS_ESCAPES) {
        own->key_length = (uint16_t)decode(own->key, own->key_length);
        own->escapes ^= KEY_HAS_ESCAPES;
    }
    own->key[own->key_length] = '\0';
    return own->key;
}

/* Something that is no digit follows each number. */
int64_t json_as_integer(const struct json_value *value)
{
    if (!json_is(value, JSON_INTEGER))
        return 0;
    const char *digits = value->text + (*value->text == '-');
    uint64_t size;
    size = scan_unsigned(&digits, &size) ? MIN(size, INT64_MAX / 2) : INT64_MAX / 2;
    return *value->text == '-' ? -(int64_t)size : (int64_t)size;
}

uint64_t json_as_count(const struct json_value *value)
{
    uint64_t count;
    if (json_is(value, JSON_INTEGER) && scan_unsigned(&(const char *){value->text}, &count))
        return count;
    double real = json_as_real(value);
    return real >= 0x1p64 ? UINT64_MAX : real > 0 ? (uint64_t)real : 0;
}

/* False if it has an exponent, or more than 19 digits. */
static bool take_digits(const struct json_value *value, int most_decimals, uint64_t *digits,
                        int *decimals)
{
    const char *at = value->text + (*value->text == '-'), *end = value->text + value->length;
    if (!scan_unsigned(&at, digits))
        return false;
    for (*decimals = 0, at += at < end && *at == '.'; at < end && is_digit(*at); at++) {
        if (*decimals == most_decimals)
            continue;
        if (*digits > UINT64_MAX / 10 - 1)
            return false;
        *digits = *digits * 10 + (uint64_t)(*at - '0');
        ++*decimals;
    }
    return at == end;
}

double json_as_real(const struct json_value *value)
{
    uint64_t digits;
    int decimals;
    double divisor = 1;
    if (!json_is_number(value))
        return NAN;
    /* With so few digits both are exact, and so the quotient is the nearest double. */
    if (!take_digits(value, 16, &digits, &decimals) || decimals == 16 || digits >> 53)
        return strtod(json_as_spelled(value), NULL);
    while (decimals-- > 0)
        divisor *= 10;
    return (*value->text == '-' ? -1 : 1) * (double)digits / divisor;
}

bool json_as_thousandths(const struct json_value *value, int64_t *thousandths)
{
    static const uint64_t scales[] = {1000, 100, 10, 1}, most = INT64_MAX / 2;
    uint64_t digits;
    int decimals;
    if (!json_is_number(value))
        return false;
    /* A script that has read them as doubles may write 0.359 back as 0.35899999999999999. */
    bool needs_rounding = value->length > 16 && memchr(value->text, '.', 12);
    if (!needs_rounding && take_digits(value, 3, &digits, &decimals)) {
        bool fits = digits <= most / scales[decimals];
        int64_t size = fits ? (int64_t)(digits * scales[decimals]) : 0;
        *thousandths = *value->text == '-' ? -size : size;
        return fits;
    }
    double real = 1000 * json_as_real(value);
    *thousandths = fabs(real) <= (double)most ? (int64_t)(real + (real < 0 ? -0.5 : 0.5)) : 0;
    return fabs(real) <= (double)most;
}
