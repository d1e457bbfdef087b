/* A command is data, from which come its parsing, its help, its man page and its completions. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "cli/options.h"
#include "cli/system/console.h"
#include "model/roots.h"

struct invocation {
    const struct command *command;
    const char *usage; /* how it was called: "gpuwhy record", or the name of a link */
    bool is_link;      /* called under the name of the tool that it stands in for */
    char **whole_argv; /* as main() got it */
    struct roots roots;
    const char *mode;
    word_list words; /* all that is not an option */
    int exit_code;   /* for a command that has more to say than success or failure */
};

/* What a command's words are. */
enum operands {
    NO_OPERANDS,
    ONE_RECORDING, /* or none */
    RECORDINGS,    /* or other words, which it counts itself */
    A_PROGRAM,     /* with its arguments: options end where it starts */
};

/* A list of these ends with a zeroed one. */
struct help_entry {
    const char *term, *text;
};

enum {
    COMMON_OPTION_LIMIT = 5
};

struct command {
    const char *name;
    const char *link_name; /* or NULL */
    const char *summary, *synopsis, *description;
    const char *examples; /* a line each */
    const char
        *common_options[COMMON_OPTION_LIMIT]; /* the names of those that its help has first */
    enum operands operands;
    const struct help_entry *modes; /* words that may come before the options; first the default */
    const struct help_entry *variables;

    /* Sets the defaults, and adds the tables that parsing fills in. NULL if all is refused. */
    void (*declare)(struct option_list *options);
    bool (*run)(struct invocation *invocation, struct error *error);
};

extern const struct command now_command, top_command, record_command, run_command, serve_command,
    explain_command, report_command, compare_command, export_command, freeze_command,
    stacks_command, jobs_command, doctor_command;

/* In the order of the help, and ending with NULL. */
extern const struct command *const commands[];

/* What every command accepts. */
struct common_settings {
    struct roots roots;
    bool wants_help, wants_version;
};

/* The command's own options and then the common ones; with NULL, only those. */
struct option_list command_options(const struct command *command, struct common_settings *common);

/* Parses argv[1] onwards, and runs it or answers --help. Gives the exit code. */
int command_run(struct invocation *invocation, int argc, char **argv);

/* Checks the roots, which may also have come from the environment. */
bool command_check_roots(const struct invocation *invocation, struct error *error);
bool command_check_procfs(const struct invocation *invocation, struct error *error);

/* What --help and --version print. */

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
