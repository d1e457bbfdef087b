#include "base/translate.h"

#include <stddef.h>
#include <string.h>

/* "The Format of GNU MO Files" in the gettext manual. Originals are sorted. */
enum {
    MO_COUNT = 8,
    MO_ORIGINALS = 12,
    MO_TRANSLATIONS = 16,
    MO_ENTRY_SIZE = 8,
    MO_ENTRY_OFFSET = 4,
};

static const unsigned char *catalogue;
static _Thread_local bool keeps_english;

void translate_keep_english(bool is_wanted)
{
    keeps_english = is_wanted;
}

const unsigned char *translate_use_catalogue(const unsigned char *mo_file)
{
    const unsigned char *before = catalogue;
    catalogue = mo_file;
    return before;
}

static size_t word_at(size_t offset)
{
    const unsigned char *bytes = catalogue + offset;
    return bytes[0] | (size_t)bytes[1] << 8 | (size_t)bytes[2] << 16 | (size_t)bytes[3] << 24;
}

static const char *string_at(size_t table, size_t index)
{
    return (const char *)catalogue +
           word_at(word_at(table) + index * MO_ENTRY_SIZE + MO_ENTRY_OFFSET);
}

const char *translate(const char *english)
{
    /* The empty string is the key of the catalogue's own header. */
    if (!catalogue || keeps_english || !*english)
        return english;
    size_t low = 0;
    size_t high = word_at(MO_COUNT);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(english, string_at(MO_ORIGINALS, middle));
        if (order == 0)
            return string_at(MO_TRANSLATIONS, middle);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return english;
}
