/* What a card is called, by sysfs or the optional id lists of libdrm and pciutils. */
#pragma once

#include "sources/gpu/sysfs/cards.h"

/* Failing those, it is the vendor and the PCI ids. */
void card_name(const struct card *card, const char *vendor, char name[GPU_NAME_SIZE]);
