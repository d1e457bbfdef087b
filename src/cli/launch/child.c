#include "cli/launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "cli/system/privilege.h"

static void fill_relayed(sigset_t *signals)
{
    static const int relayed[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGWINCH, SIGXCPU, SIGCHLD, SIGTSTP, SIGCONT};
    sigemptyset(signals);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(signals, relayed[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(signals, number);
}

static int check_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

int child_check_command(const char *name)
{
    const char *folders = getenv("PATH");
    if (strchr(name, '/'))
        return check_file(name);
    if (!folders)
        return 0; /* libc has a default of its own */
    int failure = ENOENT;
    for (bool is_last = false; !is_last && failure; folders += strcspn(folders, ":") + 1) {
        char path[PATH_MAX];
        int length = (int)strcspn(folders, ":");
        int result =
            check_file(path_format(path, "%.*s%s%s", length, folders, length ? "/" : "", name));
        if (result == 0 || (result == EACCES && access(path, F_OK) == 0))
            failure = result;
        is_last = folders[length] == '\0';
    }
    return failure;
}

int child_status_for(int failure)
{
    return failure == ENOENT ? 127 : 126;
}

static _Noreturn void become_command(char **argv, const struct passwd *user, int line,
                                     const sigset_t *original_mask)
{
    char go;
    sigprocmask(SIG_SETMASK, original_mask, NULL);
    int failure = user && !privilege_become(user) ? errno : 0;
    if (read(line, &go, 1) == 1) {
        if (!failure && execvp(argv[0], argv) != 0)
            failure = errno;
        send(line, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(child_status_for(failure));
}

/* Leaves it a zombie, so that the last tick can read it and its id cannot be reused. */
bool child_has_ended(const struct child *child)
{
    siginfo_t news = {0};
    return waitid(P_PID, (id_t)child->pid, &news, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           news.si_pid == child->pid;
}

static bool is_in_foreground(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_ours = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    if (terminal >= 0)
        close(terminal);
    return is_ours;
}

/* The signal that has stopped it, or 0. Without WNOWAIT, each stop is told of once. */
static int stopping_signal(pid_t pid, int flags)
{
    siginfo_t news = {0};
    bool is_stopped =
        waitid(P_PID, (id_t)pid, &news, WSTOPPED | WNOHANG | flags) == 0 && news.si_pid == pid;
    return is_stopped ? news.si_status : 0;
}

/*
 * The shell waits for us, so we stop when the command does: after Ctrl+Z, or because an editor has
 * suspended itself. SIGTSTP stays blocked otherwise, so that one stop can never become two.
 */
static void stop_with(pid_t pid, bool was_asked)
{
    int cause = stopping_signal(pid, WNOWAIT);
    if (!cause || !(was_asked || (cause == SIGTSTP && is_in_foreground())))
        return;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    /* While it is pending, a SIGCONT cancels it. */
    raise(SIGTSTP);
    if (!stopping_signal(pid, 0))
        sigtimedwait(&stop, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

/* Gives whether the command needed it from us. */
static bool pass_on(const struct child *child, int number, const siginfo_t *sender)
{
    /* A second SIGINT would interrupt the clean-up that the first one started. */
    bool has_it_already =
        sentinel_also_got(&child->sentinel, number) && getpgid(child->pid) == getpgrp();
    return !has_it_already && sender->si_pid != child->pid && kill(child->pid, number) == 0;
}

/* SIGHUP often asks for a reload. What we were started to ignore, the command ignores too. */
static bool asks_to_end(int number)
{
    struct sigaction action;
    return (number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
           sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
}

static void reap_all_but(pid_t spared)
{
    siginfo_t news = {0};
    while (waitid(P_ALL, 0, &news, WEXITED | WNOHANG | WNOWAIT) == 0 && news.si_pid &&
           news.si_pid != spared) {
        waitpid(news.si_pid, NULL, 0);
        news.si_pid = 0;
    }
}

static void *relay(void *state)
{
    struct child *child = state;
    bool is_asked_to_stop = false, has_passed_stop = false;
    sigset_t signals;
    fill_relayed(&signals);
    while (!child_has_ended(child)) {
        siginfo_t sender;
        int number = sigwaitinfo(&signals, &sender);
        if (asks_to_end(number))
            child->asked_ns = clock_now();
        if (number == SIGCONT) {
            if (has_passed_stop)
                kill(child->pid, SIGCONT);
            is_asked_to_stop = has_passed_stop = false;
        } else if (number == SIGTSTP) {
            is_asked_to_stop = true;
            has_passed_stop |= pass_on(child, number, &sender);
        } else if (number > 0 && number != SIGCHLD) {
            pass_on(child, number, &sender);
        }
        if (number == SIGCHLD || number == SIGTSTP)
            stop_with(child->pid, is_asked_to_stop);
        if (number == SIGCHLD && getpid() == 1)
            reap_all_but(child->pid);
    }
    close(child->ended_write_fd);
    return NULL;
}

static bool start_relay(struct child *child, char **own_argv)
{
    int ended[2];
    /* With SIGCHLD ignored there would be no exit status to pass on. */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sentinel_start(&child->sentinel, own_argv, child->line);
    if (pipe2(ended, O_CLOEXEC) == 0) {
        child->ended_fd = ended[0];
        child->ended_write_fd = ended[1];
        child->has_relay = thread_start(&child->relay, relay, child);
    }
    return child->has_relay;
}

bool child_fork(struct child *child, char **argv, const struct passwd *user, char **own_argv,
                struct error *error)
{
    int line[2];
    sigset_t relayed, original_mask;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) != 0)
        return error_system(error, errno, "cannot start %s", argv[0]);
    fill_relayed(&relayed);
    sigprocmask(SIG_BLOCK, &relayed, &original_mask);
    *child = (struct child){.pid = fork(), .line = line[0]};
    if (child->pid == 0) {
        close(line[0]);
        become_command(argv, user, line[1], &original_mask);
    }
    if (child->pid < 0)
        return error_system(error, errno, "cannot start %s", argv[0]);
    close(line[1]);
    if (!start_relay(child, own_argv))
        child_wait(child);
    return child->has_relay || error_set(error, "cannot start a thread");
}

void child_adopt(struct child *child, pid_t pid, char **own_argv)
{
    *child = (struct child){.pid = pid, .line = -1};
    start_relay(child, own_argv);
}

bool child_split_from_init(struct child *child, char **own_argv)
{
    sigset_t relayed, original_mask;
    if (getpid() != 1)
        return false;
    fill_relayed(&relayed);
    sigprocmask(SIG_BLOCK, &relayed, &original_mask);
    pid_t pid = fork();
    if (pid > 0)
        child_adopt(child, pid, own_argv);
    else
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
    return pid > 0;
}

int child_release(struct child *child)
{
    int failure = 0;
    if (send(child->line, "", 1, MSG_NOSIGNAL) != 1 ||
        recv(child->line, &failure, sizeof failure, 0) != sizeof failure)
        return 0;
    return failure;
}

int child_wait(struct child *child)
{
    int status = 0;
    close(child->line);
    if (child->has_relay)
        pthread_join(child->relay, NULL);
    waitpid(child->pid, &status, 0);
    sentinel_stop(&child->sentinel);
    return status;
}

int child_imitate(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* A shell stops a loop only if its child died of SIGINT. A core file of ours would mislead. */
    int number = WTERMSIG(status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, number);
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &fatal, NULL);
    raise(number);
    return 128 + number;
}
