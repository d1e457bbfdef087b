#include "sources/gpu/sysfs/hwmon.h"

#include <stdio.h>

#include "base/scan.h"
#include "base/text.h"
#include "sources/gpu/sysfs/sensor_files.h"

enum {
    CHANNEL_LIMIT = 64
};

/* A channel's files are named as temp2_input, temp2_label and temp2_crit. */
static const struct channel_type {
    const char *prefix, *ending, *limit_ending;
    enum quantity_id quantity;
    enum value_kind kind;
    double divisor, highest;
} types[] = {
    {"temp", "_input", "_crit", SENSOR_TEMPERATURE, KIND_INSTANT, 1e3, 250},
    {"power", "_average", "_cap", SENSOR_POWER, KIND_AVERAGE, 1e6, 4000},
    {"power", "_input", "_cap", SENSOR_POWER, KIND_INSTANT, 1e6, 4000},
    {"energy", "_input", NULL, SENSOR_PART_ENERGY, KIND_INSTANT, 1e6, 1e12},
    {"in", "_input", NULL, SENSOR_VOLTAGE, KIND_INSTANT, 1e3, 60},
    {"curr", "_input", NULL, SENSOR_CURRENT, KIND_INSTANT, 1e3, 4000},
    {"fan", "_input", "_max", SENSOR_FAN, KIND_INSTANT, 1, 60000},
    {"pwm", "", NULL, SENSOR_FAN_DUTY, KIND_INSTANT, 255 / 100.0, 100.01},
    {"freq", "_input", NULL, SENSOR_CLOCK, KIND_INSTANT, 1e6, 20000},
};

struct hwmon {
    const struct card *card;
    char folder[HWMON_FOLDER_SIZE];
    uint64_t channels[COUNT_OF(types)]; /* a bit for each number, so that temp10 follows temp2 */
};

static void visit_file(const char *name, void *context)
{
    struct hwmon *hwmon = context;
    for (size_t type = 0; type < COUNT_OF(types); type++) {
        if (!text_starts_with(name, types[type].prefix))
            continue;
        const char *rest = name + strlen(types[type].prefix);
        uint64_t number;
        if (scan_unsigned(&rest, &number) && number < CHANNEL_LIMIT &&
            strcmp(rest, types[type].ending) == 0)
            hwmon->channels[type] |= UINT64_C(1) << number;
    }
}

static const char *read_text(const struct hwmon *hwmon, const char *stem, const char *ending,
                             char text[SENSOR_LABEL_SIZE])
{
    char path[PATH_MAX];
    path_format(path, "%s/%s%s", hwmon->folder, stem, ending);
    if (card_read(hwmon->card, path, text, SENSOR_LABEL_SIZE) <= 0)
        text[0] = '\0';
    return text_trim(text);
}

static struct value read_number(const struct hwmon *hwmon, const struct channel_type *type,
                                const char *stem, const char *ending)
{
    char text[SENSOR_LABEL_SIZE];
    return ending ? sensor_parse(read_text(hwmon, stem, ending, text), type->divisor, type->highest)
                  : absent(ABSENT_UNSUPPORTED);
}

static void read_channel(const struct hwmon *hwmon, const struct channel_type *type, int number,
                         struct gpu_reading *reading)
{
    char stem[16], text[SENSOR_LABEL_SIZE];
    char source[SENSOR_SOURCE_SIZE], label[SENSOR_SOURCE_SIZE];
    snprintf(stem, sizeof stem, "%s%d", type->prefix, number);
    snprintf(source, sizeof source, "%s%s", stem, type->ending);
    struct value value = read_number(hwmon, type, stem, type->ending);
    /* Firmware gives 0 for a thermometer or an energy counter that is not fitted. */
    if (!is_present(value) || (value.number == 0 && (type->quantity == SENSOR_TEMPERATURE ||
                                                     type->quantity == SENSOR_PART_ENERGY)))
        return;
    const char *word = read_text(hwmon, stem, "_label", text);
    TEXT_COPY(label, *word ? word : stem);
    if (gpu_reading_sensor(reading, type->quantity, label))
        snprintf(label, sizeof label, "%.16s %.24s", word, source);
    gpu_reading_sense(reading, type->quantity, label, value,
                      read_number(hwmon, type, stem, type->limit_ending),
                      (struct origin){source, type->kind, 0, 0});
}

/* amdgpu calls it a cap, and Intel's drivers a maximum. */
static void read_power_limit(const struct hwmon *hwmon, struct gpu_reading *reading)
{
    static const char *const names[] = {"power1_cap", "power1_max", "power2_max"};
    const struct channel_type watts = {.divisor = 1e6, .highest = 4000};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct value limit = read_number(hwmon, &watts, names[i], "");
        if (limit.number <= 0)
            continue;
        gpu_reading_sense(reading, SENSOR_POWER_LIMIT, "", limit,
                          read_number(hwmon, &watts, names[i], "_max"), INSTANT_FROM(names[i]));
        struct value stock = read_number(hwmon, &watts, "power1_cap_default", "");
        if (stock.number > 0)
            gpu_reading_sense(reading, SENSOR_DEFAULT_POWER_LIMIT, "", stock, NO_LIMIT,
                              INSTANT_FROM("power1_cap_default"));
        return;
    }
}

enum presence hwmon_read(const struct card *card, struct gpu_reading *reading)
{
    struct hwmon hwmon = {.card = card};
    if (!card_find_hwmon(card, hwmon.folder))
        return ABSENT_UNSUPPORTED;
    card_list_files(card, hwmon.folder, visit_file, &hwmon);
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (int number = 0; number < CHANNEL_LIMIT; number++)
            if (hwmon.channels[type] >> number & 1)
                read_channel(&hwmon, &types[type], number, reading);
    read_power_limit(&hwmon, reading);
    return PRESENT;
}
