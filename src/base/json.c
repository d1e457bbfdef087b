#include "base/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void append_quoted(struct buffer *out, const char *text)
{
    buffer_char(out, '"');
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
            text++;
        buffer_bytes(out, start, (size_t)(text - start));
        if (!*(start = text))
            break;
        uint32_t character = text_next_character(&text);
        if (character == '"' || character == '\\')
            buffer_char(out, '\\');
        if (text_is_printable(character))
            buffer_bytes(out, start, (size_t)(text - start));
        else
            buffer_format(out, "\\u%04x", character == TEXT_INVALID ? 0xfffdU : character);
    }
    buffer_char(out, '"');
}

/* The last byte written tells whether a comma is due, so the writer needs no state. */
static void begin_value(struct buffer *out, const char *key)
{
    int last = out->length > 0 ? out->data[out->length - 1] : '\n';
    if (last != '{' && last != '[' && last != '\n')
        buffer_char(out, ',');
    if (key) {
        append_quoted(out, key);
        buffer_char(out, ':');
    }
}

void json_begin_object(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_char(out, '{');
}

void json_end_object(struct buffer *out)
{
    buffer_char(out, '}');
}

void json_begin_array(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_char(out, '[');
}

void json_end_array(struct buffer *out)
{
    buffer_char(out, ']');
}

void json_null(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_text(out, "null");
}

void json_boolean(struct buffer *out, const char *key, bool is_true)
{
    begin_value(out, key);
    buffer_text(out, is_true ? "true" : "false");
}

void json_string(struct buffer *out, const char *key, const char *text)
{
    if (!text) {
        json_null(out, key);
        return;
    }
    begin_value(out, key);
    append_quoted(out, text);
}

void json_exact_string(struct buffer *out, const char *key, const char *text)
{
    json_string(out, key, text);
    if (text_is_valid(text))
        return;
    char hex_key[64];
    snprintf(hex_key, sizeof hex_key, "%s_hex", key);
    begin_value(out, hex_key);
    buffer_char(out, '"');
    for (; *text; text++)
        buffer_format(out, "%02x", (unsigned char)*text);
    buffer_char(out, '"');
}

void json_integer(struct buffer *out, const char *key, int64_t number)
{
    begin_value(out, key);
    buffer_signed(out, number);
}

void json_unsigned(struct buffer *out, const char *key, uint64_t number)
{
    begin_value(out, key);
    buffer_unsigned(out, number);
}

void json_real(struct buffer *out, const char *key, double number)
{
    begin_value(out, key);
    if (isfinite(number))
        buffer_real(out, number);
    else
        buffer_text(out, "null");
}

void json_fixed(struct buffer *out, const char *key, double number, int decimals)
{
    begin_value(out, key);
    if (isfinite(number))
        buffer_fixed(out, number, decimals);
    else
        buffer_text(out, "null");
}
