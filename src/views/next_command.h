/* The command that gives more evidence on a loss. */
#pragma once

#include "views/words.h"

/* For a shell, with COMMAND in place of the program's own; or nothing if there is no such. */
void words_next_command(struct buffer *out, const struct explained *explained,
                        const struct finding *finding);
