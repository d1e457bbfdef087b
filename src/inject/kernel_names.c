#include "inject/kernel_names.h"

#include <inttypes.h>

uint64_t kernel_name_hash(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash;
}

/* "(other)" is made first, so that it has a place once the profile is full. */
static gpuwhy_profile_frame *frame_or_other(gpuwhy_probe_entry *profile, const char *name)
{
    gpuwhy_profile_frame *other = gpuwhy_profile_frame_get(profile, "(other)");
    gpuwhy_profile_frame *own = gpuwhy_profile_frame_get(profile, name);
    return own ? own : other;
}

struct kernel_frames kernel_frames_named(gpuwhy_probe_entry *times, gpuwhy_probe_entry *gaps,
                                         const char *name)
{
    char cut[GPUWHY_PROBE_MAX_NAME + 1];
    enum traced_use use = traced_use_of_kernel(name ? name : "");
    /* Templates that differ only at their ends must stay apart. */
    if (name && strnlen(name, sizeof cut) == sizeof cut) {
        snprintf(cut, sizeof cut, "%.*s~%016" PRIx64, KERNEL_NAME_KEPT, name,
                 kernel_name_hash(0, name));
        name = cut;
    }
    return (struct kernel_frames){frame_or_other(times, name), frame_or_other(gaps, name), use};
}

const char *kernel_frame_name(const gpuwhy_profile_frame *frame, size_t *length)
{
    const struct gpuwhy_impl_series *series = (const void *)frame;
    *length = series ? series->length : 0;
    return series ? (const char *)(series + 1) : "";
}
