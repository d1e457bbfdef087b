/*
 * The probes' memory of an injected library, which <gpuwhy/probe.h> includes in place of its own
 * sizes. Those reserve 320 MiB, which mlockall() would fill and `ulimit -v` would count, and a
 * program that is only traced has not asked for that.
 */
#pragma once

#include "inject/timeline.h"

#define GPUWHY_IMPL_MEMFD_NAME GPUWHY_IMPL_MEMFD_PREFIX "-" INJECTED_NAME "-r1"

/* Device probes are in the program's registry, so one library may use both. */
#define gpuwhy_impl_module_r1 gpuwhy_impl_injected_module

#if INJECTED_TIMES_KERNELS
/* Two profiles of every kernel, which few threads add to. */
#define GPUWHY_IMPL_SLOTS (3 * GPUWHY_PROBE_MAX_PROFILE_FRAMES)
#define GPUWHY_IMPL_SHARDS 9U
#define GPUWHY_IMPL_ZONE (8 * GPUWHY_IMPL_MIB)
#define GPUWHY_IMPL_HEAP (6 * GPUWHY_IMPL_MIB)
#define INJECTED_SHARED (9 * GPUWHY_IMPL_MIB)
#else
#define GPUWHY_IMPL_SLOTS 512U
#define GPUWHY_IMPL_SHARDS 65U
#define GPUWHY_IMPL_ZONE GPUWHY_IMPL_MIB
#define GPUWHY_IMPL_HEAP (3 * GPUWHY_IMPL_MIB / 8)
#define INJECTED_SHARED (5 * GPUWHY_IMPL_MIB / 2)
#endif

/* A timeline needs the whole ring of 16 MiB. */
#define GPUWHY_IMPL_SHARED (INJECTED_SHARED + (timeline_is_wanted() ? 56 * GPUWHY_IMPL_MIB : 0))
#define GPUWHY_IMPL_NAME_BYTES(sixteenth) GPUWHY_IMPL_HEAP
#define GPUWHY_IMPL_RING_BYTES(value_bytes) ((value_bytes) / 3)

#if INJECTED_TOTALS_SCOPES
#define GPUWHY_IMPL_RING_FLAGS \
    (GPUWHY_IMPL_RING_IS_TOTALLED | (timeline_is_wanted() ? 0 : GPUWHY_IMPL_RING_IS_UNLOGGED))
#else
#define GPUWHY_IMPL_RING_FLAGS 0U
#endif
