/*
 * AMD cards, through the files that the amdgpu and radeon drivers publish, on Linux or under
 * mac_linuxgpu.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/translate.h"
#include "sources/gpu/amd/dpm.h"
#include "sources/gpu/amd/grbm.h"
#include "sources/gpu/amd/grbm_window.h"
#include "sources/gpu/amd/kfd.h"
#include "sources/gpu/amd/metrics_values.h"
#include "sources/gpu/backend.h"
#include "sources/gpu/mac/observer.h"
#include "sources/gpu/mac/service.h"
#include "sources/gpu/sysfs/hwmon.h"
#include "sources/gpu/sysfs/pcie_link.h"

/* A metric takes the first of its files that answers. */
struct number_file {
    enum gpu_metric metric;
    struct origin origin; /* its source is the file's name */
    double divisor;
    double lowest, highest; /* beyond these it is a marker or a fault, not a reading */
};

#define SIZE_FILE(metric, name, lowest)                                \
    {                                                                  \
        metric, {name, KIND_INSTANT, 0, 0}, BYTES_PER_MIB, lowest, 1e8 \
    }

static const struct number_file load_file = {
    GPU_UTIL, {"gpu_busy_percent", KIND_AVERAGE, 0, 0}, 1, 0, 100};
static const struct number_file activity_file = {
    GPU_MEM_UTIL, {"mem_busy_percent", KIND_AVERAGE, 0, 0}, 1, 0, 100};
static const struct number_file memory_files[] = {
    SIZE_FILE(GPU_VRAM_TOTAL, "mem_info_vram_total", 1),
    SIZE_FILE(GPU_VRAM_USED, "mem_info_vram_used", 0),
    SIZE_FILE(GPU_GTT_TOTAL, "mem_info_gtt_total", 1),
    SIZE_FILE(GPU_GTT_USED, "mem_info_gtt_used", 0),
};
static const struct number_file hwmon_files[] = {
    {GPU_TEMP, {"temp1_input", KIND_INSTANT, 0, 0}, 1e3, -100, 250},
    {GPU_POWER, {"power1_average", KIND_AVERAGE, 0, 0}, 1e6, 0, 4000},
    {GPU_POWER, {"power1_input", KIND_INSTANT, 0, 0}, 1e6, 0, 4000},
    {GPU_SM_CLOCK, {"freq1_input", KIND_INSTANT, 0, 0}, 1e6, 0, 20000},
    {GPU_MEM_CLOCK, {"freq2_input", KIND_INSTANT, 0, 0}, 1e6, 0, 20000},
};

static const struct origin free_memory = {"mem_info_vram_total less mem_info_vram_used",
                                          KIND_INSTANT, 0, 0};

/* The starred level can be far from the real clock: 852 MHz against 26 on a Vega 56. */
static const struct origin shader_level = {"pp_dpm_sclk", KIND_PROXY, 0, 0};
static const struct origin memory_level = {"pp_dpm_mclk", KIND_PROXY, 0, 0};

/* Navi's firmware can report a high load for this long after the card wakes. */
static const int64_t groggy_ns = 15 * NS_PER_S;
static const struct origin groggy_load = {"gpu_busy_percent, which can read high after a wake",
                                          KIND_ESTIMATE, 0, 0};

struct amd {
    const struct card *card;
    struct card observed; /* on macOS, where `card` points here */
    struct roots roots;
    bool was_refused;
    struct grbm *grbm;
    enum presence grbm_status; /* stale until it has been tried */
    struct amd_metrics metrics;
};

static void *amd_open(const struct card *card, const struct roots *roots)
{
    struct amd *amd = calloc(1, sizeof *amd);
    if (!amd)
        return NULL;
    amd->card = card;
    amd->roots = *roots;
    amd->grbm_status = ABSENT_STALE;
    amd->metrics.device_id = card->device_id;
    return amd;
}

static void amd_let_go(void *state)
{
    struct amd *amd = state;
    if (amd->grbm)
        amd->grbm_status = ABSENT_STALE;
    grbm_close(amd->grbm);
    amd->grbm = NULL;
    memset(amd->metrics.residencies, 0, sizeof amd->metrics.residencies);
}

static void amd_close(void *state)
{
    struct amd *amd = state;
    amd_let_go(amd);
    observer_free(amd->observed.observer);
    free(amd);
}

static enum presence amd_begin(void *state, struct gpu_reading *reading)
{
    (void)reading;
    struct amd *amd = state;
    char uevent[64];
    amd->was_refused = false;
    if (card_read(amd->card, "uevent", uevent, sizeof uevent) > 0)
        return PRESENT;
    amd_let_go(amd);
    return ABSENT_LOST;
}

/* Gives the length, or a negative errno. */
static ssize_t read_file(struct amd *amd, const char *folder, const char *name, char *text,
                         size_t size)
{
    char path[PATH_MAX];
    ssize_t length =
        card_read(amd->card, *folder ? path_format(path, "%s/%s", folder, name) : name, text, size);
    /* The card is asleep, or being reset. Older kernels say EPERM. Memory totals still read. */
    amd->was_refused |= length == -EBUSY || length == -EPERM;
    return length;
}

static struct value read_number(struct amd *amd, const char *folder, const struct number_file *file)
{
    char text[32];
    ssize_t length = read_file(amd, folder, file->origin.source, text, sizeof text);
    if (length <= 0)
        return absent(length == -EACCES ? ABSENT_DENIED : ABSENT_UNSUPPORTED);
    struct value value = sensor_parse(text, file->divisor, file->highest);
    return value.number >= file->lowest ? value : absent(ABSENT_UNSUPPORTED);
}

static enum presence read_columns(struct amd *amd, const char *folder,
                                  const struct number_file *files, size_t count,
                                  struct gpu_reading *reading)
{
    enum presence status = PRESENT;
    for (const struct number_file *file = files; file < files + count; file++) {
        if (is_present(reading->values[file->metric]))
            continue;
        struct value value = read_number(amd, folder, file);
        gpu_reading_offer(reading, file->metric, value, &file->origin);
        status = value.presence == ABSENT_DENIED ? ABSENT_DENIED : status;
    }
    return status;
}

static enum presence read_grbm(void *state, struct gpu_reading *reading)
{
    struct amd *amd = state;
    if (!reading->request.grbm || strcmp(amd->card->driver, "radeon") == 0)
        return ABSENT_UNSUPPORTED;
    if (amd->grbm_status == ABSENT_STALE) {
        struct error why_not;
        struct register_reader reader;
        if (card_open_registers(amd->card, &reader, &why_not))
            amd->grbm = grbm_open(reader, grbm_find_register(amd->card), GRBM_SLOT_MS, &why_not);
        amd->grbm_status = amd->grbm                  ? PRESENT
                           : why_not.number == EACCES ? ABSENT_DENIED
                                                      : ABSENT_UNSUPPORTED;
        if (!amd->grbm) {
            error_prefix(&why_not, N_("the load is the firmware's average, and not GRBM's"), ": ");
            gpu_reading_notice(reading, &why_not);
        }
    }
    if (amd->grbm)
        gpu_reading_offer(reading, GPU_UTIL, grbm_load(amd->grbm), &grbm_origin);
    return amd->grbm_status;
}

static enum presence read_load(void *state, struct gpu_reading *reading)
{
    struct value load = read_number(state, "", &load_file);
    bool is_groggy = reading->woke_ns && clock_now() - reading->woke_ns < groggy_ns;
    gpu_reading_offer(reading, GPU_UTIL, load, is_groggy ? &groggy_load : &load_file.origin);
    return load.presence;
}

static enum presence read_memory_activity(void *state, struct gpu_reading *reading)
{
    return read_columns(state, "", &activity_file, 1, reading);
}

static enum presence read_memory(void *state, struct gpu_reading *reading)
{
    enum presence status = read_columns(state, "", memory_files, COUNT_OF(memory_files), reading);
    gpu_reading_derive_free(reading, &free_memory);
    return status;
}

static enum presence read_visible_memory(void *state, struct gpu_reading *reading)
{
    static const struct number_file used = SIZE_FILE(0, "mem_info_vis_vram_used", 0);
    static const struct number_file total = SIZE_FILE(0, "mem_info_vis_vram_total", 1);
    gpu_reading_sense(reading, SENSOR_VISIBLE_VRAM, "", read_number(state, "", &used),
                      read_number(state, "", &total), used.origin);
    return PRESENT;
}

static enum presence read_main_sensors(void *state, struct gpu_reading *reading)
{
    struct amd *amd = state;
    char hwmon[HWMON_FOLDER_SIZE];
    return card_find_hwmon(amd->card, hwmon)
               ? read_columns(amd, hwmon, hwmon_files, COUNT_OF(hwmon_files), reading)
               : ABSENT_UNSUPPORTED;
}

static enum presence read_all_sensors(void *state, struct gpu_reading *reading)
{
    const struct amd *amd = state;
    return hwmon_read(amd->card, reading);
}

static enum presence read_link(void *state, struct gpu_reading *reading)
{
    const struct amd *amd = state;
    return pcie_link_read(amd->card, reading);
}

static enum presence read_levels(void *state, struct gpu_reading *reading)
{
    static const char *const names[] = {"sclk", "mclk", "socclk", "fclk", "pcie"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[PATH_MAX];
        char table[1024];
        if (read_file(state, "", path_format(path, "pp_dpm_%s", names[i]), table, sizeof table) > 0)
            dpm_add_table(reading, names[i], table);
    }
    return PRESENT;
}

static enum presence read_blob(void *state, struct gpu_reading *reading)
{
    struct amd *amd = state;
    struct blob *blob = &amd->metrics.blob;
    ssize_t length = read_file(amd, "", "gpu_metrics", (char *)blob->bytes, sizeof blob->bytes);
    enum blob_verdict verdict = blob_identify(blob, (size_t)MAX(length, 0));
    if (verdict == BLOB_UNKNOWN_VERSION || verdict == BLOB_WRONG_SIZE) {
        struct error notice;
        if (verdict == BLOB_UNKNOWN_VERSION)
            error_set(&notice, "GPU %d: gpu_metrics has the unknown version %u.%u, and is left out",
                      reading->device.index, blob->format, blob->content);
        else
            error_set(&notice, "GPU %d: gpu_metrics has the wrong size for version %u.%u",
                      reading->device.index, blob->format, blob->content);
        gpu_reading_notice(reading, &notice);
    }
    amd_metrics_columns(&amd->metrics, reading);
    return length == -EACCES ? ABSENT_DENIED : PRESENT;
}

/* From the same bytes, since each read of the file is a request to the firmware. */
static enum presence add_blob_sensors(void *state, struct gpu_reading *reading)
{
    const struct amd *amd = state;
    amd_metrics_sensors(&amd->metrics, reading);
    return PRESENT;
}

static enum presence read_rocm_processes(void *state, struct gpu_reading *reading)
{
    const struct amd *amd = state;
    return kfd_add_processes(amd->card, &amd->roots, reading) ? PRESENT : ABSENT_UNSUPPORTED;
}

#define MAIN_SENSORS (COLUMN(TEMP) | COLUMN(POWER) | COLUMN(SM_CLOCK) | COLUMN(MEM_CLOCK))

/* The first is only Linux's. */
static const struct gpu_field fields[] = {
    {"rocm_processes", "class/kfd", FIELD_PROCESS_DETAIL, read_rocm_processes,
     .longest_ms = NEVER_SLOWER},
    {"grbm_load", "AMDGPU_INFO", FIELD_LOAD, read_grbm, .columns = 0},
    {"load", "gpu_busy_percent", FIELD_LOAD, read_load, .columns = COLUMN(UTIL)},
    {"memory_activity", "mem_busy_percent", FIELD_COLUMNS, read_memory_activity,
     .columns = COLUMN(MEM_UTIL)},
    {"memory", "mem_info_*", FIELD_COLUMNS, read_memory,
     .columns = VRAM_COLUMNS | COLUMN(GTT_TOTAL) | COLUMN(GTT_USED)},
    {"main_sensors", "hwmon", FIELD_COLUMNS, read_main_sensors, .columns = MAIN_SENSORS},
    {"gpu_metrics", "gpu_metrics", FIELD_COLUMNS, read_blob, .columns = COLUMN(THROTTLE)},
    {"sensors", "hwmon", FIELD_SENSORS, read_all_sensors, .period_ms = 1000},
    {"dpm_tables", "pp_dpm_*", FIELD_SENSORS, read_levels, .period_ms = 1000},
    {"firmware_sensors", "gpu_metrics", FIELD_SENSORS, add_blob_sensors, .period_ms = 1000,
     .longest_ms = NEVER_SLOWER},
    {"visible_vram", "mem_info_vis_vram_*", FIELD_SENSORS, read_visible_memory, .period_ms = 1000},
    {"pcie_link", "current_link_speed", FIELD_SENSORS, read_link, .period_ms = 1000},
    {0},
};

static void offer_level(struct gpu_reading *reading, enum gpu_metric metric, const char *clock,
                        const struct origin *origin)
{
    const struct sensor_row *level = gpu_reading_sensor(reading, SENSOR_DPM_CURRENT, clock);
    if (level)
        gpu_reading_offer(reading, metric, level->value, origin);
}

/* Instinct cards have no edge sensor. */
static void offer_junction(const struct amd *amd, struct gpu_reading *reading)
{
    static const struct origin junction = {"temp2_input, the junction", KIND_INSTANT, 0, 0};
    const struct sensor_row *first = gpu_reading_sensor(reading, SENSOR_TEMPERATURE, NULL);
    char hwmon[HWMON_FOLDER_SIZE], path[PATH_MAX], label[8];
    if (!is_present(reading->values[GPU_TEMP]) && first &&
        strcmp(first->source, "temp2_input") == 0 && card_find_hwmon(amd->card, hwmon) &&
        card_read(amd->card, path_format(path, "%s/temp1_label", hwmon), label, sizeof label) ==
            -ENOENT)
        gpu_reading_offer(reading, GPU_TEMP, first->value, &junction);
}

static void amd_finish(void *state, struct gpu_reading *reading)
{
    const struct amd *amd = state;
    offer_junction(amd, reading);
    offer_level(reading, GPU_SM_CLOCK, "sclk", &shader_level);
    offer_level(reading, GPU_MEM_CLOCK, "mclk", &memory_level);

    bool any_from_firmware = false;
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        any_from_firmware |= (MAIN_SENSORS | COLUMN(UTIL) | COLUMN(MEM_UTIL)) >> metric & 1 &&
                             is_present(reading->values[metric]) &&
                             reading->device.origins[metric]->kind != KIND_PROXY;
    if (!amd->was_refused || any_from_firmware)
        return;
    char power[16];
    bool is_awake = card_read(amd->card, "power/runtime_status", power, sizeof power) > 0 &&
                    strncmp(power, "active", strlen("active")) == 0;
    reading->status = is_awake ? ABSENT_LOST : ABSENT_ASLEEP;
    reading->detail = is_awake ? "EBUSY or EPERM, as during a reset" : NULL;
}

static struct value amd_instant_load(const struct card *card)
{
    struct value load = sensor_read(card->folder, load_file.origin.source, 1, load_file.highest);
    return load.number >= 0 ? load : absent(ABSENT_UNSUPPORTED);
}

const struct gpu_backend amd_backend = {
    .name = "amd",
    .vendor = "AMD",
    .drivers = {"amdgpu", "radeon"},
    .processes = PROCESSES_FROM_FDINFO,
    .open = amd_open,
    .close = amd_close,
    .begin = amd_begin,
    .fields = fields,
    .finish = amd_finish,
    .let_go = amd_let_go,
    .instant_load = amd_instant_load,
};

static void *observed_open(const struct card *card, const struct roots *roots)
{
    struct amd *amd = amd_open(card, roots);
    if (!amd || !(amd->observed.observer = observer_new(card))) {
        free(amd);
        return NULL;
    }
    amd->observed.transport = &observer_transport;
    amd->card = &amd->observed;
    return amd;
}

static enum presence observed_begin(void *state, struct gpu_reading *reading)
{
    struct amd *amd = state;
    enum presence status = observer_begin(amd->observed.observer, &amd->observed, reading);
    amd->was_refused = false;
    amd->metrics.device_id = amd->observed.device_id;
    if (status != PRESENT)
        amd_let_go(amd);
    return status;
}

static void observed_finish(void *state, struct gpu_reading *reading)
{
    struct amd *amd = state;
    enum presence status = observer_end(amd->observed.observer, reading);
    if (status == PRESENT) {
        amd_finish(amd, reading);
    } else {
        amd_let_go(amd);
        reading->status = status;
    }
}

const struct gpu_backend mac_linuxgpu_backend = {
    .name = "mac_linuxgpu",
    .vendor = "AMD",
    .drivers = {MAC_LINUXGPU},
    .is_untried = true,
    .is_of_macos = true,
    .lets_card_sleep = true,
    .slow_period_ms = 1000,
    .open = observed_open,
    .close = amd_close,
    .begin = observed_begin,
    .fields = fields + 1,
    .finish = observed_finish,
};
