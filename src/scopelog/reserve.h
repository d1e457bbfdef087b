/* The free space that recordings and a program's own logs leave on a disk by default. */
#pragma once

#include "gpuwhy/detail/kernel.h"

static inline uint64_t scopelog_usual_reserve(uint64_t disk_bytes)
{
    const uint64_t most = (uint64_t)1 << 30;
    return disk_bytes / 20 < most ? disk_bytes / 20 : most;
}
