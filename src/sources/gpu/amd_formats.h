/* The two amdgpu files that are more than a number. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/value.h"

/* The clock of the first starred level in a pp_dpm_* table. */
bool amd_dpm_current_mhz(const char *table, double *mhz);

/* What gpu_metrics has on some chips and no other file does. */
struct amd_metrics {
    struct value memory_activity_pct;
    struct value memory_clock_mhz;
    struct value average_memory_clock_mhz;
};

/* All is absent for a layout that is unknown or cut short. */
struct amd_metrics amd_metrics_decode(const unsigned char *blob, size_t length);
