#include "sources/host/job_search.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/idmap.h"
#include "base/scan.h"
#include "model/filter.h"
#include "procfs/task_files.h"
#include "sources/host/threads/rank_watch.h"

static const int64_t patience_ns = NS_PER_S;

enum {
    ANCESTOR_LIMIT = 64
};

static void visit_process(const char *name, void *watch)
{
    uint64_t pid;
    if (parse_unsigned(name, &pid) && pid <= PID_LIMIT)
        rank_watch_ask(watch, (int)pid);
}

static bool read_stat(const char *procfs, int pid, struct task_stat *stat)
{
    char folder[PATH_MAX], text[1024];
    file_read(path_format(folder, "%s/%d", procfs, pid), "stat", text, sizeof text);
    return task_stat_parse(text, stat);
}

/* A pod gives its variables to every process in it, and so to whatever started gpuwhy. */
static struct idmap own_ancestors(const char *procfs)
{
    struct idmap ancestors = {0};
    struct task_stat stat = {.ppid = getpid()};
    while (stat.ppid > 1 && ancestors.count < ANCESTOR_LIMIT &&
           idmap_put(&ancestors, (uint64_t)stat.ppid, 0) && read_stat(procfs, stat.ppid, &stat))
        continue;
    return ancestors;
}

ranked_list job_search(const char *procfs, int pid)
{
    ranked_list all = {0}, ranks = {0};
    struct idmap by_pid = {0}, ancestors = own_ancestors(procfs);
    struct rank_watch *watch = rank_watch_open(procfs);
    struct task_stat stat;
    if (watch) {
        file_list(procfs, visit_process, watch);
        rank_watch_take(watch, &all, clock_now() + patience_ns);
    }
    ARRAY_EACH (process, &all)
        if (!idmap_has(&ancestors, (uint64_t)process->pid) &&
            read_stat(procfs, process->pid, &stat) && !program_is_wrapper(stat.name))
            idmap_put(&by_pid, (uint64_t)process->pid, (size_t)(process - all.items));
    size_t named = idmap_get(&by_pid, (uint64_t)pid);
    ARRAY_EACH (process, &all) {
        if (!idmap_has(&by_pid, (uint64_t)process->pid) || !read_stat(procfs, process->pid, &stat))
            continue;
        size_t parent = idmap_get(&by_pid, (uint64_t)stat.ppid);
        bool is_worker =
            parent != IDMAP_NONE && rank_ids_are_same(&all.items[parent].id, &process->id);
        if (!is_worker && (!pid || (named != IDMAP_NONE &&
                                    strcmp(all.items[named].id.job, process->id.job) == 0)))
            (void)ARRAY_ADD(&ranks, *process);
    }
    rank_watch_close(watch);
    idmap_free(&by_pid);
    idmap_free(&ancestors);
    ARRAY_FREE(&all);
    return ranks;
}
