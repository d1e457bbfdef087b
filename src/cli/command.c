#include "cli/command.h"

#include <unistd.h>

#include "base/file.h"
#include "base/translate.h"
#include "cli/help.h"
#include "cli/system/console.h"

const struct command *const commands[] = {&now_command,    &top_command,
                                          &record_command, &run_command,
                                          &serve_command,  &explain_command,
                                          &report_command, &compare_command,
                                          &export_command, &freeze_command,
                                          &stacks_command, &jobs_command,
                                          &doctor_command, NULL};

struct option_list command_options(const struct command *command, struct common_settings *common)
{
    static const struct option_spec specs[] = {
        {0, "sysfs", N_("DIR"), N_("read DIR in place of /sys"),
         .offset = offsetof(struct common_settings, roots.sysfs)},
        {0, "procfs", N_("DIR"), N_("read DIR in place of /proc"),
         .offset = offsetof(struct common_settings, roots.procfs)},
        {'h', "help", NULL, N_("show this help"),
         .offset = offsetof(struct common_settings, wants_help)},
        {'V', "version", NULL, N_("show the version"),
         .offset = offsetof(struct common_settings, wants_version)},
    };
    struct option_list options = {0};
    if (command && command->declare)
        command->declare(&options);
    OPTIONS_ADD(&options, specs, common);
    return options;
}

static bool is_mode(const struct command *command, const char *word)
{
    for (const struct help_entry *mode = command->modes; mode && mode->term; mode++)
        if (strcmp(word, mode->term) == 0)
            return true;
    return false;
}

static bool check_words(const struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    size_t most = command->operands == NO_OPERANDS     ? 0
                  : command->operands == ONE_RECORDING ? 1
                                                       : SIZE_MAX;
    if (invocation->words.count <= most)
        return true;
    const char *word = invocation->words.items[most];
    return is_mode(command, word)
               ? error_usage(error, "'%s' must come before the options", word)
               : error_usage(error, "unexpected argument '%s'; see --help", word);
}

static bool parse_and_run(struct invocation *invocation, int argc, char **argv, struct error *error)
{
    const struct command *command = invocation->command;
    if (!command->declare)
        return command->run(invocation, error);
    invocation->mode = command->modes ? command->modes->term : NULL;
    if (argc > 1 && is_mode(command, argv[1])) {
        invocation->mode = *++argv;
        argc--;
    }
    struct common_settings common = {.roots = invocation->roots};
    struct option_list options = command_options(command, &common);
    if (!options_parse(&options, argc, argv, command->operands != A_PROGRAM, &invocation->words,
                       error))
        return false;
    invocation->roots = common.roots;
    if (!common.wants_help && !common.wants_version)
        return check_words(invocation, error) && command->run(invocation, error);

    struct buffer text = {0};
    if (common.wants_help)
        help_of_command(&text, invocation, &options);
    else
        help_version(&text);
    console_write(STDOUT_FILENO, &text);
    buffer_free(&text);
    return true;
}

int command_run(struct invocation *invocation, int argc, char **argv)
{
    struct error error;
    bool succeeded = parse_and_run(invocation, argc, argv, &error);
    ARRAY_FREE(&invocation->words);
    return succeeded ? invocation->exit_code : console_fail(&error);
}

bool command_check_procfs(const struct invocation *invocation, struct error *error)
{
    const char *procfs = invocation->roots.procfs;
    return strcmp(procfs, "/proc") == 0 || file_exists(procfs, ".") ||
           error_usage(error, "--procfs: %s is not a folder", procfs);
}

bool command_check_roots(const struct invocation *invocation, struct error *error)
{
    const struct roots *roots = &invocation->roots;
    /* A container may have no /sys at all, and only someone's own choice can be a mistake. */
    if (strcmp(roots->sysfs, "/sys") != 0 && !file_exists(roots->sysfs, "."))
        return error_usage(error, "--sysfs: %s is not a folder", roots->sysfs);
    return command_check_procfs(invocation, error);
}
