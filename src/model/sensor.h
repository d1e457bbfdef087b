/* What only some cards measure, or measure several times: fans, rails, engines, links. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "model/rows.h"

enum quantity_id {
    SENSOR_TEMPERATURE,
    SENSOR_POWER,
    SENSOR_POWER_LIMIT,
    SENSOR_DEFAULT_POWER_LIMIT,
    SENSOR_ENERGY,
    SENSOR_PART_ENERGY,
    SENSOR_VOLTAGE,
    SENSOR_CURRENT,
    SENSOR_FAN,
    SENSOR_FAN_DUTY,
    SENSOR_ACTIVITY,
    SENSOR_VISIBLE_VRAM,
    SENSOR_CLOCK,
    SENSOR_AVERAGE_CLOCK,
    SENSOR_MAX_SM_CLOCK,
    SENSOR_MAX_MEM_CLOCK,
    SENSOR_DPM_LEVEL,
    SENSOR_DPM_CURRENT,
    SENSOR_PERFORMANCE_STATE,
    SENSOR_THROTTLE,
    SENSOR_DOUBTED_THROTTLE,
    SENSOR_THROTTLE_STATUS,
    SENSOR_PCIE_GENERATION,
    SENSOR_PCIE_SPEED,
    SENSOR_PCIE_WIDTH,
    SENSOR_PCIE_LEVEL,
    SENSOR_PCIE_CURRENT_LEVEL,
    SENSOR_PCIE_TX,
    SENSOR_PCIE_RX,
    SENSOR_PCIE_REPLAYS,
    SENSOR_NVLINK_COUNT,
    SENSOR_NVLINK_ACTIVE,
    SENSOR_NVLINK_TX,
    SENSOR_NVLINK_RX,
    SENSOR_NVLINK_RAW_TX,
    SENSOR_NVLINK_RAW_RX,
    SENSOR_NVLINK_REPLAYS,
    SENSOR_NVLINK_RECOVERIES,
    SENSOR_NVLINK_CRC_ERRORS,
    SENSOR_ECC_CORRECTED,
    SENSOR_ECC_UNCORRECTED,
    SENSOR_ECC_CORRECTED_EVER,
    SENSOR_ECC_UNCORRECTED_EVER,
    SENSOR_XID_ERRORS,
    SENSOR_XID,
    SENSOR_MIG_MEMORY,
    SENSOR_MIG_BUSY,
    SENSOR_MIG_SM_ACTIVE,
    SENSOR_MIG_SM_OCCUPANCY,
    SENSOR_VRAM_POOL,
    SENSOR_PACKET_RATE,
    SENSOR_DRIVER_STAGE,
    QUANTITY_COUNT,
};

struct quantity {
    const char *name;
    const char *unit;
    const char *help;
    const char *signal;       /* its name in /signals, where sizes in MiB become bytes */
    const char *limit_signal; /* or NULL */
    bool is_counter;
};

extern const struct quantity quantities[QUANTITY_COUNT];

/* NULL for a name that this version does not know. */
const struct quantity *quantity_named(const char *name);

/* Whether the account of a GPU goes by it. */
bool sensor_is_judged(const char *name);

enum {
    SENSORS_PER_CARD_LIMIT = 256
};

typedef ARRAY(struct sensor_row) sensor_list;

/* The first of that card and quantity, and with that label unless it is NULL; or NULL. */
const struct sensor_row *sensor_find(const sensor_list *list, int gpu_index, enum quantity_id id,
                                     const char *label);

/* Adds to `changes` what a reader who knows `before` lacks to know `now`. */
void sensor_list_changes(sensor_list *changes, const sensor_list *before, const sensor_list *now,
                         bool repeats_unchanged);

/*
 * Applies a tick's changes to a list of the latest values, in the order of first appearance.
 */
void sensor_list_update(sensor_list *live, const sensor_list *changes);
