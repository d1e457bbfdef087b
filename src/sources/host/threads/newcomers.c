#include "sources/host/threads/newcomers.h"

#include <dirent.h>

#include "base/scan.h"
#include "model/filter.h"
#include "model/task_files.h"

static bool any_task_was_created(struct newcomers *newcomers)
{
    uint64_t before = newcomers->last_pid;
    const char *text = kept_read(&newcomers->loadavg, "%s/loadavg", newcomers->procfs);
    if (!text || !scan_skip_words(&text, 4) || !scan_unsigned(&text, &newcomers->last_pid))
        return true;
    return before == 0 || newcomers->last_pid != before;
}

static void add(struct newcomers *newcomers, int pid)
{
    /* The main thread's file has the parent too, and is made without a walk over all threads. */
    struct task_stat stat;
    if (!task_stat_parse(kept_read(NULL, "%s/%d/task/%d/stat", newcomers->procfs, pid, pid),
                         &stat) &&
        !task_stat_parse(kept_read(NULL, "%s/%d/stat", newcomers->procfs, pid), &stat))
        return;
    struct newcomer *newcomer = ARRAY_PUSH(&newcomers->found);
    if (newcomer)
        *newcomer = (struct newcomer){pid, stat.ppid, stat.start_ticks,
                                      stat.ppid == 2 || stat.state == 'Z'};
}

void newcomers_search(struct newcomers *newcomers)
{
    newcomers->found.count = 0;
    if (!newcomers->procfs_is_ours)
        newcomers_forget(newcomers);
    DIR *listing = any_task_was_created(newcomers) ? opendir(newcomers->procfs) : NULL;
    if (!listing)
        return;

    struct idmap emptied = newcomers->seen_before;
    idmap_clear(&emptied);
    newcomers->seen_before = newcomers->seen;
    newcomers->seen = emptied;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint64_t pid;
        if (!parse_unsigned(entry->d_name, &pid) || pid > PID_LIMIT)
            continue;
        /* A process that reuses an id gets a new inode. */
        uint64_t identity = (uint64_t)entry->d_ino << 32 | pid;
        idmap_put(&newcomers->seen, identity, 0);
        if (!idmap_has(&newcomers->seen_before, identity))
            add(newcomers, (int)pid);
    }
    closedir(listing);
}

void newcomers_forget(struct newcomers *newcomers)
{
    idmap_clear(&newcomers->seen);
    newcomers->last_pid = 0;
}

void newcomers_close(struct newcomers *newcomers)
{
    kept_close(&newcomers->loadavg);
    idmap_free(&newcomers->seen);
    idmap_free(&newcomers->seen_before);
    ARRAY_FREE(&newcomers->found);
}
