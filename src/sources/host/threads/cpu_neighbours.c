#include "sources/host/threads/cpu_neighbours.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/worker.h"
#include "model/filter.h"
#include "procfs/task_files.h"

enum {
    STARVED_PCT = 20,
    LEAST_NEIGHBOUR_PCT = 5,
    NEIGHBOURS_NAMED = 4,
    BACKOFF_FACTOR = 100, /* a census is followed by this many times its cost without one */
};

struct neighbour {
    int pid;
    uint64_t ran_ns;
    struct task_stat stat;
};

/* The worker's state. */
struct census {
    char procfs[PATH_MAX];
    struct idmap followed;
    struct idmap cpu_ms, cpu_ms_before; /* by pid */
    ARRAY(struct neighbour) busy;
    bool has_baseline;
    int64_t taken_ns, span_ns, cost_ns;
};

struct cpu_neighbours {
    const char *procfs;
    struct worker *worker;
    struct census *census; /* look at it only while the worker is idle */
};

static void visit_process(const char *name, void *context)
{
    struct census *census = context;
    char folder[PATH_MAX];
    char text[1024];
    uint64_t pid;
    struct neighbour neighbour;
    if (!parse_unsigned(name, &pid) || pid > PID_LIMIT || (int)pid == getpid() ||
        idmap_has(&census->followed, pid) ||
        file_read(path_format(folder, "%s/%s", census->procfs, name), "stat", text, sizeof text) <=
            0 ||
        !task_stat_parse(text, &neighbour.stat))
        return;
    size_t now_ms = (size_t)((neighbour.stat.user_ns + neighbour.stat.system_ns) / NS_PER_MS);
    size_t before_ms = idmap_get(&census->cpu_ms_before, pid);
    idmap_put(&census->cpu_ms, pid, now_ms);
    neighbour.pid = (int)pid;
    neighbour.ran_ns = (now_ms - (before_ms <= now_ms ? before_ms : 0)) * (uint64_t)NS_PER_MS;
    struct neighbour *slot =
        census->has_baseline && neighbour.ran_ns ? ARRAY_PUSH(&census->busy) : NULL;
    if (slot)
        *slot = neighbour;
}

static int compare_neighbours(const void *left, const void *right)
{
    return COMPARE(((const struct neighbour *)right)->ran_ns,
                   ((const struct neighbour *)left)->ran_ns);
}

static void take_census(void *state)
{
    struct census *census = state;
    int64_t before_ns = clock_thread_cpu();
    int64_t now_ns = clock_now();
    struct idmap emptied = census->cpu_ms_before;
    idmap_clear(&emptied);
    census->cpu_ms_before = census->cpu_ms;
    census->cpu_ms = emptied;
    census->busy.count = 0;
    file_list(census->procfs, visit_process, census);
    ARRAY_SORT(&census->busy, compare_neighbours);
    census->span_ns = MAX(now_ns - census->taken_ns, 1);
    census->taken_ns = now_ns;
    census->cost_ns = clock_thread_cpu() - before_ns;
}

static void free_census(void *state)
{
    struct census *census = state;
    idmap_free(&census->followed);
    idmap_free(&census->cpu_ms);
    idmap_free(&census->cpu_ms_before);
    ARRAY_FREE(&census->busy);
    free(census);
}

struct cpu_neighbours *cpu_neighbours_open(const char *procfs)
{
    struct cpu_neighbours *neighbours = calloc(1, sizeof *neighbours);
    if (neighbours)
        neighbours->procfs = procfs;
    return neighbours;
}

void cpu_neighbours_close(struct cpu_neighbours *neighbours)
{
    if (neighbours)
        worker_stop(neighbours->worker, clock_now() + NS_PER_S / 2);
    free(neighbours);
}

/* Most runs never starve, and so never pay for the thread. */
static bool start_worker(struct cpu_neighbours *neighbours)
{
    if (!neighbours->worker && (neighbours->census = calloc(1, sizeof *neighbours->census))) {
        TEXT_COPY(neighbours->census->procfs, neighbours->procfs);
        neighbours->worker = worker_start(take_census, free_census, neighbours->census);
        if (!neighbours->worker)
            free(neighbours->census);
    }
    return neighbours->worker != NULL;
}

/* Run-queue time is booked only when the wait ends, so a wait in progress has its own test. */
static bool is_starved(const struct tick *tick, const struct thread_row *row)
{
    return tick_percent(tick, row->runq_wait_ms.number * NS_PER_MS).number >= STARVED_PCT ||
           (row->state[0] == 'R' && row->cpu_pct.number <= 0);
}

static bool is_in_the_way(const struct neighbour *neighbour, const struct tick *tick)
{
    /* The core that stat gives is the main thread's, which says little of the others. */
    ARRAY_EACH (row, &tick->threads)
        if (is_starved(tick, row) && (neighbour->stat.thread_count > 1 || !row->affinity ||
                                      cpu_list_has(row->affinity, neighbour->stat.last_cpu)))
            return true;
    return false;
}

static void announce(const struct census *census, struct tick *tick)
{
    int named = 0;
    ARRAY_EACH (neighbour, &census->busy) {
        int64_t cpu_pct = (int64_t)(100 * neighbour->ran_ns) / census->span_ns;
        if (cpu_pct < LEAST_NEIGHBOUR_PCT || named == NEIGHBOURS_NAMED ||
            !is_in_the_way(neighbour, tick))
            continue;
        struct tick_event *event = event_list_add(&tick->events, EVENT_CPU_NEIGHBOUR);
        event_set_number(event, "pid", neighbour->pid);
        event_set_text(event, "name", neighbour->stat.name);
        event_set_number(event, "cpu_pct", cpu_pct);
        named++;
    }
}

void cpu_neighbours_sample(struct cpu_neighbours *neighbours, const struct idmap *followed,
                           struct tick *tick, int64_t deadline_ns)
{
    bool any_starved = false;
    ARRAY_EACH (row, &tick->threads)
        any_starved |= is_starved(tick, row);
    if (!any_starved || !start_worker(neighbours) || !worker_is_idle(neighbours->worker))
        return;
    struct census *census = neighbours->census;
    int64_t backoff_ns = BACKOFF_FACTOR * census->cost_ns;
    int64_t since_ns = tick->monotonic_ns - census->taken_ns;
    if (since_ns < backoff_ns || !idmap_copy(&census->followed, followed))
        return;
    /* An old count would spread a burst over the calm before it. */
    census->has_baseline =
        census->taken_ns && since_ns <= backoff_ns + 2 * tick->elapsed_ns + NS_PER_S;
    worker_ask(neighbours->worker);
    if (worker_wait(neighbours->worker, deadline_ns))
        announce(census, tick);
}
