#include "cli/launch/crash_guard.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/scan.h"

static char mark[] = "[crashed; waiting for]";

static pid_t guarded;
static char guarded_text[16];

static void on_fault(int number, siginfo_t *sender, void *unused)
{
    (void)unused;
    siginfo_t news;
    bool was_sent = sender->si_code <= 0;
    /* A copy of this thread goes on to die, for the core file. fork() would take libc's locks. */
    if ((!was_sent || sender->si_pid == getpid()) &&
        waitid(P_PID, (id_t)guarded, &news, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0) {
        char digits[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\0'};
        execv("/proc/self/exe",
              (char *[]){(char *)"gpuwhy", (char *)"run", mark, guarded_text, digits, NULL});
    }
    signal(number, SIG_DFL);
    if (was_sent)
        kill(getpid(), number);
}

void crash_guard_arm(pid_t command)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    guarded = command;
    snprintf(guarded_text, sizeof guarded_text, "%d", command);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sigaction before, action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
        /* A sanitizer's handler has more to say. */
        if (sigaction(faults[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(faults[i], &action, NULL);
    }
}

bool crash_guard_recall(const word_list *words, struct crash *crash)
{
    uint64_t command, number;
    if (words->count != 3 || strcmp(words->items[0], mark) != 0 ||
        !parse_unsigned(words->items[1], &command) || !parse_unsigned(words->items[2], &number))
        return false;
    *crash = (struct crash){(pid_t)command, (int)number};
    prctl(PR_SET_NAME, "gpuwhy");
    return true;
}
