#include "cli/command.h"
#include "reference.h"

/* Each sentence on a line of its own, as roff wants. */
static void append_prose(struct buffer *out, const char *text)
{
    struct buffer line = {0};
    append_escaped(&line, text, "\\-'`", (const char *const[]){"\\e", "\\-", "\\(aq", "\\(ga"});
    const char *start = buffer_string(&line);
    for (const char *at = start; *at; at++) {
        bool ends_sentence = *at == ' ' && at > start + 1 && at[-1] == '.' && at[-2] != '.';
        buffer_bytes(out, ends_sentence ? "\n" : at, 1);
    }
    buffer_char(out, '\n');
    buffer_free(&line);
}

static void append_section(struct buffer *out, const char *title, const struct help_entry *entry)
{
    if (entry)
        buffer_format(out, ".Sh %s\n.Bl -tag -width Ds\n", title);
    for (const struct help_entry *at = entry; at && at->term; at++) {
        buffer_format(out, ".It Cm %s\n", at->term);
        append_prose(out, at->text);
    }
    buffer_text(out, entry ? ".El\n" : "");
}

static void append_options(struct buffer *out, const struct option_section *section)
{
    buffer_format(out, ".Ss %s\n.Bl -tag -width Ds\n", section->title);
    for (size_t i = 0; i < section->count; i++) {
        const struct option_spec *spec = section->specs[i];
        buffer_text(out, ".It ");
        if (spec->letter)
            buffer_format(out, "Fl %c , ", spec->letter);
        buffer_format(out, "Fl -%s", spec->name);
        if (spec->value_name)
            buffer_format(out, " Ar %s", spec->value_name);
        buffer_char(out, '\n');
        append_prose(out, spec->help);
    }
    buffer_text(out, ".El\n");
}

void man_page(struct buffer *out, const struct command *command)
{
    buffer_text(out, ".Dd " GPUWHY_MANUAL_DATE "\n.Dt GPUWHY-");
    for (const char *at = command->name; *at; at++)
        buffer_char(out, (char)(*at - 'a' + 'A'));
    buffer_format(out, " 1\n.Os gpuwhy " GPUWHY_VERSION "\n.Sh NAME\n.Nm gpuwhy-%s\n.Nd %s\n",
                  command->name, command->summary);
    buffer_format(out, ".Sh SYNOPSIS\n.Nm gpuwhy %s\n", command->name);
    append_prose(out, command->synopsis);
    buffer_text(out, ".Sh DESCRIPTION\n");
    append_prose(out, command->description);
    if (command->link_name)
        buffer_format(out, ".Pp\nA link named\n.Ic %s\nruns this command.\n", command->link_name);
    append_section(out, "MODES", command->modes);
    struct option_list options = listed_options(command);
    struct option_section sections[OPTION_SECTION_LIMIT];
    buffer_text(out, ".Sh OPTIONS\n");
    for (size_t i = 0, count = help_option_sections(command, &options, sections); i < count; i++)
        append_options(out, &sections[i]);
    append_section(out, "ENVIRONMENT", command->variables);
    buffer_format(out, ".Sh EXAMPLES\n.Bd -literal\n%s\n.Ed\n.Sh SEE ALSO\n.Xr gpuwhy 1\n",
                  command->examples);
}
