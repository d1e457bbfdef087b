#include "scopelog/system.h"

#ifdef __linux__

/* A program that is built as strict C hides these, so some calls are made by number. */
enum {
    SCOPELOG_CLOCK_REALTIME = 0,
    SCOPELOG_CLOCK_BOOTTIME = 7,
    SCOPELOG_FUTEX_WAIT = 128,
    SCOPELOG_FUTEX_WAKE = 129,
    SCOPELOG_SET_SIGNAL_MASK = 2,
    SCOPELOG_LOCK_TRIES = 1000
};

static inline bool scopelog_is_still_at(int fd, const char *path, struct stat *status)
{
    struct stat named;
    return fstat(fd, status) == 0 && stat(path, &named) == 0 && named.st_ino == status->st_ino;
}

#ifdef O_PATH
#define SCOPELOG_ONLY_PATH O_PATH
#define SCOPELOG_NO_LINK O_NOFOLLOW
#else
#define SCOPELOG_ONLY_PATH __O_PATH
#define SCOPELOG_NO_LINK __O_NOFOLLOW
#endif

/* Another user may have planted it, to have this program write into one of its own files. */
static inline bool scopelog_is_foreign_link(const char *path)
{
    struct stat status;
    int fd = open(path, SCOPELOG_ONLY_PATH | SCOPELOG_NO_LINK | SOCK_CLOEXEC);
    bool is_foreign = fd >= 0 && fstat(fd, &status) == 0 && S_ISLNK(status.st_mode) &&
                      status.st_uid != 0 && status.st_uid != geteuid();
    if (fd >= 0)
        close(fd);
    errno = is_foreign ? EACCES : errno;
    return is_foreign;
}

/* Never as a standard descriptor that the program has closed, or what it prints would land here. */
static inline int scopelog_open(const char *path)
{
    int plugs[3], count = 0;
    for (int standard = 0; standard < 3; standard++)
        if (fcntl(standard, F_GETFD) < 0 &&
            (plugs[count] = open("/", O_RDONLY | SOCK_CLOEXEC)) >= 0)
            count++;
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK | SOCK_CLOEXEC;
    int fd = open(path, flags | SCOPELOG_NO_LINK, 0666);
    if (fd < 0 && errno == ELOOP && !scopelog_is_foreign_link(path))
        fd = open(path, flags, 0666);
    int saved_errno = errno;
    while (count > 0)
        close(plugs[--count]);
    errno = saved_errno;
    return fd;
}

SCOPELOG_API bool scopelog_file_take(struct scopelog_file *file, const char *path)
{
    for (int tries = 0;; tries++) {
        struct stat status;
        int fd = scopelog_open(path);
        if (fd < 0)
            return false;
        file->handle = fd;
        /* Its holder may be stopped. Appending is atomic even so, on a local disk. */
        while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
               tries++ < SCOPELOG_LOCK_TRIES)
            gpuwhy_impl_pause();
        /* The last holder may have rotated it. */
        memset(&status, 0, sizeof status);
        if (scopelog_is_still_at(fd, path, &status) || tries >= SCOPELOG_LOCK_TRIES) {
            char last = '\n';
            file->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
            file->ends_in_half_a_line = file->size > 0 && lseek(fd, -1, SEEK_END) >= 0 &&
                                        read(fd, &last, 1) == 1 && last != '\n';
            return true;
        }
        scopelog_file_release(file);
    }
}

SCOPELOG_API struct scopelog_space scopelog_disk_space(const char *path)
{
    struct scopelog_space space = {0, 0};
    struct statvfs disk;
    if (statvfs(path, &disk) == 0) {
        space.free = (uint64_t)disk.f_bavail * disk.f_frsize;
        space.total = (uint64_t)disk.f_blocks * disk.f_frsize;
    }
    return space;
}

SCOPELOG_API bool scopelog_file_append(struct scopelog_file *file, const char *bytes, size_t length)
{
    /* Past this limit the kernel sends a signal that kills. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && file->size + length > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    ssize_t written = write((int)file->handle, bytes, length);
    if (written == (ssize_t)length) {
        file->size += length;
        return true;
    }
    if (written > 0) {
        gpuwhy_impl_syscall(SYS_ftruncate, (long)file->handle,
                            (long)(lseek((int)file->handle, 0, SEEK_CUR) - written));
        errno = ENOSPC;
    }
    return false;
}

SCOPELOG_API void scopelog_file_release(struct scopelog_file *file)
{
    int saved_errno = errno;
    /* A child that was forked meanwhile shares the lock, so closing would not end it. */
    flock((int)file->handle, LOCK_UN);
    close((int)file->handle);
    errno = saved_errno;
}

SCOPELOG_API bool scopelog_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

SCOPELOG_API bool scopelog_file_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

/* A link there is the administrator's doing, whoever owns it; but root trusts no other's. */
static inline bool scopelog_is_only_roots(const char *folder)
{
    struct stat status;
    return geteuid() != 0 && stat(folder, &status) == 0 && status.st_uid == 0 &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

SCOPELOG_API bool scopelog_prepare_path(char *path, size_t size)
{
    char folder[SCOPELOG_PATH_SIZE];
    if (path[0] != '/') {
        if (!getcwd(folder, sizeof folder))
            return false;
        size_t length = strlen(folder);
        if (length + strlen(path) + 2 > size) {
            errno = ENAMETOOLONG;
            return false;
        }
        memmove(path + length + 1, path, strlen(path) + 1);
        memcpy(path, folder, length);
        path[length] = '/';
    }
    bool trusts_links = scopelog_is_only_roots("/");
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        bool is_there = (trusts_links || !scopelog_is_foreign_link(path)) &&
                        (scopelog_file_exists(path) || mkdir(path, 0700) == 0 || errno == EEXIST);
        trusts_links = is_there && scopelog_is_only_roots(path);
        *slash = '/';
        if (!is_there)
            return false;
    }
    return true;
}

/* The closest of three, since the thread may be preempted between two readings. */
static inline int64_t scopelog_clock_offset(int clock)
{
    int64_t offset_ns = 0;
    uint64_t closest_ns = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        struct gpuwhy_impl_time other = {0, 0};
        uint64_t before_ns = gpuwhy_now_ns();
        gpuwhy_impl_clock_gettime(clock, &other);
        uint64_t took_ns = gpuwhy_now_ns() - before_ns;
        if (took_ns < closest_ns)
            offset_ns = (int64_t)other.seconds * 1000000000 + other.nanoseconds -
                        (int64_t)(before_ns + took_ns / 2);
        closest_ns = took_ns < closest_ns ? took_ns : closest_ns;
    }
    return offset_ns;
}

SCOPELOG_API int64_t scopelog_wall_offset_ns(void)
{
    return scopelog_clock_offset(SCOPELOG_CLOCK_REALTIME);
}

SCOPELOG_API int64_t scopelog_suspended_ns(void)
{
    return scopelog_clock_offset(SCOPELOG_CLOCK_BOOTTIME);
}

static inline void *scopelog_thread_main(void *argument)
{
    struct scopelog_thread *thread = (struct scopelog_thread *)argument;
    gpuwhy_impl_syscall(SYS_prctl, 15L /* PR_SET_NAME */, SCOPELOG_WRITER_NAME);
    thread->run(thread->context);
    GPUWHY_IMPL_RELEASE(thread->has_ended, 1);
    return NULL;
}

SCOPELOG_API bool scopelog_thread_start(struct scopelog_thread *thread)
{
    /* All but faults, which the program may want to see, and the three that are libc's own. */
    uint64_t blocked = ~(UINT64_C(7) << 31 | 1U << 3 | 1U << 6 | 1U << 7 | 1U << 10), before = 0;
    gpuwhy_impl_syscall(SYS_rt_sigprocmask, (long)SCOPELOG_SET_SIGNAL_MASK, &blocked, &before, 8L);
    int failure = pthread_create(&thread->handle, NULL, scopelog_thread_main, thread);
    gpuwhy_impl_syscall(SYS_rt_sigprocmask, (long)SCOPELOG_SET_SIGNAL_MASK, &before, NULL, 8L);
    errno = failure;
    return !failure;
}

SCOPELOG_API bool scopelog_thread_nap(struct scopelog_thread *thread, int64_t ns)
{
    struct gpuwhy_impl_time time = {(long)(ns / 1000000000), (long)(ns % 1000000000)};
    if (ns > 0)
        gpuwhy_impl_syscall(SYS_futex, &thread->is_told_to_stop, (long)SCOPELOG_FUTEX_WAIT, 0L,
                            &time);
    return !GPUWHY_IMPL_ACQUIRE(thread->is_told_to_stop);
}

SCOPELOG_API bool scopelog_program_has_ended(bool (*has_only_ours)(void))
{
    /* A main thread that has ended has no root, but is still listed, beside ".", ".." and us. */
    struct stat threads;
    return access("/proc/self/root", F_OK) != 0 && errno == ENOENT &&
           stat("/proc/self/task", &threads) == 0 &&
           (has_only_ours ? has_only_ours() : threads.st_nlink == 4);
}

SCOPELOG_API bool scopelog_thread_stop(struct scopelog_thread *thread, int patience_ms)
{
    uint64_t deadline_ns = gpuwhy_now_ns() + (uint64_t)patience_ms * 1000000;
    GPUWHY_IMPL_RELEASE(thread->is_told_to_stop, 1);
    gpuwhy_impl_syscall(SYS_futex, &thread->is_told_to_stop, (long)SCOPELOG_FUTEX_WAKE, 1L);
    while (!GPUWHY_IMPL_ACQUIRE(thread->has_ended) && gpuwhy_now_ns() < deadline_ns)
        gpuwhy_impl_pause();
    /* As a program's last thread, it runs the exit handlers itself. */
    if (GPUWHY_IMPL_ACQUIRE(thread->has_ended))
        return pthread_equal(thread->handle, pthread_self()) ||
               pthread_join(thread->handle, NULL) == 0;
    pthread_detach(thread->handle);
    return false;
}

#endif
