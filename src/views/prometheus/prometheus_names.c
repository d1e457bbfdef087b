#include "views/prometheus/prometheus_names.h"

#include "base/scan.h"
#include "base/text.h"

struct unit {
    const char *word;
    const char *base;
    struct unit_change change;
};

static const struct unit units[] = {
    {"ns", "seconds", {1, 1e9}},     {"us", "seconds", {1, 1e6}},
    {"ms", "seconds", {1, 1e3}},     {"s", "seconds", {1, 1}},
    {"sec", "seconds", {1, 1}},      {"seconds", "seconds", {1, 1}},
    {"minutes", "seconds", {60, 1}}, {"hours", "seconds", {3600, 1}},
    {"days", "seconds", {86400, 1}}, {"weeks", "seconds", {604800, 1}},
    {"bits", "bytes", {1, 8}},       {"bytes", "bytes", {1, 1}},
    {"kb", "bytes", {1e3, 1}},       {"mb", "bytes", {1e6, 1}},
    {"gb", "bytes", {1e9, 1}},       {"tb", "bytes", {1e12, 1}},
    {"pb", "bytes", {1e15, 1}},      {"joules", "joules", {1, 1}},
    {"volts", "volts", {1, 1}},      {"amperes", "amperes", {1, 1}},
    {"meters", "meters", {1, 1}},    {"metres", "meters", {1, 1}},
    {"kelvin", "kelvin", {1, 1}},    {"grams", "grams", {1, 1}},
    {"celsius", "celsius", {1, 1}},
};

static const struct unit prefixes[] = {
    {"pico", NULL, {1, 1e12}},   {"nano", NULL, {1, 1e9}},    {"micro", NULL, {1, 1e6}},
    {"milli", NULL, {1, 1e3}},   {"centi", NULL, {1, 100}},   {"deci", NULL, {1, 10}},
    {"deca", NULL, {10, 1}},     {"hecto", NULL, {100, 1}},   {"kilo", NULL, {1e3, 1}},
    {"mega", NULL, {1e6, 1}},    {"giga", NULL, {1e9, 1}},    {"tera", NULL, {1e12, 1}},
    {"peta", NULL, {1e15, 1}},   {"kibi", NULL, {0x1p10, 1}}, {"mebi", NULL, {0x1p20, 1}},
    {"gibi", NULL, {0x1p30, 1}}, {"tebi", NULL, {0x1p40, 1}}, {"", NULL, {1, 1}},
};

/*
 * promtool objects to these as words of their own, and their meaning is unsure: they join a
 * neighbour.
 */
static const char *const awkward_words[] = {
    "b",         "m",       "h",          "d",       "counter", "gauge",
    "histogram", "summary", "fahrenheit", "rankine", "kelvins", "inches",
    "yards",     "miles",   "calories",   "pounds",  "ounces",
};

static bool is_lower(char character)
{
    return character >= 'a' && character <= 'z';
}

static bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

static void append_snake_case(struct buffer *out, const char *name)
{
    if (is_digit(*name))
        buffer_char(out, '_');
    for (const char *at = name; *at; at++) {
        if (is_upper(*at) && at > name && is_lower(at[-1]))
            buffer_char(out, '_');
        if (is_upper(*at))
            buffer_char(out, (char)(*at - 'A' + 'a'));
        else if (is_lower(*at) || is_digit(*at))
            buffer_char(out, *at);
        else
            buffer_char(out, '_');
    }
}

static bool is_among(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

static bool is_awkward(const char *word)
{
    for (const struct unit *prefix = prefixes; prefix < prefixes + COUNT_OF(prefixes); prefix++)
        if (text_starts_with(word, prefix->word) &&
            (!*prefix->word || strlen(word + strlen(prefix->word)) > 3) &&
            is_among(word + strlen(prefix->word), awkward_words, COUNT_OF(awkward_words)))
            return true;
    return false;
}

static const char *to_base_unit(const char *word, bool is_divisor, struct unit_change *change)
{
    for (const struct unit *prefix = prefixes; prefix < prefixes + COUNT_OF(prefixes); prefix++) {
        if (!text_starts_with(word, prefix->word))
            continue;
        for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
            /* Only whole words take a prefix: "micros" and "megas" are something else. */
            if (strcmp(word + strlen(prefix->word), unit->word) != 0 ||
                (*prefix->word && strlen(unit->word) < 4))
                continue;
            *(is_divisor ? &change->divisor : &change->multiplier) *=
                prefix->change.multiplier * unit->change.multiplier;
            *(is_divisor ? &change->multiplier : &change->divisor) *=
                prefix->change.divisor * unit->change.divisor;
            return unit->base;
        }
    }
    return word;
}

struct unit_change prometheus_metric_name(struct buffer *out, const char *name,
                                          enum series_type type)
{
    static const char *const reserved[] = {"total", "count", "sum", "bucket"};
    struct unit_change change = {1, 1};
    struct buffer snake = {0};
    append_snake_case(&snake, name);
    buffer_string(&snake);

    const char *previous = NULL;
    bool is_cumulative = type == SERIES_COUNTER || type == SERIES_PROFILE;
    char *cursor;
    const char *next = snake.data ? strtok_r(snake.data, "_", &cursor) : NULL;
    if (!next || is_digit(*next))
        buffer_char(out, '_');
    while (next) {
        const char *word = next;
        next = strtok_r(NULL, "_", &cursor);
        if (previous && !next && is_cumulative && strcmp(word, "total") == 0)
            break;
        /* In us_east or mb_steps, two letters are no unit: they only stand where one would. */
        bool is_divisor = previous && strcmp(previous, "per") == 0;
        bool may_be_unit =
            strlen(word) > 3 || is_divisor ||
            (previous && (!next || strcmp(next, "per") == 0 || strcmp(next, "total") == 0));
        bool looks_like_unit = to_base_unit(word, false, &(struct unit_change){1, 1}) != word;
        if (may_be_unit)
            word = to_base_unit(word, is_divisor, &change);
        if (previous && !is_awkward(word) && (may_be_unit || !looks_like_unit))
            buffer_char(out, '_');
        buffer_text(out, word);
        if (previous && !next && !is_cumulative && is_among(word, reserved, COUNT_OF(reserved)))
            buffer_text(out, "_value");
        previous = word;
    }
    buffer_free(&snake);
    return change;
}

void prometheus_label_name(struct buffer *out, const char *key)
{
    static const char *const reserved[] = {"le", "quantile", "frame"};
    struct buffer snake = {0};
    append_snake_case(&snake, key);
    const char *name = buffer_string(&snake);
    if (text_starts_with(name, "__") || is_among(name, reserved, COUNT_OF(reserved)))
        buffer_text(out, "tag_");
    buffer_text(out, name);
    buffer_free(&snake);
}
