#include "sources/gpu/processes/process_origin.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"

/* The kernel fixes the first namespace's number, and only that namespace has kernel threads. */
bool procfs_is_hosts(const char *procfs)
{
    char path[PATH_MAX];
    char text[32] = "";
    if (readlink(path_format(path, "%s/self/ns/pid", procfs), text, sizeof text - 1) <= 0 ||
        strcmp(text, "pid:[4026531836]") == 0)
        return true;
    return file_read_line(procfs, "2/comm", text, sizeof text) && strcmp(text, "kthreadd") == 0;
}

struct search {
    char folder[PATH_MAX];
    bool is_found;
};

static void visit_descriptor(const char *name, void *context)
{
    static const char *const devices[] = {"/dev/nvidia", "/dev/kfd", "/dev/dxg"};
    struct search *search = context;
    char path[PATH_MAX];
    char target[32] = "";
    if (!search->is_found &&
        readlink(path_format(path, "%s/%s", search->folder, name), target, sizeof target - 1) > 0)
        for (size_t i = 0; i < COUNT_OF(devices); i++)
            search->is_found |= text_starts_with(target, devices[i]);
}

bool process_is_local(const char *procfs, int pid)
{
    struct search search = {.is_found = procfs_is_hosts(procfs)};
    if (!search.is_found)
        file_list(path_format(search.folder, "%s/%d/fd", procfs, pid), visit_descriptor, &search);
    return search.is_found;
}

/* Docker, Podman, containerd and CRI-O all name a cgroup by 64 hexadecimal digits, and show 12. */
static void find_container(const char *path, char container[PROCESS_NAME_SIZE])
{
    for (size_t length; *path; path += MAX(length, 1)) {
        length = strspn(path, "0123456789abcdef");
        if (length == 64)
            text_copy_span(container, PROCESS_NAME_SIZE, path, 12);
    }
}

/* A pod's UID follows "pod" in its cgroup, and systemd writes its hyphens as underscores. */
static void find_pod(const char *path, char pod[POD_ID_SIZE])
{
    for (const char *at = path; (at = strstr(at, "pod")); at++) {
        size_t length = strspn(at + strlen("pod"), "0123456789abcdef-_");
        if (length == 32 || length == 36)
            text_copy_span(pod, POD_ID_SIZE, at + strlen("pod"), length);
    }
    for (char *at = pod; (at = strchr(at, '_'));)
        *at = '-';
}

static void find_user(const char *status, char user[USER_NAME_SIZE])
{
    uint64_t uid;
    char room[1024];
    struct passwd entry, *found = NULL;
    if (!scan_keyed_unsigned(status, "Uid:", &uid))
        return;
    getpwuid_r((uid_t)uid, &entry, room, sizeof room, &found);
    if (found)
        text_copy(user, USER_NAME_SIZE, found->pw_name);
    else
        snprintf(user, USER_NAME_SIZE, "%u", (unsigned)uid);
}

void process_origin_read(const char *folder, struct process_origin *origin)
{
    char text[4096];
    *origin = (struct process_origin){.rank = rank_id_read(folder)};
    file_read(folder, "cgroup", text, sizeof text);
    /* Under version 1 there is a line for each controller, of which the deepest says most. */
    const char *deepest = "";
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/');
        deepest = path && strlen(path) > strlen(deepest) ? path : deepest;
    }
    size_t length = strlen(deepest);
    TEXT_COPY(origin->cgroup, deepest + length - MIN(length, sizeof origin->cgroup - 1));
    find_container(deepest, origin->container);
    find_pod(deepest, origin->pod);

    file_read(folder, "status", text, sizeof text);
    find_user(text, origin->user);
    const char *ids = scan_find_key(text, "NSpid:");
    uint64_t id;
    for (int level = 0; ids && scan_unsigned(&ids, &id); level++)
        origin->inner_pid = level > 0 ? measured((double)id) : origin->inner_pid;
}
