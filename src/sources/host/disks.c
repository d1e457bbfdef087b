#include "sources/host/disks.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "sources/host/disk_sensors.h"
#include "sources/host/kept_file.h"

/* Whatever the drive's own sector size. */
static const double mib_per_sector = 512 / BYTES_PER_MIB;

struct disk_counters {
    uint64_t reads, sectors_read, writes, sectors_written, busy_ms;
};

/* One line of diskstats. Those that are not recorded are kept too, so as to be judged only once. */
struct block_device {
    char name[DISK_NAME_SIZE];
    bool is_recorded;
    const char *fields; /* its counters in the text just read; NULL if it has gone */
    bool has_counters;
    struct disk_counters counters;
};

struct disks {
    struct roots roots;
    struct kept_file diskstats;
    ARRAY(struct disk_name) named;
    ARRAY(struct block_device) devices;
    struct disk_sensors sensors;
};

/* Gives the position after the name, or NULL. */
static const char *parse_name(const char *line, char name[DISK_NAME_SIZE])
{
    if (!scan_skip_words(&line, 2))
        return NULL;
    line += strspn(line, " \t");
    size_t length = strcspn(line, " \t\n");
    text_copy_span(name, DISK_NAME_SIZE, line, length);
    return length ? line + length : NULL;
}

static bool parse_counters(const char *at, struct disk_counters *counters)
{
    return scan_unsigned(&at, &counters->reads) && scan_skip_words(&at, 1) &&
           scan_unsigned(&at, &counters->sectors_read) && scan_skip_words(&at, 1) &&
           scan_unsigned(&at, &counters->writes) && scan_skip_words(&at, 1) &&
           scan_unsigned(&at, &counters->sectors_written) && scan_skip_words(&at, 2) &&
           scan_unsigned(&at, &counters->busy_ms);
}

static bool is_listed(const char *diskstats, const char *wanted)
{
    char name[DISK_NAME_SIZE];
    for (const char *line = diskstats; line; line = scan_next_line(line))
        if (parse_name(line, name) && strcmp(name, wanted) == 0)
            return true;
    return false;
}

/* The kernel's naming decides, so that a copy of /proc needs no matching copy of /sys. */
static bool is_partition(const struct disks *disks, const char *diskstats, const char *name,
                         char whole[DISK_NAME_SIZE])
{
    size_t length = strlen(name);
    while (length > 0 && is_digit(name[length - 1]))
        length--;
    if (length == 0 || !name[length])
        return false;
    /* sda1 belongs to sda, and nvme0n1p1 to nvme0n1. */
    if (length > 1 && name[length - 1] == 'p' && is_digit(name[length - 2]))
        length--;
    text_copy_span(whole, DISK_NAME_SIZE, name, length);

    char folder[PATH_MAX];
    path_format(folder, "%s/class/block/%s", disks->roots.sysfs, name);
    return is_listed(diskstats, whole) || file_exists(folder, "partition");
}

static bool is_wanted(const struct disks *disks, const char *diskstats, const char *name)
{
    /* These either have no drive behind them, or would count one's traffic a second time. */
    static const char *const virtual[] = {"loop", "ram", "zram", "dm-", "md", "sr"};
    ARRAY_EACH (named, &disks->named)
        if (strcmp(named->text, name) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(virtual); i++)
        if (text_starts_with(name, virtual[i]))
            return false;
    char whole[DISK_NAME_SIZE];
    return disks->named.count == 0 && !is_partition(disks, diskstats, name, whole);
}

static void announce(struct tick *tick, enum event_type type, const struct block_device *device)
{
    if (device->is_recorded)
        event_set_text(event_list_add(&tick->events, type), "device", device->name);
}

/* The order of lines rarely changes, so the search starts where this one was last time. */
static struct block_device *find_device(struct disks *disks, const char *name, size_t line_number)
{
    size_t count = disks->devices.count;
    for (size_t i = 0; i < count; i++) {
        struct block_device *device = &disks->devices.items[(line_number + i) % count];
        if (strcmp(device->name, name) == 0)
            return device;
    }
    return NULL;
}

static struct block_device *add_device(struct disks *disks, const char *diskstats, const char *name)
{
    struct block_device *device = ARRAY_PUSH(&disks->devices);
    if (!device)
        return NULL;
    TEXT_COPY(device->name, name);
    device->is_recorded = is_wanted(disks, diskstats, name);
    if (device->is_recorded)
        disk_sensors_notice(&disks->sensors, name);
    return device;
}

static void update_list(struct disks *disks, const char *diskstats, struct tick *tick)
{
    char name[DISK_NAME_SIZE];
    size_t line_number = 0;
    ARRAY_EACH (device, &disks->devices)
        device->fields = NULL;
    for (const char *line = diskstats; line; line = scan_next_line(line)) {
        const char *fields = parse_name(line, name);
        struct block_device *device = fields ? find_device(disks, name, line_number++) : NULL;
        if (fields && !device && (device = add_device(disks, diskstats, name)) && tick)
            announce(tick, EVENT_DISK_ADDED, device);
        if (device)
            device->fields = fields;
    }

    size_t kept = 0;
    ARRAY_EACH (device, &disks->devices) {
        if (device->fields)
            disks->devices.items[kept++] = *device;
        else if (tick)
            announce(tick, EVENT_DISK_REMOVED, device);
    }
    disks->devices.count = kept;
}

static void add_row(struct block_device *device, struct tick *tick)
{
    struct disk_counters before = device->counters;
    bool had_counters = device->has_counters;
    device->has_counters = parse_counters(device->fields, &device->counters);
    struct disk_counters now = device->counters;
    if (!had_counters || !device->has_counters || !tick->elapsed_ns)
        return;
    /* A wrap cannot be told from another disk under the same name, so the interval is skipped. */
    if (now.reads < before.reads || now.sectors_read < before.sectors_read ||
        now.writes < before.writes || now.sectors_written < before.sectors_written ||
        now.busy_ms < before.busy_ms) {
        announce(tick, EVENT_COUNTER_RESET, device);
        return;
    }

    struct disk_row *row = ARRAY_PUSH(&tick->disks);
    if (!row)
        return;
    row->device = device->name;
    row->read_mb_s =
        tick_rate(tick, (double)(now.sectors_read - before.sectors_read) * mib_per_sector);
    row->write_mb_s =
        tick_rate(tick, (double)(now.sectors_written - before.sectors_written) * mib_per_sector);
    row->read_iops = tick_rate(tick, (double)(now.reads - before.reads));
    row->write_iops = tick_rate(tick, (double)(now.writes - before.writes));
    double busy_ns = (double)(now.busy_ms - before.busy_ms) * NS_PER_MS;
    row->util_pct = tick_percent(tick, MIN(busy_ns, (double)tick->elapsed_ns));
}

static const char *read_diskstats(struct disks *disks)
{
    return kept_read(&disks->diskstats, "%s/diskstats", disks->roots.procfs);
}

void disks_sample(struct disks *disks, struct tick *tick)
{
    const char *diskstats = read_diskstats(disks);
    update_list(disks, diskstats ? diskstats : "", tick);
    ARRAY_EACH (device, &disks->devices)
        if (device->is_recorded)
            add_row(device, tick);
}

void disks_add_temperatures(struct disks *disks, struct tick *tick, int64_t deadline_ns)
{
    disk_sensors_fill(&disks->sensors, tick, deadline_ns);
}

static bool add_named(struct disks *disks, const char *diskstats, const char *name,
                      struct error *error)
{
    char whole[DISK_NAME_SIZE];
    if (text_starts_with(name, "/dev/"))
        name += strlen("/dev/");
    if (!is_listed(diskstats, name))
        return error_usage(error, "--disk: there is no disk '%s' in %s/diskstats", name,
                           disks->roots.procfs);
    if (is_partition(disks, diskstats, name, whole))
        return error_usage(error, "--disk: %s is a partition; name the whole disk, %s", name,
                           whole);
    struct disk_name *named = ARRAY_PUSH(&disks->named);
    if (!named)
        return error_out_of_memory(error);
    TEXT_COPY(named->text, name);
    return true;
}

static bool select_disks(struct disks *disks, const char *list, struct error *error)
{
    const char *diskstats = read_diskstats(disks);
    if (!diskstats)
        return error_system(error, errno, "cannot read %s/diskstats", disks->roots.procfs);
    for (const char *rest = list; rest && *rest; rest += *rest == ',') {
        char name[256];
        size_t length = strcspn(rest, ",");
        text_copy_span(name, sizeof name, rest, length);
        rest += length;
        if (*text_trim(name) && !add_named(disks, diskstats, text_trim(name), error))
            return false;
    }
    update_list(disks, diskstats, NULL);
    return true;
}

struct disks *disks_open(const struct roots *roots, const char *list, struct run_info *info,
                         struct error *error)
{
    struct disks *disks = malloc(sizeof *disks);
    if (!disks) {
        error_out_of_memory(error);
        return NULL;
    }
    *disks = (struct disks){.roots = *roots, .sensors.sysfs = roots->sysfs};
    if (!select_disks(disks, list, error)) {
        disks_close(disks);
        return NULL;
    }
    ARRAY_EACH (device, &disks->devices) {
        struct disk_name *name = device->is_recorded ? ARRAY_PUSH(&info->disks) : NULL;
        if (name)
            TEXT_COPY(name->text, device->name);
    }
    return disks;
}

void disks_close(struct disks *disks)
{
    if (!disks)
        return;
    disk_sensors_close(&disks->sensors);
    kept_close(&disks->diskstats);
    ARRAY_FREE(&disks->named);
    ARRAY_FREE(&disks->devices);
    free(disks);
}
