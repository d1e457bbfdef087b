#include "sources/gpu/sysfs/cards.h"

#include <stdio.h>

#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"

struct listing {
    char folder[PATH_MAX];
    card_list *cards;
};

static void copy_field(char *field, size_t size, const char *uevent, const char *key)
{
    const char *value = scan_find_key(uevent, key);
    if (value)
        text_copy_span(field, size, value, strcspn(value, "\n"));
}

/* uevent is used rather than the `driver` link, which a copy of sysfs does not keep. */
bool card_describe(struct card *card, const char *folder)
{
    char uevent[4096];
    char ids[16] = "";
    *card = (struct card){.ordinal = NO_ORDINAL};
    file_read(folder, "uevent", uevent, sizeof uevent);
    copy_field(card->driver, sizeof card->driver, uevent, "DRIVER=");
    copy_field(card->pci_address, sizeof card->pci_address, uevent, "PCI_SLOT_NAME=");
    copy_field(ids, sizeof ids, uevent, "PCI_ID=");

    char *rest;
    card->vendor_id = (unsigned)strtoul(ids, &rest, 16);
    card->device_id = *rest == ':' ? (unsigned)strtoul(rest + 1, NULL, 16) : 0;
    TEXT_COPY(card->folder, folder);
    return card->driver[0] != '\0';
}

static void add_card(card_list *cards, const char *folder)
{
    struct card card;
    if (!card_describe(&card, folder) || cards->count == GPU_LIMIT)
        return;
    ARRAY_EACH (known, cards)
        if (card.pci_address[0] && strcmp(known->pci_address, card.pci_address) == 0)
            return;
    (void)ARRAY_ADD(cards, card);
}

static void visit_drm_entry(const char *name, void *context)
{
    const struct listing *listing = context;
    char folder[PATH_MAX];
    uint64_t number;
    /* card1 is a card; card1-DP-1 is one of its connectors. */
    if (text_starts_with(name, "card") && parse_unsigned(name + strlen("card"), &number))
        add_card(listing->cards, path_format(folder, "%s/%s/device", listing->folder, name));
}

static void visit_driver_entry(const char *name, void *context)
{
    const struct listing *listing = context;
    char folder[PATH_MAX];
    if (strchr(name, ':'))
        add_card(listing->cards, path_format(folder, "%s/%s", listing->folder, name));
}

int card_compare(const void *left, const void *right)
{
    const struct card *a = left;
    const struct card *b = right;
    int order = strcmp(a->pci_address, b->pci_address);
    order = order ? order : strcmp(a->folder, b->folder);
    return order ? order : COMPARE(a->service_id, b->service_id);
}

void cards_list(const char *sysfs, card_list *cards)
{
    struct listing listing = {.cards = cards};
    file_list(path_format(listing.folder, "%s/class/drm", sysfs), visit_drm_entry, &listing);
    /* Servers often do not load nvidia-drm, and then their cards have no DRM node. */
    file_list(path_format(listing.folder, "%s/bus/pci/drivers/nvidia", sysfs), visit_driver_entry,
              &listing);
    ARRAY_SORT(cards, card_compare);
}

bool card_locate(struct card *card, const char *sysfs, const char *pci_address)
{
    card_list cards = {0};
    bool found = false;
    if (*pci_address)
        cards_list(sysfs, &cards);
    ARRAY_EACH (listed, &cards) {
        if (strcmp(listed->pci_address, pci_address) == 0) {
            TEXT_COPY(card->folder, listed->folder);
            TEXT_COPY(card->pci_address, listed->pci_address);
            TEXT_COPY(card->driver, listed->driver);
            found = true;
        }
    }
    ARRAY_FREE(&cards);
    return found;
}

const char *card_usual_driver(const struct card *card)
{
    switch (card->vendor_id) {
    case 0x1002:
        return "amdgpu";
    case 0x8086:
        return "i915";
    case 0x10de:
        return "nvidia";
    default:
        return NULL;
    }
}

bool card_is_asleep(const struct card *card)
{
    /* The PCI core answers this one without involving the driver. */
    char status[32];
    return card->folder[0] &&
           file_read_line(card->folder, "power/runtime_status", status, sizeof status) &&
           text_starts_with(status, "suspend");
}

bool card_drm_folder(const struct card *card, char folder[PATH_MAX])
{
    /* `device` is a link, so ".." from there would not lead back. */
    bool has_one = text_ends_with(card->folder, "/device");
    text_copy_span(folder, PATH_MAX, card->folder,
                   has_one ? strlen(card->folder) - strlen("/device") : 0);
    return has_one;
}

bool card_may_have_node(const struct card *card, const char *sysfs, const char *node)
{
    char folder[PATH_MAX];
    struct card owner;
    if (text_starts_with(node, "nvidia"))
        return strcmp(card->driver, "nvidia") == 0;
    card_describe(&owner, path_format(folder, "%s/class/drm/%s/device", sysfs, node));
    return !owner.pci_address[0] || strcmp(owner.pci_address, card->pci_address) == 0;
}
