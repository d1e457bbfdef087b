/* Adds a section to the probes' memory, for the recorder to watch. */
#pragma once

#include "inject/kernel_events.h"

/* In the memory that has `probe`. It is zeroed, or NULL if there is no room. */
static inline void *shared_section_add(gpuwhy_probe_entry *probe, uint32_t type, size_t bytes)
{
    if (!probe || !gpuwhy_impl_find_session())
        return NULL;
    struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(gpuwhy_impl_registry_of(probe));
    const uint32_t size = (uint32_t)((bytes + 63) / 64 * 64);
    uint32_t offset = gpuwhy_impl_take(shared, GPUWHY_IMPL_VALUES, size, 16);
    if (!offset)
        return NULL;
    /* The ring of scopes is listed under the same lock. */
    struct gpuwhy_impl_scopes *scopes = gpuwhy_impl_lock_scopes();
    shared->sections[shared->section_count] =
        (struct gpuwhy_impl_section){type, 1, offset, size, size};
    GPUWHY_IMPL_RELEASE(shared->section_count, shared->section_count + 1);
    gpuwhy_impl_unlock_scopes(scopes);
    return gpuwhy_impl_at(shared, offset);
}
