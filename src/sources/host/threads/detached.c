#include "sources/host/threads/detached.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"

enum {
    UNCHECKED_LIMIT = 65536,
};

/* The environment is empty in the middle of an exec. */
static const int64_t exec_patience_ns = 5 * NS_PER_MS;
static const int64_t tick_patience_ns = 5 * NS_PER_MS;

/* Reading a process's environment takes its memory lock, so a worker does it. */
struct inspection {
    char procfs[PATH_MAX], mark[256];
    detached_pids pids; /* those to check, and then those with the mark */
};

struct detached {
    struct worker *worker;
    struct inspection *inspection;
    detached_pids unchecked;
};

enum finding {
    EMPTY,
    UNMARKED,
    MARKED,
};

static enum finding read_environment(const struct inspection *inspection, int pid)
{
    char path[PATH_MAX], *variable = NULL;
    size_t size = 0;
    FILE *file = fopen(path_format(path, "%s/%d/environ", inspection->procfs, pid), "re");
    if (!file)
        return UNMARKED;
    enum finding finding = EMPTY;
    while (finding != MARKED && getdelim(&variable, &size, '\0', file) > 0)
        finding = strcmp(variable, inspection->mark) == 0 ? MARKED : UNMARKED;
    free(variable);
    fclose(file);
    return finding;
}

static void inspect(void *state)
{
    struct inspection *inspection = state;
    int64_t retry_ns = 0;
    size_t kept = 0;
    ARRAY_EACH (pid, &inspection->pids) {
        enum finding finding = read_environment(inspection, *pid);
        if (finding == EMPTY) {
            retry_ns = retry_ns ? retry_ns : clock_now() + exec_patience_ns;
            clock_sleep_until(retry_ns, -1);
            finding = read_environment(inspection, *pid);
        }
        if (finding == MARKED)
            inspection->pids.items[kept++] = *pid;
    }
    inspection->pids.count = kept;
}

static void free_inspection(void *state)
{
    struct inspection *inspection = state;
    ARRAY_FREE(&inspection->pids);
    free(inspection);
}

struct detached *detached_open(const char *procfs, const char *mark)
{
    struct detached *detached = calloc(1, sizeof *detached);
    struct inspection *inspection = calloc(1, sizeof *inspection);
    if (detached && inspection) {
        TEXT_COPY(inspection->procfs, procfs);
        TEXT_COPY(inspection->mark, mark);
        detached->inspection = inspection;
        detached->worker = worker_start(inspect, free_inspection, inspection);
        if (detached->worker)
            return detached;
    }
    free(inspection);
    free(detached);
    return NULL;
}

void detached_close(struct detached *detached)
{
    if (!detached)
        return;
    worker_stop(detached->worker, clock_now() + NS_PER_S / 10);
    ARRAY_FREE(&detached->unchecked);
    free(detached);
}

void detached_consider(struct detached *detached, int pid)
{
    if (detached->unchecked.count < UNCHECKED_LIMIT)
        (void)ARRAY_ADD(&detached->unchecked, pid);
}

static void take_marked(struct detached *detached, detached_pids *found)
{
    ARRAY_EACH (pid, &detached->inspection->pids)
        (void)ARRAY_ADD(found, *pid);
    detached->inspection->pids.count = 0;
}

void detached_take(struct detached *detached, detached_pids *found)
{
    if (!worker_is_idle(detached->worker))
        return;
    take_marked(detached, found);
    if (detached->unchecked.count == 0)
        return;
    detached_pids emptied = detached->inspection->pids;
    detached->inspection->pids = detached->unchecked;
    detached->unchecked = emptied;
    worker_ask(detached->worker);
    if (worker_wait(detached->worker, clock_now() + tick_patience_ns))
        take_marked(detached, found);
}
