/* Disk temperatures. Each read is a command to the drive, so they are made rarely, on a worker. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/worker.h"
#include "model/tick.h"

/* Zeroed, with `sysfs` set. No thread is started on a machine without such sensors. */
struct disk_sensors {
    const char *sysfs;
    struct worker *worker;
    struct sensor_readings *readings;
    bool is_asked;
    int64_t asked_ns;
    int64_t known_ns;
    ARRAY(struct disk_temperature) known;
};

/* Call when a disk appears. */
void disk_sensors_notice(struct disk_sensors *sensors, const char *disk);

/* Fills in `temp_c` in the tick's disk rows. A read that is due may take until the deadline. */
void disk_sensors_fill(struct disk_sensors *sensors, struct tick *tick, int64_t deadline_ns);
void disk_sensors_close(struct disk_sensors *sensors);

/* Gives its hwmon folder, or "". False also if the disk is asleep. */
bool disk_sensor_find(const char *sysfs, const char *disk, char hwmon[PATH_MAX]);
