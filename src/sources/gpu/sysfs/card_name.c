#include "sources/gpu/sysfs/card_name.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "model/rows.h"
#include "sources/gpu/sysfs/transport.h"

/* Product names from the lists that libdrm and pciutils install. Both are optional. */

enum {
    LINE_SIZE = 512
};

static bool take_name(char *line, const char *prefix, char name[GPU_NAME_SIZE])
{
    if (!text_starts_with(line, prefix))
        return false;
    text_copy(name, GPU_NAME_SIZE, text_trim(line + strlen(prefix)));
    return true;
}

static bool id_lists_amd_product(unsigned device_id, unsigned revision, char name[GPU_NAME_SIZE])
{
    FILE *list = fopen("/usr/share/libdrm/amdgpu.ids", "re");
    if (!list)
        return false;
    char prefix[32];
    char line[LINE_SIZE];
    snprintf(prefix, sizeof prefix, "%04X,\t%02X,", device_id, revision);
    bool found = false;
    while (!found && fgets(line, sizeof line, list))
        found = take_name(line, prefix, name);
    fclose(list);
    return found;
}

static bool id_lists_pci_device(unsigned vendor_id, unsigned device_id, char name[GPU_NAME_SIZE])
{
    if (!vendor_id)
        return false;
    FILE *list = fopen("/usr/share/misc/pci.ids", "re");
    if (!list)
        list = fopen("/usr/share/hwdata/pci.ids", "re");
    if (!list)
        return false;

    char vendor[16];
    char device[16];
    char line[LINE_SIZE];
    snprintf(vendor, sizeof vendor, "%04x  ", vendor_id);
    snprintf(device, sizeof device, "\t%04x  ", device_id);
    bool in_vendor = false;
    bool found = false;
    while (!found && fgets(line, sizeof line, list)) {
        if (line[0] != '\t' && line[0] != '#')
            in_vendor = text_starts_with(line, vendor);
        else if (in_vendor)
            found = take_name(line, device, name);
    }
    fclose(list);
    return found;
}

static bool read_amd_name(const struct card *card, char name[GPU_NAME_SIZE])
{
    char text[GPU_NAME_SIZE];
    if ((strcmp(card->driver, "amdgpu") != 0 && !card->observer) || card_is_asleep(card))
        return false;
    if (card_read(card, "product_name", text, sizeof text) > 0) {
        text[strcspn(text, "\n")] = '\0';
        text_copy(name, GPU_NAME_SIZE, text_trim(text));
        if (*name)
            return true;
    }
    return card_read(card, "revision", text, sizeof text) > 0 &&
           id_lists_amd_product(card->device_id, (unsigned)strtoul(text, NULL, 16), name);
}

void card_name(const struct card *card, const char *vendor, char name[GPU_NAME_SIZE])
{
    char chip[GPU_NAME_SIZE];
    if (read_amd_name(card, name))
        return;
    if (id_lists_pci_device(card->vendor_id, card->device_id, chip))
        snprintf(name, GPU_NAME_SIZE, "%.15s %.79s", vendor, chip);
    else if (card->vendor_id)
        snprintf(name, GPU_NAME_SIZE, "%s GPU %04x:%04x", vendor, card->vendor_id, card->device_id);
    else
        snprintf(name, GPU_NAME_SIZE, "%s GPU", vendor);
}
