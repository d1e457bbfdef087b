/*
 * gpuwhy scopes for C++17, with CUDA, HIP and OpenCL backends. See docs/reference/scopes-cpp.md.
 * SPDX-License-Identifier: MIT
 *
 *     gpuwhy::init({"trainer", "logs/trainer"});
 *     GPUWHY_SCOPE("step") {
 *         GPUWHY_LAUNCH_ASYNC(update, blocks, threads, 0, stream, weights, count);
 *     }
 *
 * The namespace gpuwhy::impl is not part of the interface.
 */
#ifndef GPUWHY_SCOPE_HPP
#define GPUWHY_SCOPE_HPP

#include <cstdint>
#include <string>
#include <utility>

#include "backends/backend.hpp"
#include "scope.h"

namespace gpuwhy
{

/* Empty or zero stands for the default of gpuwhy_options. */
struct InitOptions {
    std::string appName{};
    std::string logPath{};
    std::uint32_t sampleIntervalMs = 0;
    std::uint64_t rotateBytes = 0;
    Wait scopeWait = Wait::Streams;
};

/* Static, so that the logs belong to the library or executable that calls it. */
static inline bool init(const InitOptions &options = {})
{
    const gpuwhy_options plain = {options.appName.c_str(), options.logPath.c_str(),
                                  options.sampleIntervalMs, options.rotateBytes};
    impl::scope_wait = options.scopeWait;
    if (impl::first_backend.load())
        impl::attach_backends();
    return gpuwhy_init(&plain);
}

/* Why the last init() gave false; else empty. */
inline std::string initError()
{
    return gpuwhy_init_error();
}

/* Waits for the launches that are being timed, and ends the logs. exit() does this too. */
inline void shutdown()
{
    gpuwhy_shutdown();
}

/* A parameter that borrows a C string or a std::string. */
class Text
{
public:
    Text(const char *text = nullptr) noexcept : text_(text) {}
    Text(const std::string &text) noexcept : text_(text.c_str()) {}
    const char *c_str() const noexcept { return text_; }

private:
    const char *text_;
};

/* The same in every source file: it finds the program's backends when it ends. */
class ScopedMonitor
{
public:
    explicit ScopedMonitor(Text name, Text tag = {}) noexcept
        : scope_(gpuwhy_scope_begin(name.c_str(), tag.c_str()))
    {
    }

    ScopedMonitor(const ScopedMonitor &) = delete;
    ScopedMonitor &operator=(const ScopedMonitor &) = delete;

    ~ScopedMonitor()
    {
        if (!GPUWHY_IMPL_LIKELY(scope_.pid == 0))
            impl::end_scope(scope_);
    }

private:
    gpuwhy_scope scope_;
};

/* Calls `work` in a scope, and gives its result. */
template <class Work> decltype(auto) monitor(Text name, Work &&work, Text tag = {})
{
    const ScopedMonitor scope(name, tag);
    return std::forward<Work>(work)();
}

} // namespace gpuwhy

/*
 * GPUWHY_SCOPE and GPUWHY_SCOPE_TAGGED now stand for this. Unlike C's loop it leaves `break` and
 * `continue` to the caller, and having an `else` of its own, it cannot take the caller's. Without
 * the abort(), gcc warns that a function which returns from the block may reach its end.
 */
#undef GPUWHY_IMPL_BLOCK_NUMBERED
#define GPUWHY_IMPL_BLOCK_NUMBERED(name, tag, n)                                \
    if (const ::gpuwhy::ScopedMonitor gpuwhy_impl_scope##n(name, tag); false) { \
        ::abort();                                                              \
    } else

#if defined(GPUWHY_BACKEND_NONE) || defined(GFL_BACKEND_NONE)
#define GPUWHY_IMPL_WANTS_NONE
#endif
#if defined(GPUWHY_BACKEND_CUDA) || defined(GFL_BACKEND_CUDA)
#define GPUWHY_IMPL_WANTS_CUDA
#endif
#if defined(GPUWHY_BACKEND_HIP) || defined(GFL_BACKEND_HIP)
#define GPUWHY_IMPL_WANTS_HIP
#endif
#if defined(GPUWHY_BACKEND_OPENCL) || defined(GFL_BACKEND_OPENCL)
#define GPUWHY_IMPL_WANTS_OPENCL
#endif

#if (defined(GPUWHY_IMPL_WANTS_NONE) + defined(GPUWHY_IMPL_WANTS_CUDA) + \
     defined(GPUWHY_IMPL_WANTS_HIP) + defined(GPUWHY_IMPL_WANTS_OPENCL)) > 1
#error "gpuwhy: choose one backend for each source file"
#elif defined(GPUWHY_IMPL_WANTS_NONE)
#elif defined(GPUWHY_IMPL_WANTS_OPENCL)
#include "backends/opencl.hpp"
#elif defined(GPUWHY_IMPL_WANTS_HIP) || (defined(__HIP__) && !defined(GPUWHY_IMPL_WANTS_CUDA))
#include "backends/hip.hpp"
#elif defined(GPUWHY_IMPL_WANTS_CUDA) || defined(__CUDACC__)
#include "backends/cuda.hpp"
#endif

/*
 * With a backend: (kernel, grid, block, shared bytes, stream, the kernel's arguments...), after
 * the tag if there is one. Each gives the runtime's result. The first two wait for the kernel.
 */
#ifdef GPUWHY_IMPL_HAS_BACKEND
#define GPUWHY_LAUNCH(...) ::gpuwhy::impl::launch({#__VA_ARGS__, {}, true}, __VA_ARGS__)
#define GPUWHY_LAUNCH_TAGGED(tag, ...) \
    ::gpuwhy::impl::launch({#__VA_ARGS__, tag, true}, __VA_ARGS__)
#define GPUWHY_LAUNCH_ASYNC(...) ::gpuwhy::impl::launch({#__VA_ARGS__, {}, false}, __VA_ARGS__)
#define GPUWHY_LAUNCH_ASYNC_TAGGED(tag, ...) \
    ::gpuwhy::impl::launch({#__VA_ARGS__, tag, false}, __VA_ARGS__)
#endif

#endif
