#include "sources/host/threads/exit_watch.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "procfs/task_files.h"

enum {
    NOTE_LIMIT = 1024, /* the oldest are overwritten */
    BATCH = 64,
};

struct exit_watch {
    pthread_t thread;
    const char *procfs;
    int epoll_fd, stop_fd;
    pthread_mutex_t lock; /* of the rest */
    struct exit_note notes[NOTE_LIMIT];
    size_t count;
};

static int zombie_status(const char *procfs, int pid)
{
    char folder[PATH_MAX], text[1024];
    struct task_stat stat;
    file_read(path_format(folder, "%s/%d", procfs, pid), "stat", text, sizeof text);
    return task_stat_parse(text, &stat) && stat.state == 'Z' ? stat.wait_status : -1;
}

static void *keep_watching(void *state)
{
    struct exit_watch *watch = state;
    for (;;) {
        struct epoll_event ended[BATCH];
        int count = epoll_wait(watch->epoll_fd, ended, BATCH, -1);
        int64_t now_ns = clock_now();
        /* They come in the order in which they ended. */
        for (int i = 0; i < count; i++) {
            int pid = ended[i].data.fd;
            if (!pid)
                return NULL;
            pthread_mutex_lock(&watch->lock);
            watch->notes[watch->count++ % NOTE_LIMIT] =
                (struct exit_note){pid, zombie_status(watch->procfs, pid), now_ns + i * NS_PER_US};
            pthread_mutex_unlock(&watch->lock);
        }
    }
}

static void free_watch(struct exit_watch *watch)
{
    if (watch->epoll_fd >= 0)
        close(watch->epoll_fd);
    if (watch->stop_fd >= 0)
        close(watch->stop_fd);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

static bool listen_to(const struct exit_watch *watch, int fd, int pid)
{
    return epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.fd = pid}}) == 0;
}

struct exit_watch *exit_watch_open(const char *procfs)
{
    struct exit_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    pthread_mutex_init(&watch->lock, NULL);
    watch->procfs = procfs;
    watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    watch->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (listen_to(watch, watch->stop_fd, 0) && thread_start(&watch->thread, keep_watching, watch))
        return watch;
    free_watch(watch);
    return NULL;
}

void exit_watch_close(struct exit_watch *watch)
{
    if (!watch)
        return;
    eventfd_write(watch->stop_fd, 1);
    pthread_join(watch->thread, NULL);
    free_watch(watch);
}

void exit_watch_add(struct exit_watch *watch, int pid, int pidfd)
{
    exit_watch_take(watch, pid); /* of an earlier process with that id */
    if (watch)
        listen_to(watch, pidfd, pid);
}

struct exit_note exit_watch_take(struct exit_watch *watch, int pid)
{
    struct exit_note found = {pid, -1, 0};
    if (!watch)
        return found;
    pthread_mutex_lock(&watch->lock);
    for (struct exit_note *note = watch->notes; note < watch->notes + MIN(watch->count, NOTE_LIMIT);
         note++) {
        if (note->pid != pid)
            continue;
        found = *note;
        note->pid = 0;
    }
    pthread_mutex_unlock(&watch->lock);
    return found;
}
