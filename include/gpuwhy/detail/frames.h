/* When a program presented its last frames, as docs/internals/shared-memory.md describes it. */
#ifndef GPUWHY_DETAIL_FRAMES_H
#define GPUWHY_DETAIL_FRAMES_H

#include "../probe.h"

enum {
    GPUWHY_IMPL_FRAMES = 7, /* its type among the sections of the probes' memory */
    GPUWHY_IMPL_FRAMES_KEPT = 4096
};

struct gpuwhy_impl_frames {
    gpuwhy_impl_u64 count;                             /* written last */
    gpuwhy_impl_u64 tid;                               /* that presented the latest */
    gpuwhy_impl_u64 times_ns[GPUWHY_IMPL_FRAMES_KEPT]; /* by number, in a ring */
};

#endif
