#include "recording/logs/smi_columns.h"

#include <fnmatch.h>

#include "base/text.h"
#include "recording/logs/log_feed.h"

/* NVML's bits of the reasons for a low clock. */
enum {
    CLOCK_IS_SET = 0x2,
    AT_POWER_CAP = 0x4,
    SLOWED_BY_HARDWARE = 0x8 | 0x80,
    SLOWED_BY_HEAT = 0x20 | 0x40,
};

#define METRIC(pattern, id)              \
    {                                    \
        pattern, SMI_METRIC, id, NULL, 1 \
    }
#define SENSOR(pattern, id, label)        \
    {                                     \
        pattern, SMI_SENSOR, id, label, 1 \
    }
#define OF(pattern, meaning, id)    \
    {                               \
        pattern, meaning, id, "", 1 \
    }

/* Shell patterns. A header that a script wrote may have the short names. */
static const struct smi_column query_columns[] = {
    OF("timestamp", SMI_TIMESTAMP, 0),
    OF("index", SMI_INDEX, 0),
    OF("*uuid", SMI_IDENTITY, 0),
    OF("*bus_id", SMI_IDENTITY, 0),
    OF("name", SMI_NAME, 0),
    OF("gpu_name", SMI_NAME, 0),
    OF("driver_version", SMI_DRIVER_VERSION, 0),
    METRIC("utilization.gpu", GPU_UTIL),
    METRIC("utilization.memory", GPU_MEM_UTIL),
    METRIC("memory.total", GPU_VRAM_TOTAL),
    METRIC("memory.used", GPU_VRAM_USED),
    METRIC("memory.free", GPU_VRAM_FREE),
    METRIC("memory.reserved", GPU_VRAM_RESERVED),
    METRIC("temperature.gpu", GPU_TEMP),
    METRIC("power.draw*", GPU_POWER),
    SENSOR("clocks.max.sm", SENSOR_MAX_SM_CLOCK, ""),
    SENSOR("clocks.max.gr*", SENSOR_MAX_SM_CLOCK, ""),
    METRIC("clocks.current.sm", GPU_SM_CLOCK),
    METRIC("clocks.sm", GPU_SM_CLOCK),
    METRIC("clocks.current.memory", GPU_MEM_CLOCK),
    METRIC("clocks.mem", GPU_MEM_CLOCK),
    OF("clocks.current.graphics", SMI_GRAPHICS_CLOCK, 0),
    OF("clocks.gr", SMI_GRAPHICS_CLOCK, 0),
    SENSOR("utilization.encoder", SENSOR_ACTIVITY, "enc"),
    SENSOR("utilization.decoder", SENSOR_ACTIVITY, "dec"),
    SENSOR("utilization.jpeg", SENSOR_ACTIVITY, "jpeg"),
    SENSOR("*power.limit", SENSOR_POWER_LIMIT, ""),
    SENSOR("power.default_limit", SENSOR_DEFAULT_POWER_LIMIT, ""),
    SENSOR("pcie.link.gen.*current", SENSOR_PCIE_GENERATION, ""),
    SENSOR("pcie.link.width.current", SENSOR_PCIE_WIDTH, ""),
    OF("pcie.link.gen.max", SMI_SENSOR_LIMIT, SENSOR_PCIE_GENERATION),
    OF("pcie.link.width.max", SMI_SENSOR_LIMIT, SENSOR_PCIE_WIDTH),
    OF("clocks_*_reasons.active", SMI_THROTTLE_MASK, 0),
    OF("clocks_*_reasons.applications_clocks_setting", SMI_THROTTLE, CLOCK_IS_SET),
    OF("clocks_*_reasons.sw_power_cap", SMI_THROTTLE, AT_POWER_CAP),
    OF("clocks_*_reasons.?w_thermal_slowdown", SMI_THROTTLE, SLOWED_BY_HEAT),
    OF("clocks_*_reasons.hw_*slowdown", SMI_THROTTLE, SLOWED_BY_HARDWARE),
    {0},
};

/* Its `mem` is the load of the memory bus, and `fb` the VRAM in use. */
static const struct smi_column dmon_columns[] = {
    OF("Date", SMI_DATE, 0),
    OF("Time", SMI_TIME_OF_DAY, 0),
    OF("gpu", SMI_INDEX, 0),
    METRIC("sm", GPU_UTIL),
    METRIC("mem", GPU_MEM_UTIL),
    METRIC("fb", GPU_VRAM_USED),
    METRIC("pwr", GPU_POWER),
    METRIC("gtemp", GPU_TEMP),
    METRIC("temp", GPU_TEMP),
    METRIC("pclk", GPU_SM_CLOCK),
    METRIC("mclk", GPU_MEM_CLOCK),
    SENSOR("enc", SENSOR_ACTIVITY, "enc"),
    SENSOR("dec", SENSOR_ACTIVITY, "dec"),
    SENSOR("jpg", SENSOR_ACTIVITY, "jpeg"),
    {"rxpci", SMI_SENSOR, SENSOR_PCIE_RX, "", 1000},
    {"txpci", SMI_SENSOR, SENSOR_PCIE_TX, "", 1000},
    OF("pviol", SMI_THROTTLE, AT_POWER_CAP),
    OF("tviol", SMI_THROTTLE, SLOWED_BY_HEAT),
    {0},
};

struct smi_column smi_column_named(const char *cell, bool is_of_dmon)
{
    char name[80];
    text_copy_span(name, sizeof name, cell, strcspn(cell, " [("));
    const struct smi_column *known = is_of_dmon ? dmon_columns : query_columns;
    while (known->pattern && fnmatch(known->pattern, name, FNM_CASEFOLD) != 0)
        known++;
    struct smi_column column = *known;
    column.scale *= strcasestr(cell, "GiB")   ? 1024
                    : strcasestr(cell, "KiB") ? 1.0 / 1024
                    : strcasestr(cell, "mW")  ? 1e-3
                                              : 1;
    return column;
}

/* NULL past the limit. */
static struct sensor_row *sensor_of(struct smi_reading *reading, enum quantity_id id,
                                    const char *label)
{
    struct sensor_row *row = reading->sensors, *end = row + reading->sensor_count;
    while (row < end && (row->quantity != quantities[id].name || strcmp(row->label, label) != 0))
        row++;
    if (row < end || reading->sensor_count == SMI_SENSORS_KEPT)
        return row < end ? row : NULL;
    reading->sensor_count++;
    *row = (struct sensor_row){.quantity = quantities[id].name,
                               .unit = quantities[id].unit,
                               .kind = value_kind_name(KIND_INSTANT),
                               .source = "nvidia-smi"};
    TEXT_COPY(row->label, label);
    return row;
}

/* `known` has the bits that the cell speaks of. */
static void take_reasons(struct smi_reading *reading, unsigned long long known,
                         unsigned long long active)
{
    struct value *reasons = &reading->values[GPU_THROTTLE];
    struct sensor_row *setting =
        known & CLOCK_IS_SET ? sensor_of(reading, SENSOR_THROTTLE, "applications_clocks") : NULL;
    if (setting)
        setting->value = measured((active & CLOCK_IS_SET) != 0);
    *reasons = measured(throttle_reasons(*reasons) | (active & AT_POWER_CAP ? THROTTLE_POWER : 0) |
                        (active & SLOWED_BY_HEAT ? THROTTLE_HEAT : 0) |
                        (active & SLOWED_BY_HARDWARE ? THROTTLE_HARDWARE : 0));
}

bool smi_reading_take(struct smi_reading *reading, const struct smi_column *column, char *cell,
                      char separator)
{
    struct value value = measured(*cell == 'A');
    reading->is_lost |= strstr(cell, "GPU is lost") || strstr(cell, "GPU requires reset");
    if (column->meaning == SMI_THROTTLE_MASK) {
        if (text_starts_with(cell, "0x"))
            take_reasons(reading, UINT64_MAX, strtoull(cell, NULL, 16));
        return true;
    }
    if (!(column->meaning == SMI_THROTTLE && text_ends_with(cell, "Active")) &&
        !log_number(cell, separator, &value))
        return false;
    if (!is_present(value))
        return true;
    value.number *= column->scale;
    bool is_sensor = column->meaning == SMI_SENSOR || column->meaning == SMI_SENSOR_LIMIT;
    struct sensor_row *sensor =
        is_sensor ? sensor_of(reading, (enum quantity_id)column->id, column->label) : NULL;
    if (sensor)
        *(column->meaning == SMI_SENSOR ? &sensor->value : &sensor->limit) = value;
    else if (column->meaning == SMI_THROTTLE)
        take_reasons(reading, (unsigned)column->id, value.number > 0 ? (unsigned)column->id : 0);
    else if (column->meaning == SMI_METRIC)
        reading->values[column->id] = value;
    else if (column->meaning == SMI_GRAPHICS_CLOCK && !is_present(reading->values[GPU_SM_CLOCK]))
        reading->values[GPU_SM_CLOCK] = value;
    return true;
}

void smi_reading_finish(struct smi_reading *reading)
{
    struct value *values = reading->values, *total = &values[GPU_VRAM_TOTAL],
                 *used = &values[GPU_VRAM_USED];
    if (!is_present(*total) && is_present(*used) && is_present(values[GPU_VRAM_FREE]))
        *total = value_sum(*used, values[GPU_VRAM_FREE]);
    else if (!is_present(*used) && is_present(*total) && is_present(values[GPU_VRAM_FREE]))
        *used = measured(total->number - values[GPU_VRAM_FREE].number);
    if (is_present(*used) && total->number > 0)
        values[GPU_VRAM_USED_PCT] = measured(100 * used->number / total->number);
}
