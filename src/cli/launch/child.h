/*
 * The command of `run`. It stays in our process group and keeps our descriptors, so the terminal
 * and job control treat it as if it had been started directly.
 */
#pragma once

#include <pthread.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "cli/launch/signal_sentinel.h"

struct child {
    pid_t pid;
    int ended_fd;             /* readable once the command has ended */
    _Atomic int64_t asked_ns; /* when a signal last told it to end, or 0 */

    int line; /* to the waiting child: a byte lets it go, and it answers only if exec fails */
    int ended_write_fd;
    struct sentinel sentinel;
    pthread_t relay;
    bool has_relay;
};

/* The errno that exec would give for this command, or 0. */
int child_check_command(const char *name);

/* The exit status that a shell gives for that errno. */
int child_status_for(int failure);

/*
 * Forks a child that waits to be released. Call it before any thread, limit or signal is changed,
 * so that the command inherits none of that. It becomes `user` unless that is NULL. `own_argv` is
 * only for the sentinel.
 */
bool child_fork(struct child *child, char **argv, const struct passwd *user, char **own_argv,
                struct error *error);

/* For a command that this process forked before it became this program anew. */
void child_adopt(struct child *child, pid_t pid, char **own_argv);

/*
 * A container's first process inherits every orphan, and must reap them. There this forks: the
 * parent gets true, and only waits for `child`, which gets false and goes on as `run`.
 */
bool child_split_from_init(struct child *child, char **own_argv);

/* Lets the command start. Gives the errno of a failed exec, or 0. */
int child_release(struct child *child);

bool child_has_ended(const struct child *child);

/* Waits for the end, and gives the status as waitpid does. One never released just ends. */
int child_wait(struct child *child);

/* Gives the exit code for that status; or for a fatal signal, dies of the same one. */
int child_imitate(int status);
