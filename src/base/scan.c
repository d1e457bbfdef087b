#include "base/scan.h"

#include <string.h>

#include "base/clock.h"

static const char *skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

bool scan_unsigned(const char **cursor, uint64_t *number)
{
    const char *at = skip_blanks(*cursor);
    if (!is_digit(*at))
        return false;
    uint64_t sum = 0;
    for (int digits = 0; digits < 19 && is_digit(*at); digits++) /* so many cannot overflow */
        sum = sum * 10 + (uint64_t)(*at++ - '0');
    for (; is_digit(*at); at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
            return false;
    *number = sum;
    *cursor = at;
    return true;
}

bool scan_signed(const char **cursor, int64_t *number)
{
    const char *at = skip_blanks(*cursor);
    bool negative = *at == '-';
    at += negative;
    uint64_t magnitude;
    if (!is_digit(*at) || !scan_unsigned(&at, &magnitude) || magnitude > INT64_MAX)
        return false;
    *number = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    *cursor = at;
    return true;
}

bool scan_seconds(const char **cursor, int64_t *ns)
{
    uint64_t seconds;
    if (!scan_unsigned(cursor, &seconds) || seconds > INT64_MAX / 2 / NS_PER_S || **cursor != '.')
        return false;
    *ns = (int64_t)seconds * NS_PER_S;
    for (int64_t unit = NS_PER_S / 10; is_digit(*++*cursor); unit /= 10)
        *ns += (**cursor - '0') * unit;
    return true;
}

bool scan_skip_words(const char **cursor, int count)
{
    const char *at = *cursor;
    for (; count > 0; count--) {
        at = skip_blanks(at);
        if ((unsigned char)*at <= ' ')
            return false;
        while ((unsigned char)*at > ' ')
            at++;
    }
    *cursor = at;
    return true;
}

const char *scan_next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end && end[1] ? end + 1 : NULL;
}

const char *scan_find_key(const char *text, const char *key)
{
    for (const char *at = strstr(text, key); at; at = strstr(at + 1, key))
        if (at == text || at[-1] == '\n')
            return skip_blanks(at + strlen(key));
    return NULL;
}

bool scan_keyed_unsigned(const char *text, const char *key, uint64_t *number)
{
    const char *value = scan_find_key(text, key);
    return value && scan_unsigned(&value, number);
}

bool parse_unsigned(const char *text, uint64_t *number)
{
    return is_digit(*text) && scan_unsigned(&text, number) && *text == '\0';
}

bool parse_decimal(const char *text, double *number)
{
    uint64_t whole = 0;
    if (*text != '.' && (!is_digit(*text) || !scan_unsigned(&text, &whole)))
        return false;
    double fraction = 0;
    double divisor = 1;
    if (*text == '.') {
        if (!is_digit(*++text))
            return false;
        for (; is_digit(*text); text++) {
            if (divisor < 1e15) {
                fraction = fraction * 10 + (*text - '0');
                divisor *= 10;
            }
        }
    }
    *number = (double)whole + fraction / divisor;
    return *text == '\0';
}
