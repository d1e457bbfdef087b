#include "sources/gpu/sysfs/transport.h"

#include <stdio.h>

#include "base/text.h"
#include "sources/gpu/drm/drm_abi.h"
#include "sources/gpu/drm/render_node.h"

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

static int read_amdgpu_register(void *fd, uint32_t offset, uint32_t *value)
{
    uint32_t answer = UINT32_MAX;
    struct amdgpu_query query = {
        (uintptr_t)&answer, sizeof answer, AMDGPU_READ_REGISTER, offset, 1, UINT32_MAX, 0};
    int failure = render_node_query(*(int *)fd, AMDGPU_QUERY, &query);
    *value = answer;
    return failure;
}

static void close_node(void *fd)
{
    render_node_close(*(int *)fd);
    free(fd);
}

static bool open_node(const struct card *card, struct register_reader *reader,
                      struct error *why_not)
{
    int *fd = malloc(sizeof *fd);
    if (!fd)
        return error_out_of_memory(why_not);
    if ((*fd = render_node_open(card, why_not)) < 0) {
        free(fd);
        return false;
    }
    *reader = (struct register_reader){read_amdgpu_register, close_node, fd};
    return true;
}

static const struct transport sysfs_transport = {sysfs_read, sysfs_list, open_node};

static const struct transport *transport_of(const struct card *card)
{
    return card->transport ? card->transport : &sysfs_transport;
}

ssize_t card_read(const struct card *card, const char *path, char *contents, size_t size)
{
    return transport_of(card)->read(card, path, contents, size);
}

int card_list_files(const struct card *card, const char *path, file_visitor *visit, void *context)
{
    return transport_of(card)->list(card, path, visit, context);
}

bool card_open_registers(const struct card *card, struct register_reader *reader,
                         struct error *why_not)
{
    return transport_of(card)->open_registers(card, reader, why_not);
}

static void visit_hwmon(const char *name, void *folder)
{
    if (text_starts_with(name, "hwmon"))
        snprintf(folder, HWMON_FOLDER_SIZE, "hwmon/%.32s", name);
}

bool card_find_hwmon(const struct card *card, char folder[HWMON_FOLDER_SIZE])
{
    folder[0] = '\0';
    card_list_files(card, "hwmon", visit_hwmon, folder);
    return folder[0] != '\0';
}
