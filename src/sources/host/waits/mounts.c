#include "sources/host/waits/mounts.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static bool is_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return text_starts_with(path, folder) && (length == 1 || path[length] == '/' || !path[length]);
}

void mounts_find(const char *procfs, int pid, struct wait_target *target)
{
    char text[PATH_MAX];
    struct mntent mount;
    size_t longest = 0;
    FILE *list = setmntent(path_format(text, "%s/%d/mounts", procfs, pid), "re");
    if (!list)
        return;
    /* Of two on one folder, the later hides the earlier. */
    while (getmntent_r(list, &mount, text, sizeof text)) {
        if (strlen(mount.mnt_dir) < longest || !is_under(target->name, mount.mnt_dir))
            continue;
        longest = strlen(mount.mnt_dir);
        TEXT_COPY(target->mount, mount.mnt_dir);
        TEXT_COPY(target->file_system, mount.mnt_type);
    }
    endmntent(list);
}
