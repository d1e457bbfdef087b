/*
 * A scheduler ends a job when the process that it started ends. So after a crash, in our code or in
 * a vendor's library, `run` starts afresh in the same process, only to wait for its command.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "cli/options.h"

struct crash {
    pid_t command;
    int signal_number;
};

/* It holds for as long as the command has not been reaped. */
void crash_guard_arm(pid_t command);

/* Whether these words, which stand in the place of a command, come from a crash. */
bool crash_guard_recall(const word_list *words, struct crash *crash);
