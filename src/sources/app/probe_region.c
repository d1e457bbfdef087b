#include "sources/app/probe_region.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/array.h"

enum {
    SIZE_LIMIT = 1 << 30
};

bool probe_region_open(struct probe_region *region, const void *memory, size_t size,
                       struct error *error)
{
    const struct gpuwhy_impl_header *shared = memory;
    struct gpuwhy_impl_header header;
    *region = (struct probe_region){.memory = memory, .size = size};
    if (size < sizeof header ||
        __atomic_load_n(&shared->magic, __ATOMIC_ACQUIRE) != GPUWHY_IMPL_MAGIC)
        return error_set(error, "it does not hold probes");
    memcpy(&header, shared, sizeof header);
    if (header.version != GPUWHY_IMPL_LAYOUT_VERSION)
        return error_set(error, "its layout is version %u, which needs a newer gpuwhy",
                         header.version);
    region->inner_pid = (int)header.pid;
    return probe_region_list_sections(region, error);
}

bool probe_region_list_sections(struct probe_region *region, struct error *error)
{
    const struct gpuwhy_impl_header *shared = (const void *)region->memory;
    uint32_t count = __atomic_load_n(&shared->section_count, __ATOMIC_ACQUIRE);
    for (size_t i = 0; i < MIN(count, GPUWHY_IMPL_SECTION_ROOM); i++) {
        const struct gpuwhy_impl_section *listed = &shared->sections[i];
        uint32_t type = GPUWHY_IMPL_GET(listed->type);
        struct probe_section section = {GPUWHY_IMPL_GET(listed->offset),
                                        GPUWHY_IMPL_GET(listed->size), &listed->used};
        /*
         * Other types and versions are for later readers, and offsets were checked against the
         * known.
         */
        if (type >= COUNT_OF(region->sections) || listed->version != 1 ||
            region->sections[type].used)
            continue;
        if (section.offset % 8 != 0 || (uint64_t)section.offset + section.size > region->size)
            return error_set(error, "it does not hold probes");
        region->sections[type] = section;
    }
    return true;
}

bool probe_region_map(struct probe_region *region, int fd, struct error *error)
{
    /* Reading past the end of a file, or a huge page that cannot be had, would kill us. */
    struct stat status;
    struct statfs filesystem;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &filesystem) != 0 ||
        filesystem.f_type != TMPFS_MAGIC || fstat(fd, &status) != 0 || status.st_size > SIZE_LIMIT)
        return error_set(error, "it is not a sealed memfd of at most 1 GiB");
    size_t size = (size_t)status.st_size;
    void *memory = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_system(error, errno, "it cannot be mapped");
    madvise(memory, size, MADV_DONTDUMP);
    if (!probe_region_open(region, memory, size, error)) {
        munmap(memory, size);
        return false;
    }
    region->is_mapped = true;
    region->inode = status.st_ino;
    return true;
}

void probe_region_unmap(struct probe_region *region)
{
    if (region->is_mapped)
        munmap((void *)region->memory, region->size);
    region->is_mapped = false;
}

struct probe_span probe_region_span(const struct probe_region *region, int type)
{
    const struct probe_section *section = &region->sections[type];
    uint64_t used = section->used ? probe_load(section->used) : 0;
    return (struct probe_span){region->memory, section->offset,
                               section->offset + MIN(used, section->size)};
}

void region_list_add(region_list *list, struct probe_region *region)
{
    struct probe_region *slot = ARRAY_PUSH(list);
    if (slot)
        *slot = *region;
    else
        probe_region_unmap(region);
}

void region_list_free(region_list *list)
{
    ARRAY_EACH (region, list)
        probe_region_unmap(region);
    ARRAY_FREE(list);
}
