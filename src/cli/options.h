/* Options as tables, which drive parsing, error messages, help and completions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

enum {
    OPTION_LIMIT = 64
};

enum option_group {
    OPTIONS_OTHER,
    OPTIONS_OF_SUBJECTS,
    OPTIONS_OF_FILES,
    OPTIONS_OF_TRACING,
    OPTIONS_OF_HTTP,
    OPTIONS_OF_KERNEL,
    OPTION_GROUP_COUNT,
};

struct option_spec {
    char letter; /* or 0 */
    const char *name;
    const char *value_name; /* NULL for a switch. A shell completes FILE and DIR as such */
    const char *help;       /* may have several lines; NULL to leave it out */
    size_t offset;          /* of what is set, in the settings */

    /* Without it, what is set is a bool or a string. */
    bool (*apply)(void *field, const char *value, struct error *error);
    const char *choices; /* words for a shell to offer */
    enum option_group group;
};

struct option_list {
    const struct option_spec *specs[OPTION_LIMIT];
    void *settings[OPTION_LIMIT];
    size_t count;
};

void options_add(struct option_list *options, const struct option_spec *specs, size_t count,
                 void *settings);
#define OPTIONS_ADD(options, specs, settings) options_add(options, specs, COUNT_OF(specs), settings)

typedef ARRAY(char *) word_list;

/*
 * Reads argv[1] onwards, and adds what is not an option to `words`, with NULL after them. Options
 * end at "--"; and unless they are `mixed` with the words, at the first of those.
 */
bool options_parse(const struct option_list *options, int argc, char **argv, bool mixed,
                   word_list *words, struct error *error);

/* For `apply`. They set a uint64_t with a bit for each index, a size_t and an int. */
bool options_set_gpus(void *field, const char *value, struct error *error);
bool options_set_top(void *field, const char *value, struct error *error);
bool options_set_pid(void *field, const char *value, struct error *error);

/* "5", "2.5" or "5%". */
bool options_parse_percent(const char *text, double *percent);
