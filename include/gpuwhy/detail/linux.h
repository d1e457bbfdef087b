/* Where scopes live on Linux: in the probes' memory. Part of <gpuwhy/scope.h>. */
#ifndef GPUWHY_DETAIL_LINUX_H
#define GPUWHY_DETAIL_LINUX_H

#include <dlfcn.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "../probe.h"
#include "layout.h"

GPUWHY_IMPL_BEGIN_C

#define GPUWHY_IMPL_ENDS_ITSELF __attribute__((cleanup(gpuwhy_scope_end)))
#define GPUWHY_IMPL_ADD(place, amount) __atomic_fetch_add(&(place), (amount), __ATOMIC_ACQ_REL)
/* Gives what was there. */
#define GPUWHY_IMPL_REPLACE(place, expected, value) \
    __sync_val_compare_and_swap(&(place), (expected), (value))

#if defined(__SANITIZE_THREAD__)
#define GPUWHY_IMPL_UNDER_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define GPUWHY_IMPL_UNDER_TSAN
#endif
#endif

/* ThreadSanitizer knows no fences. */
#ifdef GPUWHY_IMPL_UNDER_TSAN
#define GPUWHY_IMPL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#else
#define GPUWHY_IMPL_FENCE() __atomic_thread_fence(__ATOMIC_ACQ_REL)
#endif

/* Until a module has found the process's own, it has a gate that is not settled. */
extern struct gpuwhy_impl_scopes gpuwhy_impl_no_scopes_r1 GPUWHY_IMPL_PER_MODULE;
struct gpuwhy_impl_scopes gpuwhy_impl_no_scopes_r1 = {0, 0, 0, NULL, NULL};
extern struct gpuwhy_impl_scopes *gpuwhy_impl_scopes_r1 GPUWHY_IMPL_PER_MODULE;
struct gpuwhy_impl_scopes *gpuwhy_impl_scopes_r1 = &gpuwhy_impl_no_scopes_r1;

static inline struct gpuwhy_impl_scopes *gpuwhy_impl_known_scopes(void)
{
    return GPUWHY_IMPL_ACQUIRE(gpuwhy_impl_scopes_r1);
}

/* After this, the known scopes are the process's. If it gives NULL, they are shut for good. */
static inline struct gpuwhy_impl_session *gpuwhy_impl_find_session(void)
{
    struct gpuwhy_impl_registry *registry = GPUWHY_IMPL_ACQUIRE(gpuwhy_impl_module_r1.registry);
    if (!registry && !(registry = gpuwhy_impl_join_registry())) {
        GPUWHY_IMPL_RELEASE(gpuwhy_impl_no_scopes_r1.gate, GPUWHY_IMPL_SHUT);
        return NULL;
    }
    GPUWHY_IMPL_RELEASE(gpuwhy_impl_scopes_r1,
                        (struct gpuwhy_impl_scopes *)(void *)registry->process.scopes);
    return (struct gpuwhy_impl_session *)(void *)registry->scope_session;
}

static inline uint32_t gpuwhy_impl_process_id(void)
{
    return (uint32_t)getpid();
}

#ifndef GPUWHY_IMPL_HAS_OWN_THREAD_WORD
static inline uint64_t *gpuwhy_impl_thread_word(void)
{
    static __thread uint64_t word;
    return &word;
}
#endif

/* The process's id tells a forked child that what it remembers is its parent's. */
static inline uint32_t gpuwhy_impl_thread_id(uint32_t pid)
{
    uint64_t *known = gpuwhy_impl_thread_word();
    if (!GPUWHY_IMPL_LIKELY(*known >> 32 == pid))
        *known = (uint64_t)pid << 32 | (uint32_t)gpuwhy_impl_syscall(SYS_gettid);
    return (uint32_t)*known;
}

static inline void gpuwhy_impl_pause(void)
{
    struct gpuwhy_impl_time pause = {0, 200000};
    gpuwhy_impl_syscall(SYS_nanosleep, &pause, NULL);
}

/* Gives whether it was allowed before. */
static inline bool gpuwhy_impl_allow_cancelling(bool allows)
{
    int before = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(allows ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE, &before);
    return before == PTHREAD_CANCEL_ENABLE;
}

/* As atexit() does it; but ThreadSanitizer's own would still call a library that was closed. */
extern int gpuwhy_impl_cxa_atexit(void (*)(void), void *, void *) __asm__("__cxa_atexit");
extern char gpuwhy_impl_this_module __asm__("__dso_handle") __attribute__((visibility("hidden")));

static inline void gpuwhy_impl_call_at_exit(void (*function)(void))
{
    gpuwhy_impl_cxa_atexit(function, NULL, &gpuwhy_impl_this_module);
}

static inline const char *gpuwhy_impl_variable(const char *name)
{
    return getauxval(AT_SECURE) ? NULL : getenv(name);
}

static inline int gpuwhy_impl_is_under_run(void)
{
    return gpuwhy_impl_variable(GPUWHY_IMPL_SOCKET_VARIABLE) != NULL;
}

/* Once in a process. It takes a part of the values' section, and lists that as one more. */
static inline struct gpuwhy_impl_ring *gpuwhy_impl_make_ring(void)
{
    struct gpuwhy_impl_registry *registry = GPUWHY_IMPL_ACQUIRE(gpuwhy_impl_module_r1.registry);
    if (!gpuwhy_impl_is_open(registry))
        return NULL;
    struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(registry);
    uint32_t bytes = 16U << 20;
    while (bytes > GPUWHY_IMPL_RING_BYTES(shared->sections[GPUWHY_IMPL_VALUES - 1].size))
        bytes /= 2;
    uint32_t size = bytes + (uint32_t)sizeof(struct gpuwhy_impl_ring);
    uint32_t offset = gpuwhy_impl_take(shared, GPUWHY_IMPL_VALUES, size, 16);
    if (!offset)
        return NULL;
    struct gpuwhy_impl_ring *ring = (struct gpuwhy_impl_ring *)gpuwhy_impl_at(shared, offset);
    ring->slot_count = bytes / (uint32_t)sizeof(struct gpuwhy_impl_slot);
    ring->pid = gpuwhy_impl_process_id();
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel gives it */
    const char *path = (const char *)getauxval(AT_EXECFN);
    const char *slash = path ? strrchr(path, '/') : NULL;
    snprintf(ring->program, sizeof ring->program, "%.119s", slash ? slash + 1 : path ? path : "");
    ring->head = GPUWHY_IMPL_ONE_RECORD;
    ring->flags = GPUWHY_IMPL_RING_FLAGS;
    struct gpuwhy_impl_section section = {GPUWHY_IMPL_RING, 1, offset, size, size};
    shared->sections[shared->section_count] = section;
    GPUWHY_IMPL_RELEASE(shared->section_count, shared->section_count + 1);
    return ring;
}

static inline gpuwhy_impl_starter *gpuwhy_impl_load_writer(void)
{
    const char *named = gpuwhy_impl_variable("GPUWHY_LIBRARY");
    /* A static program would get a second libc with it. */
    if (!getauxval(AT_BASE) || (named && !*named))
        return NULL;
    void *library = dlopen(named ? named : "libgpuwhy.so.1", RTLD_NOW | RTLD_LOCAL);
#ifdef GPUWHY_LIBRARY_PATH
    if (!library && !named)
        library = dlopen(GPUWHY_LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL);
#endif
    void *symbol = library ? dlsym(library, GPUWHY_IMPL_STARTER_NAME) : NULL;
    gpuwhy_impl_starter *start;
    memcpy(&start, &symbol, sizeof symbol);
    return start;
}

GPUWHY_IMPL_END_C

#endif
