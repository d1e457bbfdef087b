/* AMD cards, through the files that the amdgpu and radeon drivers publish. */
#include <errno.h>
#include <stdint.h>

#include "base/text.h"
#include "sources/gpu/amd_formats.h"
#include "sources/gpu/amd_transport.h"
#include "sources/gpu/backend.h"
#include "sources/gpu/kfd.h"

enum place {
    DEVICE_NUMBER,
    HWMON_NUMBER,
    DPM_TABLE,
};

/* A metric takes the first of its files that answers. */
static const struct sensor {
    enum gpu_metric metric;
    enum place place;
    struct origin origin; /* its source is the file's name */
    double divisor;
    double lowest, highest; /* beyond these it is a marker or a fault, not a reading */
} sensors[] = {
    {GPU_UTIL, DEVICE_NUMBER, {"gpu_busy_percent", KIND_AVERAGE, 0, 0}, 1, 0, 100},
    {GPU_MEM_UTIL, DEVICE_NUMBER, {"mem_busy_percent", KIND_AVERAGE, 0, 0}, 1, 0, 100},
    {GPU_VRAM_TOTAL,
     DEVICE_NUMBER,
     {"mem_info_vram_total", KIND_INSTANT, 0, 0},
     BYTES_PER_MIB,
     1,
     1e8},
    {GPU_VRAM_USED,
     DEVICE_NUMBER,
     {"mem_info_vram_used", KIND_INSTANT, 0, 0},
     BYTES_PER_MIB,
     0,
     1e8},
    {GPU_GTT_TOTAL,
     DEVICE_NUMBER,
     {"mem_info_gtt_total", KIND_INSTANT, 0, 0},
     BYTES_PER_MIB,
     1,
     1e8},
    {GPU_GTT_USED, DEVICE_NUMBER, {"mem_info_gtt_used", KIND_INSTANT, 0, 0}, BYTES_PER_MIB, 0, 1e8},
    {GPU_TEMP, HWMON_NUMBER, {"temp1_input", KIND_INSTANT, 0, 0}, 1e3, -100, 250},
    {GPU_POWER, HWMON_NUMBER, {"power1_average", KIND_AVERAGE, 0, 0}, 1e6, 0, 4000},
    {GPU_POWER, HWMON_NUMBER, {"power1_input", KIND_INSTANT, 0, 0}, 1e6, 0, 4000},
    {GPU_SM_CLOCK, HWMON_NUMBER, {"freq1_input", KIND_INSTANT, 0, 0}, 1e6, 0, 20000},
    {GPU_MEM_CLOCK, HWMON_NUMBER, {"freq2_input", KIND_INSTANT, 0, 0}, 1e6, 0, 20000},
    /* The starred level can be far from the real clock: 852 MHz against 26 on a Vega 56. */
    {GPU_SM_CLOCK, DPM_TABLE, {"pp_dpm_sclk", KIND_PROXY, 0, 0}, 1, 0, 20000},
    {GPU_MEM_CLOCK, DPM_TABLE, {"pp_dpm_mclk", KIND_PROXY, 0, 0}, 1, 0, 20000},
};

static const struct origin free_memory = {"mem_info_vram_total less mem_info_vram_used",
                                          KIND_INSTANT, 0, 0};
static const struct origin blob_activity = {"gpu_metrics average_umc_activity", KIND_AVERAGE, 0, 0};
static const struct origin blob_clock = {"gpu_metrics current_uclk", KIND_INSTANT, 0, 0};
static const struct origin blob_average_clock = {"gpu_metrics average_uclk_frequency", KIND_AVERAGE,
                                                 0, 0};

struct amd {
    const struct amd_transport *transport;
    const struct card *card;
    const char *sysfs;
    char hwmon[64];
    bool blob_lacks_activity;
};

static void *amd_open(const struct card *card, const struct roots *roots)
{
    struct amd *amd = malloc(sizeof *amd);
    if (amd)
        *amd = (struct amd){.transport = &amd_sysfs_transport, .card = card, .sysfs = roots->sysfs};
    return amd;
}

static void note_hwmon(const char *name, void *context)
{
    struct amd *amd = context;
    if (text_starts_with(name, "hwmon"))
        TEXT_COPY(amd->hwmon, name);
}

static bool parse_sensor(const struct sensor *sensor, const char *text, double *number)
{
    if (sensor->place == DPM_TABLE)
        return amd_dpm_current_mhz(text, number);
    struct value value = sensor_parse(text, sensor->divisor, sensor->highest);
    *number = value.number;
    return is_present(value);
}

/* Gives the read's errno, or 0. */
static int read_sensor(const struct amd *amd, const struct sensor *sensor,
                       struct gpu_reading *reading)
{
    char path[PATH_MAX];
    if (sensor->place == HWMON_NUMBER)
        path_format(path, "hwmon/%s/%s", amd->hwmon, sensor->origin.source);
    else
        TEXT_COPY(path, sensor->origin.source);

    char text[1024];
    ssize_t length = amd->transport->read(amd->card, path, text, sizeof text);
    double number;
    if (length > 0 && parse_sensor(sensor, text, &number) && number >= sensor->lowest &&
        number <= sensor->highest)
        gpu_reading_set(reading, sensor->metric, number, &sensor->origin);
    return length < 0 ? (int)-length : 0;
}

/* The blob costs a request to the firmware, so it is read only where it may fill a gap. */
static void read_blob(struct amd *amd, struct gpu_reading *reading)
{
    bool wants_activity = !is_present(reading->values[GPU_MEM_UTIL]) && !amd->blob_lacks_activity;
    if (!wants_activity && is_present(reading->values[GPU_MEM_CLOCK]))
        return;
    char blob[4097];
    ssize_t length = amd->transport->read(amd->card, "gpu_metrics", blob, sizeof blob);
    if (length <= 0)
        return;
    struct amd_metrics metrics = amd_metrics_decode((const unsigned char *)blob, (size_t)length);
    gpu_reading_offer(reading, GPU_MEM_UTIL, metrics.memory_activity_pct, &blob_activity);
    gpu_reading_offer(reading, GPU_MEM_CLOCK, metrics.memory_clock_mhz, &blob_clock);
    gpu_reading_offer(reading, GPU_MEM_CLOCK, metrics.average_memory_clock_mhz,
                      &blob_average_clock);
    amd->blob_lacks_activity = !reading->device.origins[GPU_MEM_UTIL];
}

static void amd_read(void *state, struct gpu_request request, struct gpu_reading *reading)
{
    struct amd *amd = state;
    char uevent[64];
    if (amd->transport->read(amd->card, "uevent", uevent, sizeof uevent) <= 0) {
        amd->hwmon[0] = '\0';
        reading->status = ABSENT_LOST;
        return;
    }
    if (request.processes)
        kfd_add_processes(amd->card, amd->sysfs, reading);
    if (!request.metrics)
        return;

    /* A driver reload gives the hwmon folder another number. */
    amd->transport->list(amd->card, "hwmon", note_hwmon, amd);

    bool refused_as_asleep = false;
    bool any_from_firmware = false;
    for (const struct sensor *sensor = sensors; sensor < sensors + COUNT_OF(sensors); sensor++) {
        if (is_present(reading->values[sensor->metric]))
            continue;
        /* Newer kernels answer EBUSY rather than wake the card. Memory totals still read. */
        refused_as_asleep |= read_sensor(amd, sensor, reading) == EBUSY;
        any_from_firmware |=
            is_present(reading->values[sensor->metric]) && sensor->divisor != BYTES_PER_MIB;
    }
    if (refused_as_asleep && !any_from_firmware) {
        reading->status = ABSENT_ASLEEP;
        return;
    }
    read_blob(amd, reading);

    struct value total = reading->values[GPU_VRAM_TOTAL];
    struct value used = reading->values[GPU_VRAM_USED];
    if (is_present(total) && is_present(used))
        gpu_reading_set(reading, GPU_VRAM_FREE, MAX(total.number - used.number, 0), &free_memory);
}

static struct value amd_instant_load(const struct card *card)
{
    struct gpu_reading reading = {0};
    read_sensor(&(struct amd){.transport = &amd_sysfs_transport, .card = card}, &sensors[0],
                &reading);
    return reading.values[GPU_UTIL];
}

const struct gpu_backend amd_backend = {
    .name = "amd",
    .vendor = "AMD",
    .drivers = {"amdgpu", "radeon"},
    .processes = PROCESSES_FROM_FDINFO,
    .open = amd_open,
    .close = free,
    .read = amd_read,
    .instant_load = amd_instant_load,
};
