/*
 * Nothing in a signal says whether it was sent to us alone or to our whole process group, where
 * the command has had it too. A second, idle process in the group can tell.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct sentinel {
    pid_t pid; /* not above 0 if it could not start; then it has never got anything */
    int line;
};

/* The signals must already be blocked. The sentinel closes `foreign_fd`, and hides `own_argv`. */
void sentinel_start(struct sentinel *sentinel, char **own_argv, int foreign_fd);

bool sentinel_also_got(const struct sentinel *sentinel, int signal_number);
void sentinel_stop(struct sentinel *sentinel);
