/*
 * gpuwhy device probes for CUDA: histograms that kernels record in. C++17 on Linux.
 * SPDX-License-Identifier: MIT
 *
 *     __global__ void tile(gpuwhy_instrument_data *probe)
 *     {
 *         const unsigned long long start = gpuwhy_gtimer();
 *         work();
 *         if (threadIdx.x == 0)
 *             GPUWHY_RECORD_SINCE(probe, start);
 *     }
 *
 *     gpuwhy_probe_entry *entry = gpuwhy_probe_register_cuda("tile_nanoseconds", NULL, NULL, 0);
 *     tile<<<grid, block>>>(gpuwhy_probe_device_data(entry));
 *
 * Then: gpuwhy run -- ./app. See docs/reference/device-probes.md.
 */
#ifndef GPUWHY_PROBE_CUDA_H
#define GPUWHY_PROBE_CUDA_H

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "detail/device_registry.hpp"

#pragma GCC visibility push(hidden)
namespace gpuwhy::impl::device_probes
{

struct Cuda {
    GPUWHY_IMPL_PROBE_RUNTIME(cuda)

    static gpuwhy_impl_device_u64 tick_length(int) { return gpuwhy_impl_device_u64{1} << 32; }

    /* Only the driver numbers allocations. It is asked by name, so there is nothing to link. */
    static uint64_t allocation_at(const void *address)
    {
        using Ask = decltype(&cuPointerGetAttributes);
        static Ask known;
        Ask ask = GPUWHY_IMPL_GET(known);
        if (!ask) {
            ask = find_and_close<Ask>(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD),
                                      "cuPointerGetAttributes");
            GPUWHY_IMPL_PUT(known, ask);
        }
        CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_BUFFER_ID;
        unsigned long long number = 0;
        void *answer = &number;
        const auto pointer = reinterpret_cast<CUdeviceptr>(address);
        return ask && ask(1, &wanted, &answer, pointer) == CUDA_SUCCESS ? number : 0;
    }

    /* The driver loaded it when it started. */
    static Copier find_copier()
    {
        return find_and_close<Copier>(open_named_by("CUDA_INJECTION64_PATH", RTLD_NOLOAD),
                                      "gpuwhy_copy_cuda_probe_r1");
    }
};

} // namespace gpuwhy::impl::device_probes
#pragma GCC visibility pop

/*
 * Gives the histogram with this name and these tags on the current device, and allocates it the
 * first time. Gives NULL on failure. It may be called from any thread, and during a capture.
 */
static inline gpuwhy_probe_entry *gpuwhy_probe_register_cuda(const char *name,
                                                             const char *const *tag_keys,
                                                             const char *const *tag_values,
                                                             size_t tag_count)
{
    using namespace gpuwhy::impl::device_probes;
    return register_on_device<Cuda>(name, tag_keys, tag_values, tag_count);
}

/* What a kernel records in. NULL for NULL, for a host's entry, and once the device was reset. */
static inline gpuwhy_instrument_data *gpuwhy_probe_device_data(const gpuwhy_probe_entry *entry)
{
    using namespace gpuwhy::impl::device_probes;
    return living_block<Cuda>(state_of(entry));
}

#ifdef __CUDACC__
/* The device's timer, in nanoseconds. */
__device__ inline unsigned long long gpuwhy_gtimer()
{
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns) : : "memory");
    return ns;
}

/* Observes the nanoseconds since gpuwhy_gtimer() gave `start`. Does nothing on NULL. */
#define GPUWHY_RECORD_SINCE(data, start) GPUWHY_RECORD(data, gpuwhy_gtimer() - (start))
#endif

#endif
