/* What --help and --version print. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

enum {
    OPTION_SECTION_LIMIT = OPTION_GROUP_COUNT + 1
};

struct option_section {
    const char *title; /* in English */
    const struct option_spec *specs[OPTION_LIMIT];
    size_t count;
};

/* Groups the options for the help and the man page, and gives the number of sections. */
size_t help_option_sections(const struct command *command, const struct option_list *options,
                            struct option_section sections[OPTION_SECTION_LIMIT]);

void help_of_program(struct buffer *out, const struct option_list *options);
void help_of_command(struct buffer *out, const struct invocation *invocation,
                     const struct option_list *options);
void help_version(struct buffer *out);
