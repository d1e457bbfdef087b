#include "sources/app/inspector.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/redact.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/worker.h"
#include "procfs/task_files.h"
#include "sources/app/graphsignal_registry.h"

enum {
    /* All searches together take one part in this many of a core. */
    BACKOFF_FACTOR = 1000,
    TEXT_SIZE = 65536,
};

static const int64_t cheap_search_ns = 250 * NS_PER_US, longest_backoff_ns = 60 * NS_PER_S;

struct subject {
    int pid;
    bool is_followed;
    bool has_run; /* since its last search; one that has not can hold nothing new */
    int64_t first_ns, due_ns, registries_due_ns;
    uint64_t inodes[8]; /* of the regions already found */
    size_t inode_count;
    struct graphsignal_registries registries;
    char *command_line; /* read, and not yet taken */
    uint64_t command_hash;
};

/* The worker's state. */
struct inspection {
    const char *procfs;
    int root_pid;
    bool keeps_arguments;
    int64_t now_ns;
    ARRAY(struct subject) subjects;
    struct idmap by_pid;
    region_list regions;
    struct signals signals;
    char text[TEXT_SIZE];
};

struct inspector {
    struct worker *worker;
    struct inspection *inspection;
    bool is_asked;
    bool missed_a_tick;
};

struct search {
    struct inspection *inspection;
    struct subject *subject;
    const char *folder;
};

/* A forked child also holds its parent's memfd, until it records something itself. */
static bool is_own(const struct search *search, const struct probe_region *region)
{
    file_read(search->folder, "status", search->inspection->text, TEXT_SIZE);
    return task_status_inner_id(search->inspection->text, search->subject->pid) ==
           region->inner_pid;
}

static void visit_descriptor(const char *name, void *context)
{
    const struct search *search = context;
    struct subject *subject = search->subject;
    char path[PATH_MAX];
    char target[64] = "";
    struct stat status;
    path_format(path, "%s/fd/%s", search->folder, name);
    if (readlink(path, target, sizeof target - 1) < 0 ||
        !text_starts_with(target, "/memfd:" GPUWHY_IMPL_MEMFD_PREFIX) || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return;
    for (size_t i = 0; i < COUNT_OF(subject->inodes); i++)
        if (subject->inodes[i] == status.st_ino)
            return;

    /* A failure may only mean that the header is still being written, so it is tried again. */
    struct probe_region region;
    struct error ignored;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && probe_region_map(&region, fd, &ignored)) {
        subject->inodes[subject->inode_count++ % COUNT_OF(subject->inodes)] = region.inode;
        region.pid = subject->pid;
        if (is_own(search, &region))
            region_list_add(&search->inspection->regions, &region);
        else
            probe_region_unmap(&region);
    }
    if (fd >= 0)
        close(fd);
}

static void read_command_line(struct inspection *inspection, struct subject *subject,
                              const char *folder)
{
    struct buffer line = {0};
    ssize_t length = file_read(folder, "cmdline", inspection->text, 4096);
    while (length > 0 && inspection->text[length - 1] == '\0')
        length--;
    /* Redacting looks for files, so it is done only once for each line. */
    uint64_t hash = TEXT_HASH_SEED;
    for (const char *word = inspection->text; word < inspection->text + MAX(length, 0);
         word += strlen(word) + 1)
        hash = text_hash(hash + 1, word);
    if (length > 0 && hash != subject->command_hash) {
        subject->command_hash = hash;
        redact_command_line(&line, inspection->text, (size_t)length,
                            (struct redaction){folder, inspection->keeps_arguments});
        free(subject->command_line);
        subject->command_line = strdup(buffer_string(&line));
    }
    buffer_free(&line);
}

static bool is_due(const struct subject *subject, int64_t now_ns)
{
    return subject->has_run && now_ns >= subject->due_ns;
}

static int64_t backoff_after(const struct inspection *inspection, int64_t cost_ns)
{
    return MIN(cost_ns * BACKOFF_FACTOR * (int64_t)inspection->subjects.count, longest_backoff_ns);
}

/* A large program's map is dear to read, so it has an allowance of its own. */
static void search_registries(const struct inspection *inspection, struct subject *subject,
                              const char *folder)
{
    int64_t before_ns = clock_thread_cpu();
    graphsignal_find(&subject->registries, folder);
    int64_t cost_ns = MAX(clock_thread_cpu() - before_ns - cheap_search_ns, 0);
    subject->registries_due_ns = inspection->now_ns + backoff_after(inspection, cost_ns);
}

static void search_process(struct inspection *inspection, struct subject *subject,
                           const char *folder)
{
    char descriptors[PATH_MAX];
    int64_t before_ns = clock_thread_cpu();
    file_list(path_format(descriptors, "%s/fd", folder), visit_descriptor,
              &(struct search){inspection, subject, folder});
    bool is_rested = inspection->now_ns >= subject->registries_due_ns;
    if (inspection->root_pid && subject->pid != inspection->root_pid)
        read_command_line(inspection, subject, folder);
    int64_t backoff_ns = MAX(backoff_after(inspection, clock_thread_cpu() - before_ns), NS_PER_S);
    if (inspection->root_pid && is_rested)
        search_registries(inspection, subject, folder);
    /* Programs register early, so a young one is searched often, whatever that costs. */
    subject->due_ns =
        inspection->now_ns + MIN(backoff_ns, (inspection->now_ns - subject->first_ns) / 2);
    subject->has_run = !is_rested;
}

static void read_registries(struct inspection *inspection, struct subject *subject,
                            const char *folder)
{
    char pid[16];
    struct series_key owner = {0};
    snprintf(pid, sizeof pid, "%d", subject->pid);
    series_key_tag(&owner, "process.pid", pid);

    ssize_t length = file_read(folder, "environ", inspection->text, TEXT_SIZE);
    for (size_t tag = 0; tag < COUNT_OF(gpuwhy_impl_launcher_tags); tag++) {
        const char *const *names = gpuwhy_impl_launcher_tags[tag];
        for (const char *const *name = names + 1; *name; name++)
            for (const char *at = inspection->text; at < inspection->text + MAX(length, 0);
                 at += strlen(at) + 1)
                if (text_starts_with(at, *name) && at[strlen(*name)] == '=' &&
                    at[strlen(*name) + 1])
                    series_key_tag(&owner, names[0], at + strlen(*name) + 1);
    }
    graphsignal_read(&subject->registries, folder, &owner, &inspection->signals);
}

static void inspect(void *state)
{
    struct inspection *inspection = state;
    ARRAY_EACH (subject, &inspection->subjects) {
        char folder[PATH_MAX];
        path_format(folder, "%s/%d", inspection->procfs, subject->pid);
        if (is_due(subject, inspection->now_ns))
            search_process(inspection, subject, folder);
        if (subject->registries.count > 0)
            read_registries(inspection, subject, folder);
    }
}

static void free_job(void *state)
{
    struct inspection *inspection = state;
    ARRAY_EACH (subject, &inspection->subjects)
        free(subject->command_line);
    ARRAY_FREE(&inspection->subjects);
    idmap_free(&inspection->by_pid);
    region_list_free(&inspection->regions);
    signals_free(&inspection->signals);
    free(inspection);
}

struct inspector *inspector_open(const char *procfs, int root_pid, bool keeps_arguments)
{
    struct inspector *inspector = calloc(1, sizeof *inspector);
    struct inspection *inspection = inspector ? calloc(1, sizeof *inspection) : NULL;
    if (inspection) {
        inspection->procfs = procfs;
        inspection->root_pid = root_pid;
        inspection->keeps_arguments = keeps_arguments;
        signals_init(&inspection->signals);
        inspector->inspection = inspection;
        inspector->worker = worker_start(inspect, free_job, inspection);
        if (inspector->worker)
            return inspector;
        free_job(inspection);
    }
    free(inspector);
    return NULL;
}

void inspector_close(struct inspector *inspector)
{
    if (inspector)
        worker_stop(inspector->worker, clock_now() + NS_PER_S / 2);
    free(inspector);
}

/* Gives true if there is anything to do. */
static bool update_subjects(struct inspection *inspection, const followed_list *processes,
                            bool all_have_run)
{
    ARRAY_EACH (process, processes) {
        size_t position = idmap_get(&inspection->by_pid, (uint64_t)process->pid);
        struct subject *subject = position == IDMAP_NONE ? ARRAY_PUSH(&inspection->subjects)
                                                         : &inspection->subjects.items[position];
        if (!subject)
            continue;
        if (position == IDMAP_NONE) {
            *subject = (struct subject){
                .pid = process->pid, .has_run = true, .first_ns = inspection->now_ns};
            idmap_put(&inspection->by_pid, (uint64_t)process->pid, inspection->subjects.count - 1);
        }
        subject->is_followed = true;
        subject->has_run |= process->has_run || all_have_run;
    }
    size_t kept = 0;
    bool has_work = false;
    idmap_clear(&inspection->by_pid);
    ARRAY_EACH (subject, &inspection->subjects) {
        if (!subject->is_followed) {
            free(subject->command_line);
            continue;
        }
        has_work |= is_due(subject, inspection->now_ns) || subject->registries.count > 0;
        subject->is_followed = false;
        idmap_put(&inspection->by_pid, (uint64_t)subject->pid, kept);
        inspection->subjects.items[kept++] = *subject;
    }
    inspection->subjects.count = kept;
    return has_work;
}

void inspector_work(struct inspector *inspector, const followed_list *processes, int64_t now_ns,
                    int64_t deadline_ns)
{
    if (inspector->is_asked) {
        inspector->missed_a_tick = true;
        return;
    }
    inspector->inspection->now_ns = now_ns;
    inspector->is_asked =
        update_subjects(inspector->inspection, processes, inspector->missed_a_tick);
    inspector->missed_a_tick = false;
    if (inspector->is_asked) {
        worker_ask(inspector->worker);
        worker_wait(inspector->worker, deadline_ns);
    }
}

void inspector_take(struct inspector *inspector, region_list *regions, struct signals *signals)
{
    struct inspection *inspection = inspector->inspection;
    if (!inspector->is_asked || !worker_is_idle(inspector->worker))
        return;
    inspector->is_asked = false;
    ARRAY_EACH (region, &inspection->regions)
        region_list_add(regions, region);
    inspection->regions.count = 0;
    signals_take(signals, &inspection->signals);
    ARRAY_EACH (subject, &inspection->subjects) {
        if (subject->command_line)
            resource_describe(signals_process(signals, subject->pid, inspection->root_pid),
                              "process.command_line", subject->command_line);
        free(subject->command_line);
        subject->command_line = NULL;
    }
}
