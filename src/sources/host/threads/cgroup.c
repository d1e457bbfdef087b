#include "sources/host/threads/cgroup.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "sources/host/kept_file.h"

static bool is_among(const char *controllers, const char *controller)
{
    char padded[160], wanted[32];
    snprintf(padded, sizeof padded, ",%.150s,", controllers);
    snprintf(wanted, sizeof wanted, ",%s,", controller);
    return strstr(padded, wanted) != NULL;
}

/* Lines read "3:cpu,cpuacct:/path" in version 1, which wins on a hybrid, and "0::/path" in 2. */
bool cgroup_find(const struct roots *roots, int pid, const char *controller, struct cgroup *cgroup)
{
    bool found = false;
    const char *line = kept_read(NULL, "%s/%d/cgroup", roots->procfs, pid);
    for (; line; line = scan_next_line(line)) {
        char fields[PATH_MAX];
        char *path = fields;
        text_copy_span(fields, sizeof fields, line, strcspn(line, "\n"));
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path || (*controllers && !is_among(controllers, controller)))
            continue;
        /* Outside our cgroup namespace, nothing that is mounted here describes it. */
        if (text_starts_with(path, "/.."))
            return false;

        char mount[PATH_MAX];
        path_format(mount, "%s/fs/cgroup/%s", roots->sysfs, controllers);
        if (*controllers && !file_exists(mount, "."))
            path_format(mount, "%s/fs/cgroup/%s", roots->sysfs, controller);
        else if (!*controllers && file_exists(mount, "unified/cgroup.controllers"))
            path_format(mount, "%s/fs/cgroup/unified", roots->sysfs);
        path_format(cgroup->folder, "%s%s", mount, strcmp(path, "/") == 0 ? "" : path);
        cgroup->mount_length = strlen(mount);
        found = cgroup->folder[0] != '\0';
        if (*controllers)
            break;
    }
    return found;
}

bool cgroup_go_to_parent(struct cgroup *cgroup)
{
    char *slash = strrchr(cgroup->folder + cgroup->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}
