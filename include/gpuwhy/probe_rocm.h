/*
 * gpuwhy device probes for HIP on AMD GPUs: histograms that kernels record in. C++17 on Linux.
 * SPDX-License-Identifier: MIT
 *
 * It is used as <gpuwhy/probe_cuda.h> is, but gpuwhy_gtimer() counts ticks, which
 * GPUWHY_RECORD_SINCE turns into nanoseconds. See docs/reference/device-probes.md.
 */
#ifndef GPUWHY_PROBE_ROCM_H
#define GPUWHY_PROBE_ROCM_H

#include <hip/hip_runtime.h>

#include "detail/device_registry.hpp"

/* The timer's rate, for a runtime that cannot tell it. */
#ifndef GPUWHY_HIP_TIMER_KHZ
#define GPUWHY_HIP_TIMER_KHZ 0
#endif

#pragma GCC visibility push(hidden)
namespace gpuwhy::impl::device_probes
{

struct Hip {
    GPUWHY_IMPL_PROBE_RUNTIME(hip)

    /* Rounded up, so that a whole number of nanoseconds does not come out one short. */
    static gpuwhy_impl_device_u64 tick_length(int device)
    {
        /* hipDeviceAttributeWallClockRate, which older headers lack and older runtimes refuse. */
        const auto wall_clock_rate = static_cast<hipDeviceAttribute_t>(10017);
        int khz = 0;
        if (hipDeviceGetAttribute(&khz, wall_clock_rate, device) != hipSuccess || khz <= 0)
            khz = GPUWHY_HIP_TIMER_KHZ;
        const auto rate = static_cast<gpuwhy_impl_device_u64>(khz);
        return khz > 0 ? ((gpuwhy_impl_device_u64{1000000} << 32) + rate - 1) / rate : 0;
    }

    /* HIP does not say how wide the number is, nor that it is never 0. */
    static uint64_t allocation_at(void *address)
    {
        const ErrorGuard<Hip> guard;
        uint64_t number = 0;
        const hipError_t error =
            hipPointerGetAttribute(&number, HIP_POINTER_ATTRIBUTE_BUFFER_ID, address);
        return error == hipSuccess ? number + 1 : 0;
    }

    /* The library stays loaded once it is closed. */
    static Copier find_copier()
    {
        const char *name = "gpuwhy_copy_hip_probe_r1";
        if (const auto preloaded = find_function<Copier>(RTLD_DEFAULT, name))
            return preloaded;
        return find_and_close<Copier>(open_named_by("GPUWHY_HIP_LIBRARY", RTLD_NODELETE), name);
    }
};

} // namespace gpuwhy::impl::device_probes
#pragma GCC visibility pop

/*
 * Gives the histogram with this name and these tags on the current device, and allocates it the
 * first time. Gives NULL on failure. It may be called from any thread, and during a capture.
 */
static inline gpuwhy_probe_entry *gpuwhy_probe_register_rocm(const char *name,
                                                             const char *const *tag_keys,
                                                             const char *const *tag_values,
                                                             size_t tag_count)
{
    using namespace gpuwhy::impl::device_probes;
    return register_on_device<Hip>(name, tag_keys, tag_values, tag_count);
}

/* What a kernel records in. NULL for NULL, for a host's entry, and once the device was reset. */
static inline gpuwhy_instrument_data *gpuwhy_probe_device_data_rocm(const gpuwhy_probe_entry *entry)
{
    using namespace gpuwhy::impl::device_probes;
    return living_block<Hip>(state_of(entry));
}

#ifdef __HIPCC__
/* The device's timer, in ticks. The host's pass may have no wall_clock64(). */
__device__ inline unsigned long long gpuwhy_gtimer()
{
#ifdef __HIP_DEVICE_COMPILE__
    return static_cast<unsigned long long>(wall_clock64());
#else
    return 0;
#endif
}
#endif

/*
 * In a kernel: observes the nanoseconds since gpuwhy_gtimer() gave `start`. Does nothing on NULL,
 * or if the timer's rate is not known.
 */
#define GPUWHY_RECORD_SINCE(data, start) \
    gpuwhy_impl_device_record_ticks(data, gpuwhy_gtimer() - (start))

#endif
