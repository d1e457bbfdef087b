#include "sources/app/probe_process.h"

#include "base/text.h"
#include "model/signals/traced.h"

enum {
    /* Threads that register at the same moment can each take the last place. */
    INSTRUMENT_LIMIT = 2 * GPUWHY_PROBE_MAX_INSTRUMENTS,
    NAME_LIMIT = 2 * GPUWHY_PROBE_MAX_SERIES,
    ENTRY_LIMIT = 2 << 20,
    UNWRITTEN_LIMIT = 1024,
};

/* A name, copied out of the shared memory. */
struct name {
    struct gpuwhy_impl_name head;
    char text[GPUWHY_PROBE_MAX_NAME + 2];
};

void probe_process_add(struct probe_process *process, struct probe_region *region)
{
    bool is_new = true;
    ARRAY_EACH (known, &process->directories)
        is_new &= known->region.inode != region->inode;
    bool has_room = process->directories.count < REGION_LIMIT;
    struct probe_directory *directory =
        is_new && has_room ? ARRAY_PUSH(&process->directories) : NULL;
    process->regions_lost += is_new && !directory;
    if (!directory) {
        probe_region_unmap(region);
        return;
    }
    directory->region = *region;
    struct probe_span context = probe_region_span(region, GPUWHY_IMPL_CONTEXT);
    directory->context_length = MIN(context.end - context.start, sizeof directory->context - 2);
    memcpy(directory->context, context.memory + context.start, directory->context_length);
}

void probe_process_close(struct probe_process *process)
{
    ARRAY_EACH (meter, &process->meters) {
        meter->series->holders--;
        ARRAY_FREE(&meter->cells);
    }
    ARRAY_EACH (directory, &process->directories) {
        scope_source_close(&directory->scopes);
        probe_region_unmap(&directory->region);
        ARRAY_FREE(&directory->unwritten);
        idmap_free(&directory->meter_by_name);
    }
    ARRAY_FREE(&process->meters);
    ARRAY_FREE(&process->directories);
    idmap_free(&process->meter_by_identity);
}

/* `text` has keys and values in turn, and two NUL bytes after its end. */
static void add_tags(struct series_key *key, const char *text, const char *end)
{
    while (text < end) {
        const char *value = text + strlen(text) + 1;
        series_key_tag(key, strcmp(text, "process.pid") == 0 ? "exported.process.pid" : text,
                       value);
        text = value + strlen(value) + 1;
    }
}

/* A program's own tags beat the launcher's, but it cannot claim to be another process. */
static struct series *find_series(const struct probe_process *process,
                                  const struct probe_directory *directory, const struct name *name,
                                  struct signals *signals)
{
    char pid[16];
    struct series_key key = {.name = name->text, .type = (enum series_type)name->head.type};
    snprintf(pid, sizeof pid, "%d", process->pid);
    series_key_tag(&key, "process.pid", pid);
    add_tags(&key, name->text + strlen(name->text) + 1, name->text + name->head.length);
    add_tags(&key, directory->context, directory->context + directory->context_length);
    return signals_series(signals, &key, ORIGIN_PROBE);
}

static bool copy_name(const struct probe_directory *directory, uint32_t offset, struct name *name)
{
    struct probe_span names = probe_region_span(&directory->region, GPUWHY_IMPL_NAMES);
    const char *shared = probe_span_at(names, offset, sizeof name->head);
    if (!shared)
        return false;
    memcpy(&name->head, shared, sizeof name->head);
    size_t length = name->head.length;
    if (length > GPUWHY_PROBE_MAX_NAME || !probe_span_at(names, offset, sizeof name->head + length))
        return false;
    memcpy(name->text, shared + sizeof name->head, length);
    name->text[length] = name->text[length + 1] = '\0';
    return name->text[0] && name->head.type <= GPUWHY_IMPL_FRAME;
}

static size_t meter_for(struct probe_process *process, struct series *series, size_t frame)
{
    uint64_t identity = series->identity + (frame + 1) * UINT64_C(0x9e3779b97f4a7c15);
    size_t position = idmap_get(&process->meter_by_identity, identity);
    struct probe_meter *meter = position == IDMAP_NONE ? ARRAY_PUSH(&process->meters) : NULL;
    if (!meter)
        return position;
    *meter = (struct probe_meter){.series = series, .frame = frame};
    series->holders++;
    idmap_put(&process->meter_by_identity, identity, process->meters.count - 1);
    return process->meters.count - 1;
}

/* A name that was refused is remembered too, so that it counts as one drop. */
#define REFUSED (IDMAP_NONE - 1)

static size_t remember(struct probe_directory *directory, uint32_t offset, size_t meter)
{
    idmap_put(&directory->meter_by_name, offset, meter == IDMAP_NONE ? REFUSED : meter);
    return meter;
}

static size_t find_instrument(struct probe_process *process, struct probe_directory *directory,
                              uint32_t offset, struct signals *signals)
{
    struct name name;
    size_t meter = idmap_get(&directory->meter_by_name, offset);
    if (meter == REFUSED)
        return IDMAP_NONE;
    if (meter != IDMAP_NONE || !copy_name(directory, offset, &name) ||
        name.head.type == GPUWHY_IMPL_FRAME || directory->instrument_count++ >= INSTRUMENT_LIMIT)
        return meter;
    struct series *series = find_series(process, directory, &name, signals);
    struct error problem;
    enum traced_problem kind = series ? traced_problem(series, process->pid, &problem) : 0;
    if (kind != TRACED_NO_PROBLEM)
        (kind == TRACED_WITH_LOSS ? signals_warn_of_loss : signals_warn)(signals, &problem);
    return remember(directory, offset,
                    series ? meter_for(process, series, IDMAP_NONE) : IDMAP_NONE);
}

static size_t find_meter(struct probe_process *process, struct probe_directory *directory,
                         uint32_t offset, struct signals *signals)
{
    struct name name;
    size_t meter = find_instrument(process, directory, offset, signals);
    if (meter != IDMAP_NONE || directory->meter_by_name.count >= NAME_LIMIT ||
        !copy_name(directory, offset, &name) || name.head.type != GPUWHY_IMPL_FRAME)
        return meter;
    size_t profile = find_instrument(process, directory, name.head.profile, signals);
    struct series *series = profile == IDMAP_NONE ? NULL : process->meters.items[profile].series;
    size_t frame =
        series && series->type == SERIES_PROFILE ? series_frame(series, name.text) : IDMAP_NONE;
    return frame == IDMAP_NONE ? IDMAP_NONE
                               : remember(directory, offset, meter_for(process, series, frame));
}

/* Gives false if the entry has not been written yet. */
static bool read_entry(struct probe_process *process, uint32_t region, uint64_t offset,
                       struct signals *signals)
{
    struct probe_directory *directory = &process->directories.items[region];
    uint64_t entry = __atomic_load_n((const gpuwhy_impl_u64 *)(directory->region.memory + offset),
                                     __ATOMIC_ACQUIRE);
    size_t position = entry ? find_meter(process, directory, (uint32_t)entry, signals) : IDMAP_NONE;
    if (position == IDMAP_NONE)
        return entry != 0;

    struct probe_meter *meter = &process->meters.items[position];
    struct probe_span values = probe_region_span(&directory->region, GPUWHY_IMPL_VALUES);
    uint32_t cell_offset = (uint32_t)(entry >> 32);
    bool has_cell = cell_offset && probe_span_at(values, cell_offset, probe_meter_cell_size(meter));
    struct probe_cell *cell = has_cell ? ARRAY_PUSH(&meter->cells) : NULL;
    if (cell)
        *cell = (struct probe_cell){region, cell_offset};
    return true;
}

static void read_directory(struct probe_process *process, uint32_t region, struct signals *signals)
{
    struct probe_directory *directory = &process->directories.items[region];
    size_t still_unwritten = 0;
    ARRAY_EACH (offset, &directory->unwritten)
        if (!read_entry(process, region, *offset, signals))
            directory->unwritten.items[still_unwritten++] = *offset;
    directory->unwritten.count = still_unwritten;

    struct probe_span entries = probe_region_span(&directory->region, GPUWHY_IMPL_DIRECTORY);
    entries.end = MIN(entries.end, entries.start + ENTRY_LIMIT * sizeof(uint64_t));
    uint64_t offset = MAX(directory->read_until, entries.start);
    for (; probe_span_at(entries, offset, sizeof(uint64_t)) &&
           directory->unwritten.count < UNWRITTEN_LIMIT;
         offset += sizeof(uint64_t)) {
        uint32_t *later =
            read_entry(process, region, offset, signals) ? NULL : ARRAY_PUSH(&directory->unwritten);
        if (later)
            *later = (uint32_t)offset;
    }
    directory->read_until = offset;
}

static void warn_of_drops(int pid, int kind, struct signals *signals)
{
    struct error text;
    if (kind == GPUWHY_IMPL_DROPPED_INSTRUMENTS)
        error_set(&text,
                  "process %d dropped probes: too many instruments or tags, or too long a name",
                  pid);
    else if (kind == GPUWHY_IMPL_DROPPED_FRAMES)
        error_set(&text, "process %d dropped frames of a profile: too many, or too long a name",
                  pid);
    else if (kind == GPUWHY_IMPL_DROPPED_VALUES)
        error_set(&text, "process %d dropped values: its probe memory is full", pid);
    else
        error_set(&text,
                  "process %d registered a probe's name with a second type, which was refused",
                  pid);
    (kind == GPUWHY_IMPL_REFUSED_TYPES ? signals_warn : signals_warn_of_loss)(signals, &text);
}

static void read_drops(struct probe_process *process, struct signals *signals)
{
    static const struct {
        int kind;
        const char *name;
    } counters[] = {
        {GPUWHY_IMPL_DROPPED_INSTRUMENTS, "gpuwhy_probe_dropped_instruments"},
        {GPUWHY_IMPL_DROPPED_INSTRUMENTS, "graphsignal_probe_dropped_instruments"},
        {GPUWHY_IMPL_DROPPED_FRAMES, "gpuwhy_probe_dropped_frames"},
        {GPUWHY_IMPL_DROPPED_VALUES, "gpuwhy_probe_dropped_values"},
        {GPUWHY_IMPL_REFUSED_TYPES, "gpuwhy_probe_refused_instruments"},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        int kind = counters[i].kind;
        uint64_t total = 0;
        ARRAY_EACH (directory, &process->directories) {
            struct probe_span drops = probe_region_span(&directory->region, GPUWHY_IMPL_DROPS);
            const gpuwhy_impl_u64 *count =
                probe_span_at(drops, drops.start + kind * sizeof *count, sizeof *count);
            total += count ? probe_load(count) : 0;
        }
        if (total == 0)
            continue;
        struct name name = {.head.type = SERIES_COUNTER};
        TEXT_COPY(name.text, counters[i].name);
        signals_set_whole(signals, find_series(process, process->directories.items, &name, signals),
                          total);
        if (!process->drop_announced[kind])
            warn_of_drops(process->pid, kind, signals);
        process->drop_announced[kind] = true;
    }
}

void probe_process_read(struct probe_process *process, struct signals *signals)
{
    struct probe_values values[REGION_LIMIT];
    for (uint32_t region = 0; region < process->directories.count; region++) {
        read_directory(process, region, signals);
        struct probe_span span =
            probe_region_span(&process->directories.items[region].region, GPUWHY_IMPL_VALUES);
        values[region] = (struct probe_values){span, (span.end - span.start) /
                                                         (GPUWHY_IMPL_ROW_BINS * sizeof(uint64_t))};
    }
    ARRAY_EACH (meter, &process->meters)
        probe_meter_read(meter, values, signals);
    read_drops(process, signals);
    if (process->regions_lost > 0 && !process->loss_announced) {
        struct error text;
        error_set(&text,
                  "process %d has made its probes anew more than %d times; later ones are not read",
                  process->pid, REGION_LIMIT);
        signals_warn_of_loss(signals, &text);
        process->loss_announced = true;
    }
}

void probe_process_read_scopes(struct probe_process *process, struct scope_harvest harvest)
{
    harvest.is_last |= process->has_ended;
    ARRAY_EACH (directory, &process->directories) {
        if (!scope_source_find(&directory->scopes, &directory->region))
            continue;
        char pid[16];
        struct series_key owner = {0};
        snprintf(pid, sizeof pid, "%d", process->pid);
        series_key_tag(&owner, "process.pid", pid);
        add_tags(&owner, directory->context, directory->context + directory->context_length);
        scope_source_read(&directory->scopes, &owner, harvest);
    }
}
