#include "sources/gpu/amd/metrics_values.h"

#include <stdio.h>

#define BLOB_SOURCE "gpu_metrics "

enum scale {
    CELSIUS,
    PERCENT,
    WATTS,
    SOCKET_WATTS,
    SHADER_MHZ, /* which is 0 on a gated chip */
    MHZ,
    MILLI,
    NONZERO_MILLI,
    PLAIN,
    NONZERO,
    TENTHS,
    ENERGY_UNITS,
};

/* A metric takes the first of its fields that was filled in. */
#define FROM(field, kind)                    \
    {                                        \
        BLOB_SOURCE field, KIND_##kind, 0, 0 \
    }
static const struct column {
    enum gpu_metric metric;
    enum scale scale;
    struct origin origin;
} columns[] = {
    {GPU_UTIL, PERCENT, FROM("average_gfx_activity", AVERAGE)},
    {GPU_MEM_UTIL, PERCENT, FROM("average_umc_activity", AVERAGE)},
    {GPU_TEMP, CELSIUS, FROM("temperature_edge", INSTANT)},
    {GPU_TEMP, CELSIUS, FROM("temperature_gfx", INSTANT)},
    {GPU_POWER, SOCKET_WATTS, FROM("average_socket_power", AVERAGE)},
    {GPU_POWER, SOCKET_WATTS, FROM("curr_socket_power", INSTANT)},
    {GPU_SM_CLOCK, SHADER_MHZ, FROM("current_gfxclk", INSTANT)},
    {GPU_SM_CLOCK, SHADER_MHZ, FROM("average_gfxclk_frequency", AVERAGE)},
    {GPU_MEM_CLOCK, MHZ, FROM("current_uclk", INSTANT)},
};

static const struct origin hotspot = FROM("temperature_hotspot", INSTANT);
static const struct origin average_memory_clock = FROM("average_uclk_frequency", AVERAGE);

/* Where hwmon has the same part, the label is hwmon's, and its reading comes first. */
static const struct detail {
    const char *field;
    enum quantity_id quantity;
    const char *label;
    enum scale scale;
} details[] = {
    {"temperature_edge", SENSOR_TEMPERATURE, "edge", CELSIUS},
    {"temperature_hotspot", SENSOR_TEMPERATURE, "junction", CELSIUS},
    {"temperature_mem", SENSOR_TEMPERATURE, "mem", CELSIUS},
    {"temperature_vrgfx", SENSOR_TEMPERATURE, "vrgfx", CELSIUS},
    {"temperature_vrsoc", SENSOR_TEMPERATURE, "vrsoc", CELSIUS},
    {"temperature_vrmem", SENSOR_TEMPERATURE, "vrmem", CELSIUS},
    {"temperature_hbm", SENSOR_TEMPERATURE, "hbm", CELSIUS},
    {"temperature_gfx", SENSOR_TEMPERATURE, "edge", CELSIUS},
    {"temperature_soc", SENSOR_TEMPERATURE, "soc", CELSIUS},
    {"temperature_skin", SENSOR_TEMPERATURE, "skin", CELSIUS},
    {"average_gfx_activity", SENSOR_ACTIVITY, "firmware gfx", PERCENT},
    {"average_umc_activity", SENSOR_ACTIVITY, "firmware umc", PERCENT},
    {"average_mm_activity", SENSOR_ACTIVITY, "firmware media", PERCENT},
    {"average_vcn_activity", SENSOR_ACTIVITY, "firmware media", PERCENT},
    {"vcn_activity", SENSOR_ACTIVITY, "firmware media", PERCENT},
    {"average_cpu_power", SENSOR_POWER, "cpu", WATTS},
    {"average_all_core_power", SENSOR_POWER, "cpu", WATTS},
    {"average_soc_power", SENSOR_POWER, "soc", WATTS},
    {"average_gfx_power", SENSOR_POWER, "gfx", WATTS},
    {"energy_accumulator", SENSOR_ENERGY, "", ENERGY_UNITS},
    {"voltage_gfx", SENSOR_VOLTAGE, "vddgfx", MILLI},
    {"voltage_soc", SENSOR_VOLTAGE, "soc", NONZERO_MILLI},
    {"voltage_mem", SENSOR_VOLTAGE, "mem", NONZERO_MILLI},
    {"average_gfx_voltage", SENSOR_VOLTAGE, "vddgfx", MILLI},
    {"average_soc_voltage", SENSOR_VOLTAGE, "soc", NONZERO_MILLI},
    {"average_gfx_current", SENSOR_CURRENT, "gfx", MILLI},
    {"average_soc_current", SENSOR_CURRENT, "soc", MILLI},
    {"current_fan_speed", SENSOR_FAN, "fan1", PLAIN},
    {"current_gfxclk", SENSOR_CLOCK, "gfxclk", SHADER_MHZ},
    {"current_uclk", SENSOR_CLOCK, "uclk", MHZ},
    {"current_socclk", SENSOR_CLOCK, "socclk", MHZ},
    {"current_fclk", SENSOR_CLOCK, "fclk", MHZ},
    {"average_gfxclk_frequency", SENSOR_AVERAGE_CLOCK, "gfxclk", SHADER_MHZ},
    {"average_socclk_frequency", SENSOR_AVERAGE_CLOCK, "socclk", MHZ},
    {"average_fclk_frequency", SENSOR_AVERAGE_CLOCK, "fclk", MHZ},
    {"current_gfx_maxfreq", SENSOR_MAX_SM_CLOCK, "", MHZ},
    {"throttle_status", SENSOR_THROTTLE_STATUS, "", PLAIN},
    {"pcie_link_speed", SENSOR_PCIE_SPEED, "firmware", TENTHS},
    {"pcie_link_width", SENSOR_PCIE_WIDTH, "firmware", NONZERO},
    {"pcie_replay_count_acc", SENSOR_PCIE_REPLAYS, "", PLAIN},
};

static bool is_apu(const struct amd_metrics *metrics)
{
    return metrics->blob.format >= 2;
}

/* With Lucienne, Cezanne and Barcelo. */
static bool is_renoir(unsigned device_id)
{
    return device_id == 0x1636 || device_id == 0x164c || device_id == 0x1638 || device_id == 0x15e7;
}

/*
 * APUs count in hundredths of a percent, but for Van Gogh and format 3. Renoir is the only other
 * chip that the kernel gives 2.2 or later. Early firmware of those two exceptions counts in
 * hundredths too, which shows only above 1%.
 */
static double percent_of(const struct amd_metrics *metrics, double raw)
{
    bool is_van_gogh = metrics->device_id == 0x163f || metrics->device_id == 0x1435;
    bool is_fine = metrics->blob.format == 2 &&
                   (is_renoir(metrics->device_id) || (metrics->blob.content < 2 && !is_van_gogh));
    return is_fine || (is_apu(metrics) && raw > 100) ? raw / 100 : raw;
}

static struct value within(double number, double lowest, double highest)
{
    return number >= lowest && number <= highest ? measured(number) : absent(ABSENT_UNSUPPORTED);
}

static struct value scaled(const struct amd_metrics *metrics, const char *name, unsigned item,
                           enum scale scale)
{
    uint64_t whole;
    if (!blob_read(&metrics->blob, name, item, &whole))
        return absent(ABSENT_UNSUPPORTED);
    double raw = (double)whole;
    switch (scale) {
    case CELSIUS: /* 0 means that there is no sensor */
        return within(is_apu(metrics) ? raw / 100 : raw, 0.01, 250);
    case PERCENT:
        return within(percent_of(metrics, raw), 0, 100);
    case SOCKET_WATTS: /* Renoir's is in W or in mW, by firmware; none runs on a quarter watt */
        if (is_apu(metrics) && is_renoir(metrics->device_id) && raw < 250)
            return measured(raw);
        return within(is_apu(metrics) ? raw / 1e3 : raw, 0, 4000);
    case WATTS:
        return within(raw / 1e3, 0, 4000);
    case SHADER_MHZ: /* an APU leaves its averages at 0 */
        return within(raw, is_apu(metrics) ? 1 : 0, 20000);
    case MHZ:
        return within(raw, 1, 20000);
    case MILLI:
    case NONZERO_MILLI:
        return within(raw / 1e3, scale == MILLI ? 0 : 1e-3, 65);
    case NONZERO:
        return within(raw, 1, 32);
    case TENTHS:
        return within(raw / 10, 2.5, 128);
    case ENERGY_UNITS: /* the kernel gives the unit, 2^-16 J, only from 1.4 on */
        return metrics->blob.content >= 4 && raw > 0 ? measured(raw / 65536)
                                                     : absent(ABSENT_UNSUPPORTED);
    default:
        return measured(raw);
    }
}

static struct value of_origin(const struct amd_metrics *metrics, const struct origin *origin,
                              enum scale scale)
{
    return scaled(metrics, origin->source + strlen(BLOB_SOURCE), 0, scale);
}

/* A temperature field in C. */
static struct value amd_metrics_celsius(const struct amd_metrics *metrics, const char *name)
{
    return scaled(metrics, name, 0, CELSIUS);
}

/* The kernel's SMU_THROTTLER_ bits, which mean the same on every chip. */
static const struct throttle_name bit_names[] = {
    {"ppt0", 0, THROTTLE_POWER},
    {"ppt1", 1, THROTTLE_POWER},
    {"ppt2", 2, THROTTLE_POWER},
    {"ppt3", 3, THROTTLE_POWER},
    {"spl", 4, THROTTLE_POWER},
    {"fppt", 5, THROTTLE_POWER},
    {"sppt", 6, THROTTLE_POWER},
    {"sppt_apu", 7, THROTTLE_POWER},
    {"tdc_gfx", 16, THROTTLE_POWER},
    {"tdc_soc", 17, THROTTLE_POWER},
    {"tdc_mem", 18, THROTTLE_POWER},
    {"tdc_vdd", 19, THROTTLE_POWER},
    {"tdc_cvip", 20, THROTTLE_POWER},
    {"edc_cpu", 21, THROTTLE_POWER},
    {"edc_gfx", 22, THROTTLE_POWER},
    {"apcc", 23, THROTTLE_POWER},
    {"temp_gpu", 32, THROTTLE_HEAT},
    {"temp_core", 33, THROTTLE_HEAT},
    {"temp_mem", 34, THROTTLE_HEAT},
    {"temp_edge", 35, THROTTLE_HEAT},
    {"temp_hotspot", 36, THROTTLE_HEAT},
    {"temp_soc", 37, THROTTLE_HEAT},
    {"temp_vr_gfx", 38, THROTTLE_HEAT},
    {"temp_vr_soc", 39, THROTTLE_HEAT},
    {"temp_vr_mem0", 40, THROTTLE_HEAT},
    {"temp_vr_mem1", 41, THROTTLE_HEAT},
    {"temp_liquid0", 42, THROTTLE_HEAT},
    {"temp_liquid1", 43, THROTTLE_HEAT},
    {"vrhot0", 44, THROTTLE_HARDWARE},
    {"vrhot1", 45, THROTTLE_HARDWARE},
    {"prochot_cpu", 46, THROTTLE_HARDWARE},
    {"prochot_gfx", 47, THROTTLE_HARDWARE},
    {"ppm", 56, THROTTLE_POWER},
    {"fit", 57, THROTTLE_HARDWARE},
};

/* Why an AMD card's clock is held down: bits in some formats, and counters of time in others. */

/* Some firmware sets these on a cool, idle card. Each bound is well below any known limit. */
static const struct {
    int bit;
    const char *temperature;
    double coolest_c;
} heat_checks[] = {
    {32, "temperature_gfx", 70},   {32, "temperature_edge", 70},    {34, "temperature_mem", 80},
    {35, "temperature_edge", 70},  {36, "temperature_hotspot", 85}, {37, "temperature_soc", 70},
    {38, "temperature_vrgfx", 80}, {39, "temperature_vrsoc", 80},   {40, "temperature_vrmem", 80},
    {41, "temperature_vrmem", 80},
};

static const struct origin by_bits = {"gpu_metrics indep_throttle_status", KIND_INSTANT, 0, 0};
static const struct origin by_counters = {"gpu_metrics, the throttlers' residencies", KIND_INTERVAL,
                                          0, 0};

static void read_bits(struct amd_metrics *metrics, uint64_t bits, struct gpu_reading *reading)
{
    uint64_t doubted = 0;
    for (size_t i = 0; i < COUNT_OF(heat_checks); i++) {
        struct value celsius = amd_metrics_celsius(metrics, heat_checks[i].temperature);
        if (is_present(celsius) && celsius.number < heat_checks[i].coolest_c)
            doubted |= bits & UINT64_C(1) << heat_checks[i].bit;
    }
    gpu_reading_throttle(reading, bit_names, COUNT_OF(bit_names), bits & ~doubted,
                         &metrics->throttles_seen, &by_bits);
    metrics->doubts_seen |= doubted;
    for (size_t i = 0; i < COUNT_OF(bit_names); i++)
        if (metrics->doubts_seen >> bit_names[i].bit & 1)
            gpu_reading_sense(reading, SENSOR_DOUBTED_THROTTLE, bit_names[i].name,
                              measured((double)(doubted >> bit_names[i].bit & 1)), NO_LIMIT,
                              by_bits);
}

static const char *const counter_fields[RESIDENCY_COUNT] = {
    "prochot_residency_acc",       "ppt_residency_acc",          "socket_thm_residency_acc",
    "vr_thm_residency_acc",        "hbm_thm_residency_acc",      "throttle_residency_prochot",
    "throttle_residency_spl",      "throttle_residency_fppt",    "throttle_residency_sppt",
    "throttle_residency_thm_core", "throttle_residency_thm_gfx", "throttle_residency_thm_soc",
};

static const struct throttle_name counter_names[] = {
    {"prochot", 0, THROTTLE_HARDWARE}, {"ppt", 1, THROTTLE_POWER},
    {"socket_thm", 2, THROTTLE_HEAT},  {"vr_thm", 3, THROTTLE_HEAT},
    {"hbm_thm", 4, THROTTLE_HEAT},     {"prochot", 5, THROTTLE_HARDWARE},
    {"spl", 6, THROTTLE_POWER},        {"fppt", 7, THROTTLE_POWER},
    {"sppt", 8, THROTTLE_POWER},       {"thm_core", 9, THROTTLE_HEAT},
    {"thm_gfx", 10, THROTTLE_HEAT},    {"thm_soc", 11, THROTTLE_HEAT},
};

static void read_counters(struct amd_metrics *metrics, struct gpu_reading *reading)
{
    uint64_t bits = 0;
    bool is_known = false;
    for (int i = 0; i < RESIDENCY_COUNT; i++) {
        uint64_t raw;
        bool is_read = blob_read(&metrics->blob, counter_fields[i], 0, &raw);
        struct value rate = sensor_rate(
            &metrics->residencies[i], is_read ? measured((double)raw) : absent(ABSENT_UNSUPPORTED));
        is_known |= is_present(rate);
        bits |= (uint64_t)(rate.number > 0) << i;
    }
    if (is_known)
        gpu_reading_throttle(reading, counter_names, COUNT_OF(counter_names), bits,
                             &metrics->throttles_seen, &by_counters);
}

static void amd_metrics_throttling(struct amd_metrics *metrics, struct gpu_reading *reading)
{
    uint64_t bits;
    if (blob_read(&metrics->blob, "indep_throttle_status", 0, &bits))
        read_bits(metrics, bits, reading);
    else
        read_counters(metrics, reading);
}

void amd_metrics_columns(struct amd_metrics *metrics, struct gpu_reading *reading)
{
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++)
        gpu_reading_offer(reading, column->metric,
                          of_origin(metrics, &column->origin, column->scale), &column->origin);
    /* Instinct cards have no edge sensor. */
    if (!is_apu(metrics) && !blob_has(&metrics->blob, "temperature_edge"))
        gpu_reading_offer(reading, GPU_TEMP, of_origin(metrics, &hotspot, CELSIUS), &hotspot);
    /* On some discrete cards this one is twice the clock. */
    if (is_apu(metrics))
        gpu_reading_offer(reading, GPU_MEM_CLOCK, of_origin(metrics, &average_memory_clock, MHZ),
                          &average_memory_clock);
    amd_metrics_throttling(metrics, reading);
}

static void add_detail(const struct amd_metrics *metrics, const struct detail *detail,
                       struct gpu_reading *reading)
{
    enum {
        ITEM_LIMIT = 8
    };
    char source[SENSOR_SOURCE_SIZE];
    snprintf(source, sizeof source, BLOB_SOURCE "%s", detail->field);
    bool is_average = strstr(detail->field, "average") || detail->scale == PERCENT;
    for (unsigned item = 0; item < ITEM_LIMIT && blob_has(&metrics->blob, detail->field); item++) {
        char label[SENSOR_LABEL_SIZE];
        if (item > 0)
            snprintf(label, sizeof label, "%s %u", detail->label, item);
        gpu_reading_sense(reading, detail->quantity, item > 0 ? label : detail->label,
                          scaled(metrics, detail->field, item, detail->scale), NO_LIMIT,
                          (struct origin){source, is_average ? KIND_AVERAGE : KIND_INSTANT, 0, 0});
    }
}

void amd_metrics_sensors(const struct amd_metrics *metrics, struct gpu_reading *reading)
{
    for (const struct detail *detail = details; detail < details + COUNT_OF(details); detail++)
        add_detail(metrics, detail, reading);

    struct value average = of_origin(metrics, &average_memory_clock, MHZ);
    const struct sensor_row *table = gpu_reading_sensor(reading, SENSOR_DPM_CURRENT, "mclk");
    if (!table || average.number <= 1.05 * table->limit.number)
        gpu_reading_sense(reading, SENSOR_AVERAGE_CLOCK, "uclk", average, NO_LIMIT,
                          average_memory_clock);
}
