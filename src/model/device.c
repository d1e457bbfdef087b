#include "model/device.h"

#include <string.h>

bool device_equal(const struct device *a, const struct device *b)
{
    return a->index == b->index && strcmp(a->name, b->name) == 0 &&
           strcmp(a->pci_address, b->pci_address) == 0 && strcmp(a->uuid, b->uuid) == 0 &&
           strcmp(a->driver_version, b->driver_version) == 0 &&
           a->unified_memory == b->unified_memory && a->mig_enabled == b->mig_enabled &&
           a->mig_instances == b->mig_instances &&
           memcmp(a->origins, b->origins, sizeof a->origins) == 0;
}
