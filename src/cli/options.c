#include "cli/options.h"

#include <assert.h>
#include <getopt.h>

#include "base/scan.h"
#include "base/text.h"
#include "model/device.h"
#include "model/filter.h"

enum {
    FIRST_LONG_ID = 256
};

void options_add(struct option_list *options, const struct option_spec *specs, size_t count,
                 void *settings)
{
    assert(options->count + count <= OPTION_LIMIT);
    for (size_t i = 0; i < count; i++) {
        options->specs[options->count] = &specs[i];
        options->settings[options->count++] = settings;
    }
}

static int index_of(const struct option_list *options, int id)
{
    for (int index = 0; index < (int)options->count; index++)
        if (id == FIRST_LONG_ID + index || (id && id == options->specs[index]->letter))
            return index;
    return -1;
}

static bool apply(const struct option_spec *spec, void *settings, const char *value,
                  struct error *error)
{
    void *field = (char *)settings + spec->offset;
    if (spec->apply)
        return spec->apply(field, value, error);
    if (spec->value_name)
        *(const char **)field = value;
    else
        *(bool *)field = true;
    return true;
}

static bool refuse_long(const struct option_list *options, const char *word, int length,
                        struct error *error)
{
    size_t typed = (size_t)length - strlen("--");
    for (size_t i = 0; i < options->count; i++) {
        const char *name = options->specs[i]->name;
        if (text_is_slip_of(word + 2, typed, name) ||
            (typed >= 3 && strncmp(word + 2, name, typed) == 0))
            return error_usage(error, "unknown option %.*s; did you mean --%s?", length, word,
                               name);
    }
    return error_usage(error, "unknown option %.*s; see --help", length, word);
}

/* `word` is the argument that getopt was working on, and `result` what it made of it. */
static bool take_option(const struct option_list *options, const char *word, int result,
                        struct error *error)
{
    bool is_long = word[1] == '-';
    int index = index_of(options, result == '?' || result == ':' ? optopt : result);
    int length = (int)strcspn(word, "=");
    /* An abbreviation that works today would stop working when a like option is added. */
    if (is_long && (index < 0 || strlen(options->specs[index]->name) + 2 != (size_t)length))
        return refuse_long(options, word, length, error);
    if (index < 0 && (optopt <= ' ' || optopt > '~'))
        return error_usage(error, "unknown option %.*s; see --help", length, word);
    if (index < 0)
        return error_usage(error, "unknown option -%c; see --help", optopt);

    const struct option_spec *spec = options->specs[index];
    if (result == '?')
        return error_usage(error, "--%s takes no value", spec->name);
    if (result == ':' || (spec->value_name && !*optarg))
        error_usage(error, "--%s needs a value", spec->name);
    else if (apply(spec, options->settings[index], optarg, error))
        return true;
    /* Messages name the long form, so someone who typed the short one is shown both. */
    if (!is_long)
        error_prefix(error, (char[]){'-', spec->letter, '\0'}, "/");
    return false;
}

/* Up to the first word, or past "--". Gives the position reached, or -1. */
static int parse_leading(const struct option_list *options, int argc, char **argv,
                         struct error *error)
{
    struct option long_options[OPTION_LIMIT + 1] = {0};
    char letters[2 * OPTION_LIMIT + 3] = "+:";
    for (int index = 0; index < (int)options->count; index++) {
        const struct option_spec *spec = options->specs[index];
        long_options[index] =
            (struct option){spec->name, spec->value_name ? required_argument : no_argument, NULL,
                            FIRST_LONG_ID + index};
        char *end = strchr(letters, '\0');
        end[0] = spec->letter;
        end[1] = spec->letter && spec->value_name ? ':' : '\0';
    }

    opterr = 0;
    optind = 0; /* starts afresh */
    for (;;) {
        int position = MAX(optind, 1);
        int result = getopt_long(argc, argv, letters, long_options, NULL);
        if (result == -1)
            return optind;
        if (!take_option(options, argv[position], result, error))
            return -1;
    }
}

bool options_parse(const struct option_list *options, int argc, char **argv, bool mixed,
                   word_list *words, struct error *error)
{
    if (!ARRAY_RESERVE(words, (size_t)argc))
        return error_out_of_memory(error);
    while (argc > 1) {
        int position = parse_leading(options, argc, argv, error);
        if (position < 0)
            return false;
        bool is_last = !mixed || (position > 1 && strcmp(argv[position - 1], "--") == 0);
        int end = is_last ? argc : MIN(position + 1, argc);
        while (position < end)
            words->items[words->count++] = argv[position++];
        argc -= end - 1;
        argv += end - 1;
    }
    words->items[words->count] = NULL;
    return true;
}

bool options_set_gpus(void *field, const char *value, struct error *error)
{
    uint64_t *selected = field;
    *selected = 0;
    uint64_t index;
    for (const char *at = value; scan_unsigned(&at, &index) && index < GPU_LIMIT; at++) {
        *selected |= UINT64_C(1) << index;
        if (*at == '\0')
            return true;
        if (*at != ',')
            break;
    }
    return error_usage(error, "--gpu must be an index below %d, or a list such as 0,2, not '%s'",
                       GPU_LIMIT, value);
}

bool options_set_pid(void *field, const char *value, struct error *error)
{
    uint64_t number;
    if (!parse_unsigned(value, &number) || number == 0 || number > PID_LIMIT)
        return error_usage(error, "--pid must be a process's number, not '%s'", value);
    *(int *)field = (int)number;
    return true;
}

bool options_set_top(void *field, const char *value, struct error *error)
{
    uint64_t number;
    if (!parse_unsigned(value, &number))
        return error_usage(error, "--top must be a whole number, not '%s'", value);
    *(size_t *)field = (size_t)number;
    return true;
}

bool options_parse_percent(const char *text, double *percent)
{
    char digits[32];
    size_t length = strlen(text) - text_ends_with(text, "%");
    text_copy_span(digits, sizeof digits, text, length);
    return length < sizeof digits && parse_decimal(digits, percent);
}
