#include "sources/host/threads/detached.h"

#include <stdio.h>
#include <unistd.h>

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

struct suspect {
    int pid;
    bool is_likely;
};

typedef ARRAY(struct suspect) suspect_list;

/* Reading a process's environment takes its memory lock, so a worker does it. */
struct inspection {
    char procfs[PATH_MAX], mark[256];
    size_t own_variables;
    suspect_list suspects; /* those to check, and then those that are the command's */
};

struct detached {
    struct worker *worker;
    struct inspection *inspection;
    suspect_list unchecked;
};

enum finding {
    EMPTY,
    CLEARED, /* of most of what it would have inherited */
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
    for (size_t count = 0; finding != MARKED && getdelim(&variable, &size, '\0', file) > 0;) {
        count += strchr(variable, '=') != NULL;
        finding = strcmp(variable, inspection->mark) == 0  ? MARKED
                  : 4 * count <= inspection->own_variables ? CLEARED
                                                           : UNMARKED;
    }
    free(variable);
    fclose(file);
    return finding;
}

static void inspect(void *state)
{
    struct inspection *inspection = state;
    int64_t retry_ns = 0;
    size_t kept = 0;
    ARRAY_EACH (suspect, &inspection->suspects) {
        enum finding finding = read_environment(inspection, suspect->pid);
        if (finding == EMPTY) {
            retry_ns = retry_ns ? retry_ns : clock_now() + exec_patience_ns;
            clock_sleep_until(retry_ns, -1);
            finding = read_environment(inspection, suspect->pid);
        }
        if (finding == MARKED || (finding <= CLEARED && suspect->is_likely))
            inspection->suspects.items[kept++] = *suspect;
    }
    inspection->suspects.count = kept;
}

static void free_inspection(void *state)
{
    struct inspection *inspection = state;
    ARRAY_FREE(&inspection->suspects);
    free(inspection);
}

struct detached *detached_open(const char *procfs, const char *mark)
{
    struct detached *detached = calloc(1, sizeof *detached);
    struct inspection *inspection = calloc(1, sizeof *inspection);
    if (detached && inspection) {
        TEXT_COPY(inspection->procfs, procfs);
        TEXT_COPY(inspection->mark, mark);
        while (environ[inspection->own_variables])
            inspection->own_variables++;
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

void detached_consider(struct detached *detached, int pid, bool is_likely)
{
    if (detached->unchecked.count < UNCHECKED_LIMIT)
        (void)ARRAY_ADD(&detached->unchecked, (struct suspect){pid, is_likely});
}

static void take_marked(struct detached *detached, detached_pids *found)
{
    ARRAY_EACH (suspect, &detached->inspection->suspects)
        (void)ARRAY_ADD(found, suspect->pid);
    detached->inspection->suspects.count = 0;
}

void detached_take(struct detached *detached, detached_pids *found)
{
    if (!worker_is_idle(detached->worker))
        return;
    take_marked(detached, found);
    if (detached->unchecked.count == 0)
        return;
    suspect_list emptied = detached->inspection->suspects;
    detached->inspection->suspects = detached->unchecked;
    detached->unchecked = emptied;
    worker_ask(detached->worker);
    if (worker_wait(detached->worker, clock_now() + tick_patience_ns))
        take_marked(detached, found);
}
