#include "sources/gpu/amd_transport.h"

/* Files are opened for each read: a descriptor would not survive a replug or a driver reload. */
static ssize_t sysfs_read(const struct card *card, const char *path, char *contents, size_t size)
{
    return file_read(card->folder, path, contents, size);
}

static int sysfs_list(const struct card *card, const char *path, file_visitor *visit, void *context)
{
    char folder[PATH_MAX];
    return file_list(path_format(folder, "%s/%s", card->folder, path), visit, context);
}

const struct amd_transport amd_sysfs_transport = {sysfs_read, sysfs_list};
