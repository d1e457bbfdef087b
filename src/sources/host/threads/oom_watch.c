#include "sources/host/threads/oom_watch.h"

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"
#include "sources/host/kept_file.h"

/* A victim with much memory takes seconds to end. */
static const int64_t period_ns = 5 * NS_PER_S, longest_death_ns = 10 * NS_PER_S;

enum {
    CGROUP_LIMIT = 64
};

static void note(struct oom_counter *counter, uint64_t kills, uint64_t limit_hits, int64_t now_ns)
{
    counter->killed_ns = counter->is_read && kills > counter->kills ? now_ns : counter->killed_ns;
    counter->hit_ns =
        counter->is_read && limit_hits > counter->limit_hits ? now_ns : counter->hit_ns;
    counter->kills = kills;
    counter->limit_hits = limit_hits;
    counter->is_read = true;
}

/* A limit may sit on any ancestor, as Slurm's does. The second file of each pair is version 1's. */
static void read_cgroup(struct oom_counter *counter, int64_t now_ns)
{
    struct cgroup cgroup = {.mount_length = counter->mount_length};
    uint64_t kills, limit_hits = 0;
    const char *text = kept_read(NULL, "%s/memory.events", counter->folder);
    bool is_version_1 = !text;
    text = is_version_1 ? kept_read(NULL, "%s/memory.oom_control", counter->folder) : text;
    if (!text || !scan_keyed_unsigned(text, "oom_kill ", &kills))
        return;
    TEXT_COPY(cgroup.folder, counter->folder);
    do {
        uint64_t hits = 0;
        text =
            kept_read(NULL, is_version_1 ? "%s/memory.failcnt" : "%s/memory.events", cgroup.folder);
        if (text &&
            (is_version_1 ? scan_unsigned(&text, &hits) : scan_keyed_unsigned(text, "oom ", &hits)))
            limit_hits += hits;
    } while (cgroup_go_to_parent(&cgroup));
    note(counter, kills, limit_hits, now_ns);
}

size_t oom_watch_join(struct oom_watch *watch, const struct roots *roots, int pid)
{
    struct cgroup cgroup;
    if (!cgroup_find(roots, pid, "memory", &cgroup))
        return 0;
    for (size_t i = 0; i < watch->cgroups.count; i++)
        if (strcmp(watch->cgroups.items[i].folder, cgroup.folder) == 0)
            return i + 1;
    struct oom_counter counter = {strdup(cgroup.folder), .mount_length = cgroup.mount_length};
    if (!counter.folder || watch->cgroups.count == CGROUP_LIMIT ||
        !ARRAY_ADD(&watch->cgroups, counter)) {
        free(counter.folder);
        return 0;
    }
    read_cgroup(&watch->cgroups.items[watch->cgroups.count - 1], 0);
    return watch->cgroups.count;
}

static void read_all(struct oom_watch *watch, const struct roots *roots, int64_t now_ns)
{
    uint64_t kills;
    const char *text = kept_read(NULL, "%s/vmstat", roots->procfs);
    if (text && scan_keyed_unsigned(text, "oom_kill ", &kills))
        note(&watch->machine, kills, 0, now_ns);
    ARRAY_EACH (counter, &watch->cgroups)
        read_cgroup(counter, now_ns);
    watch->read_ns = now_ns;
}

void oom_watch_update(struct oom_watch *watch, const struct roots *roots, int64_t now_ns)
{
    if (!watch->read_ns || now_ns - watch->read_ns >= period_ns)
        read_all(watch, roots, now_ns);
}

static bool is_recent(int64_t then_ns, int64_t now_ns)
{
    return then_ns && now_ns - then_ns <= longest_death_ns;
}

const char *oom_watch_killer(struct oom_watch *watch, const struct roots *roots, size_t cgroup,
                             int64_t now_ns)
{
    if (watch->read_ns != now_ns)
        read_all(watch, roots, now_ns);
    const struct oom_counter *counter = cgroup && watch->cgroups.items[cgroup - 1].is_read
                                            ? &watch->cgroups.items[cgroup - 1]
                                            : &watch->machine;
    if (!is_recent(counter->killed_ns, now_ns))
        return NULL;
    return is_recent(counter->hit_ns, now_ns) ? "cgroup" : "kernel";
}

void oom_watch_free(struct oom_watch *watch)
{
    ARRAY_EACH (counter, &watch->cgroups)
        free(counter->folder);
    ARRAY_FREE(&watch->cgroups);
}
