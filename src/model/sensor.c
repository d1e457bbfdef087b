#include "model/sensor.h"

#include "model/device.h"

/* clang-format off */
#define GAUGE(id, name, unit, signal, help) [SENSOR_##id] = {name, unit, help, "gpu_" signal, NULL, false}
#define BOUND(id, name, unit, signal, limit, help) [SENSOR_##id] = {name, unit, help, "gpu_" signal, "gpu_" limit, false}
#define COUNT(id, name, unit, signal, help) [SENSOR_##id] = {name, unit, help, "gpu_" signal, NULL, true}
/* clang-format on */

const struct quantity quantities[QUANTITY_COUNT] = {
    BOUND(TEMPERATURE, "temperature", "C", "sensor_temperature_celsius",
          "sensor_temperature_limit_celsius", "Temperature of one part"),
    BOUND(POWER, "power", "W", "sensor_power_watts", "sensor_power_limit_watts",
          "Power of one rail or part"),
    BOUND(POWER_LIMIT, "power_limit", "W", "power_management_limit_watts",
          "power_management_highest_limit_watts", "The power cap in force"),
    GAUGE(DEFAULT_POWER_LIMIT, "default_power_limit", "W", "power_management_default_limit_watts",
          "The power cap that the card came with"),
    COUNT(ENERGY, "energy", "J", "energy_joules", "Energy used"),
    COUNT(PART_ENERGY, "part_energy", "J", "sensor_energy_joules",
          "Energy used by one rail or part"),
    GAUGE(VOLTAGE, "voltage", "V", "sensor_voltage_volts", "Voltage of one rail"),
    GAUGE(CURRENT, "current", "A", "sensor_current_amperes", "Current of one rail"),
    BOUND(FAN, "fan", "rpm", "fan_speed_rpm", "fan_speed_limit_rpm", "Speed of a fan"),
    GAUGE(FAN_DUTY, "fan_duty", "%", "fan_speed_percent",
          "The speed that a fan is told to have, even if it is blocked"),
    GAUGE(ACTIVITY, "activity", "%", "engine_activity_percent", "Time with one engine at work"),
    BOUND(VISIBLE_VRAM, "visible_vram", "MiB", "visible_memory_used_bytes",
          "visible_memory_total_bytes", "VRAM in use that the CPU can reach"),
    GAUGE(CLOCK, "clock", "MHz", "sensor_clock_megahertz",
          "One clock, as the driver gives it; some firmware gives an average"),
    GAUGE(AVERAGE_CLOCK, "average_clock", "MHz", "average_clock_megahertz",
          "One clock, averaged by the firmware"),
    GAUGE(MAX_SM_CLOCK, "max_sm_clock", "MHz", "max_clock_sm_megahertz",
          "The highest shader clock"),
    GAUGE(MAX_MEM_CLOCK, "max_mem_clock", "MHz", "max_clock_mem_megahertz",
          "The highest memory clock"),
    GAUGE(DPM_LEVEL, "dpm_level", "MHz", "dpm_level_megahertz",
          "One level of a clock's table, labelled as `sclk:1`; `S` is deep sleep"),
    BOUND(DPM_CURRENT, "dpm_current", "MHz", "dpm_current_megahertz", "dpm_highest_megahertz",
          "The level that a clock's table marks, which can be far from the real clock"),
    GAUGE(PERFORMANCE_STATE, "performance_state", "", "performance_state",
          "NVIDIA's P-state, from 0 for the fastest to 15"),
    GAUGE(THROTTLE, "throttle", "", "throttled",
          "1 while this reason holds the clock down; listed once it has"),
    GAUGE(DOUBTED_THROTTLE, "doubted_throttle", "", "throttle_doubted",
          "1 while the firmware names heat, although that part is cool"),
    GAUGE(THROTTLE_STATUS, "throttle_status", "", "clocks_throttle_reasons",
          "The driver's own bits; on AMD they differ by chip"),
    BOUND(PCIE_GENERATION, "pcie_generation", "", "pcie_link_generation",
          "pcie_link_highest_generation", "Generation of the PCIe link, which drops when idle"),
    BOUND(PCIE_SPEED, "pcie_speed", "GT/s", "pcie_link_speed", "pcie_link_highest_speed",
          "Its speed in GT/s. Unlabelled it is the chip's own link, which may end at a bridge"),
    BOUND(PCIE_WIDTH, "pcie_width", "lanes", "pcie_link_width", "pcie_link_highest_width",
          "Its lanes"),
    GAUGE(PCIE_LEVEL, "pcie_level", "GT/s", "pcie_level_speed",
          "One level of the link's table, labelled as `1:x16`"),
    GAUGE(PCIE_CURRENT_LEVEL, "pcie_current_level", "GT/s", "pcie_current_level_speed",
          "The level that the link's table marks"),
    GAUGE(PCIE_TX, "pcie_tx", "kB/s", "pcie_throughput_tx_kilobytes_per_second",
          "Data sent over PCIe"),
    GAUGE(PCIE_RX, "pcie_rx", "kB/s", "pcie_throughput_rx_kilobytes_per_second",
          "Data received over PCIe"),
    COUNT(PCIE_REPLAYS, "pcie_replays", "", "pcie_replay_counter", "PCIe packets sent again"),
    GAUGE(NVLINK_COUNT, "nvlink_links", "", "nvlink_link_count", "NVLinks that the card has"),
    GAUGE(NVLINK_ACTIVE, "nvlink_active", "", "nvlink_active_links", "NVLinks that are up"),
    COUNT(NVLINK_TX, "nvlink_tx", "KiB", "nvlink_throughput_data_tx_kibibytes",
          "Data sent over all NVLinks"),
    COUNT(NVLINK_RX, "nvlink_rx", "KiB", "nvlink_throughput_data_rx_kibibytes",
          "Data received over all NVLinks"),
    COUNT(NVLINK_RAW_TX, "nvlink_raw_tx", "KiB", "nvlink_throughput_raw_tx_kibibytes",
          "Data and protocol sent over all NVLinks"),
    COUNT(NVLINK_RAW_RX, "nvlink_raw_rx", "KiB", "nvlink_throughput_raw_rx_kibibytes",
          "Data and protocol received over all NVLinks"),
    COUNT(NVLINK_REPLAYS, "nvlink_replays", "", "nvlink_errors_replay",
          "NVLink packets sent again"),
    COUNT(NVLINK_RECOVERIES, "nvlink_recoveries", "", "nvlink_errors_recovery",
          "Times that an NVLink was trained again"),
    COUNT(NVLINK_CRC_ERRORS, "nvlink_crc_errors", "", "nvlink_errors_crc",
          "NVLink flits with a bad checksum"),
    COUNT(ECC_CORRECTED, "ecc_corrected", "", "ecc_errors_corrected_volatile",
          "Memory errors that were corrected"),
    COUNT(ECC_UNCORRECTED, "ecc_uncorrected", "", "ecc_errors_uncorrected_volatile",
          "Memory errors that could not be corrected"),
    COUNT(ECC_CORRECTED_EVER, "ecc_corrected_ever", "", "ecc_errors_corrected_aggregate",
          "Corrected memory errors in the card's whole life"),
    COUNT(ECC_UNCORRECTED_EVER, "ecc_uncorrected_ever", "", "ecc_errors_uncorrected_aggregate",
          "Uncorrected memory errors in the card's whole life"),
    COUNT(XID_ERRORS, "xid_errors", "", "xid_critical_errors", "Xid errors since gpuwhy started"),
    COUNT(XID, "xid", "", "xid_events", "Xid errors with one code since gpuwhy started"),
    BOUND(MIG_MEMORY, "mig_memory", "MiB", "mig_memory_used_bytes", "mig_memory_total_bytes",
          "Memory in use in a MIG GPU instance"),
    GAUGE(MIG_BUSY, "mig_busy", "%", "mig_utilization_percent",
          "Time with any work running in a MIG GPU instance"),
    GAUGE(MIG_SM_ACTIVE, "mig_sm_active", "%", "mig_sm_active_percent",
          "Multiprocessors with work in a MIG GPU instance"),
    GAUGE(MIG_SM_OCCUPANCY, "mig_sm_occupancy", "%", "mig_sm_occupancy_percent",
          "Warps in flight in a MIG GPU instance, as a share of what it can hold"),
    BOUND(VRAM_POOL, "vram_pool", "MiB", "memory_pool_used_bytes", "memory_pool_total_bytes",
          "VRAM in use in one of MacAMDGPU's pools"),
    BOUND(PACKET_RATE, "packet_rate", "/s", "packets_per_second", "packets_peak_per_second",
          "Packets submitted to one engine, with their peak; none need not mean that it is idle"),
    GAUGE(DRIVER_STAGE, "driver_stage", "", "driver_stage",
          "How far MacAMDGPU has started the card; the SMU's values need 15"),
};

const struct quantity *quantity_named(const char *name)
{
    for (const struct quantity *known = quantities; known < quantities + QUANTITY_COUNT; known++)
        if (known->name == name || strcmp(known->name, name) == 0)
            return known;
    return NULL;
}

bool sensor_is_judged(const char *name)
{
    static const enum quantity_id judged[] = {SENSOR_MAX_SM_CLOCK,
                                              SENSOR_DPM_CURRENT,
                                              SENSOR_THROTTLE,
                                              SENSOR_POWER_LIMIT,
                                              SENSOR_DEFAULT_POWER_LIMIT,
                                              SENSOR_PCIE_GENERATION,
                                              SENSOR_PCIE_SPEED,
                                              SENSOR_PCIE_WIDTH,
                                              SENSOR_PCIE_TX,
                                              SENSOR_PCIE_RX,
                                              SENSOR_MIG_BUSY,
                                              SENSOR_MIG_MEMORY,
                                              SENSOR_ACTIVITY};
    for (size_t i = 0; i < COUNT_OF(judged); i++)
        if (*quantities[judged[i]].name == *name && strcmp(quantities[judged[i]].name, name) == 0)
            return true;
    return false;
}

static struct sensor_row *find(const sensor_list *list, int gpu_index, const char *quantity,
                               const char *label)
{
    ARRAY_EACH (row, list)
        if (row->quantity == quantity && row->gpu_index == gpu_index &&
            (!label || strcmp(row->label, label) == 0))
            return row;
    return NULL;
}

const struct sensor_row *sensor_find(const sensor_list *list, int gpu_index, enum quantity_id id,
                                     const char *label)
{
    return find(list, gpu_index, quantities[id].name, label);
}

static bool is_same(struct value a, struct value b)
{
    return a.presence == b.presence && a.number == b.number;
}

void sensor_list_changes(sensor_list *changes, const sensor_list *before, const sensor_list *now,
                         bool repeats_unchanged)
{
    ARRAY_EACH (row, now) {
        const struct sensor_row *old = find(before, row->gpu_index, row->quantity, row->label);
        if (repeats_unchanged || !old || !is_same(old->value, row->value) ||
            !is_same(old->limit, row->limit))
            (void)ARRAY_ADD(changes, *row);
    }
    ARRAY_EACH (old, before) {
        struct sensor_row ended = *old;
        ended.value = ended.limit = absent(ABSENT_UNSUPPORTED);
        if (!find(now, old->gpu_index, old->quantity, old->label))
            (void)ARRAY_ADD(changes, ended);
    }
}

void sensor_list_update(sensor_list *live, const sensor_list *changes)
{
    ARRAY_EACH (change, changes) {
        const struct quantity *quantity = quantity_named(change->quantity);
        if (!quantity)
            continue;
        struct sensor_row *row = find(live, change->gpu_index, quantity->name, change->label);
        if (!row && (live->count == (size_t)GPU_LIMIT * SENSORS_PER_CARD_LIMIT ||
                     !(row = ARRAY_PUSH(live))))
            continue;
        *row = *change;
        /* A recording's strings last only for their tick. */
        row->quantity = quantity->name;
        row->unit = quantity->unit;
        enum value_kind kind = value_kind_named(change->kind);
        row->kind = kind == KIND_LABEL ? NULL : value_kind_name(kind);
    }
}
