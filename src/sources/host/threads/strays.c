#include "sources/host/threads/strays.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"

enum {
    SUSPECT_LIMIT = 65536,
};

/* The environment is empty in the middle of an exec. */
static const int64_t exec_patience_ns = 5 * NS_PER_MS;
static const int64_t tick_patience_ns = 5 * NS_PER_MS;

/* Reading a process's environment takes its memory lock, so a worker does it. */
struct inspection {
    char procfs[PATH_MAX], mark[256];
    stray_list pids; /* the suspects, and then those with the mark */
};

struct strays {
    struct worker *worker;
    struct inspection *inspection;
    stray_list suspects;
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

struct strays *strays_open(const char *procfs, const char *mark)
{
    struct strays *strays = calloc(1, sizeof *strays);
    struct inspection *inspection = calloc(1, sizeof *inspection);
    if (strays && inspection) {
        TEXT_COPY(inspection->procfs, procfs);
        TEXT_COPY(inspection->mark, mark);
        strays->inspection = inspection;
        strays->worker = worker_start(inspect, free_inspection, inspection);
        if (strays->worker)
            return strays;
    }
    free(inspection);
    free(strays);
    return NULL;
}

void strays_close(struct strays *strays)
{
    if (!strays)
        return;
    worker_stop(strays->worker, clock_now() + NS_PER_S / 10);
    ARRAY_FREE(&strays->suspects);
    free(strays);
}

void strays_suspect(struct strays *strays, int pid)
{
    if (strays->suspects.count < SUSPECT_LIMIT)
        (void)ARRAY_ADD(&strays->suspects, pid);
}

static void take_marked(struct strays *strays, stray_list *found)
{
    ARRAY_EACH (pid, &strays->inspection->pids)
        (void)ARRAY_ADD(found, *pid);
    strays->inspection->pids.count = 0;
}

void strays_take(struct strays *strays, stray_list *found)
{
    if (!worker_is_idle(strays->worker))
        return;
    take_marked(strays, found);
    if (strays->suspects.count == 0)
        return;
    stray_list emptied = strays->inspection->pids;
    strays->inspection->pids = strays->suspects;
    strays->suspects = emptied;
    worker_ask(strays->worker);
    if (worker_wait(strays->worker, clock_now() + tick_patience_ns))
        take_marked(strays, found);
}
