#include "sources/stacks/gap_join.h"

#include "sources/app/probe_region.h"

static uint64_t edge_of(const struct gpuwhy_impl_gaps *gaps, uint64_t number, int edge)
{
    return probe_load(&gaps->times_ns[number % GPUWHY_IMPL_GAPS_KEPT][edge]);
}

enum device_state gap_join(const struct gpuwhy_impl_gaps *gaps, int64_t time_ns)
{
    uint64_t time = (uint64_t)time_ns;
    if (time >= __atomic_load_n(&gaps->until_ns, __ATOMIC_ACQUIRE))
        return DEVICE_UNTOLD;
    /* The older half of the ring may be overwritten while it is read. */
    uint64_t end = __atomic_load_n(&gaps->count, __ATOMIC_ACQUIRE);
    uint64_t first = end - MIN(end, GPUWHY_IMPL_GAPS_KEPT / 2), low = first;
    if (time < probe_load(&gaps->since_ns) || (first > 0 && time < edge_of(gaps, first, 0)))
        return DEVICE_UNKNOWN;
    for (uint64_t high = end; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (edge_of(gaps, middle, 0) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low > first && time < edge_of(gaps, low - 1, 1) ? DEVICE_WAITING : DEVICE_BUSY;
}
