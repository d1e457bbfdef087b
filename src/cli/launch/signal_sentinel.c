#include "cli/launch/signal_sentinel.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/system/console.h"

/* A batch system signals a job's processes one by one. */
static const struct timespec patience = {0, 20 * NS_PER_MS};

/* `pkill gpuwhy` is meant for the command, and must not look like a signal to the group. */
static void disguise(char **argv)
{
    static const char name[] = "signal-witness";
    size_t room = strlen(argv[0]) + 1;
    for (char **word = argv; *word; word++)
        memset(*word, 0, strlen(*word));
    text_copy(argv[0], room, name);
    prctl(PR_SET_NAME, name);
}

/* Ends when the line closes, however the other side went. */
static _Noreturn void testify(int line)
{
    for (int number; recv(line, &number, sizeof number, 0) == sizeof number;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        bool has_got = sigtimedwait(&wanted, NULL, &patience) == number;
        send(line, &has_got, sizeof has_got, MSG_NOSIGNAL);
    }
    _exit(0);
}

void sentinel_start(struct sentinel *sentinel, char **own_argv, int foreign_fd)
{
    int line[2];
    *sentinel = (struct sentinel){.line = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) != 0)
        return;
    *sentinel = (struct sentinel){fork(), line[0]};
    if (sentinel->pid == 0) {
        console_release_inherited();
        close(STDERR_FILENO);
        close(foreign_fd);
        close(line[0]);
        disguise(own_argv);
        testify(line[1]);
    }
    close(line[1]);
}

bool sentinel_also_got(const struct sentinel *sentinel, int signal_number)
{
    bool has_got = false;
    return send(sentinel->line, &signal_number, sizeof signal_number, MSG_NOSIGNAL) > 0 &&
           recv(sentinel->line, &has_got, sizeof has_got, 0) > 0 && has_got;
}

void sentinel_stop(struct sentinel *sentinel)
{
    close(sentinel->line);
    if (sentinel->pid > 0 && kill(sentinel->pid, SIGKILL) == 0)
        waitpid(sentinel->pid, NULL, 0);
}
