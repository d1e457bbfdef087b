/* What the fields of gpu_metrics mean. Their units depend on the format, and some on the chip. */
#pragma once

#include "sources/gpu/amd/metrics_blob.h"
#include "sources/gpu/reading.h"
#include "sources/gpu/sysfs/sensor_files.h"

enum {
    RESIDENCY_COUNT = 12
};

/* Zeroed at first, but for the id. */
struct amd_metrics {
    unsigned device_id;
    struct blob blob;
    uint64_t throttles_seen, doubts_seen;
    struct sensor_counter residencies[RESIDENCY_COUNT];
};

/* Offers the columns that are still empty, and sets the throttle reasons. */
void amd_metrics_columns(struct amd_metrics *metrics, struct gpu_reading *reading);
void amd_metrics_sensors(const struct amd_metrics *metrics, struct gpu_reading *reading);
