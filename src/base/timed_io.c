#include "base/timed_io.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"

enum call {
    CALL_NONE,
    CALL_WRITE,
    CALL_STAT,
    CALL_STATVFS,
};

/* While there is a call, all that follows it is the helper's. */
static struct {
    int64_t longest_ns;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum call call;
    int fd, failure;
    ssize_t result;
    struct buffer bytes;
    struct stat status;
    struct statvfs disk;
} helper = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* A write that nobody waits for any more must not stop in the middle of a line. */
static ssize_t write_all(void)
{
    size_t written = 0;
    for (ssize_t length = 1; written < helper.bytes.length && length > 0;
         written += length > 0 ? (size_t)length : 0)
        length = write(helper.fd, helper.bytes.data + written, helper.bytes.length - written);
    return written > 0 ? (ssize_t)written : -1;
}

static void *serve_calls(void *unused)
{
    for (pthread_mutex_lock(&helper.lock);; pthread_cond_broadcast(&helper.changed)) {
        while (!helper.call)
            pthread_cond_wait(&helper.changed, &helper.lock);
        enum call call = helper.call;
        pthread_mutex_unlock(&helper.lock);
        helper.result = call == CALL_WRITE  ? write_all()
                        : call == CALL_STAT ? fstat(helper.fd, &helper.status)
                                            : fstatvfs(helper.fd, &helper.disk);
        helper.failure = errno;
        close(helper.fd);
        pthread_mutex_lock(&helper.lock);
        helper.call = CALL_NONE;
    }
    return unused;
}

void timed_io_set_limit(int64_t longest_ns)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (helper.longest_ns ||
        (pthread_create(&thread, NULL, serve_calls, NULL) == 0 && pthread_detach(thread) == 0))
        helper.longest_ns = longest_ns;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The helper has a descriptor of its own, since the caller may close one that it still uses. */
static ssize_t ask(enum call call, int fd, const void *bytes, size_t length)
{
    struct timespec until;
    ssize_t result = -1;
    int failure = ETIMEDOUT;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + helper.longest_ns) / NS_PER_S;
    until.tv_nsec = (until.tv_nsec + helper.longest_ns) % NS_PER_S;
    pthread_mutex_lock(&helper.lock);
    if (!helper.call) {
        buffer_clear(&helper.bytes);
        buffer_bytes(&helper.bytes, bytes, length);
        helper.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        helper.call = call;
        pthread_cond_broadcast(&helper.changed);
        while (helper.call && pthread_cond_timedwait(&helper.changed, &helper.lock, &until) == 0)
            continue;
        result = !helper.call ? helper.result : call == CALL_WRITE ? (ssize_t)length : -1;
        failure = helper.call ? ETIMEDOUT : helper.failure;
    }
    pthread_mutex_unlock(&helper.lock);
    errno = failure;
    return result;
}

ssize_t timed_write(int fd, const void *bytes, size_t length)
{
    return helper.longest_ns ? ask(CALL_WRITE, fd, bytes, length) : write(fd, bytes, length);
}

int timed_fstat(int fd, struct stat *status)
{
    if (!helper.longest_ns)
        return fstat(fd, status);
    if (ask(CALL_STAT, fd, "", 0) != 0)
        return -1;
    *status = helper.status;
    return 0;
}

int timed_fstatvfs(int fd, struct statvfs *disk)
{
    if (!helper.longest_ns)
        return fstatvfs(fd, disk);
    if (ask(CALL_STATVFS, fd, "", 0) != 0)
        return -1;
    *disk = helper.disk;
    return 0;
}
