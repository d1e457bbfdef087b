/* The graphics cards that sysfs lists. Nothing here opens a driver or wakes a card. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "model/device.h"

enum {
    NO_ORDINAL = -1
};

struct card {
    char folder[PATH_MAX]; /* its device folder in sysfs; empty if unknown */
    char pci_address[PCI_ADDRESS_SIZE];
    char driver[DRIVER_NAME_SIZE];
    unsigned vendor_id;
    unsigned device_id;
    bool is_named; /* by a UUID among the job's GPUs */
    int ordinal;   /* its place in the driver's own list, or NO_ORDINAL to go by address */

    uint64_t service_id;               /* on macOS, in place of a folder and an address */
    struct observer *observer;         /* the same: its backend's way to its files, or NULL */
    const struct transport *transport; /* NULL for sysfs */
};

typedef ARRAY(struct card) card_list;

/* From its device folder. False if no driver has it. */
bool card_describe(struct card *card, const char *folder);

/* In order of PCI address. */
void cards_list(const char *sysfs, card_list *cards);
int card_compare(const void *left, const void *right);

/* Points `card` at the folder that now has this address: a replugged card gets a new number. */
bool card_locate(struct card *card, const char *sysfs, const char *pci_address);

/* NULL unless it is by AMD, Intel or NVIDIA. Others are display chips of servers and VMs. */
const char *card_usual_driver(const struct card *card);

bool card_is_asleep(const struct card *card);

/* Its folder in class/drm, of which the device folder is a part; or "". */
bool card_drm_folder(const struct card *card, char folder[PATH_MAX]);

/* Whether a device such as renderD128 or nvidia0 is this card's. In doubt, it is. */
bool card_may_have_node(const struct card *card, const char *sysfs, const char *node);
