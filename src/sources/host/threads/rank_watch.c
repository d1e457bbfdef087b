#include "sources/host/threads/rank_watch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"

enum {
    ASKED_LIMIT = 65536
};

/* The worker's state. */
struct reading {
    char procfs[PATH_MAX];
    pthread_mutex_t lock; /* of the ranks, so that a process that blocks hides no other */
    ranked_list ranks;
    ARRAY(int) pids;
};

struct rank_watch {
    struct worker *worker;
    struct reading *reading;
    ARRAY(int) asked;
};

static void read_ranks(void *state)
{
    struct reading *reading = state;
    ARRAY_EACH (pid, &reading->pids) {
        char folder[PATH_MAX];
        struct ranked_process process = {
            *pid, rank_id_read(path_format(folder, "%s/%d", reading->procfs, *pid))};
        pthread_mutex_lock(&reading->lock);
        if (process.id.launcher)
            (void)ARRAY_ADD(&reading->ranks, process);
        pthread_mutex_unlock(&reading->lock);
    }
    reading->pids.count = 0;
}

static void free_reading(void *state)
{
    struct reading *reading = state;
    pthread_mutex_destroy(&reading->lock);
    ARRAY_FREE(&reading->ranks);
    ARRAY_FREE(&reading->pids);
    free(reading);
}

struct rank_watch *rank_watch_open(const char *procfs)
{
    struct rank_watch *watch = calloc(1, sizeof *watch);
    struct reading *reading = watch ? calloc(1, sizeof *reading) : NULL;
    if (reading) {
        TEXT_COPY(reading->procfs, procfs);
        pthread_mutex_init(&reading->lock, NULL);
        watch->reading = reading;
        if ((watch->worker = worker_start(read_ranks, free_reading, reading)))
            return watch;
        free_reading(reading);
    }
    free(watch);
    return NULL;
}

void rank_watch_close(struct rank_watch *watch)
{
    if (!watch)
        return;
    worker_stop(watch->worker, clock_now() + NS_PER_S / 10);
    ARRAY_FREE(&watch->asked);
    free(watch);
}

void rank_watch_ask(struct rank_watch *watch, int pid)
{
    if (watch->asked.count < ASKED_LIMIT)
        (void)ARRAY_ADD(&watch->asked, pid);
}

void rank_watch_take(struct rank_watch *watch, ranked_list *found, int64_t deadline_ns)
{
    struct reading *reading = watch->reading;
    if (watch->asked.count > 0 && worker_is_idle(watch->worker)) {
        ARRAY_COPY(&reading->pids, &watch->asked);
        watch->asked.count = 0;
        worker_ask(watch->worker);
        worker_wait(watch->worker, deadline_ns);
    }
    pthread_mutex_lock(&reading->lock);
    ARRAY_EACH (process, &reading->ranks)
        (void)ARRAY_ADD(found, *process);
    reading->ranks.count = 0;
    pthread_mutex_unlock(&reading->lock);
}
