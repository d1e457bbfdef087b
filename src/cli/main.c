#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "cli/language.h"
#include "cli/system/console.h"
#include "cli/top/screen.h"

static int run_named(struct invocation invocation, int argc, char **argv)
{
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp(argv[0], (*command)->name) != 0)
            continue;
        char usage[PATH_MAX];
        invocation.command = *command;
        invocation.usage = path_format(usage, "gpuwhy %s", argv[0]);
        return command_run(&invocation, argc, argv);
    }
    struct error error;
    if ((argc > 1 && argv[1][0] != '-') || strchr(argv[0], '/'))
        error_usage(&error, "unknown command '%s'; to record a program, use gpuwhy run", argv[0]);
    else
        error_usage(&error, "unknown command '%s'; see --help", argv[0]);
    for (const struct command *const *command = commands; *command; command++)
        if (text_is_slip_of(argv[0], strlen(argv[0]), (*command)->name))
            error_usage(&error, "unknown command '%s'; did you mean %s?", argv[0],
                        (*command)->name);
    return console_fail(&error);
}

static int dispatch(struct invocation invocation, const struct option_list *options,
                    const struct common_settings *common, word_list words)
{
    bool names_help = words.count > 0 && strcmp(words.items[0], "help") == 0;
    bool is_asked = common->wants_help || common->wants_version || names_help;
    invocation.roots = common->roots;
    if (names_help && words.count > 1)
        return run_named(invocation, 2, (char *[]){words.items[1], (char *)"--help", NULL});
    if (!is_asked && words.count > 0)
        return run_named(invocation, (int)words.count, words.items);
    if (!is_asked && screen_is_possible())
        return run_named(invocation, 1, (char *[]){(char *)top_command.name, NULL});

    struct buffer text = {0};
    if (common->wants_version)
        help_version(&text);
    else
        help_of_program(&text, options);
    console_write(is_asked ? STDOUT_FILENO : STDERR_FILENO, &text);
    buffer_free(&text);
    return is_asked ? EXIT_OK : EXIT_USAGE;
}

static int run_as_gpuwhy(struct invocation invocation, int argc, char **argv)
{
    struct error error;
    struct common_settings common = {.roots = invocation.roots};
    struct option_list options = command_options(NULL, &common);
    word_list words = {0};
    int exit_code = options_parse(&options, argc, argv, false, &words, &error)
                        ? dispatch(invocation, &options, &common, words)
                        : console_fail(&error);
    ARRAY_FREE(&words);
    return exit_code;
}

static int run(int argc, char **argv)
{
    const char *called_as = path_last_part(argv[0]);
    struct invocation invocation = {
        .whole_argv = argv,
        .roots.sysfs = environment_or("GPUWHY_SYSFS", "/sys"),
        .roots.procfs = environment_or("GPUWHY_PROCFS", "/proc"),
    };
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->link_name && strcmp(called_as, (*command)->link_name) == 0) {
            invocation.command = *command;
            invocation.usage = (*command)->link_name;
            invocation.is_link = true;
            console_open(invocation.usage);
            return command_run(&invocation, argc, argv);
        }
    }
    console_open("gpuwhy");
    return run_as_gpuwhy(invocation, argc, argv);
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_USAGE;
    language_choose();
    int exit_code = run(argc, argv);
    /* A driver's exit handlers would wait for the call that it is stuck in. */
    if (worker_any_abandoned())
        _exit(exit_code);
    return exit_code;
}
