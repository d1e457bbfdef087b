/* Intel cards, under the i915 and xe drivers, which put the same things in different places. */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "sources/gpu/backend.h"

static const struct origin engines = {"fdinfo, the busiest engine", KIND_INTERVAL, 0, 0};
static const struct origin client_memory = {"fdinfo, summed over clients", KIND_ESTIMATE, 0, 0};
static const struct origin local_memory = {"lmem_total_bytes and lmem_avail_bytes", KIND_INSTANT, 0,
                                           0};
static const struct origin temperature = {"hwmon, the package's temperature", KIND_INSTANT, 0, 0};
static const struct origin energy = {"hwmon, the energy counter", KIND_INTERVAL, 0, 0};

/* gt0 renders and computes; gt1, where there is one, is the media engine. */
static const struct layout {
    const char *gt; /* from the card's own folder */
    struct origin clock;
    struct origin asleep; /* being awake is only an upper bound on being busy */
    struct origin throttling;
} i915 = {"gt/gt0",
          {"rps_act_freq_mhz", KIND_INSTANT, 0, 0},
          {"rc6_residency_ms", KIND_PROXY, 0, 0},
          {"throttle_reason_", KIND_INSTANT, 0, 0}},
  xe = {"device/tile0/gt0",
        {"freq0/act_freq", KIND_INSTANT, 0, 0},
        {"gtidle/idle_residency_ms", KIND_PROXY, 0, 0},
        {"freq0/throttle/reason_", KIND_INSTANT, 0, 0}};

/* Where i915 had them before it had a folder for each GT. */
static const struct origin card_clock = {"gt_act_freq_mhz", KIND_INSTANT, 0, 0};
static const struct origin requested_clock = {"gt_cur_freq_mhz", KIND_PROXY, 0, 0};

struct intel {
    const struct card *card;
    struct sensor_counter asleep_ms, joules[2];
};

static void *intel_open(const struct card *card, const struct roots *roots)
{
    (void)roots;
    struct intel *intel = calloc(1, sizeof *intel);
    if (intel)
        intel->card = card;
    return intel;
}

static void read_load(struct intel *intel, const struct layout *layout, const char *top,
                      const char *gt, struct gpu_reading *reading)
{
    struct value total_ms = sensor_read(gt, layout->asleep.source, 1, 1e15);
    if (!is_present(total_ms))
        total_ms = sensor_read(top, "power/rc6_residency_ms", 1, 1e15);
    struct value asleep_ms = sensor_rate(&intel->asleep_ms, total_ms);
    /* The clients' counters are exact, but only if all clients can be seen. */
    bool has_all = reading->clients.count > 0 && !reading->is_list_partial;
    if (has_all || !is_present(total_ms))
        gpu_reading_offer(reading, GPU_UTIL,
                          reading->clients.count ? engine_load_peak(&reading->clients.load)
                                                 : asleep_ms,
                          &engines);
    if (is_present(asleep_ms))
        gpu_reading_offer(reading, GPU_UTIL, measured(MAX(100 - asleep_ms.number / 10, 0)),
                          &layout->asleep);
}

static void read_throttling(const struct layout *layout, const char *gt,
                            struct gpu_reading *reading)
{
    static const struct {
        const char *name;
        enum throttle_reason reason;
    } reasons[] = {
        {"pl1", THROTTLE_POWER},          {"pl2", THROTTLE_POWER},        {"pl4", THROTTLE_POWER},
        {"vr_tdc", THROTTLE_POWER},       {"thermal", THROTTLE_HEAT},     {"ratl", THROTTLE_HEAT},
        {"vr_thermalert", THROTTLE_HEAT}, {"prochot", THROTTLE_HARDWARE},
    };
    /* A sleeping GT has no clock to hold back, and is left alone. */
    if (reading->values[GPU_SM_CLOCK].number <= 0)
        return;
    struct value status =
        sensor_read(gt, layout == &xe ? "freq0/throttle/status" : "throttle_reason_status", 1, 1);
    int bits = 0;
    for (size_t i = 0; status.number > 0 && i < COUNT_OF(reasons); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", layout->throttling.source, reasons[i].name);
        bits |= sensor_read(gt, name, 1, 1).number > 0 ? (int)reasons[i].reason : 0;
    }
    if (is_present(status))
        gpu_reading_set(reading, GPU_THROTTLE, bits, &layout->throttling);
}

/* xe has no temp1, and its numbers have moved before. i915 has only temp1, without a label. */
static struct value read_temperature(const char *hwmon)
{
    for (int number = 1; number <= 4; number++) {
        char name[32];
        char label[32];
        snprintf(name, sizeof name, "temp%d_label", number);
        if (!file_read_line(hwmon, name, label, sizeof label) || strcmp(label, "pkg") != 0)
            continue;
        snprintf(name, sizeof name, "temp%d_input", number);
        return sensor_read(hwmon, name, 1e3, 250);
    }
    return file_exists(hwmon, "temp1_label") ? absent(ABSENT_UNSUPPORTED)
                                             : sensor_read(hwmon, "temp1_input", 1e3, 250);
}

static void read_hwmon(struct intel *intel, struct gpu_reading *reading)
{
    char hwmon[PATH_MAX];
    if (!*sensor_folder(intel->card, "hwmon", hwmon))
        return;
    gpu_reading_offer(reading, GPU_TEMP, read_temperature(hwmon), &temperature);
    /* The card's counter comes first, but can be missing or stay at 0 while the package's runs. */
    for (size_t i = 0; i < COUNT_OF(intel->joules); i++) {
        struct value joules = sensor_read(hwmon, i ? "energy2_input" : "energy1_input", 1e6, 1e13);
        struct value watts = sensor_rate(&intel->joules[i], joules);
        if (joules.number > 0 && watts.number <= 4000)
            gpu_reading_offer(reading, GPU_POWER, watts, &energy);
    }
}

static void read_memory(const char *top, struct gpu_reading *reading)
{
    struct value total = sensor_read(top, "lmem_total_bytes", BYTES_PER_MIB, 1e8);
    struct value left = sensor_read(top, "lmem_avail_bytes", BYTES_PER_MIB, total.number);
    gpu_reading_offer(reading, GPU_VRAM_TOTAL, total, &local_memory);
    if (is_present(total) && is_present(left)) {
        gpu_reading_set(reading, GPU_VRAM_FREE, left.number, &local_memory);
        gpu_reading_set(reading, GPU_VRAM_USED, total.number - left.number, &local_memory);
    }
    if (!reading->is_list_partial)
        gpu_reading_offer(reading, GPU_VRAM_USED, reading->clients.vram_mib, &client_memory);
}

static void intel_read(void *state, struct gpu_request request, struct gpu_reading *reading)
{
    struct intel *intel = state;
    const struct card *card = intel->card;
    if (!request.metrics)
        return;
    const struct layout *layout = strcmp(card->driver, "xe") == 0 ? &xe : &i915;
    /* `device` is a link, so ".." from there would not lead back. */
    char top[PATH_MAX];
    char gt[PATH_MAX];
    text_copy_span(top, sizeof top, card->folder,
                   (size_t)(path_last_part(card->folder) - card->folder));
    path_format(gt, "%s%s", top, layout->gt);

    gpu_reading_offer(reading, GPU_SM_CLOCK, sensor_read(gt, layout->clock.source, 1, 20000),
                      &layout->clock);
    if (!is_present(reading->values[GPU_SM_CLOCK])) {
        gpu_reading_offer(reading, GPU_SM_CLOCK, sensor_read(top, card_clock.source, 1, 20000),
                          &card_clock);
        gpu_reading_offer(reading, GPU_SM_CLOCK, sensor_read(top, requested_clock.source, 1, 20000),
                          &requested_clock);
    }
    read_load(intel, layout, top, gt, reading);
    read_throttling(layout, gt, reading);
    read_hwmon(intel, reading);
    read_memory(top, reading);
}

const struct gpu_backend intel_backend = {
    .name = "intel",
    .vendor = "Intel",
    .drivers = {"i915", "xe"},
    .processes = PROCESSES_AND_LOAD_FROM_FDINFO,
    .open = intel_open,
    .close = free,
    .read = intel_read,
};
