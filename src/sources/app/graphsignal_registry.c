#include "sources/app/graphsignal_registry.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "procfs/mapping.h"

/* Version 2 of the layout, as a 64-bit compiler makes it. */
enum {
    MAGIC = 0x47535052,
    VERSION = 2,
    ENTRY_LIMIT = 4096,
    FRAME_LIMIT = 250,
    LAST_BIN = 251,
    PRECISION = 2,
    SEARCH_LIMIT = 64 << 20, /* bytes of one program's or library's static data */
};

struct registry_head {
    uint32_t magic, version;
    uint64_t start_ns, dropped, lock, entry_count;
};

struct entry {
    uint32_t type, is_on_device;
    int32_t device;
    uint32_t tag_count;
    char name[128];
    char keys[4][32];
    char values[4][128];
    uint64_t block;
};

struct block {
    uint64_t count, sum, min, max;
    union amount value;
    uint64_t bins[256];
};

struct profile_block {
    uint64_t frame_count, dropped;
    struct {
        char name[128];
        uint64_t value, samples;
    } frames[FRAME_LIMIT];
};

#define REGISTRY_SIZE (sizeof(struct registry_head) + ENTRY_LIMIT * sizeof(struct entry))
_Static_assert(REGISTRY_SIZE == 3244072 && sizeof(struct block) == 2088 &&
                   sizeof(struct profile_block) == 36016,
               "these sizes are fixed by the programs that we read");

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static int open_memory(const char *process_folder)
{
    char path[PATH_MAX];
    return open(path_format(path, "%s/mem", process_folder), O_RDONLY | O_CLOEXEC);
}

static bool peek(int memory, uint64_t address, void *copy, size_t size)
{
    return address < INT64_MAX / 2 && pread(memory, copy, size, (off_t)address) == (ssize_t)size;
}

static bool read_head(int memory, uint64_t address, struct registry_head *head)
{
    return peek(memory, address, head, sizeof *head) && head->magic == MAGIC &&
           head->version == VERSION && head->entry_count <= ENTRY_LIMIT;
}

/* A registry cannot start in the last 3 MB, which leaves little or nothing of most ranges. */
static void search_range(struct graphsignal_registries *registries, int memory, uint64_t start,
                         uint64_t end)
{
    uint64_t words[8192];
    const uint64_t signature = (uint64_t)VERSION << 32 | MAGIC;
    end = MIN(end, start + SEARCH_LIMIT);
    for (; start + REGISTRY_SIZE <= end && peek(memory, start, words, sizeof words);
         start += sizeof words) {
        for (size_t i = 0;
             i < COUNT_OF(words) && registries->count < COUNT_OF(registries->addresses); i++) {
            struct registry_head head;
            if (words[i] == signature && read_head(memory, start + i * sizeof *words, &head))
                registries->addresses[registries->count++] = start + i * sizeof *words;
        }
    }
}

/*
 * The kernel may have joined a file's zeroed data with a heap, so its own headers say where that
 * ends.
 */
static uint64_t end_of_image(int memory, uint64_t image)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[32];
    uint64_t first = UINT64_MAX, end = 0;
    if (!peek(memory, image, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > COUNT_OF(segments) ||
        !peek(memory, image + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        first = MIN(first, segment->p_vaddr - segment->p_offset);
        end = MAX(end, segment->p_vaddr + segment->p_memsz);
    }
    return end > first ? image + (end - first) : 0;
}

void graphsignal_find(struct graphsignal_registries *registries, const char *process_folder)
{
    char path[PATH_MAX];
    int memory = open_memory(process_folder);
    FILE *maps = memory < 0 ? NULL : fopen(path_format(path, "%s/maps", process_folder), "re");
    registries->count = 0;

    /*
     * Zeroed data starts in the last page of a file's writable mapping, and runs on into an
     * anonymous one.
     */
    uint64_t image = 0, data_end = 0, page = (uint64_t)sysconf(_SC_PAGESIZE);
    char line[PATH_MAX + 128];
    while (maps && fgets(line, sizeof line, maps)) {
        struct mapping mapping = mapping_of(line);
        if (mapping.is_data && !mapping.is_file && mapping.start == data_end &&
            mapping.end - mapping.start + page >= REGISTRY_SIZE) {
            uint64_t end = end_of_image(memory, image);
            search_range(registries, memory, mapping.start - page, MIN(mapping.end, end));
        }
        image = mapping.is_file && mapping.offset == 0 && !mapping.is_data ? mapping.start : image;
        data_end = mapping.is_data && mapping.is_file ? mapping.end : 0;
    }
    if (maps)
        fclose(maps);
    if (memory >= 0)
        close(memory);
}

/* These add, since two libraries may have the same instrument. */
static void add_histogram(struct series *series, const struct block *block,
                          const struct signals *signals)
{
    struct histogram *histogram = &series->histogram;
    if (block->min > block->max)
        return;
    while (histogram->counts.count <= LAST_BIN)
        if (!ARRAY_PUSH(&histogram->counts))
            return;
    for (size_t bin = 0; bin <= LAST_BIN; bin++) {
        histogram->counts.items[bin] += block->bins[bin];
        histogram->count += block->bins[bin];
    }
    histogram->precision = PRECISION;
    histogram->min.whole =
        histogram->has_range ? MIN(histogram->min.whole, block->min) : block->min;
    histogram->max.whole = MAX(histogram->max.whole, block->max);
    histogram->has_range = true;
    signals_set_whole(signals, series, series->value.whole + block->sum);
}

static uint64_t add_profile(struct series *series, int memory, uint64_t address,
                            const struct signals *signals)
{
    struct profile_block block;
    if (!peek(memory, address, &block, sizeof block))
        return 0;
    for (size_t i = 0; i < MIN(block.frame_count, FRAME_LIMIT); i++) {
        TERMINATE(block.frames[i].name);
        size_t position = series_frame(series, block.frames[i].name);
        if (position != IDMAP_NONE)
            signals_set_frame(signals, series, position,
                              series->frames.items[position].value + block.frames[i].value,
                              series->frames.items[position].samples + block.frames[i].samples);
    }
    return block.dropped;
}

static void add_to_counter(struct signals *signals, struct series_key key, const char *name,
                           uint64_t increase)
{
    key.name = name;
    key.type = SERIES_COUNTER;
    struct series *series = increase ? signals_series(signals, &key, ORIGIN_GRAPHSIGNAL) : NULL;
    if (series)
        signals_set_whole(signals, series, series->value.whole + increase);
}

static void read_entry(int memory, struct entry *entry, const struct series_key *owner,
                       struct signals *signals)
{
    struct series_key key = *owner;
    struct block block;
    TERMINATE(entry->name);
    if (entry->type > SERIES_PROFILE || entry->is_on_device ||
        entry->tag_count > COUNT_OF(entry->keys) || !entry->name[0] ||
        !peek(memory, entry->block, &block, sizeof block))
        return;
    key.name = entry->name;
    key.type = (enum series_type)entry->type;
    for (size_t i = 0; i < entry->tag_count; i++) {
        TERMINATE(entry->keys[i]);
        TERMINATE(entry->values[i]);
        series_key_tag(&key, entry->keys[i], entry->values[i]);
    }
    struct series *series = signals_series(signals, &key, ORIGIN_GRAPHSIGNAL);
    if (!series)
        return;
    if (key.type == SERIES_GAUGE)
        signals_set_real(signals, series, block.value.real);
    else if (key.type == SERIES_COUNTER)
        signals_set_whole(signals, series, series->value.whole + block.value.whole);
    else if (key.type == SERIES_HISTOGRAM)
        add_histogram(series, &block, signals);
    else
        add_to_counter(signals, *owner, "gpuwhy_probe_dropped_frames",
                       add_profile(series, memory, entry->block, signals));
}

void graphsignal_read(struct graphsignal_registries *registries, const char *process_folder,
                      const struct series_key *owner, struct signals *signals)
{
    int memory = registries->count ? open_memory(process_folder) : -1;
    size_t kept = 0;
    for (size_t i = 0; memory >= 0 && i < registries->count; i++) {
        uint64_t address = registries->addresses[i];
        struct registry_head head;
        struct entry entry;
        if (!read_head(memory, address, &head))
            continue;
        registries->addresses[kept++] = address;
        for (size_t n = 0;
             n < head.entry_count &&
             peek(memory, address + sizeof head + n * sizeof entry, &entry, sizeof entry);
             n++)
            read_entry(memory, &entry, owner, signals);
        add_to_counter(signals, *owner, "graphsignal_probe_dropped_instruments", head.dropped);
    }
    registries->count = kept;
    if (memory >= 0)
        close(memory);
}
