#include "cli/command.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/system/console.h"
#include "views/terminal.h"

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

enum {
    TERM_COLUMNS = 22,
    SMALLEST_GROUP = 3, /* fewer options go with the others */
};

static void append_entry(struct buffer *out, const char *term, const char *text)
{
    buffer_text(out, "  ");
    terminal_padded(out, term, TERM_COLUMNS);
    if (strlen(term) > TERM_COLUMNS)
        buffer_format(out, "\n  %*s", TERM_COLUMNS, "");
    buffer_text(out, "  ");
    for (const char *at = translate(text); *at; at++) {
        buffer_char(out, *at);
        if (*at == '\n')
            buffer_format(out, "%*s", TERM_COLUMNS + 4, "");
    }
    buffer_char(out, '\n');
}

static void append_section(struct buffer *out, const char *title, const struct help_entry *entry)
{
    if (entry)
        buffer_format(out, "\n%s\n", title);
    for (; entry && entry->term; entry++)
        append_entry(out, entry->term, entry->text);
}

static void add_common(struct option_section *section, const struct command *command,
                       const struct option_list *options)
{
    *section = (struct option_section){.title = N_("Common options")};
    for (size_t place = 0; place < COMMON_OPTION_LIMIT && command->common_options[place]; place++)
        for (size_t i = 0; i < options->count; i++)
            if (strcmp(command->common_options[place], options->specs[i]->name) == 0)
                section->specs[section->count++] = options->specs[i];
}

static bool is_common(const struct command *command, const struct option_spec *spec)
{
    for (size_t i = 0; command && i < COMMON_OPTION_LIMIT && command->common_options[i]; i++)
        if (strcmp(command->common_options[i], spec->name) == 0)
            return true;
    return false;
}

size_t help_option_sections(const struct command *command, const struct option_list *options,
                            struct option_section sections[OPTION_SECTION_LIMIT])
{
    static const char *const titles[OPTION_GROUP_COUNT] = {
        [OPTIONS_OF_SUBJECTS] = N_("What to watch"),
        [OPTIONS_OF_FILES] = N_("What to store"),
        [OPTIONS_OF_TRACING] = N_("Tracing"),
        [OPTIONS_OF_HTTP] = N_("HTTP"),
        [OPTIONS_OF_KERNEL] = N_("With perf or eBPF")};
    size_t count = 0, sizes[OPTION_GROUP_COUNT] = {0}, places[OPTION_GROUP_COUNT];
    if (command && command->common_options[0])
        add_common(&sections[count++], command, options);
    for (size_t i = 0; i < options->count; i++)
        sizes[options->specs[i]->group] +=
            options->specs[i]->help && !is_common(command, options->specs[i]);
    for (enum option_group group = OPTIONS_OTHER + 1; group < OPTION_GROUP_COUNT; group++)
        if (sizes[group] >= SMALLEST_GROUP)
            sections[places[group] = count++] = (struct option_section){.title = titles[group]};
    sections[count] = (struct option_section){.title = count ? N_("Other options") : N_("Options")};
    for (size_t i = 0; i < options->count; i++) {
        const struct option_spec *spec = options->specs[i];
        struct option_section *section =
            &sections[spec->group && sizes[spec->group] >= SMALLEST_GROUP ? places[spec->group]
                                                                          : count];
        if (spec->help && !is_common(command, spec))
            section->specs[section->count++] = spec;
    }
    return count + 1;
}

static void append_option(struct buffer *out, const struct option_spec *spec)
{
    struct buffer term = {0};
    if (spec->letter)
        buffer_format(&term, "-%c, --%s", spec->letter, spec->name);
    else
        buffer_format(&term, "    --%s", spec->name);
    if (spec->value_name)
        buffer_format(&term, " %s", translate(spec->value_name));
    append_entry(out, buffer_string(&term), spec->help);
    buffer_free(&term);
}

static void append_options(struct buffer *out, const struct command *command,
                           const struct option_list *options)
{
    struct option_section sections[OPTION_SECTION_LIMIT];
    for (size_t i = 0, count = help_option_sections(command, options, sections); i < count; i++) {
        buffer_format(out, "\n%s:\n", translate(sections[i].title));
        for (size_t place = 0; place < sections[i].count; place++)
            append_option(out, sections[i].specs[place]);
    }
}

/* Under the name by which it was called. */
static void append_examples(struct buffer *out, const struct invocation *invocation)
{
    char name[PATH_MAX];
    path_format(name, "gpuwhy %s", invocation->command->name);
    buffer_format(out, "\n%s\n  ", _("Examples:"));
    for (const char *at = invocation->command->examples; *at; at++) {
        if (text_starts_with(at, name)) {
            buffer_text(out, invocation->usage);
            at += strlen(name) - 1;
        } else {
            buffer_bytes(out, *at == '\n' ? "\n  " : at, *at == '\n' ? 3 : 1);
        }
    }
    buffer_char(out, '\n');
}

void help_of_command(struct buffer *out, const struct invocation *invocation,
                     const struct option_list *options)
{
    const struct command *command = invocation->command;
    buffer_format(out, "%s %s %s\n\n%s\n", _("Usage:"), invocation->usage,
                  translate(command->synopsis), translate(command->description));
    append_section(out, _("Modes:"), command->modes);
    append_options(out, command, options);
    append_section(out, _("Variables:"), command->variables);
    append_examples(out, invocation);
}

void help_version(struct buffer *out)
{
    buffer_text(out, "gpuwhy " GPUWHY_VERSION "\n");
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

void help_of_program(struct buffer *out, const struct option_list *options)
{
    buffer_format(out, "%s gpuwhy %s\n\n%s\n\n%s\n", _("Usage:"), _("COMMAND [OPTION]..."),
                  _("Shows what a GPU is busy with, and what it is waiting for."), _("Commands:"));
    for (const struct command *const *command = commands; *command; command++)
        append_entry(out, (*command)->name, (*command)->summary);
    append_options(out, NULL, options);
    buffer_format(out, "\n%s\n",
                  _("Each command has its own --help. Without one, a terminal gets top."));
}
