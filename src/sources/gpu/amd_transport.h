/* How the AMD backend reaches the driver's files. Paths are relative to the device folder. */
#pragma once

#include <sys/types.h>

#include "base/file.h"
#include "sources/gpu/cards.h"

/* Both behave as their namesakes in base/file.h, and fail with a negative Linux errno. */
struct amd_transport {
    ssize_t (*read)(const struct card *card, const char *path, char *contents, size_t size);
    int (*list)(const struct card *card, const char *path, file_visitor *visit, void *context);
};

extern const struct amd_transport amd_sysfs_transport;
