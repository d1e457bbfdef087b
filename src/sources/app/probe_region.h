/*
 * A program's probe memory, as probe.h lays it out. The program can write anything there at any
 * moment, so every offset is copied once and checked, and only memory that was handed out is read.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "gpuwhy/detail/frames.h"
#include "gpuwhy/detail/gaps.h"
#include "scopelog/event.h"

struct probe_section {
    uint32_t offset, size;
    const gpuwhy_impl_u64 *used; /* NULL if the region has no such section */
};

struct probe_region {
    const char *memory;
    size_t size;
    uint64_t inode;
    int pid;                                             /* as we see it */
    int inner_pid;                                       /* as the program sees it */
    bool is_mapped;                                      /* rather than a test's own bytes */
    struct probe_section sections[GPUWHY_IMPL_GAPS + 1]; /* by type */
};

typedef ARRAY(struct probe_region) region_list;

/* Maps a memfd, which the caller may then close. Refuses one that could shrink under us. */
bool probe_region_map(struct probe_region *region, int fd, struct error *error);
void probe_region_unmap(struct probe_region *region);

/* Reads the header of `memory`, which must be aligned to 8. */
bool probe_region_open(struct probe_region *region, const void *memory, size_t size,
                       struct error *error);

/* Again, since a program adds the ring and its frames later. */
bool probe_region_list_sections(struct probe_region *region, struct error *error);

/* Appends the region; if memory is short, unmaps it. */
void region_list_add(region_list *list, struct probe_region *region);
void region_list_free(region_list *list);

/* The part of a section that has been handed out, as of now. */
struct probe_span {
    const char *memory; /* of the whole region */
    uint64_t start, end;
};

struct probe_span probe_region_span(const struct probe_region *region, int type);

/* NULL unless all of it is inside the span, and aligned. */
static inline const void *probe_span_at(struct probe_span span, uint64_t offset, size_t size)
{
    bool is_inside = offset >= span.start && offset <= span.end && size <= span.end - offset;
    return is_inside && offset % 8 == 0 ? span.memory + offset : NULL;
}

static inline uint64_t probe_load(const gpuwhy_impl_u64 *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}
