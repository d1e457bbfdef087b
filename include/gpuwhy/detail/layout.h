/* The ring in memory, as docs/internals/shared-memory.md describes it. Part of <gpuwhy/scope.h>. */
#ifndef GPUWHY_DETAIL_LAYOUT_H
#define GPUWHY_DETAIL_LAYOUT_H

#include <stdint.h>

#if defined(__cplusplus) && defined(__GNUC__)
#define GPUWHY_IMPL_BEGIN_C                                                               \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wold-style-cast\"") \
        _Pragma("GCC diagnostic ignored \"-Wzero-as-null-pointer-constant\"") extern "C"  \
    {
#define GPUWHY_IMPL_END_C \
    }                     \
    _Pragma("GCC diagnostic pop")
#elif defined(_MSC_VER)
/* Narrowing from its atomics, initialisers that C89 lacks, and strerror(). */
#define GPUWHY_IMPL_QUIET __pragma(warning(push)) __pragma(warning(disable : 4204 4221 4244 4996))
#ifdef __cplusplus
#define GPUWHY_IMPL_BEGIN_C      \
    GPUWHY_IMPL_QUIET extern "C" \
    {
#define GPUWHY_IMPL_END_C \
    }                     \
    __pragma(warning(pop))
#else
#define GPUWHY_IMPL_BEGIN_C GPUWHY_IMPL_QUIET
#define GPUWHY_IMPL_END_C __pragma(warning(pop))
#endif
#elif defined(__cplusplus)
#define GPUWHY_IMPL_BEGIN_C extern "C" {
#define GPUWHY_IMPL_END_C }
#else
#define GPUWHY_IMPL_BEGIN_C
#define GPUWHY_IMPL_END_C
#endif

#ifdef __GNUC__
typedef uint64_t gpuwhy_impl_word __attribute__((aligned(8)));
#else
typedef uint64_t gpuwhy_impl_word;
#endif

enum {
    GPUWHY_IMPL_RING = 6, /* its type among the sections of the probes' memory */
    GPUWHY_IMPL_FIRST_BYTES = 40,
    GPUWHY_IMPL_MORE_BYTES = 56,
    GPUWHY_IMPL_PAYLOAD_LIMIT = 4608
};

/* What a record holds. Texts are separated by NUL. */
enum {
    GPUWHY_IMPL_BEGIN = 1, /* the name and the tag */
    GPUWHY_IMPL_END,       /* the ticket of the beginning */
    GPUWHY_IMPL_KERNEL,    /* a launch; then name, tag, error, and the device's name and UUID */
    GPUWHY_IMPL_INIT,      /* the sample interval as a word; then the app's name and the log path */
    GPUWHY_IMPL_SHUTDOWN
};

/*
 * A ticket counts records in its high half and slots in its low half, so one addition takes a
 * place, and the difference of two says exactly how many records lay between.
 */
#define GPUWHY_IMPL_ONE_RECORD (UINT64_C(1) << 32)

/* A longer record goes on in the next slots, after the same ticket in each. */
struct gpuwhy_impl_slot {
    gpuwhy_impl_word ticket; /* written last */
    gpuwhy_impl_word time_ns;
    uint32_t tid;
    uint16_t kind, length;
    char payload[GPUWHY_IMPL_FIRST_BYTES];
};

/* A ring's flags. */
enum {
    GPUWHY_IMPL_RING_IS_TOTALLED = 1, /* the program keeps its scopes' durations, as probes */
    GPUWHY_IMPL_RING_IS_UNLOGGED = 2  /* it only tells where threads are, and may overflow */
};

/* The slots follow it. Writers never wait: they overwrite the oldest, which readers then notice. */
struct gpuwhy_impl_ring {
    uint32_t slot_count; /* a power of two */
    uint32_t pid;
    char program[120];     /* its name, for the time before gpuwhy_init() */
    gpuwhy_impl_word head; /* the next ticket */
    gpuwhy_impl_word flags;
    char apart[112];
};

struct gpuwhy_impl_launch {
    gpuwhy_impl_word start_ns;
    int64_t dyn_shared_bytes, num_regs, static_shared_bytes, local_bytes, const_bytes;
    int64_t device_id, pci_bus, total_mib;
    uint32_t grid[3], block[3];
};

/* What a process has of its own. All zero at first, and again in a forked child. */
struct gpuwhy_impl_scopes {
    gpuwhy_impl_word gate; /* 0 until it is settled, GPUWHY_IMPL_SHUT, or the ring's address */
    gpuwhy_impl_word lock;
    gpuwhy_impl_word backend;
    struct gpuwhy_impl_ring *ring;
    struct gpuwhy_impl_writer *writer;
};

#define GPUWHY_IMPL_SHUT 1U

struct gpuwhy_impl_session;

/* A writer starts at the ring's head. Gives NULL, and the reason in the session, if it cannot. */
struct gpuwhy_impl_writer {
    void (*stop)(struct gpuwhy_impl_writer *writer);
};
typedef struct gpuwhy_impl_writer *gpuwhy_impl_starter(struct gpuwhy_impl_session *session,
                                                       struct gpuwhy_impl_scopes *scopes);
#define GPUWHY_IMPL_STARTER_NAME "gpuwhy_start_writer_v1"

/* What gpuwhy_init() was told. A forked child keeps it, and starts a writer of its own. */
struct gpuwhy_impl_session {
    gpuwhy_impl_starter *start; /* NULL while there are no logs */
    const void *owner;          /* the module that began it */
    gpuwhy_impl_word rotate_bytes;
    uint32_t sample_interval_ms;
    uint32_t first_pid;
    char app_name[256];
    char log_path[4096]; /* the writer makes it absolute */
    char error[512];
};

#endif
