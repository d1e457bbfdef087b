/* A kernel's frames, from a name that may be too long, or one too many. */
#pragma once

#include <gpuwhy/probe.h>

#include "sweep/sweep.h"

enum {
    KERNEL_NAME_KEPT = GPUWHY_PROBE_MAX_NAME - 17 /* of one that is too long; a hash follows */
};

struct kernel_frames {
    gpuwhy_profile_frame *time, *gaps;
    enum traced_use use;
};

struct kernel_frames kernel_frames_named(gpuwhy_probe_entry *times, gpuwhy_probe_entry *gaps,
                                         const char *name);

/* The frame's own copy of its name, which lasts and has no NUL. */
const char *kernel_frame_name(const gpuwhy_profile_frame *frame, size_t *length);

/* 64-bit FNV-1a, continued from `hash`. */
uint64_t kernel_name_hash(uint64_t hash, const char *text);
