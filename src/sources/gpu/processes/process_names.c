#include "sources/gpu/processes/process_names.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/redact.h"
#include "base/text.h"
#include "procfs/task_files.h"

/* `folder` is the process's in /proc. The kernel sums its threads, so this reads once a second. */
static void process_usage_update(struct process_usage *usage, const char *folder)
{
    /* The first rate is wanted soon. */
    int64_t period_ns = is_present(usage->cpu_pct) ? 950 * NS_PER_MS : 200 * NS_PER_MS;
    if (usage->cpu_s.last_ns && clock_now() - usage->cpu_s.last_ns < period_ns)
        return;
    char text[1024];
    struct task_stat stat = {0};
    bool is_read = file_read(folder, "stat", text, sizeof text) > 0 && task_stat_parse(text, &stat);
    struct value none = absent(ABSENT_UNSUPPORTED);
    double seconds = (double)(stat.user_ns + stat.system_ns) / NS_PER_S;
    usage->cpu_pct = sensor_rate(&usage->cpu_s, is_read ? measured(seconds) : none);
    usage->cpu_pct.number *= 100;
    usage->rss_mib = is_read ? measured((double)stat.resident_bytes / BYTES_PER_MIB) : none;
}

enum {
    COMMAND_SIZE = 16384,
    COMM_LENGTH = 15,
};

static const char *after_folders(const char *path)
{
    /* Under Wine the path is the Windows one. */
    const char *name = path_last_part(path);
    const char *backslash = strrchr(name, '\\');
    return backslash && strstr(path, ":\\") ? backslash + 1 : name;
}

void process_executable(const char *command, size_t length, const char *comm,
                        char executable[PROCESS_NAME_SIZE])
{
    char first[PATH_MAX];
    TEXT_COPY(first, command);
    size_t first_length = strlen(command);
    bool has_more = first_length + 1 < length && command[first_length + 1] != '\0';

    /* A space is part of a path, unless the program rewrote its arguments into one string. */
    char *option = strstr(first, " -");
    if (option && !has_more && strcmp(after_folders(first), comm) != 0)
        *option = '\0';
    /* A title may hold anything, and setting one also sets comm to its start. */
    bool is_path = *first == '/' || *first == '.' || text_starts_with(first + !!*first, ":\\");
    bool is_files_name =
        strcmp(after_folders(first), comm) == 0 ||
        (is_path && (has_more || (strlen(comm) == COMM_LENGTH &&
                                  strncmp(after_folders(first), comm, COMM_LENGTH) == 0)));
    if (!is_files_name)
        first[redact_title_length(first)] = '\0';
    const char *name = after_folders(first);
    text_copy(executable, PROCESS_NAME_SIZE, *name ? name : comm);
}

/* Of "python3 -u /job/train.py 3" it is train.py. Code that is given inline may hold secrets. */
static const char *script_of(const char *command, size_t length)
{
    static const char *const interpreters[] = {"python", "node", "ruby", "julia", "Rscript", NULL},
                             *const endings[] = {".py", ".js", ".mjs", ".rb", ".jl", ".R"};
    if (!text_has_any(path_last_part(command), interpreters))
        return "";
    for (const char *before = command, *word; (word = strchr(before, '\0') + 1) < command + length;
         before = word) {
        if (*word == '-' || strcmp(before, "-W") == 0 || strcmp(before, "-X") == 0)
            continue;
        bool is_script = *word == '/' || strcmp(before, "-m") == 0;
        for (size_t i = 0; i < COUNT_OF(endings); i++)
            is_script |= text_ends_with(word, endings[i]);
        return is_script && !strpbrk(path_last_part(word), " =;\n") ? path_last_part(word) : "";
    }
    return "";
}

static void look_up(struct process_name *name, const char *folder,
                    const struct gpu_backend *backend, void *state)
{
    char command[COMMAND_SIZE];
    ssize_t length = file_read(folder, "cmdline", command, sizeof command);
    if (length <= 0 && !name->comm[0] && backend->command_line &&
        backend->command_line(state, name->pid, command, sizeof command))
        length = (ssize_t)strlen(command);
    if (length <= 0)
        command[length = 0] = '\0';

    process_executable(command, (size_t)length, name->comm, name->executable);
    TEXT_COPY(name->script, script_of(command, (size_t)length));
    for (ssize_t i = 0; i < length; i++)
        if (command[i] == '\0')
            command[i] = ' ';
    free(name->command_line);
    name->command_line = strdup(text_trim(command));
}

static struct process_name *find_or_add(struct process_names *names, int pid)
{
    size_t position = idmap_get(&names->by_pid, (uint64_t)pid);
    if (position != IDMAP_NONE)
        return &names->known.items[position];
    struct process_name *name = ARRAY_PUSH(&names->known);
    if (name) {
        name->pid = pid;
        idmap_put(&names->by_pid, (uint64_t)pid, names->known.count - 1);
    }
    return name;
}

static void forget_unused(struct process_names *names)
{
    size_t kept = 0;
    idmap_clear(&names->by_pid);
    ARRAY_EACH (name, &names->known) {
        if (!name->in_use) {
            free(name->command_line);
            continue;
        }
        name->in_use = false;
        idmap_put(&names->by_pid, (uint64_t)name->pid, kept);
        names->known.items[kept++] = *name;
    }
    names->known.count = kept;
}

void process_names_update(struct process_names *names, const struct gpu_reading *reading,
                          const char *procfs, const struct gpu_backend *backend, void *state)
{
    ARRAY_EACH (process, &reading->processes) {
        struct process_name *name = find_or_add(names, process->pid);
        if (!name)
            continue;
        name->in_use = true;
        if (!name->is_local &&
            (!name->doubted_ns || clock_now() - name->doubted_ns > 5 * NS_PER_S)) {
            name->is_local = !process->has_host_pid || process_is_local(procfs, process->pid);
            name->doubted_ns = clock_now();
        }
        if (!name->is_local)
            continue;

        /* cmdline takes the process's memory lock, so it is read again only when comm changes. */
        char folder[PATH_MAX];
        char comm[sizeof name->comm];
        ssize_t length = file_read(path_format(folder, "%s/%d", procfs, process->pid), "comm", comm,
                                   sizeof comm);
        if (length > 0 && comm[length - 1] == '\n')
            comm[length - 1] = '\0';
        redact_name(comm);
        if (!name->executable[0] || (comm[0] && strcmp(comm, name->comm) != 0)) {
            TEXT_COPY(name->comm, comm);
            look_up(name, folder, backend, state);
            process_origin_read(folder, &name->origin);
        }
        process_usage_update(&name->usage, folder);
    }
    forget_unused(names);
}

const struct process_name *process_names_get(const struct process_names *names, int pid)
{
    static const struct process_name unknown = {.command_line = (char *)""};
    size_t position = idmap_get(&names->by_pid, (uint64_t)pid);
    if (position == IDMAP_NONE || !names->known.items[position].command_line)
        return &unknown;
    return &names->known.items[position];
}

void process_names_free(struct process_names *names)
{
    ARRAY_EACH (name, &names->known)
        free(name->command_line);
    ARRAY_FREE(&names->known);
    idmap_free(&names->by_pid);
}
