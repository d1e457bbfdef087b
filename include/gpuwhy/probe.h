/*
 * gpuwhy probes: gauges, counters, histograms and profiles that are read from outside the program.
 * One header for C11 and C++17 on Linux, with nothing to link. SPDX-License-Identifier: MIT
 *
 *     gpuwhy_probe_entry *step = gpuwhy_probe_register("app_step_nanoseconds", GPUWHY_HISTOGRAM,
 *                                                      NULL, NULL, 0);
 *     uint64_t start = gpuwhy_now_ns();
 *     work();
 *     gpuwhy_record(step, gpuwhy_now_ns() - start);
 *
 * Then: gpuwhy run -- ./app, or gpuwhy record -f pid:N.
 *
 * Every function may be called from any thread, library or forked child, but not from a signal
 * handler. After a thread's first record, recording takes no lock, allocates nothing and makes no
 * system call. Names that start with gpuwhy_impl_ or GPUWHY_IMPL_ are not part of the interface.
 */
#ifndef GPUWHY_PROBE_H
#define GPUWHY_PROBE_H

#ifndef __linux__
#error "gpuwhy probes need Linux"
#endif

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

/* ---- The interface ---------------------------------------------------------------------- */

/* Past a limit, the call gives NULL or does nothing, and gpuwhy shows how often that happened. */
#define GPUWHY_PROBE_MAX_INSTRUMENTS 4096U
#define GPUWHY_PROBE_MAX_PROFILE_FRAMES 4096U /* in one profile */
#define GPUWHY_PROBE_MAX_SERIES 65535U        /* instruments and frames together */
#define GPUWHY_PROBE_MAX_TAGS 8U
#define GPUWHY_PROBE_MAX_NAME 2048U /* bytes of a name with its tags, or of a frame's name */

typedef enum gpuwhy_instrument_type {
    GPUWHY_GAUGE = 0,
    GPUWHY_COUNTER = 1,
    GPUWHY_HISTOGRAM = 2,
    GPUWHY_PROFILE = 3
} gpuwhy_instrument_type;

/* Both stay valid for the life of the process, and in its forked children. */
typedef struct gpuwhy_probe_entry gpuwhy_probe_entry;
typedef struct gpuwhy_profile_frame gpuwhy_profile_frame;

/*
 * Gives the instrument with this name and these tags, in any order, and makes it the first time.
 * Strings are copied. Gives NULL if the name already has another type, or past a limit.
 */
static inline gpuwhy_probe_entry *
gpuwhy_probe_register(const char *name, gpuwhy_instrument_type type, const char *const *tag_keys,
                      const char *const *tag_values, size_t tag_count);

/* These do nothing on NULL, or on an instrument of another type. */
static inline void gpuwhy_set(gpuwhy_probe_entry *gauge, double value);
static inline void gpuwhy_add(gpuwhy_probe_entry *counter, uint64_t increase);
static inline void gpuwhy_record(gpuwhy_probe_entry *histogram, uint64_t value);
static inline void gpuwhy_profile_add(gpuwhy_profile_frame *frame, uint64_t value);
static inline void gpuwhy_profile_add_by_name(gpuwhy_probe_entry *profile, const char *frame_name,
                                              uint64_t value);

/* Keep the frame to save the look-up by name. */
static inline gpuwhy_profile_frame *gpuwhy_profile_frame_get(gpuwhy_probe_entry *profile,
                                                             const char *frame_name);

/* CLOCK_MONOTONIC. */
static inline uint64_t gpuwhy_now_ns(void);

/* ---- The shared memory: a sealed memfd, described in docs/internals/shared-memory.md ----- */

#define GPUWHY_IMPL_MAGIC UINT64_C(0x31796877757067) /* "gpuwhy1" */
#define GPUWHY_IMPL_LAYOUT_VERSION 1U
#define GPUWHY_IMPL_MEMFD_PREFIX "gpuwhy-probes"
#define GPUWHY_IMPL_SOCKET_VARIABLE "GPUWHY_SOCKET"

/* Aligned as on 64-bit machines, so that the layout is the same for a 32-bit program. */
typedef uint64_t gpuwhy_impl_u64 __attribute__((aligned(8)));

enum {
    GPUWHY_IMPL_CONTEXT = 1,
    GPUWHY_IMPL_DROPS,
    GPUWHY_IMPL_DIRECTORY,
    GPUWHY_IMPL_NAMES,
    GPUWHY_IMPL_VALUES,
    GPUWHY_IMPL_SECTION_ROOM = 32
};

enum {
    GPUWHY_IMPL_DROPPED_INSTRUMENTS,
    GPUWHY_IMPL_DROPPED_FRAMES,
    GPUWHY_IMPL_DROPPED_VALUES,
    GPUWHY_IMPL_REFUSED_TYPES,
    GPUWHY_IMPL_DROP_KINDS
};

enum {
    GPUWHY_IMPL_FRAME = 4,  /* the type of one frame of a profile */
    GPUWHY_IMPL_FAMILY = 5, /* the type of a name on its own, which only the registry has */
    GPUWHY_IMPL_ROW_BINS = 32,
    GPUWHY_IMPL_ROWS = 60
};

struct gpuwhy_impl_section {
    uint32_t type, version;
    uint32_t offset, size;
    gpuwhy_impl_u64 used; /* bytes handed out; it may run past `size` */
};

struct gpuwhy_impl_header {
    gpuwhy_impl_u64 magic; /* written last */
    uint32_t version;
    uint32_t section_count;
    uint32_t pid; /* as the program sees it */
    uint32_t reserved;
    struct gpuwhy_impl_section sections[GPUWHY_IMPL_SECTION_ROOM];
};

/* Followed by `length` bytes: the name, then tag keys and values, separated by NUL bytes. */
struct gpuwhy_impl_name {
    uint32_t type;
    uint32_t profile; /* for a frame, the offset of its profile's name */
    uint32_t length;
    uint32_t reserved;
};

/* A gauge has the bits of a double and then 1; a frame has its total and its samples. */
struct gpuwhy_impl_pair {
    gpuwhy_impl_u64 value, count;
};

struct gpuwhy_impl_histogram {
    gpuwhy_impl_u64 count, sum;
    gpuwhy_impl_u64 inverted_min, max; /* inverted, so that fresh zeroed memory is a valid start */
    int32_t rows[GPUWHY_IMPL_ROWS];    /* from here to a row of bins; 0 until a value falls in it */
};

/*
 * Values below 64 have a bin each. Above, each power of two has 32, so a bin is at most 3.1% wide.
 */
static inline unsigned gpuwhy_impl_bin(uint64_t value)
{
    /*
     * A double's exponent and first five bits are the bin, and cost less than counting zeros does.
     */
    if (__builtin_expect(value - GPUWHY_IMPL_ROW_BINS < UINT64_C(1) << 52, 1)) {
        double exact = (double)(int64_t)value;
        memcpy(&value, &exact, sizeof value);
        return (unsigned)(value >> 47) - (1023U + 4U) * GPUWHY_IMPL_ROW_BINS;
    }
    unsigned shift = 58U - (unsigned)__builtin_clzll(value | GPUWHY_IMPL_ROW_BINS);
    return shift * GPUWHY_IMPL_ROW_BINS + (unsigned)(value >> shift);
}

/* ---- The registry: private memory, one for all the libraries of a process ---------------- */

#define GPUWHY_IMPL_MIB ((size_t)1 << 20)
#define GPUWHY_IMPL_BUCKETS 16384U
#define GPUWHY_IMPL_SEAT_BITS 11

/* The libraries that gpuwhy injects each keep a smaller one of their own. */
#ifdef GPUWHY_IMPL_SIZES
#include GPUWHY_IMPL_SIZES
#else
/*
 * Its name says how it is laid out, so that libraries built with another version of this header
 * keep a registry of their own.
 */
#define GPUWHY_IMPL_MEMFD_NAME GPUWHY_IMPL_MEMFD_PREFIX "-r1"
#define GPUWHY_IMPL_SLOTS (GPUWHY_PROBE_MAX_SERIES + 1)
#define GPUWHY_IMPL_NAME_BYTES(sixteenth) (2 * (sixteenth))
#define GPUWHY_IMPL_RING_BYTES(value_bytes) ((value_bytes) / 8)
#define GPUWHY_IMPL_RING_FLAGS 0U
#if UINTPTR_MAX > UINT32_MAX
#define GPUWHY_IMPL_SHARDS 193U
#define GPUWHY_IMPL_ZONE (128 * GPUWHY_IMPL_MIB)
#define GPUWHY_IMPL_HEAP (28 * GPUWHY_IMPL_MIB)
#define GPUWHY_IMPL_SHARED (192 * GPUWHY_IMPL_MIB)
#else
#define GPUWHY_IMPL_SHARDS 33U
#define GPUWHY_IMPL_ZONE (16 * GPUWHY_IMPL_MIB)
#define GPUWHY_IMPL_HEAP (6 * GPUWHY_IMPL_MIB)
#define GPUWHY_IMPL_SHARED (24 * GPUWHY_IMPL_MIB)
#endif
#endif

/* An instrument or a frame, followed by its key. Never changed once others can see it. */
struct gpuwhy_impl_series {
    uint16_t
        slots[GPUWHY_IMPL_FAMILY]; /* only that of its own type is not 0, and slot 0 has no cell */
    uint8_t type;
    uint8_t family_type;
    uint32_t next, hash, length;
    uint32_t profile; /* offsets are from the start of the registry */
    uint32_t frame_count;
};

/* One thread's own cells. The first shard has none: it is for threads that came too late. */
struct gpuwhy_impl_shard {
    size_t chunk_next, chunk_end;
    void *cells[GPUWHY_IMPL_SLOTS];
};

struct gpuwhy_impl_seat {
    uintptr_t thread;
    struct gpuwhy_impl_shard *shard;
};

/*
 * The kernel zeroes this in a forked child, which then counts from nothing in a memfd of its own.
 */
struct gpuwhy_impl_process {
    int lock;
    int is_open;
    uint32_t names[GPUWHY_IMPL_SLOTS];
    void *common_cells[GPUWHY_IMPL_SLOTS]; /* updated with atomic instructions, by any thread */
    struct gpuwhy_impl_shard shards[GPUWHY_IMPL_SHARDS];
    gpuwhy_impl_u64 scopes[16]; /* scope.h's, in the rest of the last page */
};

/*
 * Aligned to GPUWHY_IMPL_ZONE, so that any pointer into it finds it. The memfd is mapped after it.
 */
struct gpuwhy_impl_registry {
    size_t heap_used;
    uint32_t instrument_count, slot_count;
    int fd_plus_one;
    int needs_fork_handler;
    gpuwhy_impl_u64 inode;
    uint32_t shard_count;
    struct gpuwhy_impl_seat seats[1U << GPUWHY_IMPL_SEAT_BITS];
    uint32_t buckets[GPUWHY_IMPL_BUCKETS];
    char heap[GPUWHY_IMPL_HEAP] __attribute__((aligned(64)));
    gpuwhy_impl_u64 scope_session[1024]; /* scope.h's, in what aligning the next leaves */
    struct gpuwhy_impl_process process __attribute__((aligned(65536)));
};

/* One copy in each library or executable. */
#define GPUWHY_IMPL_PER_MODULE __attribute__((weak, visibility("hidden")))

/*
 * Only an executable keeps its thread's shard in TLS. In a library, the default TLS model calls
 * malloc, and the fast one can make dlopen fail, so there the shard is looked up by thread pointer.
 */
#if !defined(__PIC__) || defined(__PIE__)
#define GPUWHY_IMPL_HAS_TLS
extern __thread uintptr_t gpuwhy_impl_shard_r1 GPUWHY_IMPL_PER_MODULE
    __attribute__((tls_model("local-exec")));
__thread uintptr_t gpuwhy_impl_shard_r1 = UINTPTR_MAX;
#endif
extern struct gpuwhy_impl_module {
    struct gpuwhy_impl_registry *registry;
    long finder;
    int handles_fork;
} gpuwhy_impl_module_r1 GPUWHY_IMPL_PER_MODULE;
struct gpuwhy_impl_module gpuwhy_impl_module_r1 = {NULL, 0, 0};

/* Strict C11 hides these, and another header may already have fixed what is hidden. */
struct gpuwhy_impl_time {
    long seconds, nanoseconds;
};
extern int gpuwhy_impl_clock_gettime(int, struct gpuwhy_impl_time *) __asm__("clock_gettime");
extern long gpuwhy_impl_syscall(long, ...) __asm__("syscall");
enum {
    GPUWHY_IMPL_CLOCK_MONOTONIC = 1,
    GPUWHY_IMPL_MAP_UNTOUCHED = MAP_PRIVATE | 0x20 /* ANONYMOUS */ | 0x4000 /* NORESERVE */,
    GPUWHY_IMPL_MADV_NOHUGEPAGE = 15,
    GPUWHY_IMPL_MADV_DONTDUMP = 16,
    GPUWHY_IMPL_MADV_WIPEONFORK = 18,
    GPUWHY_IMPL_MFD_CLOEXEC_SEALING = 3,
    GPUWHY_IMPL_F_DUPFD_CLOEXEC = 1030,
    GPUWHY_IMPL_F_ADD_SEALS = 1033,
    GPUWHY_IMPL_SEAL_SIZE = 7 /* no shrinking, no growing, no further seals */
};

#define GPUWHY_IMPL_COLD static __attribute__((noinline, unused))
#define GPUWHY_IMPL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define GPUWHY_IMPL_GET(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define GPUWHY_IMPL_PUT(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELAXED)
#define GPUWHY_IMPL_TAKE(place, amount) __atomic_fetch_add(&(place), (amount), __ATOMIC_RELAXED)
#define GPUWHY_IMPL_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define GPUWHY_IMPL_RELEASE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)
#define GPUWHY_IMPL_SWAP(place, expected, value)                                     \
    __atomic_compare_exchange_n(&(place), &(expected), (value), 0, __ATOMIC_ACQ_REL, \
                                __ATOMIC_ACQUIRE)

/*
 * For a cell that only this thread writes. Compilers do not fold the atomic form into one
 * instruction.
 */
#ifdef __x86_64__
#define GPUWHY_IMPL_BUMP(place, amount) \
    __asm__ __volatile__("add{q %1, %0| %0, %1}" : "+m"(place) : "er"(amount))
#else
#define GPUWHY_IMPL_BUMP(place, amount) GPUWHY_IMPL_PUT(place, GPUWHY_IMPL_GET(place) + (amount))
#endif

/* NOLINTBEGIN(performance-no-int-to-ptr): addresses are masked and compared on purpose. */

static inline struct gpuwhy_impl_registry *gpuwhy_impl_registry_of(const void *inside)
{
    return (struct gpuwhy_impl_registry *)((uintptr_t)inside & ~(uintptr_t)(GPUWHY_IMPL_ZONE - 1));
}

static inline void *gpuwhy_impl_at(const void *base, size_t offset)
{
    return (void *)((uintptr_t)base + offset);
}

static inline struct gpuwhy_impl_header *
gpuwhy_impl_shared(const struct gpuwhy_impl_registry *registry)
{
    return (struct gpuwhy_impl_header *)gpuwhy_impl_at(registry, GPUWHY_IMPL_ZONE);
}

/* Hands out zeroed bytes of a section, from its first `sixteenths`. Gives their offset, or 0. */
static inline uint32_t gpuwhy_impl_take(struct gpuwhy_impl_header *shared, int type, size_t size,
                                        unsigned sixteenths)
{
    struct gpuwhy_impl_section *section = &shared->sections[type - 1];
    uint64_t limit = (uint64_t)section->size / 16 * sixteenths;
    if (GPUWHY_IMPL_GET(section->used) + size > limit)
        return 0;
    uint64_t start = GPUWHY_IMPL_TAKE(section->used, size);
    return start + size <= section->size ? section->offset + (uint32_t)start : 0;
}

/* ---- Opening the shared memory: once in a process, and once in each forked child --------- */

/* A tag, and the variables that give it in order of preference. */
static const char *const gpuwhy_impl_launcher_tags[][6] __attribute__((unused)) = {
    {"process.rank", "RANK", "NCCL_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"},
    {"process.local_rank", "LOCAL_RANK", "NCCL_LOCAL_RANK", "SLURM_LOCALID",
     "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"process.world_size", "WORLD_SIZE", "NCCL_WORLD_SIZE", "SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE"},
    {"process.local_world_size", "LOCAL_WORLD_SIZE", "SLURM_NTASKS_PER_NODE",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"distributed.master_addr", "MASTER_ADDR"},
    {"distributed.master_port", "MASTER_PORT"},
    {"slurm.job_id", "SLURM_JOB_ID"},
    {"slurm.step_id", "SLURM_STEP_ID"},
    {"slurm.node_id", "SLURM_NODEID"},
    {"slurm.node_count", "SLURM_JOB_NUM_NODES"},
};

/*
 * The launcher's variables are copied now, since a short-lived process is gone before it is read.
 */
static inline void gpuwhy_impl_write_context(struct gpuwhy_impl_header *shared)
{
    const char *const(*tags)[6] = gpuwhy_impl_launcher_tags;
    for (size_t tag = 0; tag < sizeof gpuwhy_impl_launcher_tags / sizeof *tags; tag++) {
        const char *value = NULL;
        for (size_t i = 1; tags[tag][i] && !(value && *value); i++)
            value = getenv(tags[tag][i]);
        size_t key_size = strlen(tags[tag][0]) + 1;
        size_t value_size = value ? strlen(value) + 1 : 0;
        uint32_t offset = value_size > 1 ? gpuwhy_impl_take(shared, GPUWHY_IMPL_CONTEXT,
                                                            key_size + value_size, 16)
                                         : 0;
        if (offset) {
            memcpy(gpuwhy_impl_at(shared, offset), tags[tag][0], key_size);
            memcpy(gpuwhy_impl_at(shared, offset + key_size), value, value_size);
        }
    }
}

static inline void gpuwhy_impl_write_header(struct gpuwhy_impl_header *shared, size_t size)
{
    const size_t page = 4096;
    const size_t part = size / 16 / page * page;
    const size_t ends[] = {page - 64, page, part, part + GPUWHY_IMPL_NAME_BYTES(part), 16 * part};
    size_t offset = 1024;
    for (uint32_t i = 0; i < GPUWHY_IMPL_VALUES; offset = ends[i++]) {
        struct gpuwhy_impl_section section = {i + 1, 1, (uint32_t)offset,
                                              (uint32_t)(ends[i] - offset), 0};
        shared->sections[i] = section;
    }
    shared->version = GPUWHY_IMPL_LAYOUT_VERSION;
    shared->section_count = GPUWHY_IMPL_VALUES;
    shared->pid = (uint32_t)getpid();
    gpuwhy_impl_take(shared, GPUWHY_IMPL_DROPS, GPUWHY_IMPL_DROP_KINDS * sizeof(uint64_t), 16);
    gpuwhy_impl_write_context(shared);
    GPUWHY_IMPL_RELEASE(shared->magic, GPUWHY_IMPL_MAGIC);
}

/* Unlike /dev/shm, a memfd cannot be full, and goes with its last user. Gives -1 on failure. */
static inline int gpuwhy_impl_create_memfd(size_t *size)
{
    /* Growing a file past this limit would kill the program. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < *size)
        *size = (size_t)limit.rlim_cur / 65536 * 65536;
    if (*size < 131072)
        return -1;
    int first = (int)gpuwhy_impl_syscall(SYS_memfd_create, GPUWHY_IMPL_MEMFD_NAME,
                                         (long)GPUWHY_IMPL_MFD_CLOEXEC_SEALING);
    if (first < 0)
        return -1;
    /* If the program has closed standard output, its printf must not land in here. */
    int fd = fcntl(first, GPUWHY_IMPL_F_DUPFD_CLOEXEC, 3);
    close(first);
    if (fd >= 0 && (gpuwhy_impl_syscall(SYS_ftruncate, (long)fd, *size) != 0 ||
                    fcntl(fd, GPUWHY_IMPL_F_ADD_SEALS, GPUWHY_IMPL_SEAL_SIZE) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

/*
 * Under `gpuwhy run`, hands the memory over, so that its last values outlive this process.
 * The variable is "socket:secret". Without a descriptor, the message says that there is none.
 */
static inline void gpuwhy_impl_hand_over(int fd)
{
    char *invitation = getauxval(AT_SECURE) ? NULL : getenv(GPUWHY_IMPL_SOCKET_VARIABLE);
    size_t length = invitation ? strcspn(invitation, ":") : 0;
    struct sockaddr_un address;
    if (length == 0 || length >= sizeof address.sun_path)
        return;
    memset(&address, 0, sizeof address);
    address.sun_family = AF_UNIX;
    memcpy(address.sun_path + 1, invitation, length);

    size_t control[CMSG_SPACE(sizeof fd) / sizeof(size_t)] = {0};
    struct iovec text = {invitation, strlen(invitation)};
    struct msghdr message;
    memset(&message, 0, sizeof message);
    message.msg_iov = &text;
    message.msg_iovlen = 1;
    if (fd >= 0) {
        struct cmsghdr rights;
        memset(&rights, 0, sizeof rights);
        rights.cmsg_level = SOL_SOCKET;
        rights.cmsg_type = SCM_RIGHTS;
        rights.cmsg_len = CMSG_LEN(sizeof fd);
        memcpy(control, &rights, sizeof rights);
        memcpy(gpuwhy_impl_at(control, CMSG_LEN(0)), &fd, sizeof fd);
        message.msg_control = control;
        message.msg_controllen = sizeof control;
    }
    int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (line < 0)
        return;
    socklen_t address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    if (connect(line, (struct sockaddr *)&address, address_size) == 0)
        sendmsg(line, &message, MSG_NOSIGNAL);
    close(line);
}

static inline uint64_t gpuwhy_impl_inode(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_ino ^ (uint64_t)status.st_dev << 40 : 0;
}

/* After mlockall(MCL_FUTURE), memory that could be written would be filled in at once. */
static inline int gpuwhy_impl_allow(void *memory, size_t size)
{
    munlock(memory, size);
    return mprotect(memory, size, PROT_READ | PROT_WRITE) == 0;
}

/* With the lock held. Without a memfd the probes still work, but nobody can read them. */
static inline int gpuwhy_impl_open_shared(struct gpuwhy_impl_registry *registry)
{
    /* The parent's descriptor, unless the program has closed it and reused the number. */
    if (registry->fd_plus_one && gpuwhy_impl_inode(registry->fd_plus_one - 1) == registry->inode)
        close(registry->fd_plus_one - 1);

    struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(registry);
    size_t size = GPUWHY_IMPL_SHARED;
    int fd = gpuwhy_impl_create_memfd(&size);
    if (fd >= 0 && (mmap(shared, size, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED ||
                    !gpuwhy_impl_allow(shared, size))) {
        close(fd);
        fd = -1;
    }
    registry->fd_plus_one = fd + 1;
    registry->inode = gpuwhy_impl_inode(fd);
    if (fd < 0) {
        size = GPUWHY_IMPL_MIB;
        if (mmap(shared, size, PROT_READ | PROT_WRITE, GPUWHY_IMPL_MAP_UNTOUCHED | MAP_FIXED, -1,
                 0) == MAP_FAILED)
            return 0;
    }
    gpuwhy_impl_syscall(SYS_madvise, shared, size, (long)GPUWHY_IMPL_MADV_DONTDUMP);
    gpuwhy_impl_write_header(shared, size);
    gpuwhy_impl_hand_over(fd);
    return 1;
}

static inline void gpuwhy_impl_lock(struct gpuwhy_impl_registry *registry)
{
    /* Sleeping rather than yielding lets a holder of lower priority finish. */
    struct gpuwhy_impl_time pause = {0, 20000};
    while (__atomic_exchange_n(&registry->process.lock, 1, __ATOMIC_ACQUIRE))
        gpuwhy_impl_syscall(SYS_nanosleep, &pause, NULL);
}

/* For kernels before 4.14, and sandboxes, that lack MADV_WIPEONFORK. */
GPUWHY_IMPL_COLD void gpuwhy_impl_wipe_after_fork(void)
{
    struct gpuwhy_impl_registry *registry = GPUWHY_IMPL_GET(gpuwhy_impl_module_r1.registry);
    if (mmap(&registry->process, sizeof registry->process, PROT_READ | PROT_WRITE,
             GPUWHY_IMPL_MAP_UNTOUCHED | MAP_FIXED, -1, 0) == MAP_FAILED)
        memset(&registry->process, 0, sizeof registry->process);
}

GPUWHY_IMPL_COLD int gpuwhy_impl_open(struct gpuwhy_impl_registry *registry)
{
    int saved_errno = errno;
    struct gpuwhy_impl_registry *none = NULL;
    GPUWHY_IMPL_SWAP(gpuwhy_impl_module_r1.registry, none, registry);
    if (registry->needs_fork_handler &&
        !__atomic_exchange_n(&gpuwhy_impl_module_r1.handles_fork, 1, __ATOMIC_RELAXED))
        pthread_atfork(NULL, NULL, gpuwhy_impl_wipe_after_fork);

    gpuwhy_impl_lock(registry);
    int is_open = GPUWHY_IMPL_GET(registry->process.is_open) || gpuwhy_impl_open_shared(registry);
    GPUWHY_IMPL_RELEASE(registry->process.is_open, is_open);
    GPUWHY_IMPL_RELEASE(registry->process.lock, 0);
    errno = saved_errno;
    return is_open;
}

static inline int gpuwhy_impl_is_open(struct gpuwhy_impl_registry *registry)
{
    return GPUWHY_IMPL_ACQUIRE(registry->process.is_open) || gpuwhy_impl_open(registry);
}

GPUWHY_IMPL_COLD void gpuwhy_impl_count_drop(struct gpuwhy_impl_registry *registry, int kind)
{
    if (!gpuwhy_impl_is_open(registry))
        return;
    struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(registry);
    uint32_t offset = shared->sections[GPUWHY_IMPL_DROPS - 1].offset;
    GPUWHY_IMPL_TAKE(((gpuwhy_impl_u64 *)gpuwhy_impl_at(shared, offset))[kind], 1);
}

/* Symbols cannot lead to another library's registry: they may be hidden, or the library closed. */
static inline struct gpuwhy_impl_registry *gpuwhy_impl_find_registry(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    uintptr_t found = 0;
    char line[256];
    while (maps && !found && fgets(line, sizeof line, maps)) {
        uintptr_t start = (uintptr_t)strtoull(line, NULL, 16);
        if (strstr(line, " rw-s 00000000 ") &&
            strstr(line, " /memfd:" GPUWHY_IMPL_MEMFD_NAME " ") && start % GPUWHY_IMPL_ZONE == 0)
            found = start - GPUWHY_IMPL_ZONE;
    }
    if (maps)
        fclose(maps);
    return (struct gpuwhy_impl_registry *)found;
}

/* Only address space is taken. Pages are backed as they are touched, and never unmapped. */
static inline struct gpuwhy_impl_registry *gpuwhy_impl_create_registry(void)
{
    const size_t size = GPUWHY_IMPL_ZONE + GPUWHY_IMPL_SHARED;
    void *room = mmap(NULL, size + GPUWHY_IMPL_ZONE, PROT_NONE, GPUWHY_IMPL_MAP_UNTOUCHED, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    struct gpuwhy_impl_registry *registry =
        gpuwhy_impl_registry_of(gpuwhy_impl_at(room, GPUWHY_IMPL_ZONE - 1));
    size_t before = (uintptr_t)registry - (uintptr_t)room;
    if (before > 0)
        munmap(room, before);
    munmap(gpuwhy_impl_at(registry, size), GPUWHY_IMPL_ZONE - before);
    if (!gpuwhy_impl_allow(registry, sizeof *registry)) {
        munmap(registry, size);
        return NULL;
    }
    gpuwhy_impl_syscall(SYS_madvise, registry, sizeof *registry, (long)GPUWHY_IMPL_MADV_NOHUGEPAGE);
    registry->needs_fork_handler =
        gpuwhy_impl_syscall(SYS_madvise, &registry->process, sizeof registry->process,
                            (long)GPUWHY_IMPL_MADV_WIPEONFORK) != 0;
    return registry;
}

GPUWHY_IMPL_COLD struct gpuwhy_impl_registry *gpuwhy_impl_join_registry(void)
{
    /* The lock holds a process id, so one that was held during a fork is free in the child. */
    struct gpuwhy_impl_module *module = &gpuwhy_impl_module_r1;
    struct gpuwhy_impl_time pause = {0, 20000};
    int saved_errno = errno;
    long pid = getpid();
    while (__atomic_exchange_n(&module->finder, pid, __ATOMIC_ACQUIRE) == pid)
        gpuwhy_impl_syscall(SYS_nanosleep, &pause, NULL);

    struct gpuwhy_impl_registry *registry = GPUWHY_IMPL_ACQUIRE(module->registry);
    if (!registry)
        registry = gpuwhy_impl_find_registry();
    if (!registry)
        registry = gpuwhy_impl_create_registry();
    if (registry)
        gpuwhy_impl_open(registry);
    else
        gpuwhy_impl_hand_over(-1);
    GPUWHY_IMPL_RELEASE(module->finder, 0);
    errno = saved_errno;
    return registry;
}

/* ---- Series: a hash table that is only ever added to, without locks ---------------------- */

static inline uint32_t gpuwhy_impl_hash(const char *key, size_t length, uint32_t profile)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (profile + ((uint64_t)length << 32)) * odd;
    uint64_t word = 0;
    for (size_t i = 0; i + sizeof word < length; i += sizeof word) {
        memcpy(&word, key + i, sizeof word);
        hash = (hash ^ word) * odd;
        hash ^= hash >> 32;
    }
    if (length >= sizeof word)
        memcpy(&word, key + length - sizeof word, sizeof word);
    for (size_t i = 0; length < sizeof word && i < length; i++)
        word = word << 8 | (unsigned char)key[i];
    hash = (hash ^ word) * odd;
    return (uint32_t)((hash ^ hash >> 32) * odd >> 32);
}

/* Searches the chain that starts at `next` for a series like `wanted`, with this key. */
static inline struct gpuwhy_impl_series *
gpuwhy_impl_find(const struct gpuwhy_impl_registry *registry, uint32_t next,
                 const struct gpuwhy_impl_series *wanted, const char *key)
{
    while (next) {
        struct gpuwhy_impl_series *series =
            (struct gpuwhy_impl_series *)gpuwhy_impl_at(registry, next);
        if (series->hash == wanted->hash && series->length == wanted->length &&
            series->type == wanted->type && series->profile == wanted->profile &&
            memcmp(series + 1, key, wanted->length) == 0)
            return series;
        next = series->next;
    }
    return NULL;
}

static inline struct gpuwhy_impl_series gpuwhy_impl_describe(int type, uint32_t profile,
                                                             const char *key, size_t length)
{
    struct gpuwhy_impl_series series = {
        {0}, (uint8_t)type, 0, 0, gpuwhy_impl_hash(key, length, profile), (uint32_t)length, profile,
        0};
    return series;
}

/* Finds the series, or adds it if `count` is below `limit`. A family counts for nothing. */
GPUWHY_IMPL_COLD struct gpuwhy_impl_series *
gpuwhy_impl_intern(struct gpuwhy_impl_registry *registry, struct gpuwhy_impl_series wanted,
                   const char *key, uint32_t *count, uint32_t limit)
{
    /*
     * Read first: if another thread has just taken the last place for this key, it is then found.
     */
    int has_room = GPUWHY_IMPL_ACQUIRE(*count) < limit && wanted.length <= GPUWHY_PROBE_MAX_NAME;
    uint32_t *bucket = &registry->buckets[wanted.hash % GPUWHY_IMPL_BUCKETS];
    wanted.next = GPUWHY_IMPL_ACQUIRE(*bucket);
    struct gpuwhy_impl_series *found = gpuwhy_impl_find(registry, wanted.next, &wanted, key);
    size_t size = (sizeof wanted + wanted.length + 7) / 8 * 8;
    if (found || !has_room || GPUWHY_IMPL_GET(registry->heap_used) + size > GPUWHY_IMPL_HEAP ||
        GPUWHY_IMPL_GET(registry->slot_count) >= GPUWHY_IMPL_SLOTS - 1)
        return found;

    int is_family = wanted.type == GPUWHY_IMPL_FAMILY;
    size_t start = GPUWHY_IMPL_TAKE(registry->heap_used, size);
    uint32_t slot = is_family ? 0 : GPUWHY_IMPL_TAKE(registry->slot_count, 1) + 1;
    if (start + size > GPUWHY_IMPL_HEAP || slot >= GPUWHY_IMPL_SLOTS)
        return NULL;
    if (!is_family)
        wanted.slots[wanted.type] = (uint16_t)slot;
    uint32_t offset = (uint32_t)(offsetof(struct gpuwhy_impl_registry, heap) + start);
    struct gpuwhy_impl_series *series =
        (struct gpuwhy_impl_series *)gpuwhy_impl_at(registry, offset);
    *series = wanted;
    memcpy(series + 1, key, wanted.length);
    while (!GPUWHY_IMPL_SWAP(*bucket, series->next, offset))
        if ((found = gpuwhy_impl_find(registry, series->next, &wanted, key)))
            return found;
    if (!is_family)
        __atomic_fetch_add(count, 1, __ATOMIC_RELEASE);
    return series;
}

/* Tells the reader of a name, and of one of its cells if `cell` is not 0. */
static inline void gpuwhy_impl_list(struct gpuwhy_impl_header *shared, uint32_t entry,
                                    uint32_t name, uint32_t cell)
{
    if (entry)
        GPUWHY_IMPL_RELEASE(*(gpuwhy_impl_u64 *)gpuwhy_impl_at(shared, entry),
                            (uint64_t)cell << 32 | name);
}

static inline uint32_t gpuwhy_impl_publish_one(const struct gpuwhy_impl_series *series,
                                               uint32_t profile)
{
    struct gpuwhy_impl_registry *registry = gpuwhy_impl_registry_of(series);
    struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(registry);
    uint32_t *published = &registry->process.names[series->slots[series->type]];
    uint32_t offset = GPUWHY_IMPL_ACQUIRE(*published);
    if (offset)
        return offset;
    struct gpuwhy_impl_name name = {series->type, profile, series->length, 0};
    uint32_t fresh =
        gpuwhy_impl_take(shared, GPUWHY_IMPL_NAMES, (sizeof name + name.length + 7) / 8 * 8, 16);
    if (!fresh)
        return 0;
    memcpy(gpuwhy_impl_at(shared, fresh), &name, sizeof name);
    memcpy(gpuwhy_impl_at(shared, fresh + sizeof name), series + 1, name.length);
    if (!GPUWHY_IMPL_SWAP(*published, offset, fresh))
        return offset;
    gpuwhy_impl_list(shared, gpuwhy_impl_take(shared, GPUWHY_IMPL_DIRECTORY, 8, 16), fresh, 0);
    return fresh;
}

/* Copies the series' name into this process's shared memory, once. Gives its offset, or 0. */
static inline uint32_t gpuwhy_impl_publish(const struct gpuwhy_impl_series *series)
{
    if (!series->profile)
        return gpuwhy_impl_publish_one(series, 0);
    const void *profile = gpuwhy_impl_at(gpuwhy_impl_registry_of(series), series->profile);
    uint32_t profile_name = gpuwhy_impl_publish_one((const struct gpuwhy_impl_series *)profile, 0);
    return profile_name ? gpuwhy_impl_publish_one(series, profile_name) : 0;
}

/* Tags are put in order of key. Gives the length, which is over the limit if they do not fit. */
static inline size_t gpuwhy_impl_make_key(char *key, const char *name, const char *const *tag_keys,
                                          const char *const *tag_values, size_t tag_count)
{
    const char *parts[1 + 2 * GPUWHY_PROBE_MAX_TAGS] = {name};
    if (tag_count > GPUWHY_PROBE_MAX_TAGS)
        return GPUWHY_PROBE_MAX_NAME + 1;
    for (size_t tag = 0; tag < tag_count; tag++) {
        const char *tag_key = tag_keys[tag] ? tag_keys[tag] : "";
        size_t place = 1 + 2 * tag;
        for (; place > 1 && strcmp(parts[place - 2], tag_key) > 0; place -= 2)
            memcpy(&parts[place], &parts[place - 2], 2 * sizeof *parts);
        parts[place] = tag_key;
        parts[place + 1] = tag_values[tag] ? tag_values[tag] : "";
    }
    size_t size = 0;
    for (size_t part = 0; part <= 2 * tag_count; part++) {
        size_t part_size = strlen(parts[part]) + 1;
        if (size + part_size > GPUWHY_PROBE_MAX_NAME + 1)
            return GPUWHY_PROBE_MAX_NAME + 1;
        memcpy(key + size, parts[part], part_size);
        size += part_size;
    }
    return size - 1;
}

GPUWHY_IMPL_COLD struct gpuwhy_impl_series *gpuwhy_impl_register(const char *name, int type,
                                                                 const char *const *tag_keys,
                                                                 const char *const *tag_values,
                                                                 size_t tag_count)
{
    struct gpuwhy_impl_registry *registry = GPUWHY_IMPL_ACQUIRE(gpuwhy_impl_module_r1.registry);
    if ((!registry && !(registry = gpuwhy_impl_join_registry())) || !gpuwhy_impl_is_open(registry))
        return NULL;

    /* The name on its own fixes the type, whatever the tags. */
    char key[GPUWHY_PROBE_MAX_NAME + 1];
    size_t length = gpuwhy_impl_make_key(key, name, tag_keys, tag_values, tag_count);
    struct gpuwhy_impl_series wanted =
        gpuwhy_impl_describe(GPUWHY_IMPL_FAMILY, 0, name, strlen(name));
    wanted.family_type = (uint8_t)type;
    struct gpuwhy_impl_series *series = NULL;
    if (length <= GPUWHY_PROBE_MAX_NAME)
        series = gpuwhy_impl_intern(registry, wanted, name, &registry->instrument_count,
                                    GPUWHY_PROBE_MAX_INSTRUMENTS);
    if (series && series->family_type != type) {
        gpuwhy_impl_count_drop(registry, GPUWHY_IMPL_REFUSED_TYPES);
        return NULL;
    }
    if (series)
        series = gpuwhy_impl_intern(registry, gpuwhy_impl_describe(type, 0, key, length), key,
                                    &registry->instrument_count, GPUWHY_PROBE_MAX_INSTRUMENTS);
    if (series)
        gpuwhy_impl_publish(series);
    else
        gpuwhy_impl_count_drop(registry, GPUWHY_IMPL_DROPPED_INSTRUMENTS);
    return series;
}

/* ---- Cells: a thread's first touch of a series -------------------------------------------- */

static inline uintptr_t gpuwhy_impl_thread(void)
{
#if defined(__x86_64__)
    uintptr_t thread;
    __asm__("mov{ %%fs:0, %0| %0, fs:0}" : "=r"(thread));
    return thread;
#elif defined(__aarch64__)
    return (uintptr_t)__builtin_thread_pointer();
#else
    return (uintptr_t)pthread_self();
#endif
}

static inline size_t gpuwhy_impl_first_seat(uintptr_t thread)
{
    return (size_t)(thread * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GPUWHY_IMPL_SEAT_BITS));
}

/*
 * There is no hook for a thread's end, since its code could be unloaded by then. A new thread
 * usually gets the stack of one that ended, and with it that one's address and shard.
 */
static inline struct gpuwhy_impl_shard *
gpuwhy_impl_find_shard(struct gpuwhy_impl_registry *registry)
{
    uintptr_t thread = gpuwhy_impl_thread();
    uint32_t index = 0;
    for (size_t place = gpuwhy_impl_first_seat(thread);; place++) {
        struct gpuwhy_impl_seat *seat = &registry->seats[place % (1U << GPUWHY_IMPL_SEAT_BITS)];
        uintptr_t occupant = GPUWHY_IMPL_GET(seat->thread);
        struct gpuwhy_impl_shard *shard = GPUWHY_IMPL_GET(seat->shard);
        if (occupant == thread)
            return shard;
        if (shard)
            continue;
        if (!index && GPUWHY_IMPL_GET(registry->shard_count) + 1 < GPUWHY_IMPL_SHARDS)
            index = GPUWHY_IMPL_TAKE(registry->shard_count, 1) + 1;
        if (!index || index >= GPUWHY_IMPL_SHARDS)
            return registry->process.shards;
        /* The shard goes in first, so that even after a fork a seat with a thread has one. */
        if (GPUWHY_IMPL_SWAP(seat->shard, shard, &registry->process.shards[index])) {
            GPUWHY_IMPL_RELEASE(seat->thread, thread);
            return &registry->process.shards[index];
        }
    }
}

/* This thread's shard; NULL if there is no memory to record in. */
static inline struct gpuwhy_impl_shard *gpuwhy_impl_attach(struct gpuwhy_impl_registry *registry)
{
    int lacks_handler =
        registry->needs_fork_handler && !GPUWHY_IMPL_GET(gpuwhy_impl_module_r1.handles_fork);
    if (!(lacks_handler ? gpuwhy_impl_open(registry) : gpuwhy_impl_is_open(registry)))
        return NULL;
    struct gpuwhy_impl_shard *shard = gpuwhy_impl_find_shard(registry);
#ifdef GPUWHY_IMPL_HAS_TLS
    gpuwhy_impl_shard_r1 = (uintptr_t)shard;
#endif
    return shard;
}

/*
 * Threads' own cells come from pages of their own, and together may use 7/16 of the section. The
 * rest holds a common cell for every series that there can be, with all its rows.
 */
static inline uint32_t gpuwhy_impl_take_own(struct gpuwhy_impl_registry *registry,
                                            struct gpuwhy_impl_shard *shard, size_t size)
{
    const size_t chunk = 4096;
    size_t next = GPUWHY_IMPL_GET(shard->chunk_next);
    if (shard == registry->process.shards)
        return 0;
    if (next + size > GPUWHY_IMPL_GET(shard->chunk_end)) {
        next = gpuwhy_impl_take(gpuwhy_impl_shared(registry), GPUWHY_IMPL_VALUES, chunk, 7);
        if (!next)
            return 0;
        GPUWHY_IMPL_PUT(shard->chunk_end, next + chunk);
    }
    GPUWHY_IMPL_PUT(shard->chunk_next, next + size);
    return (uint32_t)next;
}

/* With a shard, a cell of its own; without, a common one. NULL if there is no room. */
static inline void *gpuwhy_impl_new_cell(const struct gpuwhy_impl_series *series,
                                         struct gpuwhy_impl_shard *shard)
{
    struct gpuwhy_impl_registry *registry = gpuwhy_impl_registry_of(series);
    struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(registry);
    size_t size = series->type == GPUWHY_HISTOGRAM ? sizeof(struct gpuwhy_impl_histogram)
                                                   : sizeof(struct gpuwhy_impl_pair);
    uint32_t name = gpuwhy_impl_publish(series);
    if (!name)
        return NULL;
    uint32_t cell = shard ? gpuwhy_impl_take_own(registry, shard, size)
                          : gpuwhy_impl_take(shared, GPUWHY_IMPL_VALUES, (size + 63) / 64 * 64, 16);
    uint32_t entry = cell ? gpuwhy_impl_take(shared, GPUWHY_IMPL_DIRECTORY, 8, shard ? 12 : 16) : 0;
    gpuwhy_impl_list(shared, entry, name, cell);
    return entry ? gpuwhy_impl_at(shared, cell) : NULL;
}

static inline void *gpuwhy_impl_common_cell(const struct gpuwhy_impl_series *series)
{
    void **common =
        &gpuwhy_impl_registry_of(series)->process.common_cells[series->slots[series->type]];
    void *cell = GPUWHY_IMPL_ACQUIRE(*common);
    void *fresh = cell ? NULL : gpuwhy_impl_new_cell(series, NULL);
    return fresh && GPUWHY_IMPL_SWAP(*common, cell, fresh) ? fresh : cell;
}

static inline void gpuwhy_impl_raise(gpuwhy_impl_u64 *highest, uint64_t value)
{
    uint64_t seen = GPUWHY_IMPL_GET(*highest);
    while (value > seen && !GPUWHY_IMPL_SWAP(*highest, seen, value))
        continue;
}

/* Right for a common cell too. Gives 0 if the value needs a new row, and there is no room. */
static inline int gpuwhy_impl_observe(struct gpuwhy_impl_registry *registry,
                                      struct gpuwhy_impl_shard *shard,
                                      struct gpuwhy_impl_histogram *cell, uint64_t value)
{
    struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(registry);
    const size_t row_size = GPUWHY_IMPL_ROW_BINS * sizeof(uint64_t);
    unsigned bin = gpuwhy_impl_bin(value);
    int32_t row = GPUWHY_IMPL_GET(cell->rows[bin / GPUWHY_IMPL_ROW_BINS]);
    if (!row) {
        uint32_t offset = shard ? gpuwhy_impl_take_own(registry, shard, row_size)
                                : gpuwhy_impl_take(shared, GPUWHY_IMPL_VALUES, row_size, 16);
        if (!offset)
            return 0;
        int32_t fresh = (int32_t)((char *)gpuwhy_impl_at(shared, offset) - (char *)cell);
        if (GPUWHY_IMPL_SWAP(cell->rows[bin / GPUWHY_IMPL_ROW_BINS], row, fresh))
            row = fresh;
    }
    gpuwhy_impl_raise(&cell->inverted_min, ~value);
    gpuwhy_impl_raise(&cell->max, value);
    GPUWHY_IMPL_TAKE(cell->sum, value);
    GPUWHY_IMPL_TAKE(
        ((gpuwhy_impl_u64 *)gpuwhy_impl_at(cell, (size_t)row))[bin % GPUWHY_IMPL_ROW_BINS], 1);
    __atomic_fetch_add(&cell->count, 1, __ATOMIC_RELEASE);
    return 1;
}

static inline int gpuwhy_impl_apply(const struct gpuwhy_impl_series *series,
                                    struct gpuwhy_impl_shard *shard, void *cell, uint64_t value)
{
    struct gpuwhy_impl_pair *pair = (struct gpuwhy_impl_pair *)cell;
    if (!cell)
        return 0;
    if (series->type == GPUWHY_HISTOGRAM)
        return gpuwhy_impl_observe(gpuwhy_impl_registry_of(series), shard,
                                   (struct gpuwhy_impl_histogram *)cell, value);
    if (series->type == GPUWHY_GAUGE) {
        GPUWHY_IMPL_PUT(pair->value, value);
        GPUWHY_IMPL_RELEASE(pair->count, 1);
        return 1;
    }
    GPUWHY_IMPL_TAKE(pair->value, value);
    if (series->type == GPUWHY_IMPL_FRAME)
        GPUWHY_IMPL_TAKE(pair->count, 1);
    return 1;
}

/* All that the inlined paths leave: a new thread, series or row, a fork, a limit, a wrong type. */
GPUWHY_IMPL_COLD void gpuwhy_impl_record_slowly(const void *handle, int type, uint64_t value)
{
    const struct gpuwhy_impl_series *series = (const struct gpuwhy_impl_series *)handle;
    struct gpuwhy_impl_registry *registry = gpuwhy_impl_registry_of(series);
    struct gpuwhy_impl_shard *shard =
        series && series->type == type ? gpuwhy_impl_attach(registry) : NULL;
    if (!shard)
        return;
    void **own = &shard->cells[series->slots[type]];
    int has_shard = shard != registry->process.shards;

    /* A gauge has one cell for all threads, since the last value must win. */
    if (has_shard && !GPUWHY_IMPL_GET(*own))
        GPUWHY_IMPL_PUT(*own, type == GPUWHY_GAUGE ? gpuwhy_impl_common_cell(series)
                                                   : gpuwhy_impl_new_cell(series, shard));
    if (!gpuwhy_impl_apply(series, shard, GPUWHY_IMPL_GET(*own), value) &&
        !gpuwhy_impl_apply(series, NULL, gpuwhy_impl_common_cell(series), value))
        gpuwhy_impl_count_drop(registry, GPUWHY_IMPL_DROPPED_VALUES);
}

/* ---- The inlined paths ------------------------------------------------------------------- */

static inline void *gpuwhy_impl_own_cell(const void *handle, int type)
{
#ifdef GPUWHY_IMPL_HAS_TLS
    /* One comparison turns away NULL, a thread without a shard, and another registry's handle. */
    struct gpuwhy_impl_shard *shard = (struct gpuwhy_impl_shard *)gpuwhy_impl_shard_r1;
    if (!GPUWHY_IMPL_LIKELY(((uintptr_t)shard ^ (uintptr_t)handle) < GPUWHY_IMPL_ZONE))
        return NULL;
#else
    uintptr_t thread = gpuwhy_impl_thread();
    if (!GPUWHY_IMPL_LIKELY(handle))
        return NULL;
    struct gpuwhy_impl_seat *seat =
        &gpuwhy_impl_registry_of(handle)->seats[gpuwhy_impl_first_seat(thread)];
    if (!GPUWHY_IMPL_LIKELY(GPUWHY_IMPL_GET(seat->thread) == thread))
        return NULL;
    struct gpuwhy_impl_shard *shard = GPUWHY_IMPL_GET(seat->shard);
#endif
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no shard is near address 0 */
    size_t slot = ((const struct gpuwhy_impl_series *)handle)->slots[type];
    return GPUWHY_IMPL_GET(shard->cells[slot]);
}

/* NOLINTEND(performance-no-int-to-ptr) */

static inline void gpuwhy_set(gpuwhy_probe_entry *gauge, double value)
{
    struct gpuwhy_impl_pair *cell =
        (struct gpuwhy_impl_pair *)gpuwhy_impl_own_cell(gauge, GPUWHY_GAUGE);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (GPUWHY_IMPL_LIKELY(cell))
        GPUWHY_IMPL_PUT(cell->value, bits);
    else if (gauge)
        gpuwhy_impl_record_slowly(gauge, GPUWHY_GAUGE, bits);
}

static inline void gpuwhy_add(gpuwhy_probe_entry *counter, uint64_t increase)
{
    struct gpuwhy_impl_pair *cell =
        (struct gpuwhy_impl_pair *)gpuwhy_impl_own_cell(counter, GPUWHY_COUNTER);
    if (GPUWHY_IMPL_LIKELY(cell))
        GPUWHY_IMPL_BUMP(cell->value, increase);
    else if (counter)
        gpuwhy_impl_record_slowly(counter, GPUWHY_COUNTER, increase);
}

static inline void gpuwhy_record(gpuwhy_probe_entry *histogram, uint64_t value)
{
    struct gpuwhy_impl_histogram *cell =
        (struct gpuwhy_impl_histogram *)gpuwhy_impl_own_cell(histogram, GPUWHY_HISTOGRAM);
    unsigned bin = gpuwhy_impl_bin(value);
    int32_t row =
        GPUWHY_IMPL_LIKELY(cell) ? GPUWHY_IMPL_GET(cell->rows[bin / GPUWHY_IMPL_ROW_BINS]) : 0;
    if (!GPUWHY_IMPL_LIKELY(row)) {
        if (histogram)
            gpuwhy_impl_record_slowly(histogram, GPUWHY_HISTOGRAM, value);
        return;
    }
    if (!GPUWHY_IMPL_LIKELY(~value <= GPUWHY_IMPL_GET(cell->inverted_min)))
        GPUWHY_IMPL_PUT(cell->inverted_min, ~value);
    if (!GPUWHY_IMPL_LIKELY(value <= GPUWHY_IMPL_GET(cell->max)))
        GPUWHY_IMPL_PUT(cell->max, value);
    gpuwhy_impl_u64 *bins = (gpuwhy_impl_u64 *)gpuwhy_impl_at(cell, (size_t)row);
    GPUWHY_IMPL_BUMP(cell->sum, value);
    GPUWHY_IMPL_BUMP(bins[bin % GPUWHY_IMPL_ROW_BINS], 1);
    GPUWHY_IMPL_BUMP(cell->count, 1);
}

static inline void gpuwhy_profile_add(gpuwhy_profile_frame *frame, uint64_t value)
{
    struct gpuwhy_impl_pair *cell =
        (struct gpuwhy_impl_pair *)gpuwhy_impl_own_cell(frame, GPUWHY_IMPL_FRAME);
    if (GPUWHY_IMPL_LIKELY(cell)) {
        GPUWHY_IMPL_BUMP(cell->value, value);
        GPUWHY_IMPL_BUMP(cell->count, 1);
    } else if (frame) {
        gpuwhy_impl_record_slowly(frame, GPUWHY_IMPL_FRAME, value);
    }
}

static inline gpuwhy_profile_frame *gpuwhy_profile_frame_get(gpuwhy_probe_entry *profile,
                                                             const char *frame_name)
{
    struct gpuwhy_impl_series *parent = (struct gpuwhy_impl_series *)(void *)profile;
    if (!parent || parent->type != GPUWHY_PROFILE || !frame_name || !*frame_name)
        return NULL;
    struct gpuwhy_impl_registry *registry = gpuwhy_impl_registry_of(parent);
    struct gpuwhy_impl_series wanted =
        gpuwhy_impl_describe(GPUWHY_IMPL_FRAME, (uint32_t)((uintptr_t)parent - (uintptr_t)registry),
                             frame_name, strlen(frame_name));
    uint32_t first = GPUWHY_IMPL_ACQUIRE(registry->buckets[wanted.hash % GPUWHY_IMPL_BUCKETS]);
    void *frame = gpuwhy_impl_find(registry, first, &wanted, frame_name);
    if (GPUWHY_IMPL_LIKELY(frame))
        return (gpuwhy_profile_frame *)frame;
    frame = gpuwhy_impl_intern(registry, wanted, frame_name, &parent->frame_count,
                               GPUWHY_PROBE_MAX_PROFILE_FRAMES);
    if (!frame)
        gpuwhy_impl_count_drop(registry, GPUWHY_IMPL_DROPPED_FRAMES);
    return (gpuwhy_profile_frame *)frame;
}

static inline void gpuwhy_profile_add_by_name(gpuwhy_probe_entry *profile, const char *frame_name,
                                              uint64_t value)
{
    gpuwhy_profile_add(gpuwhy_profile_frame_get(profile, frame_name), value);
}

static inline gpuwhy_probe_entry *
gpuwhy_probe_register(const char *name, gpuwhy_instrument_type type, const char *const *tag_keys,
                      const char *const *tag_values, size_t tag_count)
{
    if (!name || !*name || (unsigned)type > GPUWHY_PROFILE)
        return NULL;
    void *series = gpuwhy_impl_register(name, (int)type, tag_keys, tag_values,
                                        tag_keys && tag_values ? tag_count : 0);
    return (gpuwhy_probe_entry *)series;
}

static inline uint64_t gpuwhy_now_ns(void)
{
    struct gpuwhy_impl_time time = {0, 0};
    gpuwhy_impl_clock_gettime(GPUWHY_IMPL_CLOCK_MONOTONIC, &time);
    return (uint64_t)time.seconds * 1000000000U + (uint64_t)time.nanoseconds;
}

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif
