/* In place of linux_only.c, and of the commands that need Linux throughout. */
#include "base/translate.h"
#include "cli/command.h"
#include "cli/linux_only.h"

bool linux_only(const char *what, struct error *error)
{
    return error_needs_linux(error, what);
}

static bool refuse(struct invocation *invocation, struct error *error)
{
    return error_needs_linux(error, invocation->is_link ? NULL : invocation->command->name);
}

const struct command run_command = {"run", "graphsignal-run", N_("(needs Linux)"), .run = refuse};
const struct command freeze_command = {"freeze", "freeze-probe", N_("(needs Linux)"),
                                       .run = refuse};
const struct command stacks_command = {"stacks", NULL, N_("(needs Linux)"), .run = refuse};
const struct command now_command = {"now", NULL, N_("(needs Linux)"), .run = refuse};
