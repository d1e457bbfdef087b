#include "sources/host/disk_sensors.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"

static const int64_t period_ns =
    NS_PER_S - 50 * NS_PER_MS; /* every second, even if a tick is early */
static const int64_t oldest_reading_ns = 3 * NS_PER_S;

/* Each read restarts the spin-down timer of some hard disks, so an unused one is left alone. */
static const int64_t unused_after_ns = 60 * NS_PER_S;

struct disk_temperature {
    char disk[DISK_NAME_SIZE];
    struct value celsius;
    int64_t used_ns;
    bool is_unused;
};

struct sensor_readings {
    const char *sysfs;
    ARRAY(struct disk_temperature) disks;
};

struct search {
    const char *folder;
    int depth;
    char *found;
};

static void search_folder(const char *folder, int depth, char *found);

/*
 * The sensor is at device/hwmonN for NVMe, at device/hwmon/hwmonN for SATA, and with NVMe multipath
 * at device/nvmeN/hwmonN.
 */
static void visit_entry(const char *name, void *context)
{
    const struct search *search = context;
    char path[PATH_MAX];
    uint64_t number;
    if (search->found[0])
        return;
    path_format(path, "%s/%s", search->folder, name);
    bool is_controller = text_starts_with(name, "nvme") && parse_unsigned(name + 4, &number);
    if (text_starts_with(name, "hwmon") && file_exists(path, "temp1_input"))
        text_copy(search->found, PATH_MAX, path);
    else if (search->depth == 0 && (is_controller || strcmp(name, "hwmon") == 0))
        search_folder(path, 1, search->found);
}

static void search_folder(const char *folder, int depth, char *found)
{
    struct search search = {folder, depth, found};
    file_list(folder, visit_entry, &search);
}

bool disk_sensor_find(const char *sysfs, const char *disk, char hwmon[PATH_MAX])
{
    char device[PATH_MAX];
    char status[32];
    hwmon[0] = '\0';
    path_format(device, "%s/block/%s/device", sysfs, disk);
    search_folder(device, 0, hwmon);
    return hwmon[0] && !(file_read_line(device, "power/runtime_status", status, sizeof status) &&
                         text_starts_with(status, "suspend"));
}

static bool spins(const char *sysfs, const char *disk)
{
    char queue[PATH_MAX], text[8];
    return file_read_line(path_format(queue, "%s/block/%s/queue", sysfs, disk), "rotational", text,
                          sizeof text) &&
           strcmp(text, "1") == 0;
}

static void read_temperatures(void *state)
{
    struct sensor_readings *readings = state;
    ARRAY_EACH (disk, &readings->disks) {
        char hwmon[PATH_MAX];
        char text[32];
        const char *cursor = text;
        int64_t millidegrees;
        if (!(disk->is_unused && spins(readings->sysfs, disk->disk)) &&
            disk_sensor_find(readings->sysfs, disk->disk, hwmon) &&
            file_read_line(hwmon, "temp1_input", text, sizeof text) &&
            scan_signed(&cursor, &millidegrees) && millidegrees > -100000 && millidegrees < 250000)
            disk->celsius = measured((double)millidegrees / 1000);
    }
}

static void free_readings(void *state)
{
    struct sensor_readings *readings = state;
    ARRAY_FREE(&readings->disks);
    free(readings);
}

void disk_sensors_notice(struct disk_sensors *sensors, const char *disk)
{
    char hwmon[PATH_MAX];
    disk_sensor_find(sensors->sysfs, disk, hwmon);
    if (sensors->worker || !hwmon[0])
        return;
    sensors->readings = calloc(1, sizeof *sensors->readings);
    if (!sensors->readings)
        return;
    sensors->readings->sysfs = sensors->sysfs;
    sensors->worker = worker_start(read_temperatures, free_readings, sensors->readings);
    if (!sensors->worker)
        free_readings(sensors->readings);
}

static struct disk_temperature *known_of(const struct disk_sensors *sensors, const char *disk)
{
    ARRAY_EACH (known, &sensors->known)
        if (strcmp(known->disk, disk) == 0)
            return known;
    return NULL;
}

static void ask(struct disk_sensors *sensors, const struct tick *tick)
{
    sensors->readings->disks.count = 0;
    ARRAY_EACH (row, &tick->disks) {
        struct disk_temperature *wanted = ARRAY_PUSH(&sensors->readings->disks);
        const struct disk_temperature *known = known_of(sensors, row->device);
        if (!wanted)
            continue;
        TEXT_COPY(wanted->disk, row->device);
        wanted->used_ns = known ? known->used_ns : tick->monotonic_ns;
        wanted->is_unused = tick->monotonic_ns - wanted->used_ns > unused_after_ns;
    }
    sensors->is_asked = true;
    sensors->asked_ns = tick->monotonic_ns;
    worker_ask(sensors->worker);
}

static void take_answer(struct disk_sensors *sensors)
{
    sensors->known.count = 0;
    ARRAY_EACH (answer, &sensors->readings->disks) {
        struct disk_temperature *known = ARRAY_PUSH(&sensors->known);
        if (known)
            *known = *answer;
    }
    sensors->known_ns = sensors->asked_ns;
    sensors->is_asked = false;
}

void disk_sensors_fill(struct disk_sensors *sensors, struct tick *tick, int64_t deadline_ns)
{
    if (!sensors->worker || tick->disks.count == 0)
        return;
    if (sensors->is_asked && worker_is_idle(sensors->worker))
        take_answer(sensors);
    if (!sensors->is_asked && tick->monotonic_ns - sensors->asked_ns >= period_ns) {
        ask(sensors, tick);
        if (worker_wait(sensors->worker, deadline_ns))
            take_answer(sensors);
    }

    bool is_stale = tick->monotonic_ns - sensors->known_ns > oldest_reading_ns;
    ARRAY_EACH (row, &tick->disks) {
        struct disk_temperature *known = known_of(sensors, row->device);
        if (!known)
            continue;
        row->temp_c = is_stale ? absent(ABSENT_STALE) : known->celsius;
        if (row->read_iops.number + row->write_iops.number > 0)
            known->used_ns = tick->monotonic_ns;
    }
}

void disk_sensors_close(struct disk_sensors *sensors)
{
    worker_stop(sensors->worker, clock_now() + NS_PER_S / 2);
    ARRAY_FREE(&sensors->known);
}
