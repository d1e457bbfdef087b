#include "base/platform.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "base/clock.h"

const clockid_t platform_awake_clock = CLOCK_MONOTONIC;
const clockid_t platform_boot_clock = CLOCK_BOOTTIME;

const char platform_utf8_locale[] = "C.UTF-8";

const int platform_search_flags = O_PATH | O_DIRECTORY;

char **platform_environment(void)
{
    return environ;
}

const char *platform_trusted_variable(const char *name)
{
    return secure_getenv(name);
}

bool platform_pipe(int ends[2], int flags)
{
    return pipe2(ends, O_CLOEXEC | flags) == 0;
}

int platform_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    return poll(fds, count, timeout_ms);
}

struct timespec platform_modified(const struct stat *status)
{
    return status->st_mtim;
}

bool platform_thread_create(pthread_t *thread, void *(*function)(void *), void *argument)
{
    return pthread_create(thread, NULL, function, argument) == 0;
}

void platform_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, platform_awake_clock);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

bool platform_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
    struct timespec deadline = {.tv_sec = deadline_ns / NS_PER_S,
                                .tv_nsec = deadline_ns % NS_PER_S};
    return pthread_cond_timedwait(condition, lock, &deadline) == 0;
}

void platform_use_files_as(uid_t uid, gid_t gid)
{
    setfsgid(gid);
    setfsuid(uid);
}

void platform_use_files_as_self(void)
{
    platform_use_files_as(geteuid(), getegid());
}
