#include "sources/host/threads/new_processes.h"

#include <dirent.h>

#include "base/scan.h"
#include "model/filter.h"
#include "procfs/task_files.h"

static bool any_task_was_created(struct new_processes *new_processes)
{
    uint64_t before = new_processes->last_pid;
    const char *text = kept_read(&new_processes->loadavg, "%s/loadavg", new_processes->procfs);
    if (!text || !scan_skip_words(&text, 4) || !scan_unsigned(&text, &new_processes->last_pid))
        return true;
    return before == 0 || new_processes->last_pid != before;
}

static void add(struct new_processes *new_processes, int pid)
{
    /* The main thread's file has the parent too, and is made without a walk over all threads. */
    struct task_stat stat;
    if (!task_stat_parse(kept_read(NULL, "%s/%d/task/%d/stat", new_processes->procfs, pid, pid),
                         &stat) &&
        !task_stat_parse(kept_read(NULL, "%s/%d/stat", new_processes->procfs, pid), &stat))
        return;
    struct new_process *new_process = ARRAY_PUSH(&new_processes->found);
    if (new_process)
        *new_process = (struct new_process){pid, stat.ppid, stat.start_ticks,
                                            stat.ppid == 2 || stat.state == 'Z'};
}

void new_processes_search(struct new_processes *new_processes)
{
    new_processes->found.count = 0;
    if (!new_processes->procfs_is_ours)
        new_processes_forget(new_processes);
    DIR *listing = any_task_was_created(new_processes) ? opendir(new_processes->procfs) : NULL;
    if (!listing)
        return;

    struct idmap emptied = new_processes->seen_before;
    idmap_clear(&emptied);
    new_processes->seen_before = new_processes->seen;
    new_processes->seen = emptied;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint64_t pid;
        if (!parse_unsigned(entry->d_name, &pid) || pid > PID_LIMIT)
            continue;
        /* A process that reuses an id gets a new inode. */
        uint64_t identity = (uint64_t)entry->d_ino << 32 | pid;
        idmap_put(&new_processes->seen, identity, 0);
        if (!idmap_has(&new_processes->seen_before, identity))
            add(new_processes, (int)pid);
    }
    closedir(listing);
}

void new_processes_forget(struct new_processes *new_processes)
{
    idmap_clear(&new_processes->seen);
    new_processes->last_pid = 0;
}

void new_processes_close(struct new_processes *new_processes)
{
    kept_close(&new_processes->loadavg);
    idmap_free(&new_processes->seen);
    idmap_free(&new_processes->seen_before);
    ARRAY_FREE(&new_processes->found);
}
