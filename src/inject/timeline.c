#include "inject/timeline.h"

#include <gpuwhy/probe.h>
#include <stdatomic.h>

_Static_assert(sizeof(struct gpuwhy_impl_registry) <= GPUWHY_IMPL_ZONE, "the sizes fit together");

bool timeline_is_wanted(void)
{
    static atomic_int known; /* 1 for no, 2 for yes */
    if (!known)
        known = 1 + (secure_getenv("GPUWHY_TIMELINE") != NULL);
    return known == 2;
}
