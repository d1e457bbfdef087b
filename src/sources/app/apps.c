#include "sources/app/apps.h"

#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "sources/app/engine_scraper.h"
#include "sources/app/frame_watch.h"
#include "sources/app/handoff.h"
#include "sources/app/inspector.h"
#include "sources/app/probe_process.h"
#include "sources/app/scope_source.h"

static const int64_t gather_ns = 100 * NS_PER_MS;

struct apps {
    const char *procfs;
    struct handoff *handoff;
    struct inspector *inspector;
    struct engine_scraper *engine;
    struct frame_watch *frames;
    region_list arrived;
    ARRAY(int) senders;
    struct idmap by_pid;

    pthread_mutex_t lock; /* of the processes, which the gatherer shares */
    ARRAY(struct probe_process) processes;
    bool is_gathering;
    pthread_t gatherer;
    int stop_pipe[2];
};

struct apps *apps_open(const char *procfs, const struct command_options *command,
                       struct error *error)
{
    struct apps *apps = calloc(1, sizeof *apps);
    if (!apps) {
        error_out_of_memory(error);
        return NULL;
    }
    pthread_mutex_init(&apps->lock, NULL);
    apps->procfs = procfs;
    apps->handoff = command->handoff;
    apps->inspector = inspector_open(procfs, command->pid, command->keeps_arguments);
    if (command->engine.port)
        apps->engine = engine_scraper_open(command->engine);
    if (!apps->inspector || (command->engine.port && !apps->engine)) {
        error_set(error, "cannot start a thread");
        apps_close(apps);
        return NULL;
    }
    return apps;
}

void apps_close(struct apps *apps)
{
    if (!apps)
        return;
    if (apps->is_gathering) {
        close(apps->stop_pipe[1]);
        pthread_join(apps->gatherer, NULL);
        close(apps->stop_pipe[0]);
    }
    frame_watch_close(apps->frames);
    engine_scraper_close(apps->engine);
    inspector_close(apps->inspector);
    ARRAY_EACH (process, &apps->processes)
        probe_process_close(process);
    ARRAY_FREE(&apps->processes);
    idmap_free(&apps->by_pid);
    region_list_free(&apps->arrived);
    ARRAY_FREE(&apps->senders);
    pthread_mutex_destroy(&apps->lock);
    free(apps);
}

void apps_search(struct apps *apps, const followed_list *processes, int64_t now_ns,
                 int64_t deadline_ns)
{
    inspector_work(apps->inspector, processes, now_ns, deadline_ns);
}

static void adopt_region(struct apps *apps, struct probe_region *region)
{
    size_t position = idmap_get(&apps->by_pid, (uint64_t)region->pid);
    if (position == IDMAP_NONE && ARRAY_PUSH(&apps->processes)) {
        position = apps->processes.count - 1;
        apps->processes.items[position].pid = region->pid;
        idmap_put(&apps->by_pid, (uint64_t)region->pid, position);
    }
    if (position == IDMAP_NONE)
        probe_region_unmap(region);
    else
        probe_process_add(&apps->processes.items[position], region);
}

static bool is_alive(const struct apps *apps, int pid)
{
    /* An id from the socket is of our own namespace, which --procfs need not be. */
    char folder[PATH_MAX];
    return (apps->handoff && (kill(pid, 0) == 0 || errno == EPERM)) ||
           file_exists(path_format(folder, "%s/%d", apps->procfs, pid), ".");
}

/* A tick may be long in coming, or held up by the disk, and a ring holds only so much. */
static void *gather_scopes(void *argument)
{
    struct apps *apps = argument;
    while (clock_sleep_until(clock_now() + gather_ns, apps->stop_pipe[0])) {
        pthread_mutex_lock(&apps->lock);
        ARRAY_EACH (process, &apps->processes)
            ARRAY_EACH (directory, &process->directories)
                scope_source_gather(&directory->scopes, clock_now());
        pthread_mutex_unlock(&apps->lock);
    }
    return NULL;
}

static void start_gathering(struct apps *apps)
{
    if (apps->is_gathering || pipe2(apps->stop_pipe, O_CLOEXEC) != 0)
        return;
    apps->is_gathering = thread_start(&apps->gatherer, gather_scopes, apps);
    for (int end = 0; end < 2 && !apps->is_gathering; end++)
        close(apps->stop_pipe[end]);
}

void apps_sample(struct apps *apps, const followed_list *followed, struct tick *tick,
                 struct scope_harvest harvest)
{
    struct signals *signals = harvest.signals;
    pthread_mutex_lock(&apps->lock);
    /* Whoever had ended before the regions are taken has sent all of them, and written its last. */
    ARRAY_EACH (process, &apps->processes)
        process->has_ended = !is_alive(apps, process->pid);
    struct error problem;
    if (apps->handoff && handoff_take(apps->handoff, &apps->arrived, &problem))
        signals_warn(signals, &problem);
    apps->senders.count = 0;
    ARRAY_EACH (region, &apps->arrived)
        (void)ARRAY_ADD(&apps->senders, region->pid);
    inspector_take(apps->inspector, &apps->arrived, signals);
    ARRAY_EACH (region, &apps->arrived)
        adopt_region(apps, region);
    apps->arrived.count = 0;

    size_t kept = 0;
    bool has_rings = false;
    idmap_clear(&apps->by_pid);
    ARRAY_EACH (process, &apps->processes) {
        probe_process_read(process, signals);
        probe_process_read_scopes(process, harvest);
        ARRAY_EACH (directory, &process->directories) {
            frame_watch_follow(&apps->frames, apps->procfs, &directory->region);
            has_rings |= directory->scopes.is_begun;
        }
        if (process->has_ended) {
            frame_watch_forget(apps->frames, process->pid);
            probe_process_close(process);
        } else {
            idmap_put(&apps->by_pid, (uint64_t)process->pid, kept);
            apps->processes.items[kept++] = *process;
        }
    }
    apps->processes.count = kept;
    pthread_mutex_unlock(&apps->lock);
    frame_watch_sample(apps->frames, tick);
    if (has_rings)
        start_gathering(apps);
    if (apps->engine)
        engine_scraper_sample(apps->engine, followed, signals);
}

int apps_take_sender(struct apps *apps)
{
    return apps->senders.count ? apps->senders.items[--apps->senders.count] : 0;
}

const struct gpuwhy_impl_gaps *apps_gaps(struct apps *apps, int pid)
{
    size_t position = idmap_get(&apps->by_pid, (uint64_t)pid);
    const struct gpuwhy_impl_gaps *latest = NULL;
    if (position == IDMAP_NONE)
        return NULL;
    pthread_mutex_lock(&apps->lock);
    ARRAY_EACH (directory, &apps->processes.items[position].directories) {
        struct probe_span span = probe_region_span(&directory->region, GPUWHY_IMPL_GAPS);
        const struct gpuwhy_impl_gaps *gaps = probe_span_at(span, span.start, sizeof *gaps);
        if (gaps && (!latest || probe_load(&gaps->until_ns) > probe_load(&latest->until_ns)))
            latest = gaps;
    }
    pthread_mutex_unlock(&apps->lock);
    return latest;
}
