#include "base/text.h"

#include <string.h>

#include "base/array.h"

void text_copy_span(char *target, size_t size, const char *source, size_t length)
{
    if (length >= size) {
        /* Not in the middle of a character. */
        size_t start = length = size - 1;
        while (start > 0 && length - start < 3 && (source[start] & 0xc0) == 0x80)
            start--;
        length = (source[start] & 0xc0) == 0xc0 ? start : length;
    }
    memmove(target, source, length);
    target[length] = '\0';
}

void text_copy(char *target, size_t size, const char *source)
{
    text_copy_span(target, size, source, strnlen(source, size));
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_has_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_slip_of(const char *typed, size_t length, const char *word)
{
    size_t word_length = strlen(word);
    while (length > 0 && word_length > 0 && *typed == *word) {
        typed++, length--;
        word++, word_length--;
    }
    while (length > 0 && word_length > 0 && typed[length - 1] == word[word_length - 1])
        length--, word_length--;
    return MAX(length, word_length) == 1 ||
           (length == 2 && word_length == 2 && typed[0] == word[1] && typed[1] == word[0]);
}

bool text_equal_secretly(const char *guess, const char *secret)
{
    size_t length = strlen(secret);
    if (strlen(guess) != length)
        return false;
    volatile int difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= guess[i] ^ secret[i];
    return difference == 0;
}

size_t text_mark_length(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return text_starts_with(text, mark) ? strlen(mark) : 0;
}

char *text_trim(char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    size_t length = strlen(text);
    while (length > 0 && strchr(spaces, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

uint64_t text_hash(uint64_t seed, const char *text)
{
    for (; *text; text++)
        seed = (seed ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return seed;
}

uint32_t text_next_character(const char **cursor)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*cursor)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return TEXT_INVALID;

    int following = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t character = bytes[0] & (0x3fU >> following);
    for (int i = 1; i <= following; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return TEXT_INVALID;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[following] || character > 0x10ffff || is_surrogate)
        return TEXT_INVALID;
    *cursor += following;
    return character;
}

bool text_is_valid(const char *text)
{
    while (*text)
        if (text_next_character(&text) == TEXT_INVALID)
            return false;
    return true;
}

bool text_is_printable(uint32_t character)
{
    if (character < 0x20 || (character >= 0x7f && character < 0xa0))
        return false;
    if ((character >= 0x2028 && character <= 0x202e) ||
        (character >= 0x2066 && character <= 0x2069))
        return false;
    return character != TEXT_INVALID;
}

void text_append_clean(struct buffer *out, const char *text, char replacement, const char *also)
{
    const char *unwritten = text;
    while (*text) {
        const char *start = text;
        uint32_t character = text_next_character(&text);
        if (text_is_printable(character) && (character >= 0x80 || !strchr(also, (int)character)))
            continue;
        buffer_bytes(out, unwritten, (size_t)(start - unwritten));
        buffer_char(out, replacement);
        unwritten = text;
    }
    buffer_bytes(out, unwritten, (size_t)(text - unwritten));
}

size_t text_encode_character(char bytes[4], uint32_t character)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    bytes[0] = (char)(leads[following] | character >> 6 * following);
    for (int i = 1; i <= following; i++)
        bytes[i] = (char)(0x80 | (character >> 6 * (following - i) & 0x3f));
    return (size_t)following + 1;
}

void text_append_character(struct buffer *out, uint32_t character)
{
    char bytes[4];
    buffer_bytes(out, bytes, text_encode_character(bytes, character));
}

uint64_t text_hash_span(uint64_t hash, const char *text, size_t length)
{
    uint64_t word = 0;
    for (hash += length << 8; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = (hash ^ word ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (word = 0; length-- > 0;)
        word = word << 8 | (unsigned char)text[length];
    return (hash ^ word ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}
