/* Intel cards, under the i915 and xe drivers, which put the same things in different places. */

#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "model/value.h"
#include "sources/gpu/backend.h"
#include "sources/gpu/drm/drm_abi.h"
#include "sources/gpu/drm/render_node.h"
#include "sources/gpu/sysfs/hwmon.h"

/* The size of an Intel card's VRAM, which upstream kernels give only to a query. */

struct intel_memory {
    struct value total_mib, used_mib; /* both absent on an integrated GPU */
};

static void add_region(struct intel_memory *memory, unsigned memory_class, uint64_t total,
                       uint64_t used)
{
    if (memory_class != INTEL_DEVICE_MEMORY || total == 0 || total >= UINT64_C(1) << 50)
        return;
    memory->total_mib = value_sum(memory->total_mib, measured((double)total / BYTES_PER_MIB));
    /* Without CAP_PERFMON, i915 and the first versions of xe say that none is in use. */
    if (used > 0 && used <= total)
        memory->used_mib = value_sum(memory->used_mib, measured((double)used / BYTES_PER_MIB));
}

static struct intel_memory query_i915(int fd)
{
    struct intel_memory memory = {0};
    struct i915_regions regions = {0};
    struct i915_query_item item = {I915_MEMORY_REGIONS, sizeof regions, 0, (uintptr_t)&regions};
    struct i915_query query = {.item_count = 1, .items = (uintptr_t)&item};
    if (render_node_query(fd, I915_QUERY, &query) != 0 || item.answer_size <= 0)
        return memory;
    for (const struct i915_region *region = regions.items;
         region < regions.items + MIN(regions.count, INTEL_REGION_LIMIT); region++)
        add_region(&memory, region->memory_class, region->total_bytes,
                   region->total_bytes - region->free_bytes);
    return memory;
}

static struct intel_memory query_xe(int fd)
{
    struct intel_memory memory = {0};
    struct xe_regions regions = {0};
    /* The first call gives the size, which the second has to match exactly. */
    struct xe_query query = {.what = XE_MEMORY_REGIONS, .answer = (uintptr_t)&regions};
    if (render_node_query(fd, XE_QUERY, &query) != 0 || query.answer_size > sizeof regions ||
        render_node_query(fd, XE_QUERY, &query) != 0)
        return memory;
    for (const struct xe_region *region = regions.items;
         region < regions.items + MIN(regions.count, INTEL_REGION_LIMIT); region++)
        add_region(&memory, region->memory_class, region->total_bytes, region->used_bytes);
    return memory;
}

static struct intel_memory intel_memory_query(int render_fd, bool is_xe)
{
    return is_xe ? query_xe(render_fd) : query_i915(render_fd);
}

static const struct origin engines = {"fdinfo, the busiest engine", KIND_INTERVAL, 0, 0};
static const struct origin client_memory = {"fdinfo, summed over clients", KIND_ESTIMATE, 0, 0};
static const struct origin local_memory = {"lmem_total_bytes and lmem_avail_bytes", KIND_INSTANT, 0,
                                           0};
static const struct origin regions = {"the driver's query of memory regions", KIND_INSTANT, 0, 0};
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
    const struct layout *layout;
    char top[PATH_MAX], gt[PATH_MAX];
    struct sensor_counter asleep_ms, joules[2];
    uint64_t throttles_seen;
    int render_fd;
    bool has_vram, has_tried_node;
    enum presence node_status;
};

static void *intel_open(const struct card *card, const struct roots *roots)
{
    (void)roots;
    struct intel *intel = calloc(1, sizeof *intel);
    if (!intel)
        return NULL;
    intel->card = card;
    intel->layout = strcmp(card->driver, "xe") == 0 ? &xe : &i915;
    intel->render_fd = -1;
    return intel;
}

static void intel_let_go(void *state)
{
    struct intel *intel = state;
    if (intel->render_fd < 0)
        return;
    render_node_close(intel->render_fd);
    intel->render_fd = -1;
    intel->has_tried_node = false;
}

static void intel_close(void *state)
{
    intel_let_go(state);
    free(state);
}

static enum presence intel_begin(void *state, struct gpu_reading *reading)
{
    (void)reading;
    struct intel *intel = state;
    card_drm_folder(intel->card, intel->top);
    path_format(intel->gt, "%s/%s", intel->top, intel->layout->gt);
    return PRESENT;
}

static enum presence read_clock(void *state, struct gpu_reading *reading)
{
    const struct intel *intel = state;
    const struct origin *const choices[] = {&intel->layout->clock, &card_clock, &requested_clock};
    for (size_t i = 0; i < COUNT_OF(choices) && !is_present(reading->values[GPU_SM_CLOCK]); i++)
        gpu_reading_offer(reading, GPU_SM_CLOCK,
                          sensor_read(i ? intel->top : intel->gt, choices[i]->source, 1, 20000),
                          choices[i]);
    return PRESENT;
}

static enum presence read_highest_clock(void *state, struct gpu_reading *reading)
{
    const struct intel *intel = state;
    const char *name = intel->layout == &xe ? "freq0/rp0_freq" : "rps_RP0_freq_mhz";
    gpu_reading_sense(reading, SENSOR_MAX_SM_CLOCK, "", sensor_read(intel->gt, name, 1, 20000),
                      NO_LIMIT, INSTANT_FROM(name));
    return PRESENT;
}

static enum presence read_load(void *state, struct gpu_reading *reading)
{
    struct intel *intel = state;
    struct value total_ms = sensor_read(intel->gt, intel->layout->asleep.source, 1, 1e15);
    if (!is_present(total_ms))
        total_ms = sensor_read(intel->top, "power/rc6_residency_ms", 1, 1e15);
    struct value asleep_ms = sensor_rate(&intel->asleep_ms, total_ms);
    /* The clients' counters are exact, but only if all clients can be seen. */
    if (reading->clients.count > 0 && (!reading->is_list_partial || !is_present(total_ms)))
        gpu_reading_offer(reading, GPU_UTIL, engine_load_peak(&reading->clients.load), &engines);
    if (is_present(asleep_ms))
        gpu_reading_offer(reading, GPU_UTIL, measured(MAX(100 - asleep_ms.number / 10, 0)),
                          &intel->layout->asleep);
    return PRESENT;
}

static enum presence read_throttling(void *state, struct gpu_reading *reading)
{
    static const struct throttle_name names[] = {
        {"pl1", 0, THROTTLE_POWER},
        {"pl2", 1, THROTTLE_POWER},
        {"pl4", 2, THROTTLE_POWER},
        {"vr_tdc", 3, THROTTLE_POWER},
        {"thermal", 4, THROTTLE_HEAT},
        {"ratl", 5, THROTTLE_HEAT},
        {"vr_thermalert", 6, THROTTLE_HEAT},
        {"prochot", 7, THROTTLE_HARDWARE},
        /* Crescent Island's. */
        {"soc_thermal", 8, THROTTLE_HEAT},
        {"soc_avg_thermal", 9, THROTTLE_HEAT},
        {"mem_thermal", 10, THROTTLE_HEAT},
        {"vr_thermal", 11, THROTTLE_HEAT},
        {"iccmax", 12, THROTTLE_POWER},
        {"fastvmode", 13, THROTTLE_POWER},
        {"psys_pl1", 14, THROTTLE_POWER},
        {"psys_pl2", 15, THROTTLE_POWER},
        {"psys_crit", 16, THROTTLE_POWER},
        {"pwrbrk", 17, THROTTLE_POWER},
    };
    struct intel *intel = state;
    const struct layout *layout = intel->layout;
    /* A sleeping GT has no clock to hold back, and is left alone. */
    if (reading->values[GPU_SM_CLOCK].number <= 0)
        return PRESENT;
    struct value status = sensor_read(
        intel->gt, layout == &xe ? "freq0/throttle/status" : "throttle_reason_status", 1, 1);
    uint64_t bits = 0;
    for (size_t i = 0; status.number > 0 && i < COUNT_OF(names); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", layout->throttling.source, names[i].name);
        bits |= (uint64_t)(sensor_read(intel->gt, name, 1, 1).number > 0) << names[i].bit;
    }
    if (is_present(status))
        gpu_reading_throttle(reading, names, COUNT_OF(names), bits, &intel->throttles_seen,
                             &layout->throttling);
    return PRESENT;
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

static enum presence read_main_sensors(void *state, struct gpu_reading *reading)
{
    struct intel *intel = state;
    char hwmon[PATH_MAX];
    if (!*sensor_folder(intel->card, "hwmon", hwmon))
        return ABSENT_UNSUPPORTED;
    gpu_reading_offer(reading, GPU_TEMP, read_temperature(hwmon), &temperature);
    /* The card's counter comes first, but can be missing or stay at 0 while the package's runs. */
    for (size_t i = 0; i < COUNT_OF(intel->joules); i++) {
        struct value joules = sensor_read(hwmon, i ? "energy2_input" : "energy1_input", 1e6, 1e13);
        struct value watts = sensor_rate(&intel->joules[i], joules);
        if (joules.number > 0 && watts.number <= 4000)
            gpu_reading_offer(reading, GPU_POWER, watts, &energy);
    }
    return PRESENT;
}

static enum presence read_all_sensors(void *state, struct gpu_reading *reading)
{
    const struct intel *intel = state;
    return hwmon_read(intel->card, reading);
}

static struct intel_memory ask_driver(struct intel *intel)
{
    struct error why_not = {0};
    if (!intel->has_tried_node) {
        intel->render_fd = render_node_open(intel->card, &why_not);
        intel->node_status = why_not.number == EACCES ? ABSENT_DENIED : PRESENT;
        intel->has_tried_node = true;
    }
    struct intel_memory memory = {0};
    if (intel->render_fd >= 0)
        memory = intel_memory_query(intel->render_fd, intel->layout == &xe);
    intel->has_vram |= is_present(memory.total_mib);
    /* An integrated GPU has none, and need not be asked again. Another may have been reset. */
    if (!is_present(memory.total_mib)) {
        intel_let_go(intel);
        intel->has_tried_node = !intel->has_vram;
    }
    return memory;
}

static enum presence read_memory(void *state, struct gpu_reading *reading)
{
    struct intel *intel = state;
    struct value total = sensor_read(intel->top, "lmem_total_bytes", BYTES_PER_MIB, 1e8);
    struct value left = sensor_read(intel->top, "lmem_avail_bytes", BYTES_PER_MIB, total.number);
    gpu_reading_offer(reading, GPU_VRAM_TOTAL, total, &local_memory);
    if (is_present(total) && is_present(left)) {
        gpu_reading_set(reading, GPU_VRAM_USED, total.number - left.number, &local_memory);
    } else {
        struct intel_memory memory = ask_driver(intel);
        gpu_reading_offer(reading, GPU_VRAM_TOTAL, memory.total_mib, &regions);
        gpu_reading_offer(reading, GPU_VRAM_USED, memory.used_mib, &regions);
    }
    if (!reading->is_list_partial)
        gpu_reading_offer(reading, GPU_VRAM_USED, reading->clients.vram_mib, &client_memory);
    gpu_reading_derive_free(reading, reading->device.origins[GPU_VRAM_USED]);
    return intel->node_status;
}

static const struct gpu_field fields[] = {
    {"clock", "act_freq", FIELD_COLUMNS, read_clock, .columns = COLUMN(SM_CLOCK)},
    {"load", "/proc/PID/fdinfo, idle residency", FIELD_LOAD, read_load, .columns = COLUMN(UTIL)},
    {"throttling", "throttle reasons of GT 0", FIELD_COLUMNS, read_throttling,
     .columns = COLUMN(THROTTLE)},
    {"main_sensors", "hwmon", FIELD_COLUMNS, read_main_sensors,
     .columns = COLUMN(TEMP) | COLUMN(POWER)},
    {"memory", "/dev/dri/renderD*", FIELD_COLUMNS, read_memory, .columns = VRAM_COLUMNS},
    {"sensors", "hwmon", FIELD_SENSORS, read_all_sensors, .period_ms = 1000},
    {"limits", "RP0 frequency", FIELD_SENSORS, read_highest_clock, .period_ms = 10000},
    {0},
};

const struct gpu_backend intel_backend = {
    .name = "intel",
    .vendor = "Intel",
    .drivers = {"i915", "xe"},
    .processes = PROCESSES_AND_LOAD_FROM_FDINFO,
    .open = intel_open,
    .close = intel_close,
    .begin = intel_begin,
    .fields = fields,
    .let_go = intel_let_go,
};
