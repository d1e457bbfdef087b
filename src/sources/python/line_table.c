#include "sources/python/line_table.h"

#include <limits.h>

/* Pairs: the bytes up to a change of line, and the change. */
static int64_t change_in_lnotab(const uint8_t *table, size_t size, int64_t offset)
{
    int64_t change = 0, start = 0;
    for (size_t i = 0; i + 1 < size && (start += table[i]) <= offset; i += 2)
        change += (int8_t)table[i + 1];
    return change;
}

/* Pairs: the length of a range, and its line's change, which is -128 for a range without one. */
static int64_t change_in_ranges(const uint8_t *table, size_t size, int64_t offset)
{
    int64_t change = 0, end = 0;
    for (size_t i = 0; i + 1 < size && end <= offset; i += 2) {
        end += table[i];
        change += (int8_t)table[i + 1] == INT8_MIN ? 0 : (int8_t)table[i + 1];
    }
    return change;
}

/* Six bits to a byte, the lowest first, and then the sign is the lowest bit of all. */
static int64_t signed_number(const uint8_t *at, const uint8_t *end)
{
    uint64_t number = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        number |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* Only the first byte of an entry has its top bit set. It has the entry's form, and its length. */
static int64_t change_in_locations(const uint8_t *table, size_t size, int64_t offset)
{
    enum {
        SAME_LINE = 10, /* and the two after it are the next lines */
        NO_COLUMNS = 13,
        LONG_FORM = 14,
    };
    int64_t change = 0, end = 0;
    for (size_t i = 0; i < size && end <= offset; i++) {
        if (!(table[i] & 0x80))
            continue;
        int form = table[i] >> 3 & 15;
        end += (int64_t)2 * ((table[i] & 7) + 1);
        if (form == NO_COLUMNS || form == LONG_FORM)
            change += signed_number(table + i + 1, table + size);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            change += form - SAME_LINE;
    }
    return change;
}

int python_line_at(int minor, const uint8_t *table, size_t size, int first_line, int64_t offset)
{
    int64_t line = first_line + (minor == 9    ? change_in_lnotab
                                 : minor == 10 ? change_in_ranges
                                               : change_in_locations)(table, size, offset);
    return line > 0 && line <= INT_MAX ? (int)line : 0;
}
