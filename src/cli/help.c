#include "cli/help.h"

#include "base/file.h"
#include "base/text.h"
#include "base/translate.h"
#include "views/terminal.h"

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

static bool is_common(const struct command *command, const struct option_spec *spec)
{
    for (size_t i = 0; command && i < COMMON_OPTION_LIMIT && command->common_options[i]; i++)
        if (strcmp(command->common_options[i], spec->name) == 0)
            return true;
    return false;
}

static void add_common(struct option_section *section, const struct command *command,
                       const struct option_list *options)
{
    *section = (struct option_section){N_("Common options")};
    for (size_t place = 0; place < COMMON_OPTION_LIMIT && command->common_options[place]; place++)
        for (size_t i = 0; i < options->count; i++)
            if (strcmp(command->common_options[place], options->specs[i]->name) == 0)
                section->specs[section->count++] = options->specs[i];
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
            sections[places[group] = count++] = (struct option_section){titles[group]};
    sections[count] = (struct option_section){count ? N_("Other options") : N_("Options")};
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
