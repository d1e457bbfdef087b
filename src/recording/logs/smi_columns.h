/*
 * The columns of nvidia-smi's logs, of --query-gpu and of dmon alike, and what each says of a GPU.
 */
#pragma once

#include "model/tick.h"

enum smi_meaning {
    SMI_OTHER,
    SMI_TIMESTAMP,
    SMI_DATE,
    SMI_TIME_OF_DAY,
    SMI_INDEX,
    SMI_IDENTITY, /* any text that is another for each card */
    SMI_NAME,
    SMI_DRIVER_VERSION,
    SMI_METRIC,
    SMI_GRAPHICS_CLOCK, /* which stands in for the SM clock */
    SMI_SENSOR,
    SMI_SENSOR_LIMIT,
    SMI_THROTTLE, /* "Active" or a number above 0 */
    SMI_THROTTLE_MASK,
};

struct smi_column {
    const char *pattern;
    enum smi_meaning meaning;
    int id; /* a gpu_metric, a quantity_id or a throttle_reason */
    const char *label;
    double scale;
};

/* By a header's cell, with its unit if it has one. Its meaning is SMI_OTHER if it is not known. */
struct smi_column smi_column_named(const char *cell, bool is_of_dmon);

enum {
    SMI_SENSORS_KEPT = 16
};

/* Zeroed has nothing. */
struct smi_reading {
    struct value values[GPU_METRIC_COUNT];
    struct sensor_row sensors[SMI_SENSORS_KEPT];
    size_t sensor_count;
    bool is_lost;
};

/* For a column from SMI_METRIC on. False if the cell is damaged. */
bool smi_reading_take(struct smi_reading *reading, const struct smi_column *column, char *cell,
                      char separator);

/* Works out what follows from the columns that it has. */
void smi_reading_finish(struct smi_reading *reading);
