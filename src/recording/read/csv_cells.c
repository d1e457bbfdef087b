#include "recording/read/csv_cells.h"

#include <math.h>
#include <strings.h>

#include "base/array.h"
#include "base/scan.h"
#include "base/text.h"

char *csv_take_cell(char **cursor, char separator)
{
    char *at = *cursor;
    while (*at == ' ')
        at++;
    char *cell = at;
    char *end = NULL;
    if (*at == '"') {
        for (end = at++; *at && (*at != '"' || *++at == '"'); at++)
            *end++ = *at;
    }
    while (*at && *at != separator)
        at++;
    *cursor = *at ? at + 1 : NULL;
    if (!end)
        for (end = at; end > cell && end[-1] == ' ';)
            end--;
    *end = '\0';
    return cell;
}

static bool says_absent(const char *cell)
{
    static const char *const words[] = {"",     "-",   "NA",   "N/A",  "[N/A]",
                                        "#N/A", "NaN", "null", "None", "[Not Supported]"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(cell, words[i]) == 0)
            return true;
    return false;
}

/* Whether a lone mark could as well stand between thousands: 1.234 could, 0.234 and 1.23 not. */
static bool could_group(const char *cell, const char *mark)
{
    cell += *cell == '-';
    return mark - cell >= 1 && mark - cell <= 3 && *cell != '0' &&
           strspn(mark + 1, "0123456789") == 3 && !strpbrk(mark, "eE");
}

/* The decimal mark, 0 if there is none, or '?' if it cannot be told. */
static char decimal_mark(const char *cell, char separator)
{
    const char *point = strrchr(cell, '.');
    const char *comma = strrchr(cell, ',');
    if (point && comma)
        return point > comma ? '.' : ',';
    const char *mark = point ? point : comma;
    if (!mark || strchr(cell, *mark) != mark)
        return 0;
    /*
     * The separator tells the custom: commas go with decimal points, semicolons with decimal
     * commas.
     */
    bool is_customary = separator == (point ? ',' : ';');
    if (is_customary || !could_group(cell, mark))
        return *mark;
    return separator == ',' ? 0 : '?';
}

enum cell_result csv_parse_number(const char *cell, char separator, struct value *value)
{
    *value = absent(ABSENT_UNSUPPORTED);
    if (says_absent(cell))
        return CELL_READ;
    char mark = decimal_mark(cell, separator);
    if (mark == '?')
        return CELL_AMBIGUOUS;

    char plain[64];
    size_t length = 0;
    for (const char *at = cell; *at;) {
        uint32_t character = text_next_character(&at);
        bool is_space = character == ' ' || character == 0xa0 || character == 0x202f;
        bool is_grouping = is_space || character == '\'' || character == '.' || character == ',';
        if (length + 1 == sizeof plain)
            return CELL_DAMAGED;
        if (character == (uint32_t)mark)
            plain[length++] = '.';
        else if (character < 0x80 && strchr("0123456789+-eE", (int)character))
            plain[length++] = (char)character;
        else if (is_grouping ? strspn(at, "0123456789") != 3 && *at != '%'
                             : character != '%' || *at)
            return CELL_DAMAGED;
    }
    plain[length] = '\0';
    char *end;
    double number = strtod(plain, &end);
    if (end == plain || *end || !(fabs(number) < 1e19))
        return CELL_DAMAGED;
    *value = measured(number);
    return CELL_READ;
}
