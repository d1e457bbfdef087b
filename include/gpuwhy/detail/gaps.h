/* When a traced device waited for its host, as docs/internals/shared-memory.md describes it. */
#ifndef GPUWHY_DETAIL_GAPS_H
#define GPUWHY_DETAIL_GAPS_H

#include "../probe.h"

enum {
    GPUWHY_IMPL_GAPS = 8, /* its type among the sections of the probes' memory */
    GPUWHY_IMPL_GAPS_KEPT = 16384
};

struct gpuwhy_impl_gaps {
    gpuwhy_impl_u64 count;
    gpuwhy_impl_u64 since_ns,
        until_ns; /* between which no gap is missing; the second is written last */
    gpuwhy_impl_u64 times_ns[GPUWHY_IMPL_GAPS_KEPT][2]; /* start and end, by number, in a ring */
};

#endif
