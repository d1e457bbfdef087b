/* Its histograms are the program's, in a registry of the usual size. */
#undef GPUWHY_IMPL_SIZES

#include "inject/device_probes.h"

#include <time.h>

#include "inject/device_merge.h"
#include "inject/thread.h"
#include "inject/untagged.h"

enum {
    PAUSE_MS = 100, /* and one more for each probe, which bounds the traffic at 16 MB/s */
    FIRST_POLL_US = 50,
    LAST_POLL_US = 10000,
    EXIT_PATIENCE_MS = 1000,
    CHUNK_COPIES = 64
};

struct probe {
    struct probe *next;
    gpuwhy_probe_entry *histogram;
    const gpuwhy_instrument_data *block;
    struct device_allocation allocation;
    gpuwhy_instrument_data *copy;
    bool is_on_its_way;
    gpuwhy_instrument_data merged;
};

/* Our own memory, which the runtime pins. Memory that it allocated would vanish in a reset. */
struct chunk {
    gpuwhy_instrument_data copies[CHUNK_COPIES];
    struct chunk *next;
    size_t used;
};

/* The probes of one context. That one of them is still there shows that the stream is too. */
struct site {
    struct site *next;
    uintptr_t context;
    void *stream;
    struct chunk *chunks;
    struct probe *probes;
};

enum stage {
    RUNNING,
    LAST_ROUND,
    ENDED
};

static const struct device_runtime *runtime;
static struct probe *arrivals;
static pid_t owner;
static enum stage stage;
static pthread_mutex_t pause_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pause_end;

/* Only the thread touches these. */
static struct site *sites;
static long probe_count;

static void count_failure(void)
{
    gpuwhy_add(untagged("gpuwhy_probe_failed_copies", GPUWHY_COUNTER), 1);
}

static bool has_ended(void)
{
    return GPUWHY_IMPL_ACQUIRE(stage) == ENDED;
}

/* ---- Which probes there are ---- */

static bool is_there(const struct probe *probe)
{
    struct device_allocation now;
    return !has_ended() && runtime->locate(probe->block, &now) &&
           now.number == probe->allocation.number;
}

/* What it gained since its last copy is lost. */
static void forget(struct probe *probe)
{
    count_failure();
    free(probe);
}

/* The addresses are not given back, in case the runtime still takes them to be pinned. */
static void free_site(struct site *site)
{
    for (struct chunk *chunk = site->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        madvise(chunk, sizeof *chunk, MADV_DONTNEED);
    }
    free(site);
}

static void forget_what_is_gone(void)
{
    for (struct site **site_link = &sites, *site; (site = *site_link);) {
        for (struct probe **link = &site->probes, *probe; (probe = *link);) {
            if (is_there(probe)) {
                link = &probe->next;
            } else {
                *link = probe->next;
                probe_count--;
                forget(probe);
            }
        }
        if (site->probes) {
            site_link = &site->next;
        } else {
            *site_link = site->next;
            free_site(site);
        }
    }
}

static struct site *site_of(uintptr_t context)
{
    struct site *site = sites;
    while (site && site->context != context)
        site = site->next;
    if (!site && (site = malloc(sizeof *site))) {
        *site = (struct site){.next = sites, .context = context};
        sites = site;
    }
    return site;
}

/* In this order, so that a probe from after a reset cannot join the site from before it. */
static void update_sites(void)
{
    struct probe *probe = __atomic_exchange_n(&arrivals, NULL, __ATOMIC_ACQUIRE);
    forget_what_is_gone();
    for (struct probe *next; probe; probe = next) {
        next = probe->next;
        struct site *site = is_there(probe) ? site_of(probe->allocation.context) : NULL;
        if (site) {
            probe->next = site->probes;
            site->probes = probe;
            probe_count++;
        } else {
            forget(probe);
        }
    }
}

/* ---- Copying. The program may reset the device at any time, so each step looks first. ---- */

static gpuwhy_instrument_data *take_room(struct site *site)
{
    if (!site->chunks || site->chunks->used == CHUNK_COPIES) {
        struct chunk *chunk =
            mmap(NULL, sizeof *chunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (chunk == MAP_FAILED)
            return NULL;
        /* Or copy-on-write could part us from the pages that the device writes. */
        madvise(chunk, sizeof *chunk, MADV_DONTFORK);
        runtime->pin(chunk, sizeof *chunk);
        chunk->next = site->chunks;
        site->chunks = chunk;
    }
    return &site->chunks->copies[site->chunks->used++];
}

static bool start_copy(struct site *site, struct probe *probe)
{
    if (!site->stream && is_there(probe))
        site->stream = runtime->create_stream();
    if (site->stream && !probe->copy && is_there(probe))
        probe->copy = take_room(site);
    return probe->copy && is_there(probe) &&
           runtime->start_copy(probe->copy, probe->block, sizeof *probe->copy, site->stream);
}

/* By polling: a runtime's own wait may spin, and the copies may be queued behind a long kernel. */
static bool await_copies(const struct site *site, const struct probe *witness)
{
    for (unsigned us = FIRST_POLL_US; is_there(witness); us += us < LAST_POLL_US ? us : 0) {
        enum stream_state state = runtime->query(site->stream);
        if (state != STREAM_BUSY)
            return state == STREAM_DONE;
        usleep(us);
    }
    return false;
}

static void copy_site(struct site *site)
{
    const struct probe *last = NULL;
    bool has_entered = is_there(site->probes) && runtime->enter(site->context);
    for (struct probe *probe = site->probes; probe; probe = probe->next)
        if ((probe->is_on_its_way = has_entered && start_copy(site, probe)))
            last = probe;
    bool has_arrived = last && await_copies(site, last);
    if (has_entered && !has_ended())
        runtime->leave();

    /* One that is gone is counted when it is forgotten. */
    for (struct probe *probe = site->probes; probe; probe = probe->next)
        if (is_there(probe) && !(has_arrived && probe->is_on_its_way &&
                                 device_merge(probe->histogram, probe->copy, &probe->merged)))
            count_failure();
}

/* ---- The thread ---- */

/* Gives whether the next round is the last. */
static bool pause_between_rounds(void)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t ns = until.tv_nsec + (PAUSE_MS + probe_count) * INT64_C(1000000);
    until.tv_sec += ns / 1000000000;
    until.tv_nsec = ns % 1000000000;
    pthread_mutex_lock(&pause_lock);
    while (GPUWHY_IMPL_ACQUIRE(stage) == RUNNING &&
           pthread_cond_timedwait(&pause_end, &pause_lock, &until) == 0)
        continue;
    pthread_mutex_unlock(&pause_lock);
    return GPUWHY_IMPL_ACQUIRE(stage) != RUNNING;
}

static void *keep_copying(void *unused)
{
    pthread_setname_np(pthread_self(), "gpuwhy-probes");
    for (bool is_last = false; !is_last;) {
        is_last = pause_between_rounds();
        if (has_ended())
            break;
        update_sites();
        for (struct site *site = sites; site; site = site->next)
            copy_site(site);
    }
    GPUWHY_IMPL_RELEASE(stage, ENDED);
    return unused;
}

/* The thread makes the last copy too, so that a driver that hangs cannot hold up the exit. */
static void finish(void)
{
    enum stage running = RUNNING;
    if (owner != getpid() || !GPUWHY_IMPL_SWAP(stage, running, LAST_ROUND))
        return;
    pthread_mutex_lock(&pause_lock);
    pthread_cond_signal(&pause_end);
    pthread_mutex_unlock(&pause_lock);
    uint64_t deadline_ns = gpuwhy_now_ns() + EXIT_PATIENCE_MS * UINT64_C(1000000);
    while (!has_ended() && gpuwhy_now_ns() < deadline_ns)
        usleep(200);
    if (__atomic_exchange_n(&stage, ENDED, __ATOMIC_ACQ_REL) != ENDED)
        count_failure();
}

static void start(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pause_end, &monotonic);
    pthread_condattr_destroy(&monotonic);

    if (start_thread(keep_copying))
        owner = getpid();
}

/* A forked child has no thread, and cannot use the runtime that its parent started either. */
static bool is_running(const struct device_runtime *wanted)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct device_runtime *none = NULL;
    GPUWHY_IMPL_SWAP(runtime, none, wanted);
    pthread_once(&once, start);
    return owner == getpid() && GPUWHY_IMPL_ACQUIRE(stage) == RUNNING;
}

void device_probes_add(const struct device_runtime *its_runtime, gpuwhy_probe_entry *histogram,
                       const gpuwhy_instrument_data *block)
{
    struct probe *probe = its_runtime && is_running(its_runtime) ? calloc(1, sizeof *probe) : NULL;
    if (!probe || !its_runtime->locate(block, &probe->allocation)) {
        forget(probe);
        return;
    }
    probe->histogram = histogram;
    probe->block = block;
    probe->next = GPUWHY_IMPL_GET(arrivals);
    while (!GPUWHY_IMPL_SWAP(arrivals, probe->next, probe))
        continue;
    /* Each time, since a library may bring its own runtime, whose handler must run after ours. */
    atexit(finish);
}
