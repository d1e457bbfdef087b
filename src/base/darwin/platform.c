#include "base/platform.h"

#include <crt_externs.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/select_poll.h"

enum {
    /* Other threads get 512 KiB, and ours were written for the 8 MiB of Linux. */
    STACK_SIZE = 8 << 20
};

/* The GPU drivers stamp their samples with the first. */
const clockid_t platform_awake_clock = CLOCK_UPTIME_RAW;
const clockid_t platform_boot_clock = CLOCK_MONOTONIC_RAW;

const char platform_utf8_locale[] = "en_US.UTF-8";

const int platform_search_flags = O_SEARCH;

char **platform_environment(void)
{
    return *_NSGetEnviron();
}

const char *platform_trusted_variable(const char *name)
{
    return issetugid() ? NULL : getenv(name);
}

/* No program is started here, so nothing can inherit the ends before they are marked. */
bool platform_pipe(int ends[2], int flags)
{
    if (pipe(ends) != 0)
        return false;
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        fcntl(ends[i], F_SETFL, flags);
    }
    return true;
}

/* The system's poll() gives POLLNVAL for devices, /dev/tty and /dev/null among them. */
int platform_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    return select_poll(fds, count, timeout_ms);
}

struct timespec platform_modified(const struct stat *status)
{
    return status->st_mtimespec;
}

bool platform_thread_create(pthread_t *thread, void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return !failure;
}

void platform_condition_init(pthread_cond_t *condition)
{
    pthread_cond_init(condition, NULL);
}

/* An absolute deadline would be in wall time, which can be set. */
bool platform_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_now();
    struct timespec left = {.tv_sec = left_ns / NS_PER_S, .tv_nsec = left_ns % NS_PER_S};
    return left_ns > 0 && pthread_cond_timedwait_relative_np(condition, lock, &left) == 0;
}

/* seteuid() would also take root from the threads that talk to drivers. */
void platform_use_files_as(uid_t uid, gid_t gid)
{
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    pthread_setugid_np(uid, gid);
#pragma clang diagnostic pop
}

void platform_use_files_as_self(void)
{
    /* KAUTH_UID_NONE and KAUTH_GID_NONE of <sys/kauth.h>. */
    platform_use_files_as(~(uid_t)0 - 100, ~(gid_t)0 - 100);
}
